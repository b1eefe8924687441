"""What all readers of a provider's reply share: putting its blocks in order, whatever order they come in."""

from collections import deque
from collections.abc import Hashable

from msgspec import Struct

from protocols.failure import bad_reply
from protocols.parts import Call, Opaque, Reasoning, ReplyPart, Text
from protocols.reply import Finish, Reason, Sink
from protocols.usage import Usage
from protocols.wire import Json, as_object


class Block(Struct):
    key: Hashable
    part: ReplyPart
    pieces: list[str] = []
    ended: bool = False
    passing: bool = False  # it is the one that is open toward the sink


class ReplyReader:
    """Text gives way to the next block at once. Any other stays open until it is known to be whole; the rest wait."""

    def __init__(self, sink: Sink, native: bool, token_limit: int | None = None) -> None:
        self.sink = sink
        self.native = native
        self.token_limit = token_limit
        self.usage = Usage()
        self.finished = False
        self.unknown_events = 0
        self.lost_blocks = 0
        self.hid_cut = False  # the provider called the reply complete, though it reached the token limit
        self.blocks: dict[Hashable, Block] = {}
        self._queue: deque[Block] = deque()
        self._started = self._called = False
        self._closed_characters = 0

    @property
    def characters(self) -> int:
        return self._closed_characters + sum([len(piece) for block in self._queue for piece in block.pieces])

    def frame(self, data: Json) -> None:
        raise NotImplementedError

    def whole(self, body: Json) -> None:
        raise NotImplementedError

    def end_of_stream(self) -> None:
        if not self.finished:
            raise bad_reply("The provider's stream ended before its reply did.", "stream_cut")

    def start(self, source: Json | None) -> None:
        if not self._started:
            self._started = True
            self.sink.start(source if self.native else None)

    def open(self, key: Hashable, part: ReplyPart) -> Block:
        self.start(None)
        if not self.native:
            part.source = None
        if type(part) is Call:
            self._called = True
            if not (type(part.id) is type(part.name) is type(part.namespace or "") is str):
                raise TypeError("a call is named by strings")
        while self._queue and (self._queue[0].ended or type(self._queue[0].part) in (Text, Reasoning)):
            self._advance()
        block = self.blocks[key] = Block(key, part)
        self._queue.append(block)
        if len(self._queue) == 1:
            block.passing = True
            self.sink.open(part)
        return block

    def open_opaque(self, key: Hashable, source: Json, whole: bool = False) -> None:
        if self.native:
            self.open(key, Opaque(source)).ended = whole
        else:
            self.lost_blocks += 1

    def add(self, block: Block, text: str, source: Json | None = None) -> None:
        if text:
            if type(text) is not str:
                raise TypeError("a piece of a block is a string")
            block.pieces.append(text)
            if block.passing:
                self.sink.delta(text, source if self.native else None)

    def end(self, block: Block) -> None:
        """A call's end is passed on with the next event, which tells whether the token limit cut it."""
        block.ended = True
        if block is self._queue[0] and type(block.part) is not Call:
            self._advance()

    def passing(self, source: Json) -> None:
        if self.native:
            self.start(None)
            self.sink.passing(source)
        else:
            self.unknown_events += 1

    def finish(self, reason: Reason, source: Json | None, stop_sequence: str | None = None) -> None:
        self.start(None)
        while self._queue:
            self._advance(stopped_early=reason not in ("stop", "tools"))
        if reason in ("stop", "tools"):
            reason = "tools" if self._called else "stop"
        self.finished = True
        self.sink.finish(Finish(reason, self.usage, stop_sequence, source if self.native else None))

    def _advance(self, stopped_early: bool = False) -> None:
        block = self._queue[0]
        part, text = block.part, "".join(block.pieces)
        if isinstance(part, Call):
            part.arguments = text
            if part.kind == "freeform":
                part.cut = stopped_early
            elif stopped_early:
                part.cut = as_object(text) is None
            elif not text.strip():
                part.arguments += "{}"
                self.sink.delta("{}", None)
        elif isinstance(part, Text | Reasoning):
            part.text = text
        self._closing(part)
        self._queue.popleft().passing = False
        self._closed_characters += len(text)
        if self.blocks.get(block.key) is block:
            del self.blocks[block.key]
        self.sink.close(part)
        if self._queue:
            self._queue[0].passing = True
            self.sink.open(self._queue[0].part)
            if waited := "".join(self._queue[0].pieces):
                self.sink.delta(waited, None)

    def _closing(self, part: ReplyPart) -> None:
        """A reader's last chance to complete a part, now that its text is known."""
