"""Estimating the extra predictive variance from gaps: missing cells, and categories that training never saw.

Each column in turn is masked in the validation rows, and the output head finds the variance that restores calibration.
Two columns that carry the same information cost little alone and much together, so each pair of gaps also adds in
proportion to the covariance of the two columns' effects.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from fitserve_core.evaluation.comparison import MATERIAL
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Flags, Floats, Indices
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.fitting.features import Encoded
from fitserve_training.tables.fitting.masking import masked, random_masks
from fitserve_training.tables.heads.base import Calibration, OutOfFold

_CELLS, _FEWEST_ROWS = 50_000, 400
"""The sample is masked once for each column, so its cells bound the time. 400 rows fix a coverage to 1.5 points."""
_RARE = 0.05
"""The share of served rows that are assumed to lose a given cell by accident. Where the table's own gaps are much
commoner, as where an empty cell means no discount, they are what the model meets, and they set the interval."""


class GapVariance:
    """The variance that a row's missing cells and unseen categories add to its prediction."""

    def __init__(self, cv: CrossValidation, calibration: Calibration, covariance: Floats) -> None:
        """`covariance` is that of the columns' effects, from `Permutations`."""
        self._cv, self._calibration, features = cv, calibration, cv.features
        random, leading = np.random.default_rng(0), cv.split.validation_sets[0].resampled(cv.dataset.weights)
        size = max(_CELLS // len(features.columns), _FEWEST_ROWS)
        self._sample = leading.only(random.permutation(len(leading.rows))[:size])
        self._unmasked = cv.out_of_fold(self._sample)

        self._variances = np.zeros(features.size, np.float32)
        """What each embedding index adds. A column with several features counts by its first."""
        self._is_rare = np.zeros(features.size, np.float32)
        """1 at the index of each gap that the table itself seldom has."""
        self.needed: set[str] = set()
        """The columns that rows seldom lack, and without which the error is materially larger."""
        for column, first in enumerate(features.firsts):
            if self._calibrate(column, features.missing):
                self.needed.add(features.columns[column])
            if features.unseen[first] != features.missing[first]:
                self._calibrate(column, features.unseen)
        if features.time is not None:
            # A backtest's rows are all recent, but a served row without its time may be of any. Under a steady
            # trend, its mean squared distance from the last level is four times the variance of the time's effect.
            column, index = features.column_of[features.time], features.missing[features.time]
            self._variances[index] += 4 * covariance[column, column]
            self.needed |= {features.columns[column]} if self._is_rare[index] else set()
        self._pairs = self._calibrate_pairs(covariance, random)[np.ix_(features.column_of, features.column_of)]

    def __call__(self, encoded: Encoded) -> Any:
        """TensorFlow operations that give each row's added variance."""
        variances = tf.gather(self._variances, encoded.indices)
        if self._pairs.any():
            gaps = tf.gather(self._is_rare, encoded.indices)
            variances += tf.matmul(gaps, self._pairs) * gaps
        return tf.cast(tf.reduce_sum(variances, 1), tf.float64)

    def _calibrate(self, column: int, gaps: Indices) -> bool:
        """Set the variance for one column's gap, and say whether that gap is both rare and costly."""
        features = self._cv.features
        rows, first = self._masked(np.arange(len(features.columns)) == column, gaps), features.firsts[column]
        is_missing_anyway = self._unmasked.encoded.indices[:, first] == gaps[first]
        weights = np.where(is_missing_anyway, 1.0, _RARE)
        self._variances[gaps[first]] = self._calibration.variance_needed(rows, 0.0, np.ones(len(weights)), weights)
        self._is_rare[gaps[first]] = is_rare = bool(is_missing_anyway.mean() < _RARE)
        # The loss is a squared error or a log loss, which is why the factor is squared.
        return is_rare and self._loss(rows) > MATERIAL**2 * self._loss(self._unmasked)

    def _calibrate_pairs(self, covariance: Floats, random: np.random.Generator) -> Floats:
        """What each pair of columns adds. One factor for all is calibrated on rows with random gaps."""
        features = self._cv.features
        missing, shared = features.missing[features.firsts], np.maximum(covariance, 0) * (1 - np.eye(len(covariance)))
        columns = random_masks(features, self._sample.rows.shape, random) & (self._is_rare[missing] > 0)
        given, exposure = columns @ self._variances[missing], np.sum(columns @ shared * columns, axis=1)
        factor = self._calibration.variance_needed(self._masked(columns, features.missing), given, exposure, exposure)
        return np.asarray(factor * shared, np.float32)

    def _masked(self, columns: Flags, gaps: Indices) -> OutOfFold:
        """The sample as it would be served without those columns: a lost time is the last, and a lost subject new."""
        features, sample = self._cv.features, self._sample

        def lacks(among: list[int]) -> Flags:
            return np.asarray(columns[..., features.column_of[among]].any(axis=-1))

        horizon = np.where(lacks([] if features.time is None else [features.time]), 0, sample.horizon)
        sample = replace(sample, horizon=horizon, is_new=sample.is_new | lacks(features.subject))
        return self._cv.out_of_fold(sample, masked(features, self._unmasked.encoded, columns, gaps))

    def _loss(self, rows: OutOfFold) -> float:
        return float(np.mean(self._cv.head.loss(rows.targets, np.float32(rows.estimates), 0.0)))
