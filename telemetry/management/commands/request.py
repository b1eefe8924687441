import json
from argparse import ArgumentParser
from typing import Any

from django.core.management import CommandError

from accounts import commands
from telemetry.findings import report
from telemetry.lookup import find


class Command(commands.Command):
    help = "Print a request's record and findings as JSON."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("id", help="Candor's request ID, a reply's ID or the provider's request ID")

    def handle(self, *args: Any, **options: Any) -> str:
        record = find(options["id"])
        if record is None:
            raise CommandError(f"No request has the ID {options['id']!r}. A record arrives within 2 s of its end.")
        return json.dumps(report(record), indent=2)
