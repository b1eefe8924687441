"""One request: the verdict first, then everything that bears on it."""

import time
from decimal import Decimal
from typing import Any, NamedTuple

from django.http import HttpRequest, HttpResponse
from msgspec import DecodeError, json

from accounts.access import is_operator, scoped, tenants_of
from accounts.models import ApiKey, Tenant
from console.comparison import compared
from console.site import page
from console.verdict import outcome, verdict
from routing.prices import FEES, billed_counts
from telemetry import capture
from telemetry.findings import findings_of
from telemetry.findings.case import Case, Piece, cases_of
from telemetry.models import RequestRecord
from telemetry.record import Attempt, first_id_at

RECENT_SECONDS = 300


def show(request: HttpRequest, id: str) -> HttpResponse:
    record = scoped(RequestRecord.objects.all(), request.user).filter(pk=id).first()
    if record is None:
        missing = page(request, "search", "Search", status=404)
        if first_id_at(time.time() - RECENT_SECONDS) < id < first_id_at(time.time() + 1):
            missing["Refresh"] = "1"  # its record may be on its way
        return missing
    [case], tenant_id = cases_of([record]), record.tenant_id or 0
    attempts, shapes = case.details.attempts, compared(case.received, case.sent)
    reads_bodies = is_operator(request.user) or tenants_of(request.user, change=True).filter(pk=tenant_id).exists()
    return page(
        request,
        "request",
        "Request",
        record=record,
        case=case,
        details=case.details,
        tenant=Tenant.objects.filter(pk=tenant_id).first(),
        key=ApiKey.objects.filter(pk=record.key_id or 0, tenant=tenant_id).first(),
        findings=verdict(case, findings_of(case)),
        outcome=outcome(case),
        timeline=[_bar(attempt, record.duration_ms) for attempt in attempts],
        own_ms=max(record.duration_ms - sum(_span(attempt, record.duration_ms) for attempt in attempts), 0),
        routes=[(deployment, format, *why.partition(": ")[::2]) for deployment, format, why in case.details.routes],
        shapes=shapes,
        shapes_differ=any(pair.differs for pairs in shapes.values() for pair in pairs),
        links=_links(case),
        bills=[(attempt, _charges(attempt)) for attempt in attempts if attempt.usage],
        conversation=[*reversed(case.earlier), case, *case.later],
        reads_bodies=reads_bodies,
        bodies={name: _indented(text) for name, text in capture.bodies_of(record).items()} if reads_bodies else {},
    )


def _span(attempt: Attempt, end: float) -> float:
    return (attempt.ended_ms or end) - attempt.started_ms


def _bar(attempt: Attempt, end: float) -> dict[str, Any]:
    """Its place on the request's whole duration, in percent."""
    took, scale = _span(attempt, end), 100 / (end or 1)
    waited = took if attempt.first_token_ms is None else attempt.first_token_ms - attempt.started_ms
    shares = {"start": attempt.started_ms, "waiting": waited, "writing": took - waited}
    return {"attempt": attempt, "took": took, "waited": waited} | {
        name: f"{ms * scale:.2f}" for name, ms in shares.items()
    }


class Link(NamedTuple):
    call: Piece | None
    result: Piece | None = None
    in_reply: bool = False
    answered_in: str = ""


def _links(case: Case) -> list[Link]:
    links: list[Link] = []
    for piece in (piece for turn in case.turns for piece in turn.pieces):
        if piece.kind == "call":
            links.append(Link(piece))
        elif piece.is_result:
            place = next(
                (i for i, link in enumerate(links) if link.call and not link.result and _pair(link.call, piece)), None
            )
            if place is None:
                links.append(Link(None, piece))
            else:
                links[place] = links[place]._replace(result=piece)
    following = [
        (result, later.record.pk) for later in case.later for result in later.results if later.previous is case
    ]
    for call in case.calls:
        result, id = next((pair for pair in following if _pair(call, pair[0])), (None, ""))
        links.append(Link(call, result, True, id))
    return links


def _pair(call: Piece, result: Piece) -> bool:
    return call.id == result.id if call.id and result.id else call.name == result.name


class Charge(NamedTuple):
    kind: str
    units: int
    rate: Decimal | None
    per: str
    usd: Decimal | None


def _charges(attempt: Attempt) -> list[Charge]:
    assert attempt.usage
    rates, charges = attempt.cost.rates if attempt.cost else {}, []
    for kind, millionths in billed_counts(attempt.usage).items():
        if millionths:
            units, per = (millionths // 1000, "K") if kind in FEES else (millionths, "M")
            rate = rates.get(kind)
            charges.append(Charge(kind.replace("_", " "), units, rate, per, rate and (rate * millionths).scaleb(-6)))
    return charges


def _indented(text: str) -> str:
    try:
        return json.format(text, indent=2)
    except DecodeError:  # a long body has lost its middle
        return text
