"""Without Redis, limits are counted in one process's memory. So only one process may serve."""

import fcntl
from functools import cache

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import InterfaceError, OperationalError, connections
from django.db.backends.base.base import BaseDatabaseWrapper

LOCK = 0xCA4D0202
REFUSAL = (
    "Another server is running on this data. More than one needs Redis, or limits would be wrong. "
    "Stop the other, or set REDIS_URL on both."
)


def insist_on_being_alone() -> None:
    """The claim ends with the process. Calling again takes it back after the database has restarted."""
    if settings.REDIS_URL:
        return
    if not (_locked_postgres() if connections["default"].vendor == "postgresql" else _locked_file()):
        raise ImproperlyConfigured(REFUSAL)


@cache
def _locked_file() -> object:
    file = open(f"{settings.DATABASES['default']['NAME']}.lock", "w")  # noqa: SIM115  (closing it would unlock it)
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return None
    return file


def _locked_postgres() -> bool:
    try:
        with _own_connection().cursor() as cursor:
            cursor.execute("SELECT pg_try_advisory_lock(%s)", [LOCK])
            return bool(cursor.fetchone()[0])
    except (OperationalError, InterfaceError):
        _own_connection().close()
        raise


@cache
def _own_connection() -> BaseDatabaseWrapper:
    connection = connections.create_connection("default")
    connection.inc_thread_sharing()
    return connection
