"""Bodies on their way in or out. Each has a deadline, and when memory is short the longest stalled goes."""

import asyncio
import math
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import psutil

from fitserve_core.errors import BusyError, InputError
from fitserve_core.limits import MAX_MESSAGE_BYTES, MIB
from fitserve_serving.settings import Settings

Transfer = asyncio.Timeout

_OVERHEAD = 32 * 1024
"""About what an open connection holds."""
_WATCH_SECONDS = 0.02
_LOOKS = 3
"""A short message is whole before it has been seen waiting so often."""
_UNSIZED_BYTES = 2 * MAX_MESSAGE_BYTES
_SPARED = 2


class Transfers:
    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.timeout
        self._free = max(16 * settings.max_body_bytes, 256 * MIB)
        self._open: OrderedDict[Transfer, int] = OrderedDict()
        """The bytes that each holds, in order of their last progress."""
        self._unsized: dict[Transfer, int] = {}
        """How often each has been seen waiting."""
        self._resident = math.inf
        """The least memory that the process has had since some of them have."""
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
                    self._unsized[transfer] = 0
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
            self._resident = math.inf
            return
        self._unsized = {transfer: looks + 1 for transfer, looks in self._unsized.items()}
        resident = self._process.memory_info().rss
        self._resident = min(self._resident, resident)
        slow = [transfer for transfer, looks in self._unsized.items() if looks >= _LOOKS]
        if slow[_SPARED:] and resident > self._resident + _UNSIZED_BYTES:
            self._resident = resident
            for transfer in slow[_SPARED:]:
                self._end(transfer)
        self._watch_memory_soon()
