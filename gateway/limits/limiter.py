"""Admitting and releasing, and keeping the ledger true to the database. docs/limits.md has the rules."""

import asyncio
import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from django.conf import settings
from msgspec import Struct
from msgspec.structs import replace

from accounts.database import query
from accounts.ledger import Hold, Ledger, Reading
from accounts.ledger.local import LocalLedger
from accounts.ledger.shared import SharedLedger
from accounts.limits import Budget, Limits
from accounts.redis import RedisUnavailable
from protocols.failure import Failure
from telemetry.spend import spent

WINDOW_SECONDS = 60
LEASE_SECONDS, RENEWAL_SECONDS = 10, 2
RECONCILE_SECONDS = 3
ACTIVE_SECONDS = 10  # by then, the record of a budget's last request is in the database
MAX_NANODOLLARS = 10**15  # for one request, so that no sum overflows

Kind = Literal["requests", "tokens", "concurrent", "budget"]


def nanodollars(usd: Decimal) -> int:
    return math.ceil(usd.scaleb(9))


class Claim(Struct, frozen=True):
    kind: Kind
    limits: Limits
    hold: Hold
    leased: bool


@lru_cache(maxsize=20_000)
def _claims_on(limits: Limits, day: int) -> list[Claim]:
    """What any request of that day claims, with amounts of one."""
    name, budget = f"{limits.scope}:{limits.id}", limits.budget
    counted: dict[Kind, int | None] = {
        "requests": limits.requests_per_minute,
        "tokens": limits.tokens_per_minute,
        "concurrent": limits.concurrent_requests,
    }
    claims = []
    for kind, limit in counted.items():
        if limit:
            leased = kind == "concurrent"
            hold = Hold(f"{name}:{kind}", limit, 1, LEASE_SECONDS if leased else WINDOW_SECONDS)
            claims.append(Claim(kind, limits, hold, leased))
    if budget:
        meter = f"{name}:{budget.period}:{budget.start(datetime.fromordinal(day)).toordinal()}"
        claims.append(Claim("budget", limits, Hold(meter, nanodollars(budget.usd), 1, LEASE_SECONDS, True), True))
    return claims


class Ticket(Struct, eq=False):
    """What one request holds of some limits."""

    id: str
    at: datetime  # decides the budget's period, as it does for the request's record
    claims: list[Claim] = []
    readings: list[Reading] = []
    ledger: Ledger | None = None

    def claim(self, limits: Limits, tokens: int, usd: Decimal) -> None:
        for claim in _claims_on(limits, self.at.toordinal()):
            if claim.kind in ("tokens", "budget"):
                amount = tokens if claim.kind == "tokens" else min(nanodollars(usd), MAX_NANODOLLARS)
                claim = replace(claim, hold=replace(claim.hold, amount=amount))
            self.claims.append(claim)

    def refusals(self) -> list[tuple[Claim, Reading]]:
        return [pair for pair in zip(self.claims, self.readings, strict=True) if pair[1].wait]


class Account(Struct):
    """A budget that this process has lately used."""

    budget: Budget
    at: datetime
    spent: int = 0  # as last seen. If Redis loses its data, this has what the database does not have yet.
    used: float = 0


class Limiter:
    def __init__(self) -> None:
        self._local = LocalLedger()
        self._ledger: Ledger = SharedLedger() if settings.REDIS_URL else self._local
        self._open: set[Ticket] = set()
        self._accounts: dict[str, Account] = {}
        self._rebuilding = asyncio.Lock()

    async def admit(self, ticket: Ticket) -> bool:
        """Whatever comes of this, even a cancellation, `release` must follow."""
        try:
            await self._take(ticket, self._ledger)
            if ticket not in self._open and any(reading.spent < 0 for reading in ticket.readings):
                await self._rebuild(ticket)
        except RedisUnavailable:
            self._open.discard(ticket)
            if any(claim.hold.budget for claim in ticket.claims):
                raise _unavailable() from None
            await self._take(ticket, self._local)
        return ticket in self._open

    async def release(self, ticket: Ticket, tokens: int, usd: Decimal) -> None:
        """Swaps the holds for what was used. If Redis misses it, the leases lapse and `reconcile` adds the spend."""
        if ticket not in self._open:
            return
        self._open.remove(ticket)
        claims = [claim for claim in ticket.claims if claim.kind != "requests"]
        holds = [replace(claim.hold, amount=0 if claim.leased else tokens) for claim in claims]
        if ticket.ledger and holds:
            try:
                spends = await ticket.ledger.put(ticket.id, holds, min(nanodollars(usd), MAX_NANODOLLARS))
            except RedisUnavailable:
                spends = [0] * len(claims)
            for claim, spend in zip(claims, spends, strict=True):
                if claim.hold.budget:
                    self._note(ticket, claim, spend)

    async def renew(self) -> None:
        """A dead process stops doing this, which releases what it held."""
        renewals = [
            ticket.ledger.put(ticket.id, holds, 0)
            for ticket in self._open
            if ticket.ledger and ticket.readings and (holds := [c.hold for c in ticket.claims if c.leased])
        ]
        await asyncio.gather(*renewals, return_exceptions=True)

    async def reconcile(self) -> None:
        """Neither the ledger nor the database overstates spend, so the higher of the two is the truer."""
        self._local.forget_idle()
        now = time.monotonic()
        with suppress(RedisUnavailable):
            await self._raise_spends(list(self._accounts))
            self._accounts = {
                m: account for m, account in self._accounts.items() if now - account.used < ACTIVE_SECONDS
            }

    async def _take(self, ticket: Ticket, ledger: Ledger) -> None:
        ticket.ledger, ticket.readings = ledger, []
        self._open.add(ticket)
        ticket.readings = await ledger.take(ticket.id, [claim.hold for claim in ticket.claims])
        for claim, reading in zip(ticket.claims, ticket.readings, strict=True):
            if claim.hold.budget:
                self._note(ticket, claim, reading.spent)
            if reading.wait:
                self._open.discard(ticket)

    async def _rebuild(self, ticket: Ticket) -> None:
        # Of a burst, only the first request asks the database.
        async with self._rebuilding:
            await self._take(ticket, self._ledger)
            if unknown := [claim.hold.meter for claim, reading in ticket.refusals() if reading.spent < 0]:
                await self._raise_spends(unknown)
                await self._take(ticket, self._ledger)

    async def _raise_spends(self, meters: list[str]) -> None:
        accounts = {meter: self._accounts[meter] for meter in meters}
        stored = await query(_stored_spends, accounts) if accounts else {}
        await asyncio.gather(*[self._ledger.raise_spend(m, max(stored[m], a.spent)) for m, a in accounts.items()])

    def _note(self, ticket: Ticket, claim: Claim, spend: int) -> None:
        assert claim.limits.budget
        meter = claim.hold.meter
        account = self._accounts[meter] = self._accounts.get(meter) or Account(claim.limits.budget, ticket.at)
        account.spent, account.used = max(account.spent, spend), time.monotonic()


def _stored_spends(accounts: dict[str, Account]) -> dict[str, int]:
    days = {meter: datetime.combine(a.at, datetime.min.time(), UTC) for meter, a in accounts.items()}
    stored = {day: spent([accounts[m].budget for m in days if days[m] == day], day) for day in set(days.values())}
    return {meter: nanodollars(stored[days[meter]][account.budget]) for meter, account in accounts.items()}


def _unavailable() -> Failure:
    message = "The gateway cannot reach Redis, so it cannot check this key's budget."
    return Failure(503, "limits_unavailable", message, retryable=True, retry_after=2)
