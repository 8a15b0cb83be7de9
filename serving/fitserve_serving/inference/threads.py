"""Work that would hold up the event loop."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from time import monotonic
from typing import Any, TypeVar

from fitserve_core.errors import BusyError, DeadlineError

T = TypeVar("T")


class Threads:
    """They start as they are needed, and end with the last reference."""

    def __init__(self, count: int, name: str) -> None:
        self._pool = ThreadPoolExecutor(count, name)
        self._count, self._unfinished = count, 0
        self._latest_wait = 0.0

    async def run(self, deadline: float, work: Callable[..., T], *arguments: Any) -> T:
        """Work that is late, or whose caller has left, is not begun. Begun work holds memory, and is awaited."""
        loop, came = asyncio.get_running_loop(), monotonic()
        # A refusal now is worth more to a caller than a timeout later.
        if self._unfinished > self._count and self._latest_wait > (deadline - came) / 2 > 0:
            raise BusyError
        ended = loop.create_future()

        def in_thread() -> T:
            try:
                began = monotonic()
                self._latest_wait = began - came
                if began > deadline:
                    raise DeadlineError("the request's deadline passed while it waited")
                return work(*arguments)
            finally:
                loop.call_soon_threadsafe(_announce, ended)

        job = self._pool.submit(in_thread)
        self._unfinished += 1
        try:
            await ended
            return job.result()
        except asyncio.CancelledError:
            if not job.cancel():
                while not job.done():
                    await asyncio.sleep(0.005)
            raise
        finally:
            self._unfinished -= 1
            del job  # an error's traceback holds this frame, and the job holds the error


def _announce(ended: "asyncio.Future[None]") -> None:
    if not ended.cancelled():
        ended.set_result(None)
