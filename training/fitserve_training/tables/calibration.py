"""Making intervals and probabilities mean what they say, from out-of-fold predictions."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_training.framework import tf
from fitserve_training.tables.features import Floats, Indices
from fitserve_training.tables.objective import Classification

_MAX_BINS = 20
_ROWS_IN_A_BIN = 100
_TEMPERATURES = 0.5, 4.0


@dataclass(frozen=True)
class Margin:
    """Half an interval's width, as a broken line over the prediction. It is level beyond its ends."""

    predictions: Floats
    widths: Floats

    def __call__(self, values: Any) -> Any:
        rises = tf.maximum(tf.minimum(tf.expand_dims(values, 1), self.predictions[1:]) - self.predictions[:-1], 0)
        slopes = np.diff(self.widths) / np.diff(self.predictions)
        return tf.reduce_sum(rises * slopes, 1) + self.widths[0]


def conformal_margin(answers: Floats, predictions: Floats, folds: Indices, level: float) -> Margin:
    """The shape comes from the errors at each size of prediction, and is then stretched to cover `level` of them.

    A row is measured against the shape that the other folds give, as a new row would be.
    """
    errors = np.abs(answers - predictions)
    stretches = np.empty(len(errors))
    for fold in np.unique(folds):
        own = folds == fold
        stretches[own] = errors[own] / np.interp(predictions[own], *_shape(predictions[~own], errors[~own], level))
    rank = min(math.ceil((len(errors) + 1) * level), len(errors))
    knots, widths = _shape(predictions, errors, level)
    return Margin(knots, widths * np.sort(stretches)[rank - 1])


def best_temperature(objective: Classification, answers: NDArray[Any], logits: Floats) -> float:
    """What to divide the logits by for the least loss. That loss has one minimum, so a ternary search finds it."""
    goals = objective.goals(answers)
    low, high = _TEMPERATURES
    while high - low > 0.01:
        left, right = low + (high - low) / 3, high - (high - low) / 3
        losses = [np.mean(objective.loss(goals, logits / temperature)) for temperature in (left, right)]
        low, high = (low, right) if losses[0] < losses[1] else (left, high)
    return (low + high) / 2


def _shape(predictions: Floats, errors: Floats, level: float) -> tuple[Floats, Floats]:
    count = min(max(len(errors) // _ROWS_IN_A_BIN, 2 if len(errors) >= 40 else 1), _MAX_BINS)
    edges = np.quantile(predictions, np.arange(1, count) / count)
    bins = np.searchsorted(edges, predictions)
    members = [bins == index for index in np.unique(bins)]
    knots = np.array([np.median(predictions[rows]) for rows in members])
    widths = np.array([np.quantile(errors[rows], level) for rows in members])
    if len(knots) > 1 and predictions.max() > knots[-1]:
        # The top bin of a skewed target is long. Errors grow along it, though no faster than the predictions do.
        slope = np.clip((widths[-1] - widths[-2]) / (knots[-1] - knots[-2]), 0, 1)
        widths = np.append(widths, widths[-1] + slope * (predictions.max() - knots[-1]))
        knots = np.append(knots, predictions.max())
    return knots, np.maximum(widths, errors.mean() / 1000 or 1.0)
