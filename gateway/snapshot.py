"""Keys and routes in memory, so that a stateless request makes no query."""

import time
from dataclasses import dataclass

from django.conf import settings

from accounts.callers import Caller, load_callers
from accounts.database import DatabaseUnavailable, query
from accounts.models import Revision
from accounts.models.keys import digest_of
from gateway.demo.models import demo_models
from routing.catalog import Catalog, load_models

MAX_AGE_SECONDS = 15 * 60
DOUBT_SECONDS = 1.5


@dataclass(frozen=True, slots=True)
class Snapshot:
    revision: object
    callers: dict[str, Caller]
    catalog: Catalog

    def caller(self, secret: str) -> Caller | None:
        caller = self.callers.get(digest_of(secret))
        return caller if caller and time.time() < caller.expires else None

    def caller_of_key(self, key_id: int) -> Caller | None:
        return next((c for c in self.callers.values() if c.key_id == key_id and time.time() < c.expires), None)


class Snapshots:
    def __init__(self) -> None:
        self._latest: Snapshot | None = None
        self._confirmed = 0.0

    @property
    def current(self) -> Snapshot:
        """Through a database outage, revocations are unknown. So an old snapshot stops serving."""
        if self._latest is None or time.monotonic() - self._confirmed > MAX_AGE_SECONDS:
            raise DatabaseUnavailable
        return self._latest

    async def confirm_database(self) -> None:
        """Free while the polls succeed."""
        if time.monotonic() - self._confirmed > DOUBT_SECONDS:
            await query(Revision.current)

    async def refresh(self) -> None:
        self._latest = await query(_load, self._latest)
        self._confirmed = time.monotonic()


def _load(latest: Snapshot | None) -> Snapshot:
    revision = Revision.current()  # first, so that a change during the load causes another
    if latest and latest.revision == revision:
        return latest
    demo = demo_models(settings.DEMO_URL) if settings.DEMO_URL else []
    return Snapshot(revision, load_callers(), Catalog([*demo, *load_models()]))
