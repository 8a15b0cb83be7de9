"""What a table model's SavedModel computes, from raw cells to the answer."""

from typing import Any

import numpy as np

from fitserve_core.model.card import Column, Target, TensorSpec
from fitserve_training.fitted import Computation
from fitserve_training.framework import tf
from fitserve_training.tables.calibration import conformal_margin
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.ensemble import Ensemble
from fitserve_training.tables.features import Floats, Indices
from fitserve_training.tables.objective import Regression

MEMBERS_SIGNATURE = "members"
"""Gives `members`: for each row, every member's number or probabilities. The gate calls it."""


def input_specs(columns: tuple[Column, ...]) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(column.name, "float64" if column.kind == "number" else "string", (None,)) for column in columns
    )


def output_specs(target: Target) -> tuple[TensorSpec, ...]:
    if target.task == "regression":
        return tuple(TensorSpec(name, "float64", (None,)) for name in ("value", "lower", "upper"))
    return TensorSpec("label", "string", (None,)), TensorSpec("probabilities", "float64", (None, len(target.classes)))


def answering(ensemble: Ensemble, dataset: Dataset, held_out: Floats, folds: Indices, level: float) -> Computation:
    objective = ensemble.objective
    if isinstance(objective, Regression):
        margin = conformal_margin(dataset.answers, held_out, folds, level)

        def estimate(inputs: dict[str, Any]) -> dict[str, Any]:
            value = tf.reduce_mean(ensemble.predictions(inputs), 0)
            width = margin(value)
            return {"value": value, "lower": objective.possible(value - width), "upper": value + width}

        return estimate

    def classify(inputs: dict[str, Any]) -> dict[str, Any]:
        probabilities = tf.reduce_mean(ensemble.predictions(inputs), 0)
        label = tf.gather(np.array(dataset.target.classes, object), tf.argmax(probabilities, 1))
        return {"label": label, "probabilities": probabilities}

    return classify


def each_member(ensemble: Ensemble) -> Computation:
    return lambda inputs: {"members": tf.stack(tf.unstack(ensemble.predictions(inputs)), 1)}
