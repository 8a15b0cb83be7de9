"""The secondary metrics: RMSE, MAE and relative error, or accuracy, recall, precision and the areas under curves."""

from functools import singledispatch
from typing import Any

import numpy as np
from scipy.stats import entropy
from sklearn.metrics import average_precision_score, roc_auc_score

from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.card import Target
from fitserve_core.model.heads import Classification, Head, Regression
from fitserve_core.model.report import Threshold
from fitserve_core.model.score import ClassScore, Metric
from fitserve_core.model.statistics import median
from fitserve_core.wire import Tensors
from fitserve_training.tables.arrays import Floats, Indices, take

_THRESHOLDS = 0.001, 0.002, 0.005, *(np.arange(1, 100) / 100).tolist()


@singledispatch
def of(head: Head, targets: Any, predictions: Floats, labels: Any, weights: Floats | None = None) -> dict[str, Any]:
    """The secondary metrics of `predictions` against `targets`, by any `weights`, as keyword arguments for a Score.

    They are here, and not on the head, because serving has no scikit-learn.
    """
    raise NotImplementedError


@of.register
def _of_numbers(
    head: Regression, targets: Any, predictions: Floats, labels: Any, weights: Floats | None = None
) -> dict[str, Any]:
    relative = np.abs(predictions - targets)[targets > 0] / targets[targets > 0]
    is_amount = targets.min() >= 0 and median(targets, weights) > 0
    return {
        "rmse": Losses.of("rmse", targets, predictions, weights).error,
        "mae": Losses.of("mae", targets, predictions, weights).error,
        "relative_error": median(relative, take(weights, targets > 0)) if is_amount else None,
    }


@of.register
def _of_classes(
    head: Classification, targets: Any, probabilities: Floats, labels: Any, weights: Floats | None = None
) -> dict[str, Any]:
    labels, counts = np.asarray(labels), np.bincount(targets, weights)
    return {
        "accuracy": float(np.average(labels == targets, weights=weights)),
        "constant_accuracy": float(counts.max() / counts.sum()),
        "classes": tuple(
            _class_score(label, targets == index, probabilities[:, index], labels == index, weights)
            for index, label in enumerate(head.target.classes)
        ),
    }


@singledispatch
def expected_losses(head: Head, metric: Metric, outputs: Tensors) -> Losses:
    """Each row's loss as the model's own outputs foretell it, up to a common factor."""
    raise NotImplementedError


@expected_losses.register
def _by_width(head: Regression, metric: Metric, outputs: Tensors) -> Losses:
    return Losses.of(metric, outputs["lower"], outputs["upper"])


@expected_losses.register
def _by_entropy(head: Classification, metric: Metric, outputs: Tensors) -> Losses:
    return Losses(entropy(outputs["probabilities"], axis=1), metric)


def thresholds(
    target: Target, targets: Indices, probabilities: Floats, weights: Floats | None = None
) -> list[Threshold]:
    """For two classes, the hits, misses and false alarms of the rarer one at each decision threshold."""
    if target.positive is None:
        return []
    positive = target.classes.index(target.positive)
    is_own, given = targets == positive, probabilities[:, positive]

    def at(least: float) -> Threshold:
        outcomes = is_own & (given >= least), is_own & (given < least), ~is_own & (given >= least)
        return Threshold(least, *(round(_count(rows, weights)) for rows in outcomes))

    return list(map(at, sorted({*_THRESHOLDS, target.threshold or 0.5})))


def _class_score(
    label: str, is_own: Any, probabilities: Floats, is_labelled: Any, weights: Floats | None
) -> ClassScore:
    rows, found, labelled = (_count(each, weights) for each in (is_own, is_own & is_labelled, is_labelled))
    can_rank = is_own.any() and not is_own.all()
    roc_auc, average_precision = (
        float(area(is_own, probabilities, sample_weight=weights)) if can_rank else None
        for area in (roc_auc_score, average_precision_score)
    )
    recall, precision = found / rows if rows else None, found / labelled if labelled else None
    counts = round(rows), round(found), round(labelled - found)
    return ClassScore(label, *counts, recall, precision, roc_auc, average_precision)


def _count(flags: Any, weights: Floats | None) -> float:
    return float(flags.sum() if weights is None else weights[flags].sum())
