from protocols import openai
from protocols.chat.read_reply import READ_FIELDS
from protocols.failure import Failure
from protocols.parts import Call, Reasoning, ReplyPart, Text
from protocols.reply import Envelope, Finish, Reason, Reply, StreamWriter
from protocols.sse import data_frame
from protocols.wire import Json, encode, without

REASONS: dict[Reason, str] = {
    "stop": "stop",
    "stop_sequence": "stop",
    "tools": "tool_calls",
    "length": "length",
    "filter": "content_filter",
    "unfinished": "length",
}


def write_whole(reply: Reply, envelope: Envelope) -> Json:
    source = reply.end.source or {}
    first, *others = source.get("choices") or [{}]
    given = first.get("message") or {}
    message: Json = without(given, "tool_calls") | {"role": "assistant", "content": None, "refusal": None}
    texts: dict[str, list[str]] = {}
    for part in reply.parts:
        if isinstance(part, Call):
            message.setdefault("tool_calls", []).append(without(_call(part), "index"))
        elif isinstance(part, Text | Reasoning) and part.text and not (given and isinstance(part, Reasoning)):
            texts.setdefault(_field(part), []).append(part.text)
    message |= {name: "".join(pieces) for name, pieces in texts.items()}
    choice = {"logprobs": None} | first | {"index": 0, "message": message, "finish_reason": _reason(reply.end, first)}
    return source | _head(envelope, "chat.completion") | {"choices": [choice, *others], "usage": _usage(reply.end)}


class ChatWriter(StreamWriter):
    def __init__(self, envelope: Envelope) -> None:
        super().__init__(envelope)
        self._head = self._own = _head(envelope, "chat.completion.chunk")
        self._started = False
        self._calls = 0
        self._field = "content"
        self._around = b"", b""  # a delta's frame, before and after its text

    def start(self, source: Json | None) -> None:
        if not self._started:
            self._started = True
            self._head = without(source, "choices", "usage", "obfuscation") | self._head
            self._write({"role": "assistant", "content": ""})

    def open(self, part: ReplyPart) -> None:
        delta: Json = {}
        if isinstance(part, Call):
            self._write({"tool_calls": [_call(part) | {"index": self._calls}]})
            inner = {"custom": {"input": "\0"}} if part.kind == "freeform" else {"function": {"arguments": "\0"}}
            delta = {"tool_calls": [{"index": self._calls} | inner]}
            self._calls += 1
        elif isinstance(part, Text | Reasoning):
            self._field = _field(part)
            delta = {self._field: "\0"}
        before, _, after = self._frame(delta).rpartition(encode("\0"))
        self._around = before, after

    def delta(self, text: str, source: Json | None) -> None:
        if source is None:
            self.out.append(encode(text).join(self._around))
            return
        choice = source["choices"][0]
        given = choice["delta"]
        if len(given) == 1 and not choice.get("finish_reason") and not source.get("usage"):
            source |= self._own
            self.out.append(data_frame(source))
            return
        names = ("reasoning_content", "reasoning") if self._field == "reasoning_content" else ()
        self._pass(source, {name: text for name in names if given.get(name)} or {self._field: text})

    def passing(self, source: Json) -> None:
        if "choices" not in source:
            self.out.append(data_frame(source))
        elif source["choices"][0].get("index"):
            self.out.append(data_frame(without(source, "usage") | self._head))
        else:
            self._pass(source, {})

    def finish(self, finish: Finish) -> None:
        source = finish.source or {}
        given = (source.get("choices") or [{}])[0]
        choice = without(given, "message", "logprobs") | {"index": 0, "delta": {}}
        head = without(source, "usage") | self._head
        self.out.append(data_frame(head | {"choices": [choice | {"finish_reason": _reason(finish, given)}]}))
        if (self.envelope.body.get("stream_options") or {}).get("include_usage"):
            self.out.append(data_frame(head | {"choices": [], "usage": _usage(finish)}))
        self.out.append(b"data: [DONE]\n\n")

    def keep_alive(self) -> None:
        self.out.append(b": keep-alive\n\n")

    def fail(self, failure: Failure) -> None:
        self.out.append(data_frame(openai.write_error(failure, self.envelope.id)))

    def _pass(self, source: Json, delta: Json) -> None:
        choice = source["choices"][0]
        choice = choice | {"delta": without(choice["delta"], *READ_FIELDS) | delta, "finish_reason": None}
        chunk = self._head | source
        chunk.update(id=self._head["id"], model=self._head["model"], choices=[choice])
        chunk.pop("usage", None)
        self.out.append(data_frame(chunk))

    def _write(self, delta: Json) -> None:
        self.out.append(self._frame(delta))

    def _frame(self, delta: Json) -> bytes:
        return data_frame(self._head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]})


def _head(envelope: Envelope, kind: str) -> Json:
    return {"id": f"chatcmpl-{envelope.id}", "object": kind, "created": envelope.created, "model": envelope.model}


def _field(part: Text | Reasoning) -> str:
    return "reasoning_content" if isinstance(part, Reasoning) else "refusal" if part.refusal else "content"


def _call(call: Call) -> Json:
    kind, field = ("custom", "input") if call.kind == "freeform" else ("function", "arguments")
    kept = without(call.source, "function", "custom")
    return kept | {"id": call.id, "type": kind, kind: {"name": call.name, field: call.arguments}}


def _reason(finish: Finish, given: Json) -> str:
    return "function_call" if given.get("finish_reason") == "function_call" else REASONS[finish.reason]


def _usage(finish: Finish) -> Json:
    return openai.write_usage(finish.usage, "prompt", "completion", (finish.source or {}).get("usage"))
