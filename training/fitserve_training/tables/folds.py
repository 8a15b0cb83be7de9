"""Which rows each member is kept from.

A row's fold follows from a hash of its inputs. So copies share a fold, and a row keeps its fold when the table grows
or is reordered. The gate finds a stored version's folds with this code, so the hash is part of the store's format.

Inputs that recur by chance are the exception. A table of three yes-or-no columns has eight kinds of row, and new rows
will be of those kinds too, so every member must see all eight. Such rows are dealt round the folds.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_training.framework import tf
from fitserve_training.tables.features import Indices

FOLDS = 5
Keys = NDArray[np.uint64]

_RECURRING_ROWS = 10
_TIMES_CHANCE = 10


@dataclass(frozen=True)
class Folds:
    keys: Keys
    """Rows with the same key are one piece of evidence."""
    recurring: Keys
    """The hashes of the inputs that were dealt."""

    @property
    def of_rows(self) -> Indices:
        return (self.keys % FOLDS).astype(np.intp)


def assign_folds(inputs: Mapping[str, NDArray[Any]], answers: NDArray[Any], recurring: Keys | None = None) -> Folds:
    """`answers` are numbers or labels. Pass an earlier fit's `recurring` to find the folds that it used."""
    keys = np.zeros(len(answers), np.uint64)
    by_chance = np.full(len(answers), float(len(answers)))
    for name in sorted(inputs):
        cells = _hash(inputs[name])
        keys = _mix(keys + cells)
        by_chance *= _copies(cells) / len(answers)
    if recurring is None:
        copies = _copies(keys)
        recurring = np.unique(keys[(copies >= _RECURRING_ROWS) & (copies <= _TIMES_CHANCE * by_chance)])

    dealt = np.isin(keys, recurring)
    answer_keys = _hash(answers[dealt])
    row_keys = _mix(keys[dealt] + answer_keys)
    # A number that only one set of identical rows has is a measurement that was copied, and stays together.
    copied = (answers.dtype != object) & (_copies(answer_keys) == _copies(row_keys))
    keys[dealt] = row_keys + np.where(copied, 0, _turns(row_keys)).astype(np.uint64)
    return Folds(keys, recurring)


def _hash(cells: NDArray[Any]) -> Keys:
    if cells.dtype == object:
        return _mix(tf.strings.to_hash_bucket_fast(tf.constant(cells, tf.string), 2**62).numpy().astype(np.uint64))
    # Twelve digits, because a spreadsheet rounds the last ones. Adding zero turns -0.0 into 0.0.
    bits = np.where(np.isnan(cells), np.nan, cells + 0.0).view(np.uint64)
    return _mix((bits + np.uint64(1 << 11)) >> np.uint64(12))


def _mix(keys: Keys) -> Keys:
    """One step of SplitMix64."""
    keys = keys + np.uint64(0x9E3779B97F4A7C15)
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def _copies(keys: Keys) -> Indices:
    _, groups, counts = np.unique(keys, return_inverse=True, return_counts=True)
    return counts[groups]


def _turns(keys: Keys) -> Indices:
    """How many earlier rows have each row's key."""
    order = np.argsort(keys, kind="stable")
    turns = np.empty(len(keys), np.intp)
    turns[order] = np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])
    return turns
