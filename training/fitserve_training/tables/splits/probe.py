"""Measuring how rows depend on each other, by cross-validating a cheap model: kernel ridge regression.

One matrix inverse gives that model's exact held-out errors for any folds, so blocked and random folds can be compared
for many columns. The kernel is Laplacian, over ranks and category mismatches that a small forest has weighted.
"""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, stats
from sklearn.ensemble import ExtraTreesRegressor

from fitserve_core.evaluation.comparison import ALPHA, MATERIAL, Ratio
from fitserve_core.evaluation.losses import Losses
from fitserve_training.tables.arrays import Floats, Indices, codes_of, order_of, turn_of
from fitserve_training.tables.splits.identity import copy_keys
from fitserve_training.tables.splits.structure import FOLDS, Candidate

_ROWS = 1000
"""An inverse of this size takes under a tenth of a second, and so many rows show a gap of about 5%."""
_COLUMNS = 16
"""The most inputs, and the most classes, that are used. The time taken grows with both."""
_GAP_ALPHA = 0.1
"""A looser level than the gate's, since missing a gap costs more than stating one error too many."""
_TREND_ALPHA = 0.002
"""A stricter level than the gate's, since a trend counts whatever its size."""
_LEAST_RIDGE = 0.01
"""It keeps the kernel matrix well conditioned where the target has no noise."""


class Probe:
    """Each measure is a ratio of two held-out errors. It is 1 unless it is both significant and material."""

    def __init__(self, candidates: Sequence[Candidate], targets: NDArray[Any], has_classes: bool) -> None:
        self._candidates, self._raw_targets, self._has_classes = candidates, targets, has_classes

    def gap(self, groups: Indices) -> float:
        """The error under folds that keep each group whole, over that under random folds.

        The model may learn each group's own level and its own response to the inputs, so groups that differ only in
        slope or shape show a gap too.
        """
        rows = self._sample(groups)
        inverse = self._inverse(rows, groups[rows, None] == groups[rows])
        blocked = _blocked_folds(groups[rows])
        random = np.random.default_rng(0).permutation(blocked)
        return _if_significant(
            self._losses(rows, inverse, blocked).over(self._losses(rows, inverse, random)), _GAP_ALPHA
        )

    def gain(self, column: Candidate, groups: Indices | None = None, without: Collection[str] = ()) -> float:
        """The error without an ordered column, over that with it. The columns in `without` are in neither model.

        With `groups`, folds keep each group whole and a group is one piece of evidence, so the column has to say
        something about groups that are new.
        """
        groups = np.arange(len(column.codes)) if groups is None else groups
        rows, left_out = self._sample(groups), {column.name, *without}
        folds, same = _blocked_folds(groups[rows]), groups[rows, None] == groups[rows]
        inverses = (self._inverse(rows, each, left_out) for each in (same, same + np.exp(-_distances(column, rows))))
        blind, informed = (self._losses(rows, each, folds) for each in inverses)
        return _if_significant(blind.over(informed, [groups[rows]]), ALPHA)

    def has_trend(self, column: Candidate, without: Collection[str] = ()) -> bool:
        """Whether the residuals of a model that lacks `column` and `without` rise or fall with it, by Spearman's test.

        A slow trend is too small for `gain` to show within the table, but it grows in the rows that come after it.
        """
        rows = self._sample(np.arange(len(column.codes)))
        inverse = self._inverse(rows, 0, {column.name, *without})
        residuals = inverse @ self._targets[rows] / np.diag(inverse)[:, None]  # These are the leave-one-out residuals.
        p_values = [stats.spearmanr(column.codes[rows], each).pvalue for each in residuals.T if np.ptp(each)]
        return any(each < _TREND_ALPHA / len(p_values) for each in p_values)

    def importance(self, column: Candidate) -> float:
        """The column's share of the forest's impurity reduction, or 0 if it is no input."""
        return self._forest[0].get(column, 0.0)

    @cached_property
    def _targets(self) -> Floats:
        """Indicators of the commonest classes, or normal scores, which no outlier can dominate."""
        raw = self._raw_targets
        if self._has_classes:
            targets = (raw[:, None] == np.argsort(-np.bincount(raw))[:_COLUMNS]).astype(float)
        else:
            targets = stats.norm.ppf(stats.rankdata(raw) / (len(raw) + 1))[:, None]
        return np.asarray(targets - targets.mean(axis=0))

    @cached_property
    def _distinct_rows(self) -> Indices:
        """In a random order. Copies are held out together in any split, so they must not pass for a group."""
        inputs = {each.name: each.values for each in self._candidates if each.is_input}
        targets = self._raw_targets.astype(str).astype(object) if self._has_classes else self._raw_targets
        rows = np.unique(copy_keys(inputs, targets), return_index=True)[1] if inputs else np.arange(len(targets))
        return np.random.default_rng(0).permutation(np.sort(rows))

    @cached_property
    def _forest(self) -> tuple[dict[Candidate, float], float]:
        """Each input's importance, and the share of the variance that is left unexplained, which sets the ridge."""
        inputs = [each for each in self._candidates if each.is_input and each.kind != "text"]
        rows = self._distinct_rows[:_ROWS]
        if not inputs or len(rows) < 2 * FOLDS:
            return {}, 1.0
        table, targets = np.column_stack([each.codes[rows] for each in inputs]), self._targets[rows].squeeze()
        held = np.arange(len(rows)) % FOLDS == 0
        # The forest only has to rank the columns, so it is small, and its leaves are too large to fit single rows.
        forest = ExtraTreesRegressor(16, min_samples_leaf=3, max_features=0.5, random_state=0)
        unexplained = 1 - forest.fit(table[~held], targets[~held]).score(table[held], targets[held])
        importances = dict(zip(inputs, forest.feature_importances_.tolist(), strict=True))
        return importances, float(np.clip(unexplained, _LEAST_RIDGE, 1))

    def _sample(self, groups: Indices) -> Indices:
        """Whole groups, thinned to the square root of the sample's size if they are large and many."""
        rows = self._distinct_rows
        rows = rows[turn_of(groups[rows]) < max(_ROWS**0.5, _ROWS / (groups.max() + 1))]
        return whole_groups(groups, rows, _ROWS)

    def _inverse(self, rows: Indices, extra: Any, without: Collection[str] = ()) -> Floats:
        """The inverse of the inputs' kernel plus the ridge. `extra` is a kernel to add, alone and as an interaction."""
        importances, ridge = self._forest
        inputs = sorted((each for each in importances if each.name not in without), key=lambda each: -importances[each])
        # An importance is a share of the variance, so its root is on the scale of a distance.
        weights = {each: importances[each] ** 0.5 for each in inputs[:_COLUMNS]}
        distances = np.zeros((len(rows), len(rows)), np.float32)
        for column, weight in weights.items():
            distances += weight / (sum(weights.values()) or 1) * _distances(column, rows)
        kernel = np.exp(-distances).astype(float)
        # The second kernel gets half the variance of the first, so that it cannot crowd the inputs out.
        kernel += extra * (1 + kernel) / 4 + ridge * np.eye(len(rows))
        return np.asarray(linalg.inv(kernel, check_finite=False))

    def _losses(self, rows: Indices, inverse: Floats, folds: Indices) -> Losses:
        """Held-out residuals in closed form: a fold's block of the inverse, solved against its dual coefficients."""
        residuals = inverse @ self._targets[rows]
        for held in (np.flatnonzero(folds == fold) for fold in np.unique(folds)):
            residuals[held] = np.linalg.solve(inverse[np.ix_(held, held)], residuals[held])
        return Losses(np.sum(residuals**2, axis=1), "rmse")


def whole_groups(groups: Indices, rows: Indices, count: int) -> Indices:
    """Up to `count` of `rows`, taken group by group in a random order of the groups."""
    places = np.random.default_rng(0).permutation(groups.max() + 1)
    return rows[order_of(places[groups[rows]])][:count]


def _blocked_folds(groups: Indices) -> Indices:
    groups = codes_of(groups)
    return np.asarray(np.random.default_rng(0).permutation(groups.max() + 1)[groups] % FOLDS)


def _distances(column: Candidate, rows: Indices) -> Floats:
    """The distance in one column between each two rows, scaled to a mean of about 1."""
    if not column.is_ordered:
        return np.asarray(column.codes[rows, None] != column.codes[rows], np.float32)
    # Two random ranks lie a third of the range apart on average.
    ranks = (3 * stats.rankdata(column.codes[rows]) / len(rows)).astype(np.float32)
    return np.asarray(np.abs(ranks[:, None] - ranks))


def _if_significant(ratio: Ratio, alpha: float) -> float:
    return ratio.value if ratio.value >= MATERIAL and ratio.verdict(alpha) == "worse" else 1.0
