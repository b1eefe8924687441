"""Limits as the request path sees them."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from accounts.models.limited import Limited, Period, RateLimited

Scope = Literal["key", "tenant", "deployment"]
BEGINNING = datetime.fromtimestamp(0, UTC)


class Budget(Struct, frozen=True):
    scope: Scope
    id: int
    usd: Decimal
    period: Period

    def start(self, at: datetime) -> datetime:
        """Of the period that holds `at`, which is in UTC."""
        if self.period is Period.TOTAL:
            return BEGINNING
        days = {Period.DAY: 0, Period.WEEK: at.weekday(), Period.MONTH: at.day - 1}[self.period]
        return datetime(at.year, at.month, at.day, tzinfo=UTC) - timedelta(days)

    def end(self, at: datetime) -> datetime | None:
        days = {Period.DAY: 1, Period.WEEK: 7, Period.MONTH: 31}.get(self.period)
        return self.start(self.start(at) + timedelta(days)) if days else None


class Limits(Struct, frozen=True, cache_hash=True):
    scope: Scope
    id: int
    requests_per_minute: int | None
    tokens_per_minute: int | None = None
    concurrent_requests: int | None = None
    budget: Budget | None = None


def budget_of(scope: Scope, row: RateLimited) -> Budget | None:
    if isinstance(row, Limited) and row.budget_usd is not None:
        return Budget(scope, row.pk, row.budget_usd, Period(row.budget_period))
    return None


def limits_of(scope: Scope, row: RateLimited) -> tuple[Limits, ...]:
    """Empty where the row sets none."""
    limits = (row.requests_per_minute, row.tokens_per_minute, row.concurrent_requests, budget_of(scope, row))
    return (Limits(scope, row.pk, *limits),) if any(limits) else ()
