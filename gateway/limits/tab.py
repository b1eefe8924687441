"""One request's tab: opened against its caller's limits before any call, and settled once with what the calls cost."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

from django.conf import settings

from accounts.callers import Caller
from accounts.limits import Limits
from gateway.limits.limiter import Limiter, Ticket
from gateway.limits.refusals import rate_limit_headers, refusal
from gateway.steps.delivery import Delivery
from protocols import estimate
from protocols.failure import Failure
from protocols.formats import Format
from protocols.request import Request
from protocols.usage import service_tier
from routing.catalog import Route, ServedModel
from telemetry.record import Attempt, Record

USUAL_OUTPUT_TOKENS = 1024
LONG_OUTPUT_TOKENS = 32_768  # the bound, where neither the request nor the model has one
HIDDEN_INPUT_TOKENS = 1000  # what a provider adds to a prompt, such as its instructions for tools
FREE = Decimal(0)


class Size(NamedTuple):
    """What a request may use."""

    input_tokens: int = 0  # an estimate
    max_output_tokens: int | None = 0
    candidates: int = 1
    service_tier: str = ""

    @classmethod
    def of(cls, request: Request, body: bytes) -> "Size":
        tier = service_tier(*map(request.body.get, ("speed", "service_tier", "serviceTier")))
        return cls(estimate.body_tokens(request, body), request.settings.max_tokens, max(request.candidates, 1), tier)

    @property
    def likely_tokens(self) -> int:
        output = USUAL_OUTPUT_TOKENS if self.max_output_tokens is None else self.max_output_tokens
        return min(self.input_tokens + output * self.candidates, 2**31)

    def ceiling(self, route: Route) -> Decimal:
        read = self.input_tokens * estimate.BYTES_PER_TOKEN + HIDDEN_INPUT_TOKENS  # a token is at least a byte
        written = self.max_output_tokens
        if written is None:
            written = route.capabilities.max_output_tokens or LONG_OUTPUT_TOKENS
        return route.tariff.ceiling(read, written * self.candidates, self.service_tier)


class Tab:
    def __init__(self, limiter: Limiter, caller: Caller, record: Record, delivery: Delivery) -> None:
        self._limiter, self._caller, self._record, self._delivery = limiter, caller, record, delivery
        self._budgeted = any(limits.budget for limits in caller.limits)
        self._size = Size()
        self._ticket: Ticket | None = None
        self._call: tuple[Ticket, int] | None = None  # with the number of attempts before it
        self._routes: dict[int | None, Route] = {}

    async def open(self, size: Size, model: ServedModel, fallbacks: Iterable[ServedModel] = ()) -> None:
        """Reserves for the dearest route that the request might end on."""
        self._size, usd = size, FREE
        if self._budgeted:
            routes = model.routes_for(self._caller)
            if routes and not any(route.tariff.known for route in routes):
                raise _unpriced(403, f"The model {model.name!r}")
            routes += [route for other in fallbacks for route in other.routes_for(self._caller)]
            usd = max(map(size.ceiling, routes), default=FREE)
        await self._admit(self._caller.limits, size.likely_tokens, usd)
        self._delivery.outlet.admitted()

    async def open_free(self) -> None:
        """For what costs nothing, and so counts only as a request."""
        await self._admit([Limits(its.scope, its.id, its.requests_per_minute) for its in self._caller.limits], 0, FREE)

    async def calling(self, route: Route) -> None:
        """Before each call. Its failures are ones that another deployment might not have."""
        await self._end_call()
        if self._budgeted and not route.tariff.known:
            raise _unpriced(503, "The deployment that was left")
        self._routes[route.deployment.id] = route
        if route.limits:
            attempts = len(self._record.details.attempts)
            ticket = self._new_ticket(f"{self._record.id}.{attempts}", route.limits, self._size.likely_tokens, FREE)
            self._call = ticket, attempts
            if not await self._limiter.admit(ticket):
                raise refusal(ticket, "deployment_busy")

    async def close(self, note: Callable[[Record], None]) -> None:
        """Prices the calls, and swaps what was reserved for what they used.

        Spend in Redis outlives this process, so the priced record is noted first, where it will too.
        """
        attempts = self._record.details.attempts
        try:
            for attempt in attempts:
                if attempt.usage and (route := self._routes.get(attempt.deployment_id)):
                    attempt.cost = route.tariff.cost(attempt.usage)
            if self._budgeted and settings.REDIS_URL:
                note(self._record)
        finally:
            try:
                if self._ticket:
                    await self._limiter.release(self._ticket, _tokens(attempts), self._record.cost_usd or FREE)
            finally:
                await self._end_call()

    async def _admit(self, limits: Iterable[Limits], tokens: int, usd: Decimal) -> None:
        if limits and (ticket := self._new_ticket(self._record.id, limits, tokens, usd)).claims:
            self._ticket = ticket
            admitted = await self._limiter.admit(ticket)
            self._delivery.headers |= rate_limit_headers(ticket, admitted, Format(self._record.client_format))
            if not admitted:
                raise refusal(ticket)

    def _new_ticket(self, id: str, all_limits: Iterable[Limits], tokens: int, usd: Decimal) -> Ticket:
        ticket = Ticket(id, datetime.fromtimestamp(self._record.started, UTC))
        for limits in all_limits:
            ticket.claim(limits, tokens, usd)
        return ticket

    async def _end_call(self) -> None:
        if self._call:
            (ticket, earlier), self._call = self._call, None
            await self._limiter.release(ticket, _tokens(self._record.details.attempts[earlier:]), FREE)


def _tokens(attempts: list[Attempt]) -> int:
    return sum([attempt.usage.input_tokens + attempt.usage.output_tokens for attempt in attempts if attempt.usage])


def _unpriced(status: int, what: str) -> Failure:
    message = (
        f"{what} has no known price, so it cannot be used under a budget. "
        "The operator must set `pricing`, with input and output, on the deployment; 0 is a price."
    )
    return Failure(status, "model_not_priced", message, "model")
