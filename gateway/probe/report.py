import math
from collections import Counter
from decimal import Decimal
from typing import Any

from msgspec import Struct, to_builtins

from gateway.probe.bench import Turn
from gateway.probe.results import Result
from protocols.formats import Format
from protocols.wire import Json
from telemetry.models.records import USAGE


class Column(Struct):
    """What the probe found in one format."""

    format: Format
    rows: list[Result]
    capabilities: dict[str, Any]  # what saving writes
    requests: int
    p50_ms: float | None
    p95_ms: float | None
    usage: dict[str, int]
    cost_usd: Decimal | None  # None where the model has no price
    states: dict[str, int]
    errors: dict[str, int]
    losses: dict[str, int]


class Report(Struct):
    deployment: str
    cap_usd: Decimal
    priced: bool  # without a price the cap cannot hold
    columns: list[Column]

    def as_json(self) -> Json:
        report: Json = to_builtins(self)
        return report


def summarised(format: Format, rows: list[Result], turns: list[Turn]) -> Column:
    requests = [request for row in rows for request in row.requests]
    times = sorted(request.duration_ms for request in requests if request.state == "completed")
    used = [attempt.usage for turn in turns for attempt in turn.record.details.attempts if attempt.usage]
    costs = [turn.record.cost_usd for turn in turns]
    return Column(
        format,
        rows,
        capabilities={name: value for row in rows for name, value in row.capabilities.items()},
        requests=len(requests),
        p50_ms=_percentile(times, 0.5),
        p95_ms=_percentile(times, 0.95),
        usage={name: sum(getattr(usage, name) for usage in used) for name in USAGE},
        cost_usd=None if None in costs else sum(filter(None, costs), Decimal(0)),
        states=dict(Counter(request.state for request in requests)),
        errors=dict(Counter(request.error for request in requests if request.error)),
        losses=dict(Counter(loss for request in requests for loss in request.losses)),
    )


def _percentile(ordered: list[float], share: float) -> float | None:
    return ordered[math.ceil(share * len(ordered)) - 1] if ordered else None
