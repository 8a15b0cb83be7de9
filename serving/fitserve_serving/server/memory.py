"""Giving a burst's memory back to the system. Left alone, glibc keeps it."""

import ctypes
import os

from fitserve_serving.periodic import repeat

_TRIM_SECONDS = 5


def configure_allocators() -> None:
    """For the processes that this one starts."""
    os.environ.setdefault("MALLOC_ARENA_MAX", "2")  # glibc would keep freed memory for each thread


def keep_trimming() -> None:
    """By itself glibc returns only the free end of a heap. Other C libraries have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        repeat(lambda: trim(0), _TRIM_SECONDS)
