"""The database, from async code outside Django's request cycle: a bounded pool of threads, and a deadline."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import InterfaceError, OperationalError, connection

from protocols.failure import Failure

P = ParamSpec("P")
T = TypeVar("T")

DEADLINE_SECONDS = 8
_threads = ThreadPoolExecutor(4, "database")


class DatabaseUnavailable(Failure):
    def __init__(self) -> None:
        message = "The gateway's database is unavailable, and this request needs it."
        super().__init__(503, "database_unavailable", message, retryable=True, retry_after=5)


async def query(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """`work` must be safe to repeat: it runs again if its connection turns out to have died."""
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            return await asyncio.get_running_loop().run_in_executor(_threads, _connected, lambda: work(*args, **kwargs))
    except (TimeoutError, OperationalError, InterfaceError) as error:
        raise DatabaseUnavailable from error


def _connected(work: Callable[[], T]) -> T:
    reused = connection.connection is not None
    try:
        return work()
    except (OperationalError, InterfaceError):
        connection.close()
        if not reused:
            raise
    return _connected(work)
