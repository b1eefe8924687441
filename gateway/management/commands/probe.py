import json
import logging
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Mapping
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

from django.core.management import CommandError
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text

from accounts import commands
from accounts.money import plain
from gateway.probe import USUAL_CAP_USD, Report, probe, save
from gateway.probe.report import Column
from protocols.formats import Format
from routing.models import Deployment, Model

COLOURS = {"passed": "green", "failed": "red", "inconclusive": "yellow"}
LEVELS = {None: "", "accepted": "format accepted", "behaviour": "behaviour equal", "guarantee": "guarantee kept"}


class Command(commands.Command):
    help = "Find out what a model really does: eleven checks against its live provider, in each format."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("model")
        parser.add_argument("--provider", help="only its deployments; default: all that are in service")
        parser.add_argument("--format", action="append", choices=list(map(str, Format)), help="default: all it speaks")
        parser.add_argument(
            "--cap", type=_usd, default=USUAL_CAP_USD, metavar="USD", help="in all; default: %(default)s"
        )
        parser.add_argument("--save", action="store_true", help="write what is proven to the capability matrix")
        parser.add_argument("--json", action="store_true", help="print JSON, with every request's ID")

    def handle(self, *args: Any, **options: Any) -> None:
        logging.getLogger("candor.requests").disabled = True  # the report has them
        formats, left, reports = [Format(name) for name in options["format"] or Format], options["cap"], []
        for deployment in _deployments(options["model"], options["provider"], formats):
            report = _with_progress(deployment, left, formats)
            left -= sum(column.cost_usd or 0 for column in report.columns)
            reports.append(report)
            if options["save"]:
                save(deployment, report)
            if not options["json"]:
                _print(report, options["save"], Console(markup=False, highlight=False, emoji=False))
        if options["json"]:
            self.stdout.write(json.dumps([report.as_json() for report in reports], indent=2))
        if not any("completed" in column.states for report in reports for column in report.columns):
            raise CommandError("No request was answered, so nothing was learnt.")


def _usd(text: str) -> Decimal:
    if not 0 <= float(text) < 1e9:
        raise ArgumentTypeError("give an amount of dollars, such as 0.50")
    return Decimal(text)


def _deployments(name: str, provider: str | None, formats: list[Format]) -> list[Deployment]:
    names = list(Model.objects.values_list("name", flat=True))
    if name not in names:
        close = get_close_matches(name, names, 1)
        raise CommandError(f"There is no model {name!r}." + (f" Did you mean {close[0]!r}?" if close else ""))
    deployments = Deployment.objects.filter(model__name=name).select_related("provider")
    chosen = deployments.filter(provider__name=provider) if provider else deployments.filter(disabled=False)
    if found := [deployment for deployment in chosen if set(deployment.formats) & set(formats)]:
        return found
    raise CommandError(f"The model {name!r} has no such deployment.")


def _with_progress(deployment: Deployment, cap: Decimal, formats: list[Format]) -> Report:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("")

        def advance(done: int, total: int, label: str) -> None:
            bar.update(task, completed=done, total=total, description=label)

        return probe(deployment, cap, advance, formats)


def _print(report: Report, saved: bool, console: Console) -> None:
    for column in report.columns:
        table = Table("", "Row", "Result", "Level", "Note", title=f"{report.deployment} in {column.format}")
        for number, row in enumerate(column.rows, 1):
            ids = [request.upstream_request_id for request in row.requests if request.upstream_request_id]
            note = f"{row.note} Request {ids[-1]}." if ids and row.verdict == "failed" else row.note
            verdict = Text(row.verdict, COLOURS[row.verdict])
            table.add_row(str(number), row.title, verdict, LEVELS[row.level], _printable(note))
        console.print(table, *_totals(column), sep="\n")
        if column.capabilities:
            console.print(f"{'Saved' if saved else 'Proven; --save writes it'}: {_listed(column.capabilities)}")
        console.print()
    if not report.priced:
        console.print("The model has no known price, so the spending cap did not apply.")


def _totals(column: Column) -> list[str]:
    latency = f"p50 {column.p50_ms:.0f} ms, p95 {column.p95_ms:.0f} ms" if column.p50_ms is not None else "none"
    cost = "unknown" if column.cost_usd is None else f"${plain(column.cost_usd)}"
    return [
        f"Requests: {_listed(column.states)}. Latency: {latency}.",
        f"Usage: {_listed(column.usage)}. Cost: {cost}.",
        f"Errors: {_listed(column.errors)}. Losses: {_listed(column.losses)}.",
    ]


def _listed(values: Mapping[str, object]) -> str:
    return ", ".join(f"{name} {json.dumps(value)}" for name, value in values.items()) or "none"


def _printable(text: str) -> str:
    """A provider's message must not steer the terminal."""
    return "".join(character if character.isprintable() else " " for character in text[:400])
