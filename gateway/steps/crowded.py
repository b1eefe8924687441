"""A request of very many pieces takes long to translate. That work goes to a thread, so that streams keep flowing."""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")

VALUES = 15_000  # of JSON. Fewer take too little time to be worth a thread.
SWITCH_SECONDS = 0.0001  # the loop waits this long for the interpreter at each of its events; Python's own is 5 ms

_thread = ThreadPoolExecutor(1, "crowded")  # a second would only take more turns from the loop


async def aside(work: Callable[[], T]) -> T:
    return await asyncio.get_running_loop().run_in_executor(_thread, _giving_way, work)


def _giving_way(work: Callable[[], T]) -> T:
    usual = sys.getswitchinterval()
    sys.setswitchinterval(SWITCH_SECONDS)
    try:
        return work()
    finally:
        sys.setswitchinterval(usual)
