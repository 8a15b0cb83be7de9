"""Counts of requests that every worker adds to, and any worker can sum.

Each series of each worker is a small mapped file. prometheus-client's multiprocess mode does the same,
but its four writes for a request cost more than a small model does.
"""

import mmap
import tempfile
import threading
from bisect import bisect_left
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote

import numpy as np

from fitserve_serving.web.exchange import Exchange

BOUNDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
"""The upper bounds, in seconds, of the latency buckets. One more bucket holds the rest."""

_ROWS, _SECONDS, _FIRST_BUCKET = range(3)
_FILE_BYTES = 8 * (_FIRST_BUCKET + len(BOUNDS) + 1)


class Series(NamedTuple):
    model: str
    version: str
    status: int
    rows: int
    seconds: float
    buckets: list[int]


class Counters:
    def __init__(self, shared: Path) -> None:
        self._shared = shared
        self._lock = threading.Lock()
        self._own: dict[tuple[str, int | None, int], memoryview[float]] = {}

    def observe(self, exchange: Exchange, seconds: float) -> None:
        key = exchange.model, exchange.version, exchange.status
        with self._lock:
            cells = self._own.get(key) or self._own.setdefault(key, self._create(*key))
            cells[_ROWS] += exchange.rows
            cells[_SECONDS] += seconds
            cells[_FIRST_BUCKET + bisect_left(BOUNDS, seconds)] += 1

    def series(self) -> list[Series]:
        """One for each worker, model, version and status. A dead worker's stay, so the sums never fall."""
        found = []
        for path in self._shared.glob("*.counts"):
            model, version, status = map(unquote, path.name.split("+")[1:4])
            rows, seconds, *buckets = np.fromfile(path).tolist()
            found.append(Series(model, version, int(status), int(rows), seconds, list(map(int, buckets))))
        return found

    def _create(self, model: str, version: int | None, status: int) -> "memoryview[float]":
        labels = (quote(model, safe=""), "" if version is None else version, status)
        with tempfile.NamedTemporaryFile(dir=self._shared, delete=False) as file:
            file.write(bytes(_FILE_BYTES))
            file.flush()
            Path(file.name).rename("+".join(map(str, (file.name, *labels, ".counts"))))
            return memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
