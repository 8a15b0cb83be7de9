"""Bodies on their way in or out. Each has a deadline, and when memory is short a stalled one goes."""

import asyncio
from collections import OrderedDict
from itertools import islice
from time import monotonic

from fitserve_core.errors import BusyError, FitserveError, InputError
from fitserve_core.limits import MIB
from fitserve_serving.settings import Settings

_OVERHEAD = 32 * 1024
"""About what an open connection holds."""
_LOOK_SECONDS = 0.1
_CANDIDATES = 64
"""Of those that have stalled longest, the one goes that holds most for longest. So a short body outlives long ones."""


class Transfers:
    """One timer serves them all, since most end long before a timer of their own would have paid."""

    def __init__(self, settings: Settings) -> None:
        self._seconds = settings.timeout
        self._free = max(16 * settings.max_body_bytes, 256 * MIB)
        self._held: OrderedDict[Transfer, int] = OrderedDict()
        """In order of their last progress."""
        self._timer: asyncio.TimerHandle | None = None

    def open(self, size: int = 0) -> "Transfer":
        """For a `with` block, which ends in InputError when it is late, or in BusyError when it must make room."""
        self._held[transfer := Transfer(self)] = 0
        self.add(transfer, _OVERHEAD + size)
        self._timer = self._timer or asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._end_late_ones)
        return transfer

    def add(self, transfer: "Transfer", size: int) -> None:
        if transfer in self._held:
            self._held[transfer] += size
            self._held.move_to_end(transfer)
            self._free -= size
            transfer.moved = now = monotonic()
            while self._free < 0 and len(self._held) > 1:
                stalled = islice(self._held, min(_CANDIDATES, len(self._held) - 1))
                max(stalled, key=lambda each: self._held[each] * (now - each.moved + _LOOK_SECONDS)).end(BusyError())

    def close(self, transfer: "Transfer") -> None:
        self._free += self._held.pop(transfer, 0)

    def _end_late_ones(self) -> None:
        due = monotonic() - self._seconds
        for transfer in [transfer for transfer in self._held if transfer.began < due]:
            transfer.end(InputError(f"the body took more than {self._seconds:g} seconds to arrive"))
        self._timer = asyncio.get_running_loop().call_later(_LOOK_SECONDS, self._end_late_ones) if self._held else None


class Transfer:
    __slots__ = ("_failure", "_task", "_transfers", "began", "moved")

    def __init__(self, transfers: Transfers) -> None:
        self._transfers = transfers
        self.began = self.moved = monotonic()
        self._task: asyncio.Task[object] = asyncio.current_task()  # type: ignore[assignment]
        self._failure: FitserveError | None = None

    def end(self, failure: FitserveError) -> None:
        """From another task than its own, which is therefore waiting inside the block."""
        self._transfers.close(self)
        self._failure = failure
        self._task.cancel()

    def __enter__(self) -> "Transfer":
        return self

    def __exit__(self, *exception: object) -> None:
        self._transfers.close(self)
        try:
            if self._failure and not self._task.uncancel():
                raise self._failure from None
        finally:
            self._failure = None  # its traceback holds this object and the body, until the garbage collector comes
