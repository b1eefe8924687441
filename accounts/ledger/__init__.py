"""The counters behind every limit, in memory or in Redis.

A meter is a set of holds, each an amount under a request's ID that lapses after a time. A request is admitted while
the sum, with what a budget's meter has spent, is below the limit. So one rule serves rates (holds that last a minute),
concurrency and budgets (holds that are renewed until they are released).
"""

from collections.abc import Awaitable
from typing import Protocol

from msgspec import Struct

SPEND_LIFETIME_SECONDS = 86_400  # an idle budget's spend is forgotten, and read from the database again
MAX_HOLDS_SEARCHED = 100


class Hold(Struct, array_like=True, gc=False):
    meter: str
    limit: int
    amount: int  # 0 releases
    seconds: float
    budget: bool = False


class Reading(Struct, array_like=True, gc=False):
    """A meter, just before a request was weighed."""

    held: int
    spent: int  # -1 where a budget's spend is not known, which admits nothing
    wait: float  # seconds until enough holds lapse; 0 where there is room


class Ledger(Protocol):
    """Operations are atomic, and take effect in the order of their calls, even if no one awaits them."""

    def take(self, id: str, holds: list[Hold]) -> Awaitable[list[Reading]]:
        """All of the holds if every meter has room, else none."""

    def put(self, id: str, holds: list[Hold], spend: int) -> Awaitable[list[int]]:
        """Replaces the holds whatever the limits, and adds to each budget's known spend. Returns each meter's."""

    def raise_spend(self, meter: str, least: int) -> Awaitable[int]: ...
