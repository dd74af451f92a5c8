"""How the C library hands out memory. A short command wants speed, and the service wants to stay small.

The settings are glibc's, from mallopt(3). With another C library, nothing changes.
"""

import ctypes
import gc
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8


def keep_freed_memory() -> None:
    """Keep each batch's arrays for the next, and do not get them anew from the kernel."""
    _set({M_MMAP_THRESHOLD: 16 << 20, M_TRIM_THRESHOLD: 32 << 20})


def return_freed_memory() -> None:
    """Give large arrays back to the kernel as they are freed, and share one heap among the threads."""
    _set({M_MMAP_THRESHOLD: 128 << 10, M_TRIM_THRESHOLD: 1 << 20, M_ARENA_MAX: 1})


@cache
def keep_a_turns_memory() -> None:
    """From now on, keep what a turn frees. For a few MB, a large herd takes a seventh less CPU."""
    _set({M_MMAP_THRESHOLD: 1 << 20, M_TRIM_THRESHOLD: 8 << 20})


def tidy_up() -> None:
    """Free what a start or a reload has left behind, and give the gaps in the heap back to the kernel.

    Python would leave an old pipeline for months, since it collects by the count of objects, not their size.
    """
    gc.collect()
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)


def _set(settings: dict[int, int]) -> None:
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        for setting, value in settings.items():
            mallopt(setting, value)
