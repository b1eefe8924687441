"""Credentials from a cloud's own library. Its calls block, so they run in a thread, at most once a minute."""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import Any, TypeVar

from protocols.failure import Failure
from routing.catalog import Route

log = logging.getLogger(__name__)
T = TypeVar("T")
# Given the provider's key, opens the library's credentials, and returns how to get their present value.
Opener = Callable[[str], Callable[[], T]]

# Each library renews its credentials minutes before they expire, so one that is this old still holds.
FRESH_SECONDS = 60
DEADLINE_SECONDS = 20


class Identity:
    def __init__(self, opener: Opener[Any], key: str) -> None:
        self._open = lambda: opener(key)
        self._fetch: Callable[[], Any] | None = None
        self._value: Any = None
        self._until = 0.0
        self._lock = asyncio.Lock()

    async def value(self) -> Any:
        async with asyncio.timeout(DEADLINE_SECONDS), self._lock:
            if self._until <= time.monotonic():
                self._fetch = self._fetch or await asyncio.to_thread(self._open)
                self._value = await asyncio.to_thread(self._fetch)
                self._until = time.monotonic() + FRESH_SECONDS
        return self._value


class Identities:
    def __init__(self) -> None:
        self._known: dict[tuple[object, str], Identity] = {}

    async def credentials(self, opener: Opener[T], route: Route) -> T:
        key = route.api_key or ""
        if (opener, key) not in self._known:
            self._known[opener, key] = Identity(opener, key)
        try:
            value: T = await self._known[opener, key].value()
        except ImportError:
            raise missing_extra(route.provider.defaults.access.partition("-")[0]) from None
        except Exception as error:  # the libraries share no base class; their messages are for the operator alone
            log.warning("No credentials for the provider %s: %s", route.provider.name, error)
            message = f"The gateway could not get its credentials for the provider ({type(error).__name__})."
            raise Failure(502, "provider_refused_key", message) from None
        return value

    async def token(self, opener: Opener[str], route: Route) -> str:
        """Whoever receives the machine's own token can use it, so it goes to the cloud's own address alone."""
        if not route.api_key and not route.provider.at_own_address:
            raise Failure(502, "provider_misconfigured", "A provider with its own base URL needs its own key.")
        return await self.credentials(opener, route)


def missing_extra(name: str) -> Failure:
    return Failure(502, "provider_misconfigured", f"The gateway lacks a library. Install Candor with [{name}].")
