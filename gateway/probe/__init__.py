"""Finds out what a deployment really does, by running an acceptance matrix against it in each of its formats."""

import asyncio
from collections.abc import Callable, Collection
from decimal import Decimal

from gateway.probe.bench import Bench, OverCap, Purse
from gateway.probe.report import Column, Report, summarised
from gateway.probe.results import Result, Settled, inconclusive
from gateway.probe.rows import ROWS, Row
from gateway.probe.subject import Subject
from protocols.formats import Format
from routing.catalog import Route, routes_of
from routing.models import Deployment

__all__ = ["USUAL_CAP_USD", "Report", "probe", "save"]

USUAL_CAP_USD = Decimal(1)
Progress = Callable[[int, int, str], object]  # rows done, rows in all, and what runs now


def probe(
    deployment: Deployment,
    cap_usd: Decimal = USUAL_CAP_USD,
    progress: Progress = lambda done, total, label: None,
    formats: Collection[Format] = tuple(Format),
) -> Report:
    """Blocks for as long as some twenty short requests a format take. `progress` is called in an event loop."""
    routes = [route for route in routes_of(deployment) if route.format in formats]
    purse = Purse(Decimal(str(cap_usd)))

    async def columns() -> list[Column]:
        found: list[Column] = []
        for route in routes:
            found.append(await _column(route, purse, starting))
        return found

    done, total = -1, len(routes) * len(ROWS)

    def starting(label: str) -> None:
        nonlocal done
        done += 1
        progress(done, total, label)

    report = Report(str(deployment), purse.cap, all(route.tariff.known for route in routes), asyncio.run(columns()))
    starting("done")
    return report


def save(deployment: Deployment, report: Report) -> None:
    """Only what was proven. An inconclusive row leaves its cells as they were."""
    deployment.refresh_from_db(fields=["probed"])
    deployment.learn({column.format: column.capabilities for column in report.columns})


async def _column(route: Route, purse: Purse, starting: Callable[[str], None]) -> Column:
    bench = Bench(route, purse)
    subject, results = Subject(bench), dict[str, Result]()
    try:
        for row in ROWS:
            starting(f"{route.format}: {row.title}")
            first = len(bench.turns)
            result = results[row.name] = await _result(row, subject, results)
            result.row, result.title = row.name, row.title
            result.requests = [turn.summary() for turn in bench.turns[first:]]
    finally:
        bench.upstream.close()
    return summarised(route.format, list(results.values()), bench.turns)


async def _result(row: Row, subject: Subject, earlier: dict[str, Result]) -> Result:
    if earlier and not subject.answers:
        return inconclusive(None, "Not tried: a plain request got no answer.")
    if row.needs and earlier[row.needs].verdict == "failed":
        return inconclusive(None, f"Not tried: it builds on the row {earlier[row.needs].title!r}.")
    try:
        return await row.run(subject)
    except Settled as settled:
        return settled.result
    except OverCap:
        return inconclusive(None, "Not finished: the next request could pass the spending cap.")
