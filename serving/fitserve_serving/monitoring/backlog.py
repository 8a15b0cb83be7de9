"""A bounded queue for the work that an observer leaves to a background thread."""

import threading
from collections import deque
from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from fitserve_core.wire import Tensors
from fitserve_serving.pipeline.observer import Result
from fitserve_serving.pipeline.version import ServedVersion

Item = TypeVar("Item")

_AT_ONCE = 500
_ARRAY_BYTES = 200
_CELL_BYTES = 16


class Backlog(Generic[Item]):
    """A queue of about `most_bytes`. It sheds load when it is full, so no caller ever waits for it."""

    def __init__(self, most_bytes: int) -> None:
        self._room = most_bytes
        self._items: deque[tuple[Item, int]] = deque()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._items)

    def offer(self, item: Item, size: int) -> bool:
        """Queue an item, or return False if full. The last may pass the limit, so that none is too large to fit."""
        with self._lock:
            if self._room <= 0:
                return False
            self._room -= size
            self._items.append((item, size))
            return True

    def take(self) -> list[Item]:
        """Remove and return a batch of the oldest items."""
        with self._lock:
            taken = [self._items.popleft() for _ in range(min(_AT_ONCE, len(self._items)))]
            self._room += sum(size for _, size in taken)
        return [item for item, _ in taken]


class Rows(NamedTuple):
    """The tensors of one answered request, without its body."""

    version: ServedVersion
    length: int
    inputs: Tensors
    outputs: Tensors

    @staticmethod
    def of(result: Result) -> "Rows":
        """The part of a result that a background thread needs."""
        return Rows(result.version, result.batch.rows, result.batch.tensors, result.outputs)


def size_of(result: Result) -> int:
    """Estimate the bytes of a result's `Rows`. The body's length stands for that of the strings."""
    if targets := result.version.card.targets:
        arrays = len(result.batch.tensors) + sum([3 + len(target.classes) for target in targets])
        return len(result.call.body) + arrays * (_ARRAY_BYTES + _CELL_BYTES * result.batch.rows)
    tensors = (*result.batch.tensors.values(), *result.outputs.values())
    return len(result.call.body) + sum(_ARRAY_BYTES + array.nbytes for array in tensors)


def by_version(items: Iterable[tuple[ServedVersion, Item]]) -> Iterable[tuple[ServedVersion, list[Item]]]:
    """Group items by version, in their order."""
    groups: dict[ServedVersion, list[Item]] = {}
    for version, item in items:
        groups.setdefault(version, []).append(item)
    return groups.items()
