import re

from protocols.parts import ReplyPart, Text
from protocols.reply import Finish, Sink, Stage
from protocols.wire import Json


class StopSequences(Stage):
    """Ends the reply at the first stop sequence. Text that may be the start of one waits."""

    def __init__(self, sink: Sink, sequences: list[str]) -> None:
        super().__init__(sink)
        self.found: str | None = None
        self._sequences = sequences
        self._starts = re.compile("|".join({re.escape(text[0]) for text in sequences}))
        self._longest = max(map(len, sequences))
        self._said: list[str] | None = None  # None outside text
        self._held = ""
        self._muted = False

    def open(self, part: ReplyPart) -> None:
        self._muted = self.found is not None
        self._said = [] if type(part) is Text else None
        if not self._muted:
            self.sink.open(part)

    def delta(self, text: str, source: Json | None) -> None:
        if self.found is not None:
            return None
        if self._said is None:
            return self.sink.delta(text, source)
        text = self._held + text
        # One pattern of them all would be slow to compile, and quadratic on text that nearly matches.
        if present := [stop for stop in self._sequences if stop in text]:
            self.found, self._held = min(present, key=text.find), ""
            safe = text.find(self.found)
        else:
            starts = (match.start() for match in self._starts.finditer(text, max(0, len(text) - self._longest)))
            safe = next((i for i in starts if any(stop.startswith(text[i:]) for stop in self._sequences)), len(text))
            self._held = text[safe:]
        self._say(text[:safe])

    def close(self, part: ReplyPart) -> None:
        if self._muted:
            return
        if self._said is not None and type(part) is Text:
            self._say(self._held)
            self._held, part.text = "", "".join(self._said)
        self.sink.close(part)

    def finish(self, finish: Finish) -> None:
        self.sink.finish(finish if self.found is None else Finish("stop_sequence", finish.usage, self.found))

    def _say(self, text: str) -> None:
        if text and self._said is not None:
            self._said.append(text)
            self.sink.delta(text, None)
