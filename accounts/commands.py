"""The base of Candor's own commands."""

import os
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from accounts import audit
from accounts.locks import exclusive


class Command(BaseCommand):
    """Brings the database up to date first, and reports invalid input as a sentence."""

    requires_system_checks = []
    suppressed_base_arguments = {
        *("--version", "--verbosity", "--settings", "--pythonpath"),
        *("--traceback", "--no-color", "--force-color"),
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        migrate()
        try:
            with audit.acting(self.__module__.rpartition(".")[2], lambda: os.environ.get("USER", "")):
                return super().execute(*args, **options)
        except ValidationError as error:
            raise CommandError(sentence(error)) from None


def migrate() -> None:
    executor = MigrationExecutor(connection)
    if executor.migration_plan(executor.loader.graph.leaf_nodes()):
        with exclusive("start"):  # whoever comes second finds nothing left to do
            call_command("migrate", verbosity=0, interactive=False, skip_checks=True)


def sentence(error: ValidationError) -> str:
    if not hasattr(error, "error_dict"):
        return " ".join(error.messages)
    return " ".join(
        f"{name}: {' '.join(texts)}".removeprefix("__all__: ") for name, texts in error.message_dict.items()
    )


def between(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise ArgumentTypeError(f"must be from {low} to {high}")
        return int(text)

    return number
