"""A reply is a sequence of events, pushed through sinks: start, blocks that never overlap, finish.

An unstreamed reply is read as the same events and folded, so that reply logic is written once.
"""

from typing import Literal

from msgspec import Struct

from protocols.failure import Failure, bad_reply
from protocols.parts import Call, ReplyPart
from protocols.usage import Usage
from protocols.wire import Json, as_object

# "unfinished" is any other way of stopping early that the provider's own clients know how to handle.
Reason = Literal["stop", "stop_sequence", "tools", "length", "filter", "unfinished"]
EVENTS = ("start", "open", "delta", "close", "passing", "finish")


class Finish(Struct):
    reason: Reason
    usage: Usage
    stop_sequence: str | None = None
    source: Json | None = None


class Sink:
    """Sources are given only on a native route."""

    def start(self, source: Json | None) -> None:
        """The provider has begun to answer."""

    def open(self, part: ReplyPart) -> None:
        """A block begins. Its text or arguments are still empty."""

    def delta(self, text: str, source: Json | None) -> None:
        """More of the open block's text or arguments."""

    def close(self, part: ReplyPart) -> None:
        """The open block is whole."""

    def passing(self, source: Json) -> None:
        """A frame that only the provider's own protocol can carry."""

    def finish(self, finish: Finish) -> None:
        """The reply is whole."""


class Stage(Sink):
    """Hands on every event that it does not override."""

    _handed_on: tuple[str, ...] = ()

    def __init_subclass__(cls) -> None:
        cls._handed_on = tuple(name for name in EVENTS if getattr(cls, name) is getattr(Sink, name))

    def __init__(self, sink: Sink) -> None:
        self.sink = sink
        for name in self._handed_on:
            setattr(self, name, getattr(sink, name))


class Envelope(Struct):
    """What a reply says of itself. `body` is the client's request."""

    id: str
    model: str
    created: int
    body: Json


class Reply(Sink):
    """The fold of a reply's events."""

    def __init__(self) -> None:
        self.parts: list[ReplyPart] = []
        self.end = Finish("unfinished", Usage())

    def close(self, part: ReplyPart) -> None:
        self.parts.append(part)

    def finish(self, finish: Finish) -> None:
        self.end = finish


class StreamWriter(Sink):
    """Turns events into a client's frames, which wait in `out`."""

    def __init__(self, envelope: Envelope) -> None:
        self.envelope = envelope
        self.out: list[bytes] = []

    def keep_alive(self) -> None:
        raise NotImplementedError

    def fail(self, failure: Failure) -> None:
        raise NotImplementedError


def arguments_of(call: Call) -> Json:
    """For the protocols that carry arguments as an object."""
    arguments = as_object(call.arguments)
    if arguments is None:
        raise bad_reply(f"The model's arguments for {call.name} are not a JSON object.", "invalid_tool_arguments")
    return arguments
