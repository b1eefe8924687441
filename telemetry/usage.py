"""Reading the roll-ups. They trail the records by one run of their job."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.db.models import QuerySet

from telemetry.histograms import percentile
from telemetry.models.rollups import COUNTERS, SUMS, Rollup

DIMENSIONS = ("start", "tenant", "key", "model", "deployment")


@dataclass(slots=True)
class Totals:
    group: dict[str, Any] = field(default_factory=dict)  # tenants, keys and deployments by their IDs
    requests: int = 0
    errors: int = 0
    disconnects: int = 0
    unpriced: int = 0
    input_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    reasoning_tokens: int = 0
    cost_usd: Decimal = Decimal(0)
    durations: Counter[str] = field(default_factory=Counter)
    first_tokens: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, rollup: Any) -> None:
        for name in SUMS:
            setattr(self, name, getattr(self, name) + getattr(rollup, name))
        for name in COUNTERS:
            getattr(self, name).update(getattr(rollup, name))

    def duration_ms(self, share: float) -> float | None:
        return percentile(self.durations, share)

    def first_token_ms(self, share: float) -> float | None:
        return percentile(self.first_tokens, share)


def start_of(span: str, at: datetime) -> datetime:
    at = at.astimezone(UTC)
    return datetime(at.year, at.month, at.day, at.hour if span == Rollup.Span.HOUR else 0, tzinfo=UTC)


def between(since: datetime, until: datetime | None = None, span: str = Rollup.Span.DAY) -> QuerySet[Rollup]:
    """Every hour or day that overlaps the range, for all tenants."""
    rollups = Rollup.objects.filter(span=span, start__gte=start_of(span, since))
    return rollups.filter(start__lt=until) if until else rollups


def report(rollups: QuerySet[Rollup], by: Sequence[str] = ()) -> list[Totals]:
    """Grouped by some of DIMENSIONS, earliest first."""
    groups: dict[tuple[Any, ...], Totals] = {}
    for row in rollups.order_by("start", "pk").values_list(*by, *SUMS, *COUNTERS, named=True).iterator():
        values = tuple(row[: len(by)])
        if values not in groups:
            groups[values] = Totals(dict(zip(by, values, strict=True)))
        groups[values].add(row)
    return list(groups.values())


def total(rollups: QuerySet[Rollup]) -> Totals:
    return next(iter(report(rollups)), Totals())
