"""A worker's memory: short pauses to collect it, and giving back what is free."""

import ctypes
import gc

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
_libc = ctypes.CDLL(None)
_is_glibc = hasattr(_libc, "malloc_trim")  # only glibc takes these settings, and only glibc needs them


def tune_allocator() -> None:
    """Before any thread starts."""
    if _is_glibc:
        _libc.mallopt(M_ARENA_MAX, 1)  # a thread's own heap would stay as large as its largest batch ever was
        # Or each large request would hand its memory back, and the next would fault it in again.
        _libc.mallopt(M_TRIM_THRESHOLD, 12 * 2**20)
        _libc.mallopt(M_MMAP_THRESHOLD, 4 * 2**20)


def tune_collector() -> None:
    # What start-up made lives for good, and a long history is thousands of objects that all die with their request.
    gc.freeze()
    gc.set_threshold(20_000, 2, 20)  # a pass stops every stream, so all but the rare full one stay short


def give_back() -> None:
    if _is_glibc:
        _libc.malloc_trim(0)
