"""Shares of something scarce. Whoever gets none is told that the server is busy."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from fitserve_core.errors import UnavailableError

_BUSY = "the server is too busy; try again in a moment"


class Tokens:
    """A semaphore that never waits, at a tenth of the cost of threading's."""

    def __init__(self, count: int) -> None:
        self._free = deque([None] * count)

    def take(self) -> None:
        try:
            self._free.pop()
        except IndexError:
            raise UnavailableError(_BUSY) from None

    def give_back(self, count: int = 1) -> None:
        self._free.extend([None] * count)


class Budget:
    """An amount that is lent out in order of arrival, so that small shares cannot starve a large one."""

    def __init__(self, amount: int) -> None:
        self._free = amount
        self._line: deque[object] = deque()
        self._changed = threading.Condition()

    @contextmanager
    def share(self, amount: int, patience: float) -> Iterator[None]:
        with self._changed:
            self._line.append(ticket := object())
            granted = self._changed.wait_for(lambda: self._line[0] is ticket and amount <= self._free, patience)
            self._line.remove(ticket)
            self._changed.notify_all()
            if not granted:
                raise UnavailableError(_BUSY)
            self._free -= amount
        try:
            yield
        finally:
            with self._changed:
                self._free += amount
                self._changed.notify_all()
