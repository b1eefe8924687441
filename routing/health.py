"""Which deployments are failing, as this process has seen them."""

import time

from msgspec import Struct

FIRST_COOL_DOWN, LONGEST_COOL_DOWN = 2.0, 60.0


class Trouble(Struct):
    failures: int = 0
    until: float = 0


class Health:
    def __init__(self) -> None:
        self._troubled: dict[object, Trouble] = {}

    def cooling(self, deployment: object) -> bool:
        trouble = self._troubled.get(deployment)
        return trouble is not None and trouble.until > time.monotonic()

    def trying(self, deployment: object) -> None:
        """After a cool-down one request tests the deployment, and the rest stay away until it is known."""
        if (trouble := self._troubled.get(deployment)) and not self.cooling(deployment):
            trouble.until = time.monotonic() + LONGEST_COOL_DOWN

    def answered(self, deployment: object) -> None:
        self._troubled.pop(deployment, None)

    def failed(self, deployment: object, retry_after: float | None) -> None:
        trouble = self._troubled.setdefault(deployment, Trouble())
        backoff = FIRST_COOL_DOWN * 2 ** min(trouble.failures, 10)
        trouble.failures += 1
        trouble.until = time.monotonic() + min(retry_after or backoff, LONGEST_COOL_DOWN)
