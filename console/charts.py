"""The dashboard's six charts, as data that console.js draws."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet, Sum, TextField
from django.db.models.functions import Cast

from console.templatetags.console import compact, duration, usd
from protocols.wire import Json, decode
from telemetry.models.rollups import SUMS, Rollup
from telemetry.usage import Totals


class Chart(NamedTuple):
    title: str
    figure: str
    note: str
    data: Json


def charts(rollups: QuerySet[Rollup], starts: list[datetime], tick: str) -> list[Chart]:
    steps, whole = _steps(rollups, starts), Totals()
    for totals in steps:
        whole.add(totals)

    def data(unit: str, **series: Callable[[Totals], float | None]) -> Json:
        values = {name: [value(totals) for totals in steps] for name, value in series.items()}
        return {"labels": [start.strftime(tick) for start in starts], "unit": unit, "series": values}

    failed, cached = _percent(whole.errors, whole.requests), _cached(whole)
    unpriced = f"and {whole.unpriced:,} unpriced requests" if whole.unpriced else ""
    return [
        Chart("Requests", compact(whole.requests), "", data("", requests=lambda t: t.requests)),
        Chart("Errors", compact(whole.errors), f"{failed or 0}% of requests", data("", errors=lambda t: t.errors)),
        Chart("Spend", usd(whole.cost_usd), unpriced, data("$", spend=lambda t: float(t.cost_usd))),
        Chart(
            "Tokens",
            compact(whole.input_tokens + whole.output_tokens),
            f"{compact(whole.input_tokens)} in, {compact(whole.output_tokens)} out",
            data("", input=lambda t: t.input_tokens, output=lambda t: t.output_tokens),
        ),
        Chart("Cache hit rate", "–" if cached is None else f"{cached}%", "of input tokens", data("%", cached=_cached)),
        Chart(
            "Latency",
            duration(whole.duration_ms(0.5)),
            f"p50, and {duration(whole.duration_ms(0.95))} p95",
            data("ms", p50=lambda t: t.duration_ms(0.5), p95=lambda t: t.duration_ms(0.95)),
        ),
    ]


def _steps(rollups: QuerySet[Rollup], starts: list[datetime]) -> list[Totals]:
    """There are thousands of roll-ups, so the database adds up all that it can."""
    rollups = rollups.filter(start__lte=starts[-1]).order_by()
    steps = {start: Totals() for start in starts}
    for start, *sums in rollups.values_list("start").annotate(*[Sum(name) for name in SUMS]):
        steps[start] = Totals(**dict(zip(SUMS, sums, strict=True)))
    histograms: dict[datetime, dict[str, int]] = {start: {} for start in starts}
    for start, text in rollups.values_list("start", Cast("durations", TextField())):
        merged = histograms[start]
        for bucket, count in decode(text.encode()).items():
            merged[bucket] = merged.get(bucket, 0) + count
    for start, merged in histograms.items():
        steps[start].durations.update(merged)
    return list(steps.values())


def _cached(totals: Totals) -> float | None:
    return _percent(totals.cache_read_tokens, totals.input_tokens)


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 1) if whole else None
