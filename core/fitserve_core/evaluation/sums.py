"""Sums over groups of rows, from which an error and its uncertainty follow. Memory does not grow with the rows."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_FEWEST_GROUPS = 8
"""With fewer, how much the groups differ is itself a matter of chance."""


class Sum(NamedTuple):
    """Of two losses for each row. A version on its own is set against a loss of 1."""

    rows: float
    ours: float
    theirs: float
    ours_squared: float
    product: float
    theirs_squared: float
    hits: float

    def relative(self, whole: "Sum") -> float:
        """By how much these rows favour one loss, with each counted in units of its mean over the `whole`."""
        return (self.ours / (whole.ours or 1) - self.theirs / (whole.theirs or 1)) * whole.rows


class Sums:
    def __init__(self) -> None:
        self.groups: dict[int, Sum] = {}

    def add(self, groups: NDArray[Any], ours: NDArray[Any], theirs: NDArray[Any], hits: NDArray[Any]) -> None:
        names, places = np.unique(groups, return_inverse=True)
        terms = None, ours, theirs, ours**2, ours * theirs, theirs**2, hits
        for name, *sums in zip(names.tolist(), *(np.bincount(places, each).tolist() for each in terms), strict=True):
            self._add(name, Sum(*sums))

    def regrouped(self, group_of: Callable[[int], int]) -> "Sums":
        coarser = Sums()
        for name, each in self.groups.items():
            coarser._add(group_of(name), each)
        return coarser

    @property
    def total(self) -> Sum:
        return total_of(*self.groups.values())

    def _add(self, name: int, more: Sum) -> None:
        self.groups[name] = total_of(self.groups[name], more) if name in self.groups else more


def total_of(*parts: Sum) -> Sum:
    return Sum(*map(sum, zip(*parts, strict=True)))


def doubt(*groupings: Sums) -> float:
    """The standard error of the logarithm of one mean loss over the other, by the grouping that leaves the most.

    The rows of one day or one subject go wrong together, so they count as one piece of evidence.
    """
    whole = groupings[0].total
    ours, theirs = whole.rows / (whole.ours or 1), whole.rows / (whole.theirs or 1)
    by_row = whole.ours_squared * ours * ours - 2 * whole.product * ours * theirs + whole.theirs_squared * theirs**2
    spreads = [(max(by_row, 0), whole.rows)] + [
        (sum(each.relative(whole) ** 2 for each in grouping.groups.values()), len(grouping.groups))
        for grouping in groupings
        if len(grouping.groups) >= _FEWEST_GROUPS
    ]
    return max(math.sqrt(squares * count / max(count - 1, 1)) for squares, count in spreads) / whole.rows
