"""A request of very many pieces takes long to translate. That work goes to a thread, so that streams keep flowing."""

import asyncio
import gc
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from protocols.wire import Json, check_depth, decode_body, parse_body

T = TypeVar("T")

VALUES = 15_000  # of JSON. Fewer take too little time to be worth a thread.
BYTES = 2**18  # fewer are soon parsed, whatever they hold
SWITCH_SECONDS = 0.0001  # the loop waits this long for the interpreter at each of its events; Python's own is 5 ms

_thread = ThreadPoolExecutor(1, "crowded")  # a second would only take more turns from the loop


async def decoded(data: bytes) -> Json:
    """Parsing, the collector's pass and the check of depth cannot be interrupted, so streams get turns between them."""
    if len(data) < BYTES:
        return decode_body(data)
    gc.disable()
    try:
        body = parse_body(data)
        await asyncio.sleep(0)
    finally:
        gc.enable()
    await asyncio.sleep(0)
    check_depth(body)
    await asyncio.sleep(0)
    return body


async def aside(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_thread, _giving_way, work)


def _giving_way(work: Callable[[], T]) -> T:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        return work()
    finally:
        sys.setswitchinterval(usual)
