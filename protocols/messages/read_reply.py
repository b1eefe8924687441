from protocols.failure import violation
from protocols.parts import Call, Reasoning, ReplyPart, Text
from protocols.provider_errors import read_error
from protocols.reply import Reason, Sink
from protocols.reply_reader import ReplyReader
from protocols.usage import Usage, service_tier
from protocols.wire import Json, as_text, present

DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
REASONS: dict[str | None, Reason] = {
    None: "stop",
    "end_turn": "stop",
    "tool_use": "stop",
    "stop_sequence": "stop_sequence",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "filter",
}


class MessagesReader(ReplyReader):
    def __init__(self, sink: Sink, native: bool, token_limit: int | None = None) -> None:
        super().__init__(sink, native, token_limit)
        self._usage: Json = {}
        self._closing_delta: Json = {}
        self._kinds: dict[int, str] = {}
        self._inputs: dict[int, Json] = {}

    def whole(self, body: Json) -> None:
        if body.get("error"):
            raise read_error(body)
        self._count(body.get("usage"))
        self.start(body)
        for index, source in enumerate(body["content"]):
            self._begin(index, source)
            self._stop(index)
        self._end(body, body)

    def frame(self, data: Json) -> None:
        kind = data.get("type")
        if kind == "content_block_delta":
            self._delta(data["index"], data["delta"], data)
        elif kind == "content_block_start":
            self._begin(data["index"], data["content_block"])
        elif kind == "content_block_stop":
            self._stop(data["index"])
        elif kind == "message_start":
            self._count(data["message"].get("usage"))
            self.start(data["message"])
        elif kind == "message_delta":
            self._count(data.get("usage"))
            self._closing_delta = data | {"delta": self._closing_delta.get("delta", {}) | present(**data["delta"])}
        elif kind == "message_stop":
            self._end(self._closing_delta.get("delta", {}), self._closing_delta)
        elif kind == "error" or data.get("error"):
            raise read_error(data)
        elif kind != "ping":
            self.passing(data)

    def _begin(self, index: int, source: Json) -> None:
        kind = self._kinds[index] = source["type"]
        if kind == "text":
            if self.native or source["text"]:
                self.add(self.open(index, Text(source=source)), source["text"])
        elif kind == "thinking":
            state = {"type": kind, "thinking": "", "signature": source.get("signature") or ""}
            self.add(self.open(index, Reasoning(state=state, source=source)), source.get("thinking") or "")
        elif kind == "redacted_thinking":
            self.open(index, Reasoning(state={"type": kind, "data": source["data"]}, source=source))
        elif kind == "tool_use":
            self._inputs[index] = source.get("input") or {}
            self.open(index, Call(source.get("id") or "", source["name"], source=source))
        else:
            self.open_opaque(index, source)

    def _delta(self, index: int, delta: Json, source: Json) -> None:
        kind, block = delta["type"], self.blocks.get(index)
        if kind in DELTAS and self._kinds[index] in ("text", "thinking", "tool_use"):
            if text := delta[DELTAS[kind]]:
                self.add(block or self.open(index, Text() if kind == "text_delta" else Reasoning()), text, source)
        elif kind == "signature_delta":
            if block and isinstance(block.part, Reasoning) and block.part.state:
                block.part.state["signature"] = delta["signature"]
        elif block or not self.native:
            self.passing(source)

    def _stop(self, index: int) -> None:
        if block := self.blocks.get(index):
            if self._inputs.get(index) and not block.pieces:
                self.add(block, as_text(self._inputs[index]))
            self.end(block)

    def _closing(self, part: ReplyPart) -> None:
        if isinstance(part, Reasoning) and part.state and "thinking" in part.state:
            part.state["thinking"] = part.text

    def _count(self, usage: Json | None) -> None:
        """Later counts replace earlier ones."""
        counts = self._usage = self._usage | present(**usage or {})
        used = self.usage = Usage(service_tier=service_tier(counts.get("speed"), counts.get("service_tier")))
        _add_tokens(used, counts)
        used.reasoning_tokens = counts.get("output_tokens_details", {}).get("thinking_tokens") or 0
        used.web_searches = counts.get("server_tool_use", {}).get("web_search_requests") or 0
        for step in counts.get("iterations", ()):
            used.other_tool_calls += step.get("type") == "advisor_message"
            if step.get("type") == "compaction":  # the totals leave out what it used
                _add_tokens(used, step)

    def _end(self, stop: Json, source: Json) -> None:
        if stop.get("stop_reason") == "schema_enforcement_failed":
            raise violation("The provider could not keep the reply within its schema.")
        reason = REASONS.get(stop.get("stop_reason"), "unfinished")
        self.finish(reason, source | {"usage": self._usage}, stop.get("stop_sequence"))


def _add_tokens(used: Usage, counts: Json) -> None:
    read, written = counts.get("cache_read_input_tokens") or 0, counts.get("cache_creation_input_tokens") or 0
    used.input_tokens += (counts.get("input_tokens") or 0) + read + written
    used.cache_read_tokens += read
    used.cache_write_tokens += written
    used.cache_write_1h_tokens += (counts.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    used.output_tokens += counts.get("output_tokens") or 0
