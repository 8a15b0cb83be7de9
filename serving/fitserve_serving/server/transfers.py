"""Bodies on their way in or out. Each has a deadline, and when memory is short the longest stalled goes."""

import asyncio
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psutil

from fitserve_core.errors import BusyError, InputError
from fitserve_core.limits import MIB
from fitserve_serving.settings import Settings

Transfer = asyncio.Timeout

_OVERHEAD = 32 * 1024
"""About what an open connection holds."""
_WATCH_SECONDS = 0.02
_SPARED = 2


class Transfers:
    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.timeout
        self._budget = self._free = max(16 * settings.max_body_bytes, 256 * MIB)
        self._open: OrderedDict[Transfer, int] = OrderedDict()
        """The bytes that each holds, in order of their last progress."""
        self._unsized: dict[Transfer, int | None] = {}
        """The process's memory when each was first seen waiting."""
        self._watch: asyncio.TimerHandle | None = None
        self._process = psutil.Process()

    @asynccontextmanager
    async def open(self, *, sized: bool = True) -> AsyncIterator[Transfer]:
        """The owner of a `sized` transfer reports its bytes to `add`."""
        try:
            async with asyncio.timeout(self._seconds) as transfer:
                self._open[transfer] = 0
                self.add(transfer, _OVERHEAD)
                if not sized:
                    self._unsized[transfer] = None
                    self._watch_memory_soon()
                yield transfer
        except TimeoutError:
            if transfer not in self._open:
                raise BusyError from None
            raise InputError(f"the body took more than {self._seconds:g} seconds to arrive") from None
        finally:
            self._close(transfer)

    def add(self, transfer: Transfer, size: int) -> None:
        if transfer in self._open:
            self._open[transfer] += size
            self._open.move_to_end(transfer)
            self._free -= size
            while self._free < 0 and len(self._open) > 1:
                self._end(next(iter(self._open)))

    def _end(self, transfer: Transfer) -> None:
        self._close(transfer)
        if not transfer.expired():
            transfer.reschedule(0)

    def _close(self, transfer: Transfer) -> None:
        self._free += self._open.pop(transfer, 0)
        self._unsized.pop(transfer, None)

    def _watch_memory_soon(self) -> None:
        self._watch = self._watch or asyncio.get_running_loop().call_later(_WATCH_SECONDS, self._watch_memory)

    def _watch_memory(self) -> None:
        """gRPC shows a message only once it is whole. Until then, the growth of the process is all there is to see."""
        self._watch = None
        if not self._unsized:
            return
        resident = self._process.memory_info().rss
        waiting = {transfer: since for transfer, since in self._unsized.items() if since is not None}
        self._unsized = {transfer: min(since or resident, resident) for transfer, since in self._unsized.items()}
        if resident - min(waiting.values(), default=resident) > self._budget:
            for transfer in list(waiting)[_SPARED:]:
                self._end(transfer)
            self._unsized = dict.fromkeys(self._unsized, resident)
        self._watch_memory_soon()
