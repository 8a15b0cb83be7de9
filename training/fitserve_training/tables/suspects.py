"""Data checks on one column: a sentinel for missing values, a spreadsheet's serial dates, and target leakage."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import ColumnKind
from fitserve_training.tables.arrays import codes_of, order_of
from fitserve_training.tables.kinds import SERIAL_DATES, is_whole

_NINES = re.compile(r"-?9{2,}(\.9+)?")
_UNEXPLAINED = {"number": 0.015, "category": 0.03}
"""A column gives the target away if it leaves less than this share of the target's variation."""


def suspect_marker(numbers: NDArray[np.float64]) -> float | None:
    """A likely sentinel for missing values, such as -200 or 9999: a repeated round value far from all others.

    Or None.
    """
    values, counts = np.unique(numbers[~np.isnan(numbers)], return_counts=True)
    if len(values) < 6:
        return None
    for end, rest in ((0, values[1:]), (-1, values[:-1])):
        value = float(values[end])
        gap = float(np.abs(rest - value).min())
        is_far = gap > rest[-1] - rest[0] or (value < 0 <= rest[0] and counts[end] > 2)
        is_round = _NINES.fullmatch(f"{value:.15g}") or (value < 0 and value.is_integer())
        if counts[end] > 1 and is_far and is_round:
            return value
    return None


def may_be_serial_dates(numbers: NDArray[np.float64]) -> bool:
    """Whether all are whole numbers that a spreadsheet would show as days from 2000 to 2035."""
    known = numbers[~np.isnan(numbers)]
    return is_whole(known) and bool(((known >= SERIAL_DATES[0]) & (known <= SERIAL_DATES[1])).all())


def gives_away(values: NDArray[Any], targets: NDArray[Any], kind: ColumnKind) -> bool:
    """A nearest-neighbour test for target leakage: whether rows with close `values` have nearly the same target.

    `kind` says whether the `targets` are numbers or class indices.
    """
    ranks = codes_of(values)
    # Ties are shuffled, or else every column of a file that is sorted by its target would seem to leak.
    shuffled = np.random.default_rng(0).permutation(len(ranks))
    order = shuffled[order_of(ranks[shuffled])]
    tied = np.diff(ranks[order]) == 0
    pairs = tied if tied.mean() > 0.5 else np.ones_like(tied)
    if kind == "number":
        levels = codes_of(targets)
        places = np.append(0, np.cumsum(np.bincount(levels)))[levels[order]]
        found, by_chance = (np.diff(places)[pairs] ** 2.0).mean(), 2 * places.var()
    else:
        shares = np.bincount(targets) / len(targets)
        unavoidable = 0 if pairs is tied else len(shares) - 1
        found = (np.count_nonzero(np.diff(targets[order])[pairs]) - unavoidable) / pairs.sum()
        by_chance = 1 - (shares**2).sum()
    return bool(found < _UNEXPLAINED[kind] * by_chance)
