"""Which route serves a request: health, then state that pins it, then least loss, then priority and weight."""

import math
from collections.abc import Callable, Iterator
from hashlib import blake2s

from msgspec import Struct

from accounts.callers import Caller
from protocols.failure import Failure
from protocols.fit.fitting import Fitting
from protocols.formats import Format
from protocols.losses import Loss, Policy
from routing.catalog import Route, ServedModel
from routing.health import Health

COST = {"emulated": 1, "approximated": 2, "dropped": 3}
BREAKING_COST = 1000
STORING = ("store", "thread", "resumption")


class Wishes(Struct):
    """What the planner needs to know of a request."""

    caller: Caller
    format: Format
    policy: Policy
    conversation: str  # the same for all turns of one conversation
    pinned_to: str | None  # the issuer of its latest state
    fit: Callable[[Route], Fitting]


class Candidate(Struct):
    route: Route
    cooling: bool
    pinned: bool
    native: bool
    draw: float
    fit: Fitting | None = None
    cost: int | None = None  # unknown until it is fitted
    refusal: Loss | None = None
    tried: bool = False

    def rank(self) -> tuple[bool, bool, int, bool, int, float]:
        """An unfitted candidate ranks as if it lost nothing, so it is fitted only where it could win."""
        return self.cooling, not self.pinned, self.cost or 0, not self.native, self.route.deployment.priority, self.draw


class Plan:
    """Yields the routes of one model that can serve the request, best first, one for each deployment."""

    def __init__(self, model: ServedModel, wishes: Wishes, health: Health) -> None:
        self.model, self._wishes = model, wishes
        routes = model.routes_for(wishes.caller)
        self._candidates = [
            Candidate(
                route,
                health.cooling(route.deployment.id),
                route.issuer == wishes.pinned_to,
                route.format is wishes.format,
                _draw(route, wishes.conversation) if len(routes) > 1 else 0,
            )
            for route in routes
        ]

    def __iter__(self) -> Iterator[tuple[Route, Fitting]]:
        left = self._candidates
        while left:
            best = min(left, key=Candidate.rank) if len(left) > 1 else left[0]
            if best.fit is None:
                self._weigh(best)
                left = [candidate for candidate in left if candidate.refusal is None]
                continue
            best.tried = True
            yield best.route, best.fit
            left = [candidate for candidate in left if candidate.route.deployment is not best.route.deployment]

    def _weigh(self, candidate: Candidate) -> None:
        route, wishes = candidate.route, self._wishes
        fit = candidate.fit = wishes.fit(route)
        if refused := [*filter(wishes.policy.refuses, fit.losses), *_forbidden(fit, route, wishes.caller)]:
            candidate.refusal = max(refused, key=lambda loss: loss.severity != "minor")
        candidate.cost = sum([COST[loss.effect] if loss.severity == "minor" else BREAKING_COST for loss in fit.losses])
        # Its twins would lose the same, so they need no fitting to be ranked behind it.
        for other in self._candidates:
            twins = other.pinned == candidate.pinned and other.route.format is route.format
            if other.cost is None and twins and other.route.capabilities == route.capabilities:
                other.cost = candidate.cost

    def refusal(self) -> Loss | None:
        return next((candidate.refusal for candidate in self._candidates if candidate.refusal), None)

    def reasons(self) -> list[tuple[str, str, str]]:
        """For the record: each candidate's deployment and format, and why it won or lost."""
        winner = min((c for c in self._candidates if c.tried), key=Candidate.rank, default=None)
        return [(c.route.name, c.route.format, self._why(c, winner)) for c in self._candidates]

    def _why(self, candidate: Candidate, winner: Candidate | None) -> str:
        if candidate.refusal:
            return f"refused: {candidate.refusal.field}: {candidate.refusal.reason}"
        if winner is None:
            return "not tried"
        if candidate is winner:
            others = [other for other in self._candidates if other is not winner and not other.refusal]
            return (
                f"chosen: {WON[_difference(winner, min(others, key=Candidate.rank))] if others else 'the only route'}"
            )
        return f"{'tried later' if candidate.tried else 'not chosen'}: {LOST[_difference(winner, candidate)]}"


WON = (
    "the others are cooling down",
    "it holds the conversation's state",
    "it loses least",
    "it is native",
    "its priority is first",
    "the conversation's draw by weight",
    "its format is preferred",
)
LOST = (
    "it is cooling down",
    "another holds the conversation's state",
    "it loses more",
    "it needs translation",
    "its priority is later",
    "the conversation's draw by weight",
    "another format is preferred",
)


def _difference(one: Candidate, other: Candidate) -> int:
    return next((i for i, (a, b) in enumerate(zip(one.rank(), other.rank(), strict=True)) if a != b), -1)


def _draw(route: Route, conversation: str) -> float:
    """Weighted rendezvous hashing: every process sends a conversation to the same deployment, and stores nothing."""
    number = int.from_bytes(blake2s(f"{conversation} {route.deployment.id}".encode(), digest_size=6).digest())
    return -math.log((number + 1) / 2**48) / route.deployment.weight


def _forbidden(fit: Fitting, route: Route, caller: Caller) -> list[Loss]:
    """A translated request loses these fields anyway; a native one would carry them."""
    request, provider = fit.request, route.provider
    if not fit.native or not (request.guarded or request.held):
        return []
    reasons = {
        name: "the operator has not allowed this field on the provider"
        for name in request.guarded
        if name not in provider.allowed_fields
    }
    if not caller.allow_storage:
        reasons |= {name: "this tenant forbids storage" for name in request.guarded if name in STORING}
    if provider.dedicated_to_id != caller.tenant_id:
        reasons |= dict.fromkeys(
            request.held, "things that a provider holds can be named only where it serves one tenant"
        )
    return [Loss(name, "dropped", reason, "forbidden") for name, reason in reasons.items()]


def can_serve(model: ServedModel, wishes: Wishes, health: Health) -> bool:
    try:
        return wishes.format in model.accepted_formats and any(Plan(model, wishes, health))
    except Failure:
        return False
