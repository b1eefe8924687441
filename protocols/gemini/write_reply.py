from protocols.failure import Failure
from protocols.gemini.errors import write_error
from protocols.parts import Call, Opaque, Reasoning, ReplyPart, Text
from protocols.reply import Envelope, Finish, Reason, Reply, StreamWriter, arguments_of
from protocols.sse import data_frame
from protocols.wire import Json, encode, present

REASONS: dict[Reason, str] = {
    "stop": "STOP",
    "stop_sequence": "STOP",
    "tools": "STOP",
    "length": "MAX_TOKENS",
    "filter": "SAFETY",
    "unfinished": "OTHER",
}


def write_whole(reply: Reply, envelope: Envelope) -> Json:
    parts: list[Json] = []
    signature: Json = {}
    for part in reply.parts:
        if written := _part(part):
            parts.append(written | signature)
            signature = {}
        if isinstance(part, Reasoning) and part.token:
            signature = {"thoughtSignature": part.token}
    parts += [{"text": ""} | signature] if signature else []
    return _last_chunk(parts, reply.end, envelope, any(isinstance(part, Text) and part.refusal for part in reply.parts))


class GeminiWriter(StreamWriter):
    """A signature rides on the part after its reasoning."""

    def __init__(self, envelope: Envelope) -> None:
        super().__init__(envelope)
        self._signature: Json = {}
        self._kind: Json | None = None  # what marks the open block's text; None if it is not text
        self._around = b"", b""  # a delta's frame, before and after its text
        self._refused = False

    def open(self, part: ReplyPart) -> None:
        self._kind = {"thought": True} if isinstance(part, Reasoning) else {} if isinstance(part, Text) else None
        if self._kind is not None:
            before, _, after = self._frame({"text": "\0"} | self._kind).partition(encode("\0"))
            self._around = before, after

    def delta(self, text: str, source: Json | None) -> None:
        if self._kind is None:
            return
        if self._signature or (source and len(source) > 1 + len(self._kind)):
            self._write((source or {}) | {"text": text} | self._kind)
        else:
            self.out.append(encode(text).join(self._around))

    def close(self, part: ReplyPart) -> None:
        if isinstance(part, Reasoning):
            self._signature = present(thoughtSignature=part.token) or self._signature
        elif isinstance(part, Text):
            self._refused |= part.refusal
        elif written := _part(part):
            self._write(written)

    def passing(self, source: Json) -> None:
        self.out.append(data_frame(source | _head(self.envelope)))

    def finish(self, finish: Finish) -> None:
        self.out.append(data_frame(_last_chunk([{"text": ""} | self._signature], finish, self.envelope, self._refused)))

    def keep_alive(self) -> None:
        self.out.append(b"\n")

    def fail(self, failure: Failure) -> None:
        # Gemini CLI sees an error only as bare JSON.
        self.out.append(encode(write_error(failure, self.envelope.id)) + b"\n")

    def _write(self, part: Json) -> None:
        self.out.append(self._frame(part | self._signature))
        self._signature = {}

    def _frame(self, part: Json) -> bytes:
        candidate = {"content": {"role": "model", "parts": [part]}, "index": 0}
        return data_frame({"candidates": [candidate]} | _head(self.envelope))


def _head(envelope: Envelope) -> Json:
    return {"modelVersion": envelope.model, "responseId": envelope.id}


def _part(part: ReplyPart) -> Json | None:
    source = part.source or {}
    if isinstance(part, Opaque):
        return source
    if isinstance(part, Call):
        if part.cut:
            return None
        call = {"id": part.id, "name": part.name, "args": arguments_of(part)}
        return source | {"functionCall": source.get("functionCall", {}) | call}
    return (
        source | {"text": part.text} | ({"thought": True} if isinstance(part, Reasoning) else {}) if part.text else None
    )


def _last_chunk(parts: list[Json], finish: Finish, envelope: Envelope, refused: bool) -> Json:
    source, usage = finish.source or {}, finish.usage
    counts = source.get("usageMetadata") if not usage.estimated else None
    counts = counts or present(
        promptTokenCount=usage.input_tokens,
        cachedContentTokenCount=usage.cache_read_tokens or None,
        candidatesTokenCount=max(0, usage.output_tokens - usage.reasoning_tokens),
        thoughtsTokenCount=usage.reasoning_tokens or None,
        totalTokenCount=usage.input_tokens + usage.output_tokens,
    )
    chunk = source | _head(envelope) | {"usageMetadata": counts}
    if "promptFeedback" in source and not source.get("candidates"):
        return chunk
    first, *others = source.get("candidates") or [{}]
    candidate = {"finishReason": REASONS["filter" if refused else finish.reason]} | first
    content = (first.get("content") or {}) | {"role": "model", "parts": parts}
    return chunk | {"candidates": [candidate | {"content": content, "index": 0}, *others]}
