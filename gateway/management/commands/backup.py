import shutil
from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management import CommandError
from django.db import connection

from accounts import commands


class Command(commands.Command):
    help = "Copy the SQLite database and its secret key to a new folder, even while serving."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("folder", type=Path, help="to restore, make this folder CANDOR_HOME")

    def handle(self, *args: Any, **options: Any) -> str:
        folder, own_key = options["folder"], settings.HOME / "secret-key"
        if connection.vendor != "sqlite":
            raise CommandError("This database is Postgres. Back it up with pg_dump, and keep CANDOR_SECRET_KEY too.")
        try:
            folder.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise CommandError(f"{folder} cannot be made ({error.strerror}). Name a new folder.") from None
        connection.cursor().execute("VACUUM INTO %s", [str(folder / "candor.sqlite3")])
        if own_key.exists() and own_key.read_text().strip() == settings.SECRET_KEY:
            shutil.copy(own_key, folder)
            return f"Saved to {folder}, with the secret key. Keep it private."
        return f"Saved to {folder}. Restoring it also takes your CANDOR_SECRET_KEY."
