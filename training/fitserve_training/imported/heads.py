"""The output heads of an imported network: its own value with a conformal interval, or its probabilities and a label.

The network did not learn from the labelled rows, so they calibrate the interval directly (split conformal prediction).
Values and probabilities stay as the network gives them.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from fitserve_training.framework import tf
from fitserve_training.imported.sensitivity import Sensitivity, whole_rows
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.features import Encoded
from fitserve_training.tables.fitting.intervals import HalfWidth
from fitserve_training.tables.heads.base import OutOfFold
from fitserve_training.tables.heads.choice import training_head
from fitserve_training.tables.judging.findings import Finding

ImportedHead = Callable[[Any, dict[str, Any]], dict[str, Any]]
"""TensorFlow operations from a target's predictions, and flags of each column's missing cells, to its outputs."""

_NO_CELLS = Encoded(None, None)


def imported_head(finding: Finding, sensitivity: Sensitivity | None) -> ImportedHead:
    """The head for the target of `finding`, calibrated on its rows. A network of tensors has no `sensitivity`."""
    return _Label(finding.dataset) if finding.dataset.target.classes else _Interval(finding, sensitivity)


class _Label:
    def __init__(self, dataset: Dataset) -> None:
        self._head, self._classes = training_head(dataset), dataset.target.classes

    def __call__(self, probabilities: Any, gaps: dict[str, Any]) -> dict[str, Any]:
        return {"label": tf.gather(self._classes, self._head.labels(probabilities)), "probabilities": probabilities}


class _Interval:
    """The width is calibrated on whole rows. Each missing cell adds the variance that masking its column showed."""

    def __init__(self, finding: Finding, sensitivity: Sensitivity | None) -> None:
        dataset, level = finding.dataset, finding.dataset.target.interval or 0
        whole = finding.validation.only(whole_rows(dataset)).resampled(dataset.weights)
        zeros = np.zeros(len(whole.rows))
        rows = OutOfFold(
            dataset.targets[whole.rows], finding.predictions[whole.rows, None], _NO_CELLS, zeros, zeros > 0
        )
        self._half_width = HalfWidth(None, rows, whole, level)
        self._least = 0.0 if dataset.targets.min() >= 0 else -np.inf
        self._variances: dict[str, float] = {}
        if sensitivity:

            def variance(predictions: Floats) -> float:
                errors = np.abs(predictions - sensitivity.targets) / self._half_width(predictions, _NO_CELLS, None)
                return float(np.quantile(errors, level, weights=sensitivity.weights, method="inverted_cdf") ** 2)

            before = variance(sensitivity.predictions)
            added = {name: variance(each) - before for name, each in sensitivity.masked.items()}
            self._variances = {name: each for name, each in added.items() if each > 0}

    def __call__(self, values: Any, gaps: dict[str, Any]) -> dict[str, Any]:
        width = self._half_width(values, _NO_CELLS, None)
        if self._variances:
            flags = tf.cast(tf.stack([gaps[name] for name in self._variances], 1), tf.float64)
            width *= tf.sqrt(1 + tf.reduce_sum(flags * np.array(list(self._variances.values())), 1))
        lower = tf.minimum(tf.maximum(values - width, self._least), values)
        return {"value": values, "lower": lower, "upper": values + width}
