"""What follows from a call's outcome: for its deployment's health, and for whether another call is worth making."""

import asyncio
import random
from collections.abc import Awaitable, Callable

from protocols.failure import Failure
from routing.catalog import Route
from routing.health import Health

MIN_ATTEMPTS, MAX_ATTEMPTS = 3, 6  # for one model
BACKOFF_SECONDS = 0.2
MAX_WAIT_SECONDS = 2  # a longer Retry-After is the client's to wait out
# The deployment's fault or its operator's, though trying it again would not help.
BROKEN = ("provider_refused_key", "provider_misconfigured")
NEVER_CALLED = ("deployment_busy", "model_not_priced", "all_channels_failed")


class Committed(Exception):
    """The client has had output, so this failure is final."""

    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class Retries:
    def __init__(self, health: Health) -> None:
        self._health = health
        self._failures: list[tuple[Route, Failure]] = []
        self._round_began = 0

    async def answered(self, route: Route, call: Awaitable[None]) -> bool:
        """False after a failure that another call might not have. Raises any other."""
        testing = self._health.trying(route.deployment.id)
        try:
            await call
        except Committed as committed:
            self._note_health(route, committed.failure)
            raise committed.failure from None
        except Failure as failure:
            self._note_health(route, failure)
            if failure.code == "provider_timeout" and not route.deployment.retry_after_timeout:
                raise
            if not (failure.retryable or failure.status >= 500 or failure.code == "context_length_exceeded"):
                raise
            failure.__traceback__ = failure.__cause__ = failure.__context__ = None  # their frames hold the reply
            self._failures.append((route, failure))
            return False
        else:
            self._health.answered(route.deployment.id)
            return True
        finally:
            if testing:
                self._health.end_test(route.deployment.id)

    async def answered_again(self, call: Callable[[Route], Awaitable[None]]) -> bool:
        """Once each of a model's routes has failed: repeats some, after a pause, if there were only a few."""
        again = self._failures[self._round_began :]
        for retry in range(MIN_ATTEMPTS - len(again)):
            again = [(route, failure) for route, failure in again if _worth_repeating(failure)]
            if not again:
                break
            route, failure = again.pop(0)
            await asyncio.sleep(failure.retry_after or BACKOFF_SECONDS * 2**retry * random.uniform(0.5, 1))
            if await self.answered(route, call(route)):
                return True
            again.append(self._failures[-1])
        self._round_began = len(self._failures)
        return False

    def verdict(self) -> Failure:
        failures = [failure for _, failure in self._failures]
        if overflow := next((failure for failure in failures if failure.code == "context_length_exceeded"), None):
            return overflow
        if len({route.deployment.id for route, _ in self._failures}) == 1:
            return failures[-1]
        waits = [failure.retry_after for failure in failures if failure.retry_after]
        message = f"Every deployment failed. The last said: {failures[-1].message}"
        retryable = any(failure.retryable for failure in failures)
        return Failure(503, "all_channels_failed", message, retryable=retryable, retry_after=min(waits, default=None))

    def _note_health(self, route: Route, failure: Failure) -> None:
        if failure.code in NEVER_CALLED:
            return
        # The model's own slip says nothing of the deployment, and a caller can provoke one.
        if (failure.retryable or failure.code in BROKEN) and failure.code != "invalid_tool_arguments":
            self._health.failed(route.deployment.id, failure.retry_after)
        else:
            self._health.answered(route.deployment.id)


def _worth_repeating(failure: Failure) -> bool:
    return failure.retryable and (failure.retry_after or 0) <= MAX_WAIT_SECONDS
