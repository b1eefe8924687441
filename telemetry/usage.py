"""Reading the roll-ups. They trail the records by one run of their job."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from django.db.models import QuerySet, Sum, TextField
from django.db.models.functions import Cast

from protocols.wire import decode
from telemetry.histograms import percentile
from telemetry.models.rollups import SUMS, Rollup


@dataclass(slots=True)
class Totals:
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

    def add(self, rollup: Any) -> None:
        for name in SUMS:
            setattr(self, name, getattr(self, name) + getattr(rollup, name))
        self.durations.update(rollup.durations)

    def duration_ms(self, share: float) -> float | None:
        return percentile(self.durations, share)


def start_of(span: str, at: datetime) -> datetime:
    at = at.astimezone(UTC)
    return datetime(at.year, at.month, at.day, at.hour if span == Rollup.Span.HOUR else 0, tzinfo=UTC)


def totals_by_start(rollups: QuerySet[Rollup]) -> dict[datetime, Totals]:
    """There are thousands of roll-ups, so the database adds up all that it can."""
    rollups, found = rollups.order_by(), defaultdict[datetime, Totals](Totals)
    for start, *sums in rollups.values_list("start").annotate(*[Sum(name) for name in SUMS]):
        found[start] = Totals(**dict(zip(SUMS, sums, strict=True)))
    for start, text in rollups.values_list("start", Cast("durations", TextField())):
        merged = found[start].durations
        for bucket, count in decode(text.encode()).items():
            merged[bucket] = merged.get(bucket, 0) + count
    return found
