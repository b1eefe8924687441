"""A lock between all processes that share the database. A process that dies lets go of it."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from zlib import crc32

from django.conf import settings
from django.db import connection, connections


@contextmanager
def exclusive(name: str) -> Iterator[None]:
    if connection.vendor == "postgresql":
        with closing(connections.create_connection("default")) as own:
            own.cursor().execute("SELECT pg_advisory_lock(%s)", [crc32(f"candor {name}".encode())])
            yield
    else:
        with open(settings.HOME / f"{name}.lock", "w") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield
