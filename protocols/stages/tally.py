from collections.abc import Callable

from protocols.parts import ReplyPart
from protocols.reply import Finish, Sink, Stage
from protocols.usage import Usage


class Tally(Stage):
    """Notes what the client was given, and fills in usage that the provider left out."""

    def __init__(self, sink: Sink, completed: Callable[[Usage], Usage]) -> None:
        super().__init__(sink)
        self.begun = False
        self.parts: list[ReplyPart] = []
        self.end: Finish | None = None
        self._completed = completed

    def open(self, part: ReplyPart) -> None:
        self.begun = True
        self.sink.open(part)

    def close(self, part: ReplyPart) -> None:
        self.parts.append(part)
        self.sink.close(part)

    def finish(self, finish: Finish) -> None:
        finish.usage = self._completed(finish.usage)
        self.sink.finish(finish)
        self.begun, self.end = True, finish
