"""Permutation feature importance of the served model: its networks, linear part and level together.

Each column in turn is shuffled among a sample of the training rows. The rise in error is its importance. The change in
the estimates also tells the intervals how much rests on the column.
"""

import numpy as np

from fitserve_training.tables.arrays import Flags, Floats, Indices
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.features import Encoded
from fitserve_training.tables.fitting.model import Model

_CELLS, _FEWEST_ROWS, _MOST_ROWS = 50_000, 200, 2000
"""The sample is large enough to rank the columns, and costs a second or two however wide the table is."""


class Permutations:
    def __init__(self, model: Model, dataset: Dataset, outliers: Indices) -> None:
        self.model, features, random = model, model.features, np.random.default_rng(0)
        size = np.clip(_CELLS // len(features.columns), _FEWEST_ROWS, _MOST_ROWS)
        rows = random.permutation(np.setdiff1d(np.arange(len(dataset.targets)), outliers))[:size]
        self._encoded = features.encode_as_served({name: cells[rows] for name, cells in dataset.inputs.items()})
        self._shuffled = self._encoded.take(random.permutation(len(rows)))
        self._estimates = np.asarray(model.estimates(self._encoded))

        def error(estimates: Floats) -> float:
            return dataset.losses(rows, np.asarray(model.head.combined(estimates))).error

        rises, changes, before = {}, [], error(self._estimates)
        for at, name in enumerate(features.columns):
            estimates = self._with_shuffled(features.column_of == at)
            rises[name] = error(estimates) - before
            changes.append(self._change(estimates))
        self.importance = dict(sorted(rises.items(), key=lambda item: -item[1]))
        """By how much the error rises when each column is shuffled, the greatest rise first."""
        # A change is the difference between two draws of a column's effect, so it has twice the effect's variance.
        self.covariance = np.asarray(np.inner(changes, changes) / (2 * len(changes[0])))
        """The covariance of the columns' effects on the estimate, in the order of `features.columns`."""

    def variance(self, feature: int) -> float:
        """The variance of one feature's effect on the estimate."""
        column_of = self.model.features.column_of
        if np.count_nonzero(column_of == (column := column_of[feature])) == 1:
            return float(self.covariance[column, column])
        return float(np.mean(self._change(self._with_shuffled(np.arange(len(column_of)) == feature)) ** 2) / 2)

    def _with_shuffled(self, features: Flags) -> Floats:
        parts = (np.where(features, *each) for each in zip(self._shuffled, self._encoded, strict=True))
        return np.asarray(self.model.estimates(Encoded(*parts)))

    def _change(self, estimates: Floats) -> Floats:
        return np.asarray((estimates - self._estimates).mean(axis=0, dtype=float).ravel())
