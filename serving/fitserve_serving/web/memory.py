"""Giving a burst's memory back to the system. Left alone, both of a worker's allocators keep it."""

import ctypes
import os
import sys

from fitserve_serving.periodic import repeat

_TRIM_SECONDS = 5


def configure_allocators() -> None:
    """For the processes that this one starts. Elsewhere than on Linux, jemalloc has no background thread."""
    if sys.platform == "linux":
        os.environ.setdefault("MALLOC_ARENA_MAX", "2")  # glibc would keep freed memory for each thread
        os.environ.setdefault("_RJEM_MALLOC_CONF", "background_thread:true,dirty_decay_ms:1000")  # Granian's jemalloc


def keep_trimming() -> None:
    """By itself glibc returns only the free end of a heap. Other C libraries have no such call."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        repeat(lambda: trim(0), _TRIM_SECONDS)
