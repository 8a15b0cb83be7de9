"""Decision trees on the networks' own features. They teach the student, and are never served.

A number reaches them as its position among the knots. A category reaches them by target encoding and by its count, so a
code with thousands of values costs no more than one with two. The output head chooses the kind of trees.
"""

import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

from fitserve_core.evaluation.weights import relative
from fitserve_training.tables.arrays import Floats, Indices, take
from fitserve_training.tables.fitting.descent import TrainingSet
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.heads.base import TrainingHead

_MOST_ROWS, _MOST_CELLS = 20_000, 1_000_000
"""Trees add least where the networks have many rows, so a sample bounds their time and memory."""
_ENCODED_CLASSES = 3
"""Only the commonest classes get a target encoding, which would otherwise multiply the columns."""
_PRIOR_ROWS = 3
"""A category's mean target is shrunk towards the overall mean, as if by so many more rows."""
_FOLDS = 5
_CHUNK_ROWS = 8192
_ONE_FIT_AT_A_TIME = threading.Lock()
"""scikit-learn's fits reset the process's warning filters, and two at once raise warnings in each other."""


class Trees(NamedTuple):
    """Fitted trees. Like a network, they turn encoded rows into estimates."""

    head: TrainingHead
    estimator: Any
    numbers: int
    """How many of the features are numbers."""
    statistics: Floats
    """For each embedding index, its mean targets and then its count."""

    def __call__(self, encoded: Encoded) -> Floats:
        estimates = []
        with _one_thread():
            for start in range(0, len(encoded.indices), _CHUNK_ROWS):
                rows = encoded.take(np.s_[start : start + _CHUNK_ROWS])
                design = _design(rows, self.statistics[rows.indices[:, self.numbers :]])
                estimates.append(self.head.tree_estimates(self.estimator, design))
        return np.concatenate(estimates, dtype=np.float32)


class Sample(NamedTuple):
    """The rows that trees are fitted to, and all that a worker needs for it."""

    head: TrainingHead
    encoded: Encoded
    targets: Any
    weights: Floats
    numbers: int
    size: int
    """How many embedding indices there are."""

    @staticmethod
    def of(features: Features, head: TrainingHead, training: TrainingSet) -> "Sample":
        most = min(_MOST_ROWS, _MOST_CELLS // len(features.sources))
        rows = np.random.default_rng(0).permutation(training.rows)[:most]
        encoded, weights = training.encoded.take(rows), relative(take(training.weights, rows), len(rows))
        return Sample(head, encoded, training.targets[rows], weights, len(features.knots), features.size)


def fit_trees(sample: Sample, seed: int) -> Trees:
    """Fit the head's trees. Target encoding is cross-fitted, or a rare category would give its rows' targets away."""
    categories = sample.encoded.indices[:, sample.numbers :]
    targets = sample.head.as_soft_targets(sample.targets).reshape(len(categories), -1)
    commonest = np.argsort(-targets.sum(axis=0))[: np.clip(targets.shape[1] - 1, 1, _ENCODED_CLASSES)]
    targets = targets[:, commonest]

    def statistics(rows: Indices) -> Floats:
        return _statistics(categories[rows], targets[rows], sample.weights[rows], sample.size)

    rows = np.arange(len(categories))
    overall = statistics(rows)
    cross_fitted = overall[categories]
    for is_held in (rows % _FOLDS == fold for fold in range(min(_FOLDS, len(rows) - 1))):
        cross_fitted[is_held, :, :-1] = statistics(rows[~is_held])[categories[is_held], :-1]
    with _ONE_FIT_AT_A_TIME, _one_thread():
        estimator = sample.head.fit_trees(_design(sample.encoded, cross_fitted), sample.targets, sample.weights, seed)
    return Trees(sample.head, estimator, sample.numbers, overall)


def _statistics(categories: Indices, targets: Floats, weights: Floats, size: int) -> Floats:
    def totals(values: Floats) -> NDArray[Any]:
        return np.bincount(categories.ravel(), np.repeat(values, categories.shape[1]), size)

    counts, priors = totals(weights), np.average(targets, 0, weights)
    sums = np.column_stack([totals(weights * column) for column in targets.T])
    means = (sums + _PRIOR_ROWS * priors) / (counts + _PRIOR_ROWS)[:, None]
    return np.column_stack([means, counts]).astype(np.float32)


def _design(encoded: Encoded, statistics: Floats) -> Floats:
    """The trees' inputs: the numbers' positions, and then the `statistics` of each row's categories."""
    rows, categories, width = statistics.shape
    positions = (encoded.indices + encoded.fractions)[:, : encoded.indices.shape[1] - categories]
    return np.hstack([positions, statistics.reshape(rows, categories * width)], dtype=np.float32)


@cache
def _openmp() -> Any:
    return ThreadpoolController().select(user_api="openmp")


def _one_thread() -> Any:
    """The folds already run side by side, and OpenMP's threads spin while they wait."""
    return _openmp().limit(limits=1)
