"""One worker's counts for one version."""

import threading
import time
from collections.abc import Iterable

from msgspec import Struct

from fitserve_core.columns import KINDS
from fitserve_core.columns.bins import Bins, RangeBins
from fitserve_core.model.card import Card
from fitserve_core.rows import Batch

RECENT_ROWS = 2000
_PERIOD_ROWS = 250
_OLDEST_SECONDS = 7 * 24 * 3600


class Period(Struct):
    """The counts of a stretch of requests, by column and bin."""

    counts: list[list[int]]
    rows: int = 0
    ended: float = 0


def recent(periods: Iterable[Period]) -> list[Period]:
    """The latest periods, as many as hold RECENT_ROWS."""
    kept, rows = [], 0
    for period in sorted(periods, key=lambda period: -period.ended):
        if rows < RECENT_ROWS and period.ended > time.time() - _OLDEST_SECONDS:
            kept.append(period)
            rows += period.rows
    return kept


class Tally:
    def __init__(self, card: Card) -> None:
        self.changed = False
        """Since the last call of `periods`."""
        self.bins: list[Bins] = [
            KINDS[column.kind].bins(column) if card.kind == "table" else RangeBins(column, "float32")
            for column in card.columns
        ]
        self._names = [column.name for column in card.columns] if card.kind == "table" else None
        self._lock = threading.Lock()
        self._open = self._new_period()
        self._closed: list[Period] = []

    def add(self, batch: Batch) -> None:
        tensors = batch.tensors
        columns = map(tensors.__getitem__, self._names) if self._names else tensors["inputs"].T
        with self._lock:
            period = self._open
            for bins, values, counts in zip(self.bins, columns, period.counts, strict=True):
                bins.count(values, counts)
            period.rows += batch.rows
            period.ended = time.time()
            self.changed = True

    def periods(self) -> list[Period]:
        """A copy of the recent counts. A period ends here, so under heavy traffic it spans all since the last call."""
        with self._lock:
            self.changed = False
            latest = Period([*map(list, self._open.counts)], self._open.rows, self._open.ended)
            periods = recent([latest, *self._closed])
            if latest.rows >= _PERIOD_ROWS:
                self._open, self._closed = self._new_period(), periods
        return periods

    def _new_period(self) -> Period:
        return Period([[0] * len(bins.training) for bins in self.bins])
