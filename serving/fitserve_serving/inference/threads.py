"""Work that would hold up the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

BACKEND_THREADS = ThreadPoolExecutor(512, "backend")
"""They start as they are needed. Each version's line keeps it from taking them all."""


async def in_thread(threads: Executor, work: Callable[..., T], *arguments: Any) -> T:
    """If the caller leaves, work that has not begun is dropped. Begun work is waited for, as it still holds memory."""
    loop, ended = asyncio.get_running_loop(), asyncio.Event()
    job = threads.submit(work, *arguments)
    job.add_done_callback(lambda _: loop.call_soon_threadsafe(ended.set))
    try:
        await ended.wait()
        return job.result()
    except asyncio.CancelledError:
        if not job.cancel():
            await ended.wait()
        raise
    finally:
        del job  # an error's traceback holds this frame, and the job holds the error
