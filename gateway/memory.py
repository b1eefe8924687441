"""A worker's memory: short pauses to collect it, and giving back what is free."""

import ctypes
import gc

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it, and only glibc needs it


def tune_collector() -> None:
    # What start-up made lives for good, and a long history is thousands of objects that all die with their request.
    gc.freeze()
    gc.set_threshold(20_000, 2, 20)  # a pass stops every stream, so all but the rare full one stay short


def give_back() -> None:
    """Each thread's heap would otherwise stay as large as its largest batch or body ever was."""
    if _malloc_trim:
        _malloc_trim(0)
