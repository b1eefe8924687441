from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from accounts import commands
from gateway.configuration.applying import apply
from gateway.configuration.reading import ConfigurationError, read


class Command(commands.Command):
    help = "Apply a configuration file, all or nothing. Only what the file names changes."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="show the changes without making them")
        parser.add_argument("--prune", action="store_true", help="delete what the file does not name; keys are revoked")

    def handle(self, *args: Any, **options: Any) -> str:
        changes = apply_file(options["file"], options["prune"], options["dry_run"]) or ["Nothing to change."]
        return "\n".join(changes + ["This was a dry run: nothing was saved."] * options["dry_run"])


def apply_file(path: Path, prune: bool = False, dry_run: bool = False) -> list[str]:
    try:
        return apply(read(path), prune, dry_run)
    except OSError as error:
        raise CommandError(f"{path} cannot be read: {error.strerror}.") from None
    except ConfigurationError as error:
        raise CommandError(f"{path}, {error}") from None
