"""What one serving process holds, and the chores that run beside its requests."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial

from django.conf import settings
from django.db import InterfaceError, OperationalError, connection

from accounts.database import DatabaseUnavailable
from gateway import memory
from gateway.jobs import JOBS
from gateway.limits.limiter import RECONCILE_SECONDS, RENEWAL_SECONDS, Limiter
from gateway.snapshot import Snapshots
from gateway.upstream import Upstream
from routing.health import Health
from telemetry.spool import Spool

SPAWNED_GRACE_SECONDS = 30

log = logging.getLogger(__name__)


class Process:
    def __init__(self) -> None:
        self.snapshots = Snapshots()
        self.spool = Spool(settings.HOME / "spool")
        self.upstream = Upstream()
        self.health = Health()
        self.limiter = Limiter()
        self._chores: list[asyncio.Task[None]] = []
        self._spawned: set[asyncio.Task[None]] = set()

    async def start(self) -> None:
        await _attempt(self.snapshots.refresh)
        await _attempt(self.spool.adopt_abandoned)  # budgets must see what the last process spent
        chores: list[tuple[float, Callable[[], Awaitable[object]]]] = [
            (0.5, self.snapshots.refresh),
            (0.5, self.spool.drain),
            (5, self.spool.adopt_abandoned),
            (10, partial(asyncio.to_thread, memory.give_back)),
            (RENEWAL_SECONDS, self.limiter.renew),
            (RECONCILE_SECONDS, self.limiter.reconcile),
        ]
        if not settings.REDIS_URL:
            chores += [(seconds, partial(asyncio.to_thread, _run_job, job)) for job, seconds in JOBS.items()]
        self._chores = [asyncio.create_task(_repeat(seconds, chore)) for seconds, chore in chores]

    def spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        """Work that outlives the request which began it."""
        task = asyncio.create_task(work)
        self._spawned.add(task)
        task.add_done_callback(self._spawned.discard)
        return task

    async def stop(self) -> None:
        if self._spawned:
            await asyncio.wait(self._spawned, timeout=SPAWNED_GRACE_SECONDS)
        tasks = [*self._spawned, *self._chores]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(DatabaseUnavailable):
            await self.spool.drain()
        self.spool.close()
        self.upstream.close()


def _run_job(job: Callable[[], object]) -> None:
    """Outside the requests' pool of database threads, which a long job would hold up."""
    try:
        job()
    except (OperationalError, InterfaceError) as error:
        raise DatabaseUnavailable from error
    finally:
        connection.close()


async def _repeat(seconds: float, chore: Callable[[], Awaitable[object]]) -> None:
    while True:
        # A failing chore waits longer, so that an outage does not flood the log.
        worked = await _attempt(chore)
        await asyncio.sleep(seconds if worked else max(seconds, 1.5))


async def _attempt(chore: Callable[[], Awaitable[object]]) -> bool:
    try:
        await chore()
    except DatabaseUnavailable:
        log.warning("The database is unavailable.")
    except Exception:
        log.exception("A background chore failed.")
    else:
        return True
    return False
