"""The figures beside the error, for any predictions of rows whose answers are known."""

from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score

from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.card import Target
from fitserve_core.model.report import Threshold
from fitserve_core.model.score import ClassScore
from fitserve_training.tables.arrays import Floats, Indices

_THRESHOLDS = 0.001, 0.002, 0.005, *(np.arange(1, 100) / 100).tolist()


def of_numbers(answers: Floats, predictions: Floats) -> dict[str, Any]:
    """Fields of a Score."""
    relative = np.abs(predictions - answers)[answers > 0] / answers[answers > 0]
    return {
        "rmse": Losses.of("rmse", answers, predictions).error,
        "mae": Losses.of("mae", answers, predictions).error,
        "relative_error": float(np.median(relative)) if answers.min() >= 0 and np.median(answers) > 0 else None,
    }


def of_classes(target: Target, answers: Indices, probabilities: Floats, labels: Indices) -> dict[str, Any]:
    """Fields of a Score."""
    return {
        "accuracy": float(np.mean(labels == answers)),
        "constant_accuracy": float(np.bincount(answers).max() / len(answers)),
        "classes": tuple(
            _class_score(label, answers == index, probabilities[:, index], labels == index)
            for index, label in enumerate(target.classes)
        ),
    }


def thresholds(target: Target, answers: Indices, probabilities: Floats) -> list[Threshold]:
    if target.positive is None:
        return []
    positive = target.classes.index(target.positive)
    own, others = probabilities[answers == positive, positive], probabilities[answers != positive, positive]
    return [
        Threshold(least, int(np.sum(own >= least)), int(np.sum(own < least)), int(np.sum(others >= least)))
        for least in sorted({*_THRESHOLDS, target.threshold or 0.5})
    ]


def _class_score(label: str, is_own: Any, probabilities: Floats, is_labelled: Any) -> ClassScore:
    rows, found, labelled = int(is_own.sum()), int(np.sum(is_own & is_labelled)), int(is_labelled.sum())
    can_rank = 0 < rows < len(is_own)
    return ClassScore(
        label,
        rows,
        found,
        false_alarms=labelled - found,
        recall=found / rows if rows else None,
        precision=found / labelled if labelled else None,
        roc_auc=float(roc_auc_score(is_own, probabilities)) if can_rank else None,
        average_precision=float(average_precision_score(is_own, probabilities)) if can_rank else None,
    )
