"""A fitted model: networks blended with a linear model, and a way of treating time past the last row."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fitserve_training.framework import tf
from fitserve_training.tables.fitting.features import Features
from fitserve_training.tables.fitting.linear import Linear
from fitserve_training.tables.fitting.network import Network
from fitserve_training.tables.fitting.objective import Objective
from fitserve_training.tables.fitting.outlook import Outlook


class Recipe(NamedTuple):
    """The choices that are made on held-out rows."""

    rounds: int
    linear_step: int
    """How far along the path of penalties the linear model is."""
    linear_share: float = 0.0
    temperature: float = 1.0


class Served(NamedTuple):
    estimates: Any
    """Every member's, along the first axis."""
    horizon: Any
    """How far each row lies past the last time, or None if time is no input."""
    is_known: Any
    """Whether each row's subject was learnt, or None if no input names it."""


@dataclass(frozen=True)
class Model:
    features: Features
    objective: Objective
    networks: list[Network]
    linear: Linear
    recipe: Recipe
    outlook: Outlook

    def __call__(self, inputs: Mapping[str, Any]) -> Served:
        """Operations on constants."""
        features, recipe = self.features, self.recipe
        numbers, horizon, is_known = features.numbers(inputs), None, None
        if features.time is not None:
            times, (first, last) = numbers[features.time], features.knots[features.time][[1, -2]]
            horizon = tf.where(times > last, times - last, np.float64(0))
            numbers[features.time] = tf.where(times > last, last, times)
        cells = features.locate(numbers, inputs)
        if features.subject is not None:
            is_known = cells.slots[:, features.subject] > features.unknown(features.subject) + 1  # past "missing"

        stacked = tf.nest.map_structure(lambda *arrays: np.stack(arrays), *self.networks)
        share, sharpness = recipe.linear_share, 1 / recipe.temperature
        stacked.kernels[-1] *= (1 - share) * sharpness
        stacked.biases[-1] *= (1 - share) * sharpness
        estimates = stacked(cells)
        if share:
            estimates += Linear(*(part * share * sharpness for part in self.linear))(cells)
        if horizon is not None and any(self.outlook):
            reach = tf.minimum(horizon, last - first)  # a trend goes on for as long again as the rows span
            shift = tf.sign(horizon) * self.outlook.offset + reach * self.outlook.slope
            estimates += tf.cast(shift, tf.float32)[:, None]
        return Served(estimates, horizon, is_known)
