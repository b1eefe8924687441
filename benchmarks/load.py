"""Sending load, and what it cost."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import aiohttp

from benchmarks.gateways import Gateway
from benchmarks.work import Work

WARM_UP_SECONDS = 1
# Long enough for Candor to store the records, roll them up and review them, all of which counts as its cost.
SETTLE_SECONDS = 11
STORE_SECONDS = 0.7  # enough only to store them

Once = Callable[[aiohttp.ClientSession], Awaitable[float]]  # returns the seconds to the first token


class NotServed(Exception):
    pass


@dataclass
class Result:
    cpu_ms: float
    p50_ms: float
    p99_ms: float
    first_token_ms: float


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


async def measure(gateway: Gateway, once: Once, concurrency: int, seconds: float, settle: bool = True) -> Result:
    """Latency is taken one request at a time, and CPU under load."""
    wait = (SETTLE_SECONDS if settle else STORE_SECONDS) if gateway.records else 0
    await repeat(once, concurrency, WARM_UP_SECONDS)
    alone = await repeat(once, 1, seconds / 2) if settle else [(0, 0)]
    await asyncio.sleep(wait)
    before = gateway.cpu_seconds()
    count = len(await repeat(once, concurrency, seconds))
    await asyncio.sleep(wait)
    cpu = (gateway.cpu_seconds() - before - gateway.idle_share * wait) / count
    wholes = sorted(whole for whole, _ in alone)
    first_token = statistics.median(first for _, first in alone)
    return Result(
        cpu * 1000, statistics.median(wholes) * 1000, wholes[len(wholes) * 99 // 100] * 1000, first_token * 1000
    )
