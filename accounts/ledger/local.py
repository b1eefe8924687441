"""The ledger of one process. ledger.lua is its twin."""

import asyncio
import time
from collections import OrderedDict, defaultdict
from collections.abc import Awaitable
from itertools import islice
from typing import TypeVar

from accounts.ledger import MAX_HOLDS_SEARCHED, SPEND_LIFETIME_SECONDS, Hold, Reading

T = TypeVar("T")


class Meter:
    def __init__(self) -> None:
        self.holds: OrderedDict[str, tuple[int, float]] = OrderedDict()  # amount and end, the soonest first
        self.held = 0
        self.spent, self.spend_ends = -1, 0.0

    def lapse(self, now: float) -> None:
        while self.holds and next(iter(self.holds.values()))[1] <= now:
            self.held -= self.holds.popitem(last=False)[1][0]

    def read(self, hold: Hold, now: float) -> Reading:
        self.lapse(now)
        spent = self.spent if hold.budget else 0
        excess = self.held + spent - hold.limit
        if spent >= 0 > excess:
            return Reading(self.held, spent, 0)
        for amount, end in islice(self.holds.values(), MAX_HOLDS_SEARCHED):
            excess -= amount
            if excess < 0:
                return Reading(self.held, spent, end - now)
        return Reading(self.held, spent, hold.seconds)

    def put(self, id: str, hold: Hold, now: float) -> None:
        self.held += hold.amount - self.holds.pop(id, (0, 0))[0]
        if hold.amount:
            self.holds[id] = hold.amount, now + hold.seconds


class LocalLedger:
    def __init__(self) -> None:
        self._meters: dict[str, Meter] = defaultdict(Meter)

    def take(self, id: str, holds: list[Hold]) -> Awaitable[list[Reading]]:
        now = time.monotonic()
        readings = [self._meters[hold.meter].read(hold, now) for hold in holds]
        if not any(reading.wait for reading in readings):
            for hold in holds:
                self._meters[hold.meter].put(id, hold, now)
        return _done(readings)

    def put(self, id: str, holds: list[Hold], spend: int) -> Awaitable[list[int]]:
        now, spends = time.monotonic(), []
        for hold in holds:
            meter = self._meters[hold.meter]
            meter.put(id, hold, now)
            if meter.spent >= 0:
                meter.spent += spend
            spends.append(meter.spent)
        return _done(spends)

    def raise_spend(self, meter: str, least: int) -> Awaitable[int]:
        found = self._meters[meter]
        found.spent, found.spend_ends = max(found.spent, least), time.monotonic() + SPEND_LIFETIME_SECONDS
        return _done(found.spent)

    def forget_idle(self) -> None:
        now = time.monotonic()
        for name, meter in list(self._meters.items()):
            meter.lapse(now)
            if not meter.holds and meter.spend_ends < now:
                del self._meters[name]


def _done(result: T) -> Awaitable[T]:
    future: asyncio.Future[T] = asyncio.Future()
    future.set_result(result)
    return future
