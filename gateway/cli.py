"""The `candor` command, which is also manage.py."""

import os
import sys

import django
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import execute_from_command_line, get_commands, load_command_class
from django.db import OperationalError

OWN_APPS = ("accounts", "routing", "telemetry", "gateway")
NEED_TABLES = ("createsuperuser", "changepassword")  # Django's, which do not migrate first as Candor's own do


def main() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gateway.settings")
    try:
        _ = settings.HOME  # Django would put off a fault in the settings, and call the command unknown
        if sys.argv[1:] in ([], ["help"], ["--help"], ["-h"]):
            print(_overview())
        elif sys.argv[1:] in (["version"], ["--version"]):
            from importlib.metadata import version

            print(version("candor"))
        else:
            if sys.argv[1] in NEED_TABLES and not {"-h", "--help"} & set(sys.argv):
                _migrate()
            execute_from_command_line()
    except ImproperlyConfigured as error:
        sys.exit(str(error))
    except OperationalError as error:
        cure = "Check DATABASE_URL and its server" if os.environ.get("DATABASE_URL") else "Check CANDOR_HOME's disk"
        sys.exit(f"The database cannot be used ({str(error).splitlines()[0]}). {cure}.")


def _migrate() -> None:
    django.setup()
    from accounts.commands import migrate

    migrate()


def _overview() -> str:
    django.setup()
    own = sorted((name, app) for name, app in get_commands().items() if app in OWN_APPS)
    return "\n".join(
        [
            "usage: candor COMMAND [--help]\n",
            *(f"  {name:<11}{load_command_class(app, name).help}" for name, app in own),
            "\nStart with `candor serve --demo`. Django's commands work too: `candor help --commands` lists them.",
        ]
    )
