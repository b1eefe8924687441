"""A record as rules see it: typed, and placed in its conversation."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import dropwhile, takewhile
from typing import Any, NamedTuple

from msgspec import convert

from protocols.formats import Format
from protocols.losses import Loss
from protocols.registry import PROTOCOLS
from protocols.wire import Json, without
from telemetry.models import RequestRecord
from telemetry.record import Details

NEIGHBOURS = 8  # on each side
SHAPES = ("shape_received", "shape_sent")


class Piece(NamedTuple):
    """One part of a message, as a shape holds it."""

    kind: str
    size: int
    id: str = ""
    name: str = ""

    @property
    def is_result(self) -> bool:
        return self.kind.endswith("result")


class Turn(NamedTuple):
    role: str
    pieces: list[Piece]


def turns_in(shape: Json) -> list[Turn]:
    return list(map(_turn, shape.get("messages", ())))


def _turn(message: list[Any]) -> Turn:
    return Turn(message[0], [Piece(*part) for part in message[1:]])


class Case:
    def __init__(self, record: RequestRecord, conversation: "Conversation") -> None:
        self.record, self._conversation = record, conversation
        details = self.details = convert(without(record.details, *SHAPES), Details, str_keys=True)
        self.traits = details.traits
        self.received, self.sent = [record.details.get(name) or {} for name in SHAPES]
        self.asked: Json = self.received.get("settings", {})
        self.reply = [Piece(*part) for part in record.details["reply"]]
        self.calls = [piece for piece in self.reply if piece.kind == "call"]
        self.completed = record.state == "completed"
        self.length = max(self.traits.history, default=0)  # in messages, after the opening instructions

    def error(self, *codes: str) -> str | None:
        """The message, if the request failed in one of these ways."""
        error = self.details.error
        return error.message if error and error.code in codes else None

    def attempt_error(self, *codes: str) -> str | None:
        """Also where a later attempt succeeded."""
        failed = (attempt for attempt in self.details.attempts if attempt.error and attempt.error.code in codes)
        return next((f"{a.provider}/{a.upstream_model}: {a.error.message}" for a in failed if a.error), None)

    def losses(self, feature: str) -> list[Loss]:
        if not self.details.losses:
            return []
        field = PROTOCOLS[Format(self.record.client_format)].spelling.get(feature, feature)
        return [loss for loss in self.details.losses if loss.field == field]

    @cached_property
    def turns(self) -> list[Turn]:
        return turns_in(self.received)

    @cached_property
    def results(self) -> list[Piece]:
        """Those since the model last spoke."""
        latest = takewhile(lambda turn: turn.role != "assistant", self._backwards())
        return [piece for turn in latest for piece in turn.pieces if piece.is_result]

    @cached_property
    def has_history(self) -> bool:
        return any(turn.role == "assistant" for turn in self._backwards())

    def _backwards(self) -> Iterator[Turn]:
        return map(_turn, reversed(self.received.get("messages", ())))

    @cached_property
    def earlier(self) -> list["Case"]:
        """The nearest first."""
        return self._conversation.around(self)[0]

    @property
    def later(self) -> list["Case"]:
        return self._conversation.around(self)[1]

    def release(self) -> None:
        """Cases and their conversation refer to each other, and the collector is slow to find a batch of them."""
        vars(self._conversation).clear()

    @cached_property
    def previous(self) -> "Case | None":
        """The request whose reply this one goes on from. A session also holds side calls, and equal openings."""
        if self.record.operation != "generate" or (self.length < 2 and not self.results):
            return None
        answered = [case for case in self.earlier if case.completed and case.record.operation == "generate"]
        return next(self._candidates(answered), None)

    def _candidates(self, answered: list["Case"]) -> Iterator["Case"]:
        """The best evidence first: a call's ID, then the reply's length, then the history alone."""
        ids = {result.id for result in self.results if result.id}
        yield from (case for case in answered if any(call.id in ids for call in case.calls))
        speaking = dropwhile(lambda turn: turn.role != "assistant", self._backwards())
        echo = [piece for turn in takewhile(lambda turn: turn.role == "assistant", speaking) for piece in turn.pieces]
        echoed = [case for case in answered if _text_size(case.reply) == _text_size(echo)]
        yield from (case for case in echoed if self.extends(case))
        yield from (case for case in echoed if _text_size(echo) and case.length <= self.length)
        yield from (case for case in answered if self.extends(case) and (self.traits.in_session or case.has_history))

    def extends(self, other: "Case") -> bool:
        return (
            0 < other.length < self.length
            and self.traits.history.get(other.length) == other.traits.history[other.length]
        )

    def repeats(self, other: "Case") -> bool:
        mine, theirs = self.traits, other.traits
        return (mine.history, mine.system, mine.tools) == (theirs.history, theirs.system, theirs.tools)


def _text_size(pieces: list[Piece]) -> int:
    return sum(piece.size for piece in pieces if piece.kind == "text")


class Conversation:
    """Reads the neighbours of some of its records once, and only if a rule asks."""

    def __init__(self) -> None:
        self.members: list[Case] = []

    def around(self, case: Case) -> tuple[list[Case], list[Case]]:
        place = bisect_left(self._all, case.record.pk, key=lambda other: other.record.pk)
        return self._all[max(place - NEIGHBOURS, 0) : place][::-1], self._all[place + 1 : place + 1 + NEIGHBOURS]

    @cached_property
    def _all(self) -> list[Case]:
        known = {case.record.pk: case for case in self.members}
        first = known[min(known)].record
        if first.conversation:
            records = RequestRecord.objects.filter(conversation=first.conversation, tenant=first.tenant_id)
            before = records.filter(pk__lt=first.pk).order_by("-pk")[:NEIGHBOURS]
            others = records.filter(pk__gt=first.pk, pk__lt=max(known)).exclude(pk__in=list(known)).order_by("pk")
            between = others[: NEIGHBOURS * len(known)] if len(known) > 1 else ()
            after = records.filter(pk__gt=max(known)).order_by("pk")[:NEIGHBOURS]
            known |= {record.pk: Case(record, self) for record in (*before, *between, *after)}
        return [known[id] for id in sorted(known)]


def cases_of(records: list[RequestRecord]) -> list[Case]:
    conversations: dict[object, Conversation] = {}
    cases = []
    for record in records:
        conversation = conversations.setdefault((record.tenant_id, record.conversation or record.pk), Conversation())
        cases.append(Case(record, conversation))
        conversation.members.append(cases[-1])
    return cases
