"""Sending load, and what it cost."""

import asyncio
import math
import statistics
import time
from collections.abc import Awaitable, Callable

import aiohttp

from benchmarks.gateways import Gateway
from benchmarks.work import Work

WARM_UP_SECONDS = 2
# Long enough for Candor to store the records, roll them up and review them, all of which counts as its cost.
SETTLE_SECONDS = 11
STORE_SECONDS = 0.7  # enough only to store them

Once = Callable[[aiohttp.ClientSession], Awaitable[float]]  # returns the seconds to the first token


class NotServed(Exception):
    pass


def sender(gateway: Gateway, work: Work) -> Once:
    url, body, headers = gateway.address(work)
    first, last = (b"w000", b"w199") if b"LONG" in body else (b"ci", b"lo")

    async def once(session: aiohttp.ClientSession) -> float:
        began, first_token, pieces = time.perf_counter(), 0.0, []
        async with session.post(url, data=body, headers=headers) as response:
            async for piece in response.content.iter_any():
                pieces.append(piece)
                first_token = first_token or (time.perf_counter() - began if first in piece else 0)
        reply = b"".join(pieces)
        if response.status != 200 or b'"error":{' in reply or last not in reply:
            raise NotServed(f"{response.status} {reply[-200:]!r}")
        return first_token

    return once


async def repeat(once: Once, concurrency: int, seconds: float) -> list[tuple[float, float]]:
    """Each request's whole time and time to the first token."""
    timings, end = [], time.perf_counter() + seconds

    async def worker(session: aiohttp.ClientSession) -> None:
        while (began := time.perf_counter()) < end:
            first_token = await once(session)
            timings.append((time.perf_counter() - began, first_token))

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(worker(session) for _ in range(concurrency)))
    return timings


async def cpu_ms(senders: dict[Gateway, Once], concurrency: int, seconds: float, settle: bool = True) -> list[float]:
    """The gateways take turns of a second, so that a machine whose speed wanders treats them alike."""
    for once in senders.values():
        await repeat(once, concurrency, WARM_UP_SECONDS)
    await asyncio.sleep(SETTLE_SECONDS if settle else STORE_SECONDS)
    counts, began = dict.fromkeys(senders, 0), time.monotonic()
    before = {gateway: gateway.cpu_seconds() for gateway in senders}
    for _ in range(math.ceil(seconds)):
        for gateway, once in senders.items():
            counts[gateway] += len(await repeat(once, concurrency, 1))
    await asyncio.sleep(SETTLE_SECONDS if settle else STORE_SECONDS)
    idle = time.monotonic() - began - math.ceil(seconds)
    return [(g.cpu_seconds() - before[g] - g.idle_share * idle) / counts[g] * 1000 for g in senders]


async def latency_ms(once: Once, seconds: float) -> tuple[float, float, float]:
    """One request at a time: the median, the 99th percentile, and the median time to the first token."""
    timings = await repeat(once, 1, seconds)
    wholes = sorted(whole * 1000 for whole, _ in timings)
    return statistics.median(wholes), wholes[len(wholes) * 99 // 100], statistics.median(t * 1000 for _, t in timings)
