"""What a request asked for and did not get, and which of that a caller will put up with."""

import re
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import Literal

from msgspec import Struct

Effect = Literal["emulated", "approximated", "dropped"]
# breaking: the caller would get a wrong answer without knowing. forbidden: no policy allows it.
Severity = Literal["minor", "breaking", "forbidden"]

MAX_LOSSES = 100
MAX_FIELD_LENGTH = 120
MAX_HEADER_LENGTH = 2000
_INDEX = re.compile(r"\[\d+\]")
_NOT_FOR_A_HEADER = re.compile(r"[^\w.\[\]$-]", re.ASCII)


class Loss(Struct, frozen=True):
    field: str
    effect: Effect
    reason: str
    severity: Severity = "minor"


class Policy(StrEnum):
    """In order, from the tightest."""

    STRICT = "strict"
    DECLARE = "declare"
    LENIENT = "lenient"

    def refuses(self, loss: Loss) -> bool:
        if self is Policy.STRICT:
            return loss.effect != "emulated"
        return loss.severity == "forbidden" or (loss.severity == "breaking" and self is Policy.DECLARE)

    def tightened(self, other: "Policy") -> "Policy":
        return min(self, other, key=list(Policy).index)


class Losses:
    """Each loss once, however many messages repeat it."""

    __slots__ = ("_found",)

    def __init__(self, losses: Iterable[Loss] = ()) -> None:
        self._found = dict.fromkeys(losses)

    def __iter__(self) -> Iterator[Loss]:
        return iter(self._found)

    def add(self, field: str, effect: Effect, reason: str, severity: Severity = "minor") -> None:
        # Those that can refuse a request have room of their own, so that the refusal names its field.
        if len(self._found) >= (MAX_LOSSES if severity == "minor" else 2 * MAX_LOSSES):
            field, effect, reason = "...", "dropped", f"more than {MAX_LOSSES} losses; the rest are not listed"
        self._found[Loss(_INDEX.sub("[]", field[:MAX_FIELD_LENGTH]), effect, reason, severity)] = None

    def extend(self, losses: Iterable[Loss]) -> None:
        self._found.update(dict.fromkeys(losses))

    def header(self) -> str:
        if not self._found:
            return ""
        entries = dict.fromkeys(f"{_NOT_FOR_A_HEADER.sub('_', loss.field)}={loss.effect}" for loss in self._found)
        text = ", ".join(entries)
        if len(text) <= MAX_HEADER_LENGTH:
            return text
        return text[: text.rindex(", ", 0, MAX_HEADER_LENGTH - 20)] + ", ...=dropped"
