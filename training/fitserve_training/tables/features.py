"""From raw cells to places in an embedding table. Training and the SavedModel run the same operations.

A category owns a row of the table. A number lies between two knots, which own neighbouring rows, and is embedded on
the line between them. So one row costs the same few operations, however many columns and knots there are.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import Column
from fitserve_training.framework import tf
from fitserve_training.tables.dates import PARTS, date_parts

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]

MAX_KNOTS = 64
MISSING = 0
"""Among a number's rows: missing, below the first knot, then one for each knot."""

_LARGEST = 1e300
_HASHES = 2**48


class Cells(NamedTuple):
    """Each with a row for every table row, and a column for every feature: the numbers, then the categories."""

    slots: Any
    fractions: Any
    """How far the cell lies from its slot towards the next."""

    def take(self, rows: Any) -> "Cells":
        return Cells(self.slots[rows], self.fractions[rows])


class Features:
    """The knots and vocabularies of a table. They follow from the inputs alone, whatever the columns' order."""

    def __init__(self, columns: Sequence[Column], inputs: Mapping[str, Any]) -> None:
        kinds = dict(sorted((column.name, column.kind) for column in columns))
        self._numbers = [name for name, kind in kinds.items() if kind == "number"]
        self._dates = [name for name, kind in kinds.items() if kind == "date"]
        self._categories = [name for name, kind in kinds.items() if kind in ("category", "boolean")]
        self.sources = self._numbers + [name for name in self._dates for _ in PARTS] + self._categories
        """The column that each feature comes from."""

        self.knots = [_knots(np.asarray(values)) for values in self._as_numbers(inputs)]
        self.slots_per_number = max(map(len, self.knots), default=0) + 2
        self.number_slots = len(self.knots) * self.slots_per_number
        known = {column.name: (*column.categories, "") for column in columns}
        self._vocabularies = [np.unique(_hash(known[name])) for name in self._categories]
        self.category_slots = sum(len(hashes) + 1 for hashes in self._vocabularies)
        """Each category column has a slot for rare and unseen values, one for missing, and one for each category."""

    def locate(self, inputs: Mapping[str, Any]) -> Cells:
        slots, fractions = [], None
        if self.knots:
            number_slots, fractions = self._locate_numbers(tf.stack(self._as_numbers(inputs)))
            slots.append(number_slots)
        if self._categories:
            slots.append(self._locate_categories(tf.stack([inputs[name] for name in self._categories])))
            if fractions is None:
                fractions = tf.zeros_like(slots[0], tf.float32)
            else:
                fractions = tf.pad(fractions, [[0, len(self._categories)], [0, 0]])
        return Cells(tf.transpose(tf.concat(slots, 0)), tf.transpose(fractions))

    def cells(self, inputs: Mapping[str, Any]) -> Cells:
        """`locate`, as arrays."""
        return Cells(*(part.numpy() for part in self.locate(inputs)))

    def _as_numbers(self, inputs: Mapping[str, Any]) -> list[Any]:
        parts = [part for name in self._dates for part in date_parts(name, inputs[name])]
        return [inputs[name] for name in self._numbers] + parts

    def _locate_numbers(self, numbers: Any) -> tuple[Any, Any]:
        """In float64, which tells apart large numbers that float32 would merge."""
        shape = len(self.knots), self.slots_per_number
        starts, widths = np.full(shape, 2 * _LARGEST), np.full(shape, np.inf)
        starts[:, :2] = -2 * _LARGEST, -_LARGEST
        for index, knots in enumerate(self.knots):
            starts[index, 2 : len(knots) + 2] = knots
            widths[index, 2 : len(knots) + 1] = np.diff(knots)
        bounded = tf.maximum(tf.minimum(numbers, _LARGEST), -_LARGEST)
        numbers = tf.where(tf.math.is_nan(numbers), np.float64(-2 * _LARGEST), bounded)
        first_slots = np.arange(0, self.number_slots, self.slots_per_number, dtype=np.int32)[:, None]
        slots = tf.raw_ops.UpperBound(sorted_inputs=starts[:, 1:], values=numbers) + first_slots
        fractions = (numbers - tf.gather(starts.ravel(), slots)) / tf.gather(widths.ravel(), slots)
        return slots, tf.cast(fractions, tf.float32)

    def _locate_categories(self, categories: Any) -> Any:
        """One search in one list, where each column has a range and each known hash a stretch of length 1."""
        offsets = np.arange(len(self._vocabularies)) * _HASHES
        starts, slots, other = [], [], self.number_slots
        for offset, hashes in zip(offsets, self._vocabularies, strict=True):
            starts += [offset, *np.column_stack([offset + hashes, offset + hashes + 1]).ravel()]
            slots += [other, *(slot for own in range(other + 1, other + 1 + len(hashes)) for slot in (own, other))]
            other += len(hashes) + 1
        keys = tf.reshape(_hash(categories) + offsets[:, None], [1, -1])
        found = tf.raw_ops.UpperBound(sorted_inputs=np.array([starts[1:]], np.int64), values=keys)
        return tf.reshape(tf.gather(np.array(slots, np.int32), found), [len(offsets), -1])


def _knots(values: Floats) -> Floats:
    """Quantiles, and a knot one range beyond each end, up to which a trend carries on."""
    known = np.clip(values[~np.isnan(values)], -_LARGEST / 4, _LARGEST / 4)
    knots = np.unique(known)
    if len(knots) < 2:
        return knots
    count = min(MAX_KNOTS, max(8, int(len(known) ** 0.5)))
    if len(knots) > count:
        knots = np.unique(np.quantile(known, np.linspace(0, 1, count), method="nearest"))
    span = knots[-1] - knots[0]
    return np.unique([knots[0] - span, *knots, knots[-1] + span])


def _hash(strings: Any) -> Any:
    return tf.strings.to_hash_bucket_fast(strings, _HASHES)
