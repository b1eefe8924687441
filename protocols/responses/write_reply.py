import math

from msgspec import Raw

from protocols import openai
from protocols.failure import Failure, bad_reply
from protocols.parts import Call, Opaque, Reasoning, ReplyPart, Text
from protocols.reply import Envelope, Finish, Reply, StreamWriter
from protocols.sse import named_frame
from protocols.wire import Json, as_object, encode, present, without

INCOMPLETE = {"length": "max_output_tokens", "unfinished": "max_output_tokens", "filter": "content_filter"}
ECHOED: Json = {
    "instructions": None,
    "max_output_tokens": None,
    "metadata": {},
    "parallel_tool_calls": True,
    "reasoning": None,
    "temperature": None,
    "text": None,
    "tool_choice": "auto",
    "tools": [],
    "top_p": None,
}
# Candor answers for these itself, whatever the provider says.
OWN: Json = {"previous_response_id": None, "conversation": None, "store": False, "background": False}
# For each delta: the item's list that its section belongs to, the section's type, and the field with its text.
SECTIONS = {
    "response.output_text": ("content", "output_text", "text"),
    "response.refusal": ("content", "refusal", "refusal"),
    "response.reasoning_summary_text": ("summary", "summary_text", "text"),
    "response.reasoning_text": ("content", "reasoning_text", "text"),
}
SECTION_EVENTS = {"content": "response.content_part", "summary": "response.reasoning_summary_part"}
ARGUMENTS = {
    "function": ("response.function_call_arguments", "arguments"),
    "freeform": ("response.custom_tool_call_input", "input"),
}


def write_whole(reply: Reply, envelope: Envelope) -> Json:
    items = [_item(part, _item_id(part, envelope, index)) for index, part in enumerate(reply.parts)]
    return _finished(envelope, items, reply.end)


class ResponsesWriter(StreamWriter):
    def __init__(self, envelope: Envelope) -> None:
        super().__init__(envelope)
        self.response: Json = {}  # once it has finished
        self._sequence = 0
        self._items: list[Json] = []
        self._at: Json = {}  # where the open item is
        self._event = ""  # the open item's usual delta, without its ending
        self._section: tuple[str, int] | None = None
        self._section_text: list[str] = []
        self._template = b""  # a delta's frame, with places for its sequence number and text

    def start(self, source: Json | None) -> None:
        if not self._sequence:
            response = Raw(encode(unfinished_response(self.envelope, "in_progress", source)))
            self._write("response.created", {"response": response})
            self._write("response.in_progress", {"response": response})

    def open(self, part: ReplyPart) -> None:
        id = _item_id(part, self.envelope, len(self._items))
        self._at = {"item_id": id, "output_index": len(self._items)}
        self._event, self._template = _usual_event(part), b""
        self._write("response.output_item.added", {"output_index": len(self._items), "item": _empty_item(part, id)})

    def delta(self, text: str, source: Json | None) -> None:
        if not self._event:
            return
        event = source["type"].removesuffix(".delta") if source else self._event
        if event in SECTIONS:
            index = (source.get("content_index") or source.get("summary_index") or 0) if source else 0
            if self._section != (event, index):
                self._end_section(None)
                self._begin_section(event, index)
            self._section_text.append(text)
        if source:
            self._write(source["type"], self._place() | source | self._at | {"delta": text})
            return
        if not self._template:
            frame = named_frame({"type": f"{event}.delta"} | self._place()).replace(b"%", b"%%")
            self._template = frame[:-3] + b',"sequence_number":%d,"delta":%b}\n\n'
        self.out.append(self._template % (self._sequence, encode(text)))
        self._sequence += 1

    def close(self, part: ReplyPart) -> None:
        item = _item(part, self._at["item_id"])
        self._end_section(item)
        if isinstance(part, Call) and part.kind in ARGUMENTS and not part.cut:
            event, field = ARGUMENTS[part.kind]
            self._write(f"{event}.done", self._at | {"name": part.name, field: part.arguments})
        self._write("response.output_item.done", {"output_index": len(self._items), "item": item})
        self._items.append(item)

    def passing(self, source: Json) -> None:
        place = {"output_index": self._at["output_index"]} if "output_index" in source and self._at else {}
        if type(source.get("response")) is dict:
            place["response"] = _response(self.envelope, source["response"])
        self._write(str(source.get("type")), source | place)

    def finish(self, finish: Finish) -> None:
        response = self.response = _finished(self.envelope, self._items, finish)
        self._write(f"response.{response['status']}", {"response": response})

    def keep_alive(self) -> None:
        self.start(None)
        self.out.append(b'data: {"type":"ping"}\n\n')  # a comment would not reset Codex's timer

    def fail(self, failure: Failure) -> None:
        self.start(None)
        error = response_error(failure, self.envelope.id)
        response = _response(self.envelope, None) | {"status": "failed", "output": self._items, "error": error}
        self._write("response.failed", {"response": response})

    def _place(self) -> Json:
        if self._section is None:
            return self._at
        event, index = self._section
        logprobs: Json = {"logprobs": []} if event == "response.output_text" else {}
        return self._at | {f"{SECTIONS[event][0]}_index": index} | logprobs

    def _begin_section(self, event: str, index: int) -> None:
        self._section, self._section_text, self._template = (event, index), [], b""
        added = f"{SECTION_EVENTS[SECTIONS[event][0]]}.added"
        self._write(added, without(self._place(), "logprobs") | {"part": _section(event, "")})

    def _end_section(self, item: Json | None) -> None:
        if self._section:
            event, index = self._section
            (group, _, field), text = SECTIONS[event], "".join(self._section_text)
            given = (item.get(group) or [])[index : index + 1] if item else []
            self._write(f"{event}.done", self._place() | {field: text})
            done = {"part": given[0] if given else _section(event, text)}
            self._write(f"{SECTION_EVENTS[group]}.done", without(self._place(), "logprobs") | done)
            self._section = None

    def _write(self, kind: str, fields: Json) -> None:
        self.out.append(named_frame({"type": kind, **fields, "sequence_number": self._sequence}))
        self._sequence += 1


def _response(envelope: Envelope, source: Json | None) -> Json:
    echoed = {name: usual if envelope.body.get(name) is None else envelope.body[name] for name, usual in ECHOED.items()}
    own = {"id": f"resp_{envelope.id}", "object": "response", "created_at": envelope.created, "model": envelope.model}
    state = {name: envelope.body.get(name) or usual for name, usual in OWN.items()}
    return {**own, **echoed, **(source or {}), **own, **state, "error": None, "incomplete_details": None}


def unfinished_response(envelope: Envelope, status: str, source: Json | None = None) -> Json:
    return _response(envelope, source) | {"status": status, "output": [], "usage": None}


def response_error(failure: Failure, request_id: str) -> Json:
    """Candor's code is in `type`, because Codex decides by `code` whether to retry, wait or compact."""
    error: Json = openai.write_error(failure, request_id)["error"] | {"type": failure.code}
    if failure.code == "rate_limit_exceeded":
        error["message"] += f" Please try again in {math.ceil(failure.retry_after or 1)}s."
    elif failure.code != "context_length_exceeded":
        error["code"] = "server_error" if failure.retryable else "invalid_prompt"
    return error


def _finished(envelope: Envelope, items: list[Json], finish: Finish) -> Json:
    source = finish.source or {}
    usage = openai.write_usage(finish.usage, "input", "output", source.get("usage"))
    response = _response(envelope, source) | {"status": "completed", "output": items, "usage": usage}
    if finish.reason in INCOMPLETE:
        details = source.get("incomplete_details") or {"reason": INCOMPLETE[finish.reason]}
        response |= {"status": "incomplete", "incomplete_details": details}
    return response


def _item_id(part: ReplyPart, envelope: Envelope, index: int) -> str:
    if part.source and part.source.get("id"):
        return str(part.source["id"])
    if isinstance(part, Call):
        prefix = {"freeform": "ctc", "search": "tsc"}.get(part.kind, "fc")
    else:
        prefix = "rs" if isinstance(part, Reasoning) else "msg"
    return f"{prefix}_{envelope.id}_{index}"


def _usual_event(part: ReplyPart) -> str:
    if isinstance(part, Call):
        return ARGUMENTS[part.kind][0] if part.kind in ARGUMENTS else ""
    if isinstance(part, Text):
        return "response.refusal" if part.refusal else "response.output_text"
    return "response.reasoning_summary_text"


def _section(event: str, text: str) -> Json:
    _, kind, field = SECTIONS[event]
    return {"type": kind, field: text} | ({"annotations": [], "logprobs": []} if kind == "output_text" else {})


def _is_compaction(part: ReplyPart) -> bool:
    return part.source is not None and part.source.get("type") == "compaction"


def _empty_item(part: ReplyPart, id: str) -> Json:
    if isinstance(part, Opaque):
        return part.source or {}
    if _is_compaction(part):
        return {"id": id, "type": "compaction", "encrypted_content": ""}
    if isinstance(part, Reasoning):
        return without(part.source, "encrypted_content", "content") | {"id": id, "type": "reasoning", "summary": []}
    if isinstance(part, Text):
        return _item(part, id) | {"status": "in_progress", "content": []}
    return _call(part, {}) | {"id": id, "status": "in_progress"}


def _item(part: ReplyPart, id: str) -> Json:
    source = part.source or {}
    if isinstance(part, Opaque):
        return source
    if isinstance(part, Call):
        arguments = as_object(part.arguments) if part.kind == "search" else None
        if part.kind == "search" and arguments is None and not part.cut:
            raise bad_reply("The model's tool search is not a JSON object.", "invalid_tool_arguments")
        return _call(part, arguments or {}) | {"id": id, "status": "incomplete" if part.cut else "completed"}
    if isinstance(part, Reasoning) and _is_compaction(part):
        return source | {"id": id, "encrypted_content": part.token}
    sections = [_section(_usual_event(part), part.text)] if part.text else []
    if isinstance(part, Reasoning):
        summary = source.get("summary") or ([] if source.get("content") else sections)
        return source | {"id": id, "type": "reasoning", "summary": summary} | present(encrypted_content=part.token)
    status = "incomplete" if source.get("status") == "incomplete" else "completed"
    content = source.get("content") or sections
    return source | {"id": id, "type": "message", "role": "assistant", "status": status, "content": content}


def _call(call: Call, search: Json) -> Json:
    if call.kind == "search":
        return {"type": "tool_search_call", "call_id": call.id, "execution": "client", "arguments": search}
    kind = "custom_tool_call" if call.kind == "freeform" else "function_call"
    own = present(type=kind, call_id=call.id, name=call.name, namespace=call.namespace)
    return (call.source or {}) | own | {ARGUMENTS[call.kind][1]: call.arguments}
