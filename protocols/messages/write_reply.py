from protocols.failure import Failure
from protocols.messages.errors import write_error
from protocols.parts import Call, Opaque, Reasoning, ReplyPart, Text
from protocols.reply import Envelope, Finish, Reason, Reply, StreamWriter, arguments_of
from protocols.sse import named_frame
from protocols.wire import Json, encode

REASONS: dict[Reason, str] = {
    "stop": "end_turn",
    "stop_sequence": "stop_sequence",
    "tools": "tool_use",
    "length": "max_tokens",
    "filter": "refusal",
    "unfinished": "max_tokens",
}
DELTAS = {
    Text: ("text_delta", "text"),
    Reasoning: ("thinking_delta", "thinking"),
    Call: ("input_json_delta", "partial_json"),
}


def write_whole(reply: Reply, envelope: Envelope) -> Json:
    source = reply.end.source or {}
    # A call's input must be an object, and half of one is never completed by a guess.
    parts = [part for part in reply.parts if not (isinstance(part, Call) and part.cut)]
    refused = any(isinstance(part, Text) and part.refusal for part in parts)
    content = [_block(part) for part in parts]
    return (
        source
        | _head(envelope)
        | {"content": content}
        | _stop(reply.end, source, refused)
        | {"usage": _usage(reply.end)}
    )


class MessagesWriter(StreamWriter):
    def __init__(self, envelope: Envelope) -> None:
        super().__init__(envelope)
        self._started = self._refused = False
        self._index = -1
        self._field = ""
        self._around = b"", b""  # a delta's frame, before and after its text

    def start(self, source: Json | None) -> None:
        if not self._started:
            self._started = True
            empty: Json = {"content": [], "stop_reason": None, "stop_sequence": None}
            usage = {"input_tokens": 0, "output_tokens": 0} | ((source or {}).get("usage") or {})
            message = (source or {}) | _head(self.envelope) | empty | {"usage": usage}
            self._write({"type": "message_start", "message": message})

    def open(self, part: ReplyPart) -> None:
        self._index += 1
        if _is_redacted(part):
            return  # it has no deltas, so it waits for its sealed data
        self._write({"type": "content_block_start", "index": self._index, "content_block": _block(part, empty=True)})
        if not isinstance(part, Opaque):
            kind, self._field = DELTAS[type(part)]
            before, _, after = self._delta_frame({"type": kind, self._field: "\0"}).rpartition(encode("\0"))
            self._around = before, after

    def delta(self, text: str, source: Json | None) -> None:
        if source is None or (len(source) == 3 and len(source["delta"]) == 2):
            self.out.append(encode(text).join(self._around))
        else:
            self._write(source | {"index": self._index, "delta": source["delta"] | {self._field: text}})

    def close(self, part: ReplyPart) -> None:
        if _is_redacted(part):
            self._write({"type": "content_block_start", "index": self._index, "content_block": _block(part)})
        elif isinstance(part, Reasoning) and part.token:
            self.out.append(self._delta_frame({"type": "signature_delta", "signature": part.token}))
        elif isinstance(part, Call) and not part.cut and part.source is None:
            arguments_of(part)  # the SDK would quietly turn broken JSON into some object
        self._refused |= isinstance(part, Text) and part.refusal
        self._write({"type": "content_block_stop", "index": self._index})

    def passing(self, source: Json) -> None:
        self._write({"type": "unknown"} | source | ({"index": self._index} if "index" in source else {}))

    def finish(self, finish: Finish) -> None:
        source = finish.source or {}
        given = source.get("delta", {}) if source.get("type") == "message_delta" else source
        delta = source.get("delta", {}) | _stop(finish, given, self._refused)
        kept = source if source.get("type") == "message_delta" else {}
        self._write(kept | {"type": "message_delta", "delta": delta, "usage": _usage(finish)})
        self._write({"type": "message_stop"})

    def keep_alive(self) -> None:
        self._write({"type": "ping"})

    def fail(self, failure: Failure) -> None:
        self._write(write_error(failure, self.envelope.id))

    def _delta_frame(self, delta: Json) -> bytes:
        return named_frame({"type": "content_block_delta", "index": self._index, "delta": delta})

    def _write(self, event: Json) -> None:
        self.out.append(named_frame(event))


def _head(envelope: Envelope) -> Json:
    return {"id": f"msg_{envelope.id}", "type": "message", "role": "assistant", "model": envelope.model}


def _is_redacted(part: ReplyPart) -> bool:
    return part.source is not None and part.source.get("type") == "redacted_thinking"


def _block(part: ReplyPart, empty: bool = False) -> Json:
    source = part.source or {}
    if isinstance(part, Text):
        return source | {"type": "text", "text": part.text}
    if isinstance(part, Call):
        return source | {
            "type": "tool_use",
            "id": part.id,
            "name": part.name,
            "input": {} if empty else arguments_of(part),
        }
    if isinstance(part, Opaque):
        return source
    if _is_redacted(part):
        return source | {"data": part.token}
    return source | {"type": "thinking", "thinking": part.text, "signature": part.token or ""}


def _stop(finish: Finish, given: Json, refused: bool) -> Json:
    reason = REASONS["filter" if refused else finish.reason]
    if finish.reason in ("length", "unfinished"):
        reason = given.get("stop_reason") or reason
    return {"stop_reason": reason, "stop_sequence": finish.stop_sequence}


def _usage(finish: Finish) -> Json:
    usage, given = finish.usage, (finish.source or {}).get("usage")
    if given and not usage.estimated:
        return {"input_tokens": 0, "output_tokens": 0, **given}
    return {
        "input_tokens": max(0, usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens),
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "output_tokens": usage.output_tokens,
        "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
    }
