"""Running totals of one version's losses by block of rows, which is all that `comparison` needs.

`outcomes` streams millions of rows through these, so memory grows with the days and subjects but not with the rows.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.evaluation.comparison import Totals

_BUCKET_BITS = 6
"""Independent rows are hashed into 64 blocks, which is enough for Student's t to be nearly normal."""
_PERIODS = 10
"""Rows close in time err together, so the days are also cut into this many runs: the method of batch means."""
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""The multiplier of Fibonacci hashing."""


def totals_of(losses: NDArray[Any], hits: NDArray[Any], weights: NDArray[Any] | None) -> NDArray[Any]:
    """A column for each row, with what it adds to the four totals of `Sums`."""
    ones = np.ones(len(losses))
    weights = ones if weights is None else weights
    return np.array([ones, weights, weights * losses, weights * hits])


class Sums:
    """For each of some integer keys: the count of rows, their weight, and their weighted sums of losses and of hits."""

    def __init__(self) -> None:
        self.keys: NDArray[np.int64] = np.zeros(0, np.int64)
        self.totals: NDArray[Any] = np.zeros((4, 0))

    def add(self, keys: NDArray[Any], totals: NDArray[Any]) -> "Sums":
        """Add a column of `totals` for each of `keys`, which may repeat."""
        self.keys, places = np.unique(np.append(self.keys, keys), return_inverse=True)
        self.totals = np.array([np.bincount(places, each) for each in np.hstack([self.totals, totals])])
        return self


class Accumulator:
    """One version's sums by day and hashed row, and by subject."""

    def __init__(self) -> None:
        self._cells, self._subjects = Sums(), Sums()

    def add(self, ids: NDArray[Any], days: NDArray[Any], subjects: NDArray[Any] | None, totals: NDArray[Any]) -> None:
        """Add rows, given as each one's id, day, subject (if there are any) and column of `totals_of`."""
        buckets = (ids.astype(np.uint64) * _GOLDEN >> np.uint64(64 - _BUCKET_BITS)).astype(np.int64)
        self._cells.add((days.astype(np.int64) << _BUCKET_BITS) + buckets, totals)
        if subjects is not None:
            self._subjects.add(subjects, totals)

    @property
    def days(self) -> Sums:
        """The totals of each day."""
        return Sums().add(self._cells.keys >> _BUCKET_BITS, self._cells.totals)

    def blockings(self, other: "Accumulator") -> Iterator[tuple[Totals, Totals]]:
        """Both accumulators' totals over the days that they share: by hashed row, by run of days, and by subject."""
        days = np.intersect1d(self.days.keys, other.days.keys)
        kept = [np.isin(each.keys >> _BUCKET_BITS, days) for each in (self._cells, other._cells)]
        keys = self._cells.keys[kept[0]], other._cells.keys[kept[1]]
        totals = self._cells.totals[:, kept[0]], other._cells.totals[:, kept[1]]
        yield _aligned([each % (1 << _BUCKET_BITS) for each in keys], totals)
        periods = [np.searchsorted(days, each >> _BUCKET_BITS) * _PERIODS // max(len(days), 1) for each in keys]
        yield _aligned(periods, totals)
        if len(self._subjects.keys) and len(other._subjects.keys):
            yield _aligned([self._subjects.keys, other._subjects.keys], (self._subjects.totals, other._subjects.totals))


def _aligned(blocks: list[NDArray[Any]], totals: tuple[NDArray[Any], NDArray[Any]]) -> tuple[Totals, Totals]:
    names = np.union1d(*blocks)

    def by_block(own: NDArray[Any], lines: NDArray[Any]) -> Totals:
        rows, weights, losses, _ = lines
        # The test counts rows, so the weights are scaled to a mean of 1.
        scale = rows.sum() / (weights.sum() or 1)
        return Totals(
            *(np.bincount(np.searchsorted(names, own), line * scale, len(names)) for line in (weights, losses))
        )

    return by_block(blocks[0], totals[0]), by_block(blocks[1], totals[1])
