"""Which deployments are failing, as this process has seen them."""

import time

from msgspec import Struct

FIRST_COOL_DOWN, LONGEST_COOL_DOWN = 2.0, 60.0


class Trouble(Struct):
    pause: float = FIRST_COOL_DOWN
    until: float = 0
    under_test: bool = False


class Health:
    def __init__(self) -> None:
        self._troubled: dict[object, Trouble] = {}

    def cooling(self, deployment: object) -> bool:
        trouble = self._troubled.get(deployment)
        return trouble is not None and trouble.until > time.monotonic()

    def trying(self, deployment: object) -> bool:
        """After a cool-down one call tests the deployment, and the rest stay away. True for that call."""
        if (trouble := self._troubled.get(deployment)) and not self.cooling(deployment):
            trouble.until, trouble.under_test = time.monotonic() + LONGEST_COOL_DOWN, True
            return True
        return False

    def end_test(self, deployment: object) -> None:
        """If it showed nothing, as after a hang-up, the last pause is repeated."""
        if (trouble := self._troubled.get(deployment)) and trouble.under_test:
            trouble.until, trouble.under_test = time.monotonic() + trouble.pause, False

    def answered(self, deployment: object) -> None:
        self._troubled.pop(deployment, None)

    def failed(self, deployment: object, retry_after: float | None) -> None:
        """Only a failed test lengthens the pause, so that calls which fail together count as one."""
        trouble = self._troubled.setdefault(deployment, Trouble())
        if trouble.under_test:
            trouble.pause, trouble.under_test = min(2 * trouble.pause, LONGEST_COOL_DOWN), False
        trouble.until = time.monotonic() + min(retry_after or trouble.pause, LONGEST_COOL_DOWN)
