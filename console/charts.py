"""The dashboard's six charts, as data that console.js draws."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from django.db.models import QuerySet

from console.templatetags.console import compact, duration, usd
from protocols.wire import Json
from telemetry.models.rollups import Rollup
from telemetry.usage import Totals, totals_by_start


class Chart(NamedTuple):
    title: str
    figure: str
    note: str
    data: Json


def charts(rollups: QuerySet[Rollup], starts: list[datetime], tick: str) -> list[Chart]:
    found = totals_by_start(rollups)
    steps, whole = [found.get(start) or Totals() for start in starts], Totals()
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


def _cached(totals: Totals) -> float | None:
    return _percent(totals.cache_read_tokens, totals.input_tokens)


def _percent(part: int, whole: int) -> float | None:
    return round(100 * part / whole, 1) if whole else None
