from collections.abc import Hashable

from protocols import openai
from protocols.chat.quirks import flatten_content
from protocols.failure import bad_reply
from protocols.parts import Call, Reasoning, ReplyPart, Text
from protocols.provider_errors import read_error
from protocols.reply import Reason, Sink
from protocols.reply_reader import Block, ReplyReader
from protocols.usage import service_tier
from protocols.wire import Json, as_text, without

TEXT_FIELDS = ("reasoning_content", "reasoning", "content", "refusal")
READ_FIELDS = ("role", "tool_calls", *TEXT_FIELDS)
REASONS: dict[str, Reason] = {
    "length": "length",
    "max_tokens": "length",
    "model_length": "length",
    "model_context_window_exceeded": "length",
    "repetition": "unfinished",
    "content_filter": "filter",
    "sensitive": "filter",
}
FAILED = ("error", "abort", "aborted", "network_error", "insufficient_system_resource")


class ChatReader(ReplyReader):
    """The finish waits for the end of the stream, because usage follows the finish reason."""

    def __init__(self, sink: Sink, native: bool, token_limit: int | None = None) -> None:
        super().__init__(sink, native, token_limit)
        self._last: Json = {}
        self._reason: str | None = None
        self._calls: dict[Hashable, Block] = {}  # by ID, by index and by both
        self._latest_call: Block | None = None

    def whole(self, body: Json) -> None:
        if body.get("error"):
            raise read_error(body)
        choice = body["choices"][0]
        self.start(body)
        self._read(choice["message"], None, whole=True)
        self._note_end(body, choice)
        self._reason = self._reason or "stop"
        self.end_of_stream()

    def frame(self, data: Json) -> None:
        if data.get("error"):
            raise read_error(data)
        if "choices" not in data and not data.get("usage"):
            return self.passing(data)
        choices = data.get("choices") or ()
        self.start(data)
        for choice in choices:
            source = data if len(choices) == 1 else data | {"choices": [choice]}
            if choice.get("index"):
                self.passing(source)
                continue
            delta = choice.get("delta") or {}
            if not self._read(delta, source) and self.native and any(without(delta, *READ_FIELDS).values()):
                self.passing(source)
            if choice.get("finish_reason"):
                self._note_end(source, choice)
        if data.get("usage"):
            self._note_end(without(data, "choices"), {})

    def end_of_stream(self) -> None:
        if self._reason in FAILED:
            raise bad_reply(f"The provider stopped with the reason {self._reason!r}.", "provider_error")
        if self._reason and not self.finished:
            self.finish(REASONS.get(self._reason, "stop"), self._last)
        super().end_of_stream()

    def _note_end(self, source: Json, choice: Json) -> None:
        self._last |= source
        self._reason = choice.get("finish_reason") or self._reason
        if source.get("usage"):
            self.usage = openai.read_usage(source["usage"], "prompt", "completion")
        self.usage.service_tier = service_tier(self._last.get("service_tier"))

    def _read(self, delta: Json, source: Json | None, whole: bool = False) -> bool:
        """Whether the source went along with a piece of text."""
        if len(delta) == 1 and type(text := delta.get("content")) is str and text:
            self.add(self.blocks.get("content") or self._text("content"), text, source)
            return True
        unspent = source
        if type(delta.get("content")) is list:
            flatten_content(delta)
        if details := delta.get("reasoning_details"):
            self._add_details(details)
        if not self.native and (delta.get("images") or delta.get("audio")):
            self.lost_blocks += 1
        for name in TEXT_FIELDS:
            # Some servers repeat their reasoning under both names.
            if (text := delta.get(name)) and not (name == "reasoning" and delta.get("reasoning_content")):
                block = self._reasoning(name) if name.startswith("reasoning") else self._text(name)
                self.add(block, text, unspent)
                unspent = None
        for fragment in delta.get("tool_calls") or ():
            self._add_to_call(fragment, whole)
        return unspent is None

    def _text(self, name: str) -> Block:
        return self.blocks.get(name) or self.open(name, Text(refusal=name == "refusal"))

    def _reasoning(self, name: str) -> Block:
        block = self.blocks.get("reasoning") or self.open("reasoning", Reasoning(state={}, source={}))
        assert isinstance(block.part, Reasoning) and block.part.state is not None
        block.part.state.setdefault(name, [] if name == "reasoning_details" else "")
        return block

    def _add_details(self, details: list[Json]) -> None:
        part = self._reasoning("reasoning_details").part
        assert isinstance(part, Reasoning) and part.state
        part.state["reasoning_details"] += details

    def _closing(self, part: ReplyPart) -> None:
        if isinstance(part, Reasoning) and part.state:
            part.state = {name: value or part.text for name, value in part.state.items()}

    def _add_to_call(self, fragment: Json, whole: bool) -> None:
        custom = fragment.get("custom")
        inner = custom or fragment.get("function") or {}
        block = None if whole else self._known_call(fragment, bool(inner.get("name")))
        if block is None:
            call = Call(
                fragment.get("id") or "", inner["name"], "", "freeform" if custom else "function", source=fragment
            )
            block = self.open(object(), call)
            id, index = fragment.get("id"), fragment.get("index")
            self._latest_call = self._calls[id] = self._calls[index] = self._calls[id, index] = block
        arguments = inner.get("input" if custom else "arguments") or ""
        self.add(block, arguments if type(arguments) is str else as_text(arguments))

    def _known_call(self, fragment: Json, named: bool) -> Block | None:
        """Servers repeat the ID on every fragment, leave out the index, or give every call index 0 or one ID."""
        id, index = fragment.get("id"), fragment.get("index")
        if named and ((id and id not in self._calls) or (index is not None and index not in self._calls)):
            return None
        if not id and index is None:
            return None if named else self._latest_call
        return self._calls.get((id, index)) or self._calls.get(id if index is None else index)
