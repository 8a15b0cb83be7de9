"""A quick measure of how much the rows of a group have in common, beyond what their columns explain."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from sklearn.ensemble import ExtraTreesRegressor

from fitserve_training.tables.arrays import Floats, Indices, codes_of, turn_of
from fitserve_training.tables.splits.structure import Clue

_ROWS = 3000
_ROWS_OF_A_GROUP = 50
_FOLDS = 4
_CLASSES = 8
_WORTH_HEEDING = 1.06
_BY_CHANCE = 0.001


class Kinship(NamedTuple):
    error: float
    """Of a small forest, on groups that it never saw."""
    gap: float
    """That error over the error of someone who also knows each group's own level. It is 1 if chance explains it."""

    @property
    def matters(self) -> bool:
        return self.gap >= _WORTH_HEEDING


class Probe:
    def __init__(self, clues: Sequence[Clue], answers: NDArray[Any], has_classes: bool) -> None:
        self._inputs = [clue for clue in clues if clue.is_input]
        if has_classes:
            self._goals = (answers[:, None] == np.argsort(-np.bincount(answers))[:_CLASSES]).astype(float)
        else:
            self._goals = stats.norm.ppf(stats.rankdata(answers) / (len(answers) + 1))[:, None]  # no outliers

    def kinship(self, groups: Indices, without: Collection[str] = ()) -> Kinship:
        rows = _sample(groups)
        columns = [clue.codes[rows] for clue in self._inputs if clue.name not in without]
        table, goals = np.column_stack(columns or [np.zeros_like(rows)]), self._goals[rows]
        groups = codes_of(groups[rows])
        if groups.max() < _FOLDS or groups.max() + 1 == len(rows):
            return Kinship(0.0, 1.0)
        folds = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % _FOLDS
        residuals = goals.copy()
        for held in (folds == fold for fold in range(_FOLDS)):
            forest = ExtraTreesRegressor(16, min_samples_leaf=3, max_features=0.6, random_state=0)
            forest.fit(table[~held], goals[~held].squeeze())
            residuals[held] -= forest.predict(table[held]).reshape(held.sum(), -1)
        return Kinship(float(np.sqrt(np.mean(residuals**2))), _gap(residuals, groups))


def _sample(groups: Indices) -> Indices:
    """Whole groups, thinned if they are large."""
    random = np.random.default_rng(0)
    rows = random.permutation(len(groups))
    rows = rows[turn_of(groups[rows]) < max(_ROWS_OF_A_GROUP, _ROWS // (groups.max() + 1))]
    return rows[np.argsort(random.permutation(groups.max() + 1)[groups[rows]], kind="stable")][:_ROWS]


def _gap(residuals: Floats, groups: Indices) -> float:
    """A one-way analysis of variance."""
    rows, count = len(groups), groups.max() + 1
    means = np.column_stack([np.bincount(groups, each) for each in residuals.T]) / np.bincount(groups)[:, None]
    total, within = np.sum(residuals**2), np.sum((residuals - means[groups]) ** 2) + 1e-12
    ratio = (total - within) / count / (within / (rows - count))
    if stats.f.sf(ratio, count, rows - count) > _BY_CHANCE:
        return 1.0
    return float(np.sqrt(total / rows / (within / (rows - count))))
