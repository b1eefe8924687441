"""A request's shape as received, beside its shape as sent."""

from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple

from protocols.wire import Json
from telemetry.findings.case import turns_in


class Line(NamedTuple):
    label: str
    text: str
    note: str = ""


class Pair(NamedTuple):
    received: Line | None
    sent: Line | None
    differs: bool


def compared(received: Json, sent: Json) -> dict[str, list[Pair]]:
    """By section. With nothing sent, nothing is marked."""
    sections = {"Settings": _settings, "Tools": _tools, "Messages": _messages}
    pairs = {name: _aligned(lines(received), lines(sent or received)) for name, lines in sections.items()}
    return {name: found for name, found in pairs.items() if found}


def _aligned(left: list[Line], right: list[Line]) -> list[Pair]:
    return [
        Pair(received, sent, change != "equal")
        for change, a, b, c, d in SequenceMatcher(None, left, right, autojunk=False).get_opcodes()
        for received, sent in zip_longest(left[a:b], right[c:d])
    ]


def _settings(shape: Json) -> list[Line]:
    return [Line(name.replace("_", " "), str(value)) for name, value in shape.get("settings", {}).items()]


def _tools(shape: Json) -> list[Line]:
    names = shape.get("tools", [])
    more = shape.get("tool_count", 0) - len(names)
    return [Line("tool", name) for name in names] + ([Line("…", f"{more:,} more")] if more else [])


def _messages(shape: Json) -> list[Line]:
    turns = turns_in(shape)
    lines = [Line("instruction", "text", _size(shape["system"]))] if shape.get("system") else []
    if earlier := shape.get("message_count", 0) - len(turns):
        lines.append(Line("…", f"{earlier:,} earlier messages"))
    for role, pieces in turns:
        for piece in pieces:
            # Protocols differ in whose turn holds a result, and that is no change.
            note = " · ".join(filter(None, (piece.id, _size(piece.size))))
            lines.append(Line("tool" if piece.is_result else role, f"{piece.kind} {piece.name}".strip(), note))
    return lines


def _size(characters: int) -> str:
    return f"{characters:,} chars"
