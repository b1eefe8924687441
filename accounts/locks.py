"""Locks between all processes that share the database. A process that dies lets go of its own."""

import fcntl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from zlib import crc32

from django.conf import settings
from django.db import connection, connections


class Taken(Exception):
    pass


@contextmanager
def exclusive(name: str, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises Taken."""
    if connection.vendor == "postgresql":
        with closing(connections.create_connection("default")) as own:
            cursor = own.cursor()
            cursor.execute(f"SELECT pg_{'' if wait else 'try_'}advisory_lock(%s)", [crc32(f"candor {name}".encode())])
            if cursor.fetchone()[0] is False:
                raise Taken
            yield
    else:
        with open(settings.HOME / f"{name}.lock", "w") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
            except BlockingIOError:
                raise Taken from None
            yield
