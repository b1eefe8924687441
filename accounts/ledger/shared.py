"""The ledger in Redis. Operations that are asked for while one trip is under way all go in the next."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from importlib.resources import files
from typing import Any

import msgspec

from accounts.ledger import MAX_HOLDS_SEARCHED, SPEND_LIFETIME_SECONDS, Hold, Reading
from accounts.redis import RedisUnavailable, redis

SCRIPT = files("accounts.ledger").joinpath("ledger.lua").read_text()
MAX_BATCH = 200
PAUSE_SECONDS = 1  # after a failure, so that requests do not each wait out the deadline

log = logging.getLogger(__name__)


class SharedLedger:
    """Its operations raise RedisUnavailable."""

    def __init__(self) -> None:
        self._waiting: list[tuple[tuple[object, ...], Any, asyncio.Future[Any]]] = []
        self._sending: asyncio.Task[None] | None = None
        self._script: Any = None
        self._paused_until = 0.0

    def take(self, id: str, holds: list[Hold]) -> Awaitable[list[Reading]]:
        return self._ask(("take", id, holds), list[Reading])

    def put(self, id: str, holds: list[Hold], spend: int) -> Awaitable[list[int]]:
        return self._ask(("put", id, holds, spend), list[int])

    def raise_spend(self, meter: str, least: int) -> Awaitable[int]:
        return self._ask(("raise_spend", meter, least), int)

    def _ask(self, operation: tuple[object, ...], result_type: Any) -> asyncio.Future[Any]:
        future: asyncio.Future[Any] = asyncio.Future()
        self._waiting.append((operation, result_type, future))
        if self._sending is None or self._sending.done():
            self._sending = asyncio.create_task(self._send_all())
        return future

    async def _send_all(self) -> None:
        while batch := self._waiting[:MAX_BATCH]:
            del self._waiting[:MAX_BATCH]
            results = await self._send([operation for operation, _, _ in batch])
            for index, (_, result_type, future) in enumerate(batch):
                if future.cancelled():
                    continue
                if results is None:
                    future.set_exception(RedisUnavailable())
                else:
                    future.set_result(msgspec.convert(results[index], result_type, strict=False))

    async def _send(self, operations: list[tuple[object, ...]]) -> Any:
        if time.monotonic() < self._paused_until:
            return None
        arguments = (msgspec.json.encode(operations), SPEND_LIFETIME_SECONDS, MAX_HOLDS_SEARCHED)
        try:
            async with redis() as client:
                self._script = self._script or client.register_script(SCRIPT)
                return msgspec.json.decode(await self._script(args=arguments))
        except RedisUnavailable as error:
            log.warning("Redis is unavailable: %r", error.__cause__)
            self._paused_until = time.monotonic() + PAUSE_SECONDS
            return None
