"""Encoding cells as indices into one embedding table. Training and the SavedModel run the same operations.

A category has an index of its own. A number gets a piecewise linear encoding: it lies between two knots, which have
neighbouring indices, and its embedding is interpolated between theirs. So a row costs the same few operations, however
many columns and knots there are.
"""

from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats, Indices, codes_of, paired
from fitserve_training.tables.columns.base import BaseEmbedding
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.vocabularies import Vocabularies
from fitserve_training.tables.splits.structure import Subjects

MAX_KNOTS = 64
MISSING = 0
"""A number's indices are, in this order: missing, below the first knot, and one for each knot."""

_MOST_LEVELS = 16
_LARGEST = 1e300


class Encoded(NamedTuple):
    """Two matrices, with a row for every table row and a column for every feature: numbers, then categories."""

    indices: Any
    fractions: Any
    """How far a number lies from its knot towards the next. It is 0 for a category."""

    def take(self, rows: Any) -> "Encoded":
        return Encoded(self.indices[rows], self.fractions[rows])


class Features:
    """The knots and vocabularies of a table. They do not depend on the order of its columns."""

    def __init__(self, dataset: Dataset, embeddings: Sequence[BaseEmbedding]) -> None:
        embeddings = sorted(embeddings, key=lambda each: each.column.name)
        self._numeric = [each for each in embeddings if not each.is_category]
        categories = [each.column for each in embeddings if each.is_category]

        self.sources: list[str] = []
        """The column that each feature comes from."""
        self.knots: list[Floats] = []
        self.periods: list[float | None] = []
        self.flexibility: list[float] = []
        """How readily each number's embedding bends."""
        self.unbounded: list[int] = []
        """The numbers that can lie beyond training's range: amounts and dates, but no hour or score of a text."""
        time, subjects = dataset.structure.time, dataset.structure.subjects
        self._all_rows = np.arange(len(dataset.targets))
        for each in self._numeric:
            self.unbounded += [len(self.knots)] * each.is_unbounded
            periods = chain(each.periods, repeat(None))
            for values, period in zip(each.numbers_in_training(self._all_rows), periods, strict=False):
                self.sources.append(each.column.name)
                self.knots.append(_knots(values, period))
                self.periods.append(period)
                self.flexibility.append(_flexibility(values, subjects) if subjects and subjects.leads else 1.0)
        self.sources += [column.name for column in categories]
        self.number_size = max(map(len, self.knots), default=0) + 2
        self.categories_start = len(self.knots) * self.number_size
        self._vocabularies = Vocabularies(categories, self.categories_start)
        self.size = self._vocabularies.end
        """How many indices there are."""
        self._own_categories = self.categories(dataset.inputs)

        counts = [*map(len, self.knots), *[0] * len(categories)]
        self.is_continuous = np.array(counts) > _MOST_LEVELS + 2
        """For each feature, whether it has so many values that one between two of them is as likely as they are."""

        self.columns = list(dict.fromkeys(self.sources))
        self.column_of = np.array([self.columns.index(name) for name in self.sources])
        """Each feature's place in `columns`."""
        self.firsts = np.unique(self.column_of, return_index=True)[1]
        """Each column's first feature."""
        numbers = np.arange(len(self.knots), dtype=np.int32) * self.number_size + MISSING
        self.unseen = np.append(numbers, self._vocabularies.unseen)
        """Each feature's index for a category that training never saw. For a number it is that for missing."""
        self.missing = np.append(numbers, self._vocabularies.unseen + 1)

        self.time = next((at for at in self.unbounded if time and self.sources[at] == time.column), None)
        """The feature that holds the time, if that is an input."""
        naming = subjects.columns if subjects and {*subjects.columns} <= {*self.columns} else ()
        self.subject = [at for at, name in enumerate(self.sources) if name in naming]
        """The features that tell subjects apart, if all their columns are inputs."""
        self.unseen_in_use = self.subject if subjects and subjects.leads and subjects.id_column else []
        """The feature of the subjects' id, if served rows are expected to be of new subjects."""

    def numbers(self, inputs: Mapping[str, Any]) -> list[Any]:
        """A float64 vector for each numeric feature, with NaN for missing."""
        return [vector for each in self._numeric for vector in each.numbers(inputs[each.column.name])]

    def categories(self, inputs: Mapping[str, Any]) -> Any:
        """A vector of indices for each category column, or None if there is no such column."""
        return self._vocabularies.locate(inputs) if len(self.sources) > len(self.knots) else None

    def locate(self, numbers: list[Any], categories: Any) -> Encoded:
        """Encode the results of `numbers` and `categories`."""
        if not numbers:
            indices, fractions = categories, tf.zeros_like(categories, tf.float32)
        else:
            indices, fractions = self._locate_numbers(tf.stack(numbers))
            if categories is not None:
                indices = tf.concat([indices, categories], 0)
                fractions = tf.pad(fractions, [[0, len(self.sources) - len(numbers)], [0, 0]])
        return Encoded(tf.transpose(indices), tf.transpose(fractions))

    def encode(self, training_rows: Indices) -> Encoded:
        """Every row of the table, as seen by a model that knows only the times and categories of `training_rows`."""
        numbers = [vector for each in self._numeric for vector in each.numbers_in_training(training_rows)]
        if self.time is not None:
            numbers[self.time] = np.minimum(numbers[self.time], np.nanmax(numbers[self.time][training_rows]))
        indices, fractions = (part.numpy() for part in self.locate(numbers, self._own_categories))
        categories = indices[:, len(numbers) :]
        is_known = np.bincount(categories[training_rows].ravel(), minlength=self.size) > 1
        categories[:] = np.where(is_known[categories], categories, self._vocabularies.unseen)
        return Encoded(indices, fractions)

    def encode_as_served(self, inputs: Mapping[str, Any]) -> Encoded:
        """Some rows' cells as the SavedModel encodes them, in NumPy arrays."""
        return Encoded(*map(np.asarray, self.locate(self.numbers(inputs), self.categories(inputs))))

    def in_training(self, features: Sequence[int]) -> Floats:
        """A vector for each of these numeric features, with an entry for each row of the table."""
        numbers = [vector for each in self._numeric for vector in each.numbers_in_training(self._all_rows)]
        return np.array([numbers[feature] for feature in features])

    def knot_indices(self, feature: int) -> slice:
        """The embedding indices of the knots of a numeric feature."""
        first = feature * self.number_size + 2
        return slice(first, first + len(self.knots[feature]))

    def _locate_numbers(self, numbers: Any) -> tuple[Any, Any]:
        """In float64, which tells apart large numbers that float32 would merge."""
        shape = len(self.knots), self.number_size
        starts, widths = np.full(shape, 2 * _LARGEST), np.full(shape, np.inf)
        starts[:, :2] = -2 * _LARGEST, -_LARGEST
        for index, knots in enumerate(self.knots):
            starts[index, 2 : len(knots) + 2] = knots
            widths[index, 2 : len(knots) + 1] = np.diff(knots)
        bounded = tf.maximum(tf.minimum(numbers, _LARGEST), -_LARGEST)
        numbers = tf.where(tf.math.is_nan(numbers), np.float64(-2 * _LARGEST), bounded)
        first_indices = np.arange(0, self.categories_start, self.number_size, dtype=np.int32)[:, None]
        indices = tf.raw_ops.UpperBound(sorted_inputs=starts[:, 1:], values=numbers) + first_indices
        fractions = (numbers - tf.gather(starts.ravel(), indices)) / tf.gather(widths.ravel(), indices)
        return indices, tf.cast(fractions, tf.float32)


def _flexibility(values: Floats, subjects: Subjects) -> float:
    """A subject's trait has as much evidence as there are subjects, however many rows repeat it."""
    is_trait = paired(subjects.codes, codes_of(values)).max() == subjects.codes.max()
    return float(np.sqrt((subjects.codes.max() + 1) / len(values))) if is_trait else 1.0


def _knots(values: Floats, period: float | None) -> Floats:
    """Quantiles, and a knot one range beyond each end, up to which a trend carries on. A cycle has no trend."""
    known = np.clip(values[~np.isnan(values)], -_LARGEST / 4, _LARGEST / 4)
    knots = np.unique(known)
    if len(knots) < 2:
        return knots
    count = min(MAX_KNOTS, max(8, int(len(known) ** 0.5)))
    if len(knots) > count:
        knots = np.unique(np.quantile(known, np.linspace(0, 1, count), method="nearest"))
    span = (knots[-1] - knots[0]) / (1 if period is None else MAX_KNOTS)
    return np.unique([knots[0] - span, *knots, knots[-1] + span])
