"""Server-sent events. Every protocol repeats the event's name inside its data, so only the data is read."""

import re
from collections.abc import Sequence

from protocols.failure import bad_reply
from protocols.wire import Json, encode

MAX_EVENT_BYTES = 32 * 2**20
MAX_STRAY_LINES = 200
_ONE_EVENT = re.compile(rb"(?:event: [\w.]++\n)?data: (\{[^\r\n]*+)\n\n").fullmatch


class EventParser:
    """Takes a stream in pieces cut at any byte."""

    def __init__(self) -> None:
        self.stray: list[bytes] = []  # some servers end a stream with a bare JSON error
        self._line: list[bytes] = []
        self._data: list[bytes] = []
        self._size = 0
        self._after_cr = False
        self._between_events = True

    def feed(self, chunk: bytes) -> Sequence[bytes]:
        # Nearly every read is one whole event with one line of data.
        if self._between_events and (match := _ONE_EVENT(chunk)):
            return match.groups()
        self._size += len(chunk)
        if self._size > MAX_EVENT_BYTES:
            raise bad_reply(f"The provider sent an event of more than {MAX_EVENT_BYTES // 2**20} MB.")
        events = []
        for line in self._lines(chunk):
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif not line:
                if data := b"\n".join(self._data):
                    events.append(data)
                self._data, self._size = [], 0
            elif not line.startswith((b"event:", b":", b"id:", b"retry:")) and len(self.stray) < MAX_STRAY_LINES:
                self.stray.append(line.removeprefix(b"error:")[:2000])
        self._between_events = not (self._size or self._line or self._data or self._after_cr)
        return events

    def _lines(self, chunk: bytes) -> list[bytes]:
        if chunk and (self._after_cr or b"\r" in chunk):
            skip, self._after_cr = self._after_cr and chunk.startswith(b"\n"), chunk.endswith(b"\r")
            chunk = chunk[skip:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        lines = chunk.split(b"\n")
        rest = lines.pop()
        if lines and self._line:
            lines[0], self._line = b"".join([*self._line, lines[0]]), []
        if rest:
            self._line.append(rest)
        return lines


def data_frame(data: Json) -> bytes:
    return b"data: %b\n\n" % encode(data)


def named_frame(data: Json) -> bytes:
    name = data["type"].encode()
    return b"event: %b\ndata: %b\n\n" % (name, encode(data)) if data["type"].isprintable() else data_frame(data)
