"""The fitted model: a student or an ensemble of networks, blended with a linear model, and a trend for later times."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fitserve_training.framework import tf
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.linear import Linear
from fitserve_training.tables.fitting.network import Network
from fitserve_training.tables.fitting.sizes import Sizes
from fitserve_training.tables.fitting.trend import Trend
from fitserve_training.tables.heads.base import Served, TrainingHead


@dataclass(frozen=True)
class Model:
    """One target's model. Those of several targets have the same hidden layers, and differ in the output layer."""

    features: Features
    head: TrainingHead
    networks: list[Network]
    network_share: float
    linear: Linear
    """Scaled by its own share."""
    trend: Trend
    sizes: Sizes | None = None
    """If it has them, the other parts estimate the target over its series' size."""
    stand_ins: Sequence[Network] = ()
    """The students of random folds, if the served one is of all rows. They are what its stated error measured."""

    def mean_estimates(self, encoded: Encoded) -> Any:
        """The ensemble's mean estimate for each encoded row, without the trend."""
        return tf.reduce_mean(self.estimates(encoded), 0)

    def with_undated_rows_last(self) -> "Model":
        """A copy of the model that imputes a missing time with the last training time.

        A served row that lacks its time is far likelier to be recent than to be of the middle of the table.
        """
        if (time := self.features.time) is None:
            return self
        order = np.arange(self.features.size)
        order[self.features.missing[time]] = self.features.knot_indices(time).stop - 2
        networks = [each._replace(embeddings=each.embeddings[order]) for each in self.networks]
        return replace(self, networks=networks, linear=self.linear._replace(weights=self.linear.weights[order]))

    def estimates(self, encoded: Encoded) -> Any:
        """Each member's estimates for the rows, along the first axis."""
        return self.completed(self.ensemble()(encoded), encoded)

    def ensemble(self) -> Network:
        """All the networks at once, scaled by their share."""
        stacked: Network = tf.nest.map_structure(lambda *arrays: np.stack(arrays), *self.networks)
        stacked.kernels[-1] *= self.network_share
        stacked.biases[-1] *= self.network_share
        return stacked

    def completed(self, outputs: Any, encoded: Encoded, shift: Any = None) -> Any:
        """From the `ensemble`'s outputs to estimates: with the linear model, the trend's `shift` and the sizes."""
        estimates = outputs + self.linear(encoded) if self.linear.weights.any() else outputs
        estimates = estimates if shift is None else estimates + shift
        return self.sizes.restore(estimates, encoded) if self.sizes else estimates


def estimate_together(models: Sequence[Model], inputs: Mapping[str, Any]) -> list[Served]:
    """TensorFlow operations from the input tensors to each target's estimates, in one pass through the networks.

    All weights are constants. The models' trends must agree on whether they are seasonal, since they share the time.
    """
    features, shifts, horizon = models[0].features, [None] * len(models), None
    numbers = features.numbers(inputs)
    known = list(numbers)
    if features.time is not None:
        times, (first, last) = numbers[features.time], features.knots[features.time][[1, -2]]
        for at, model in enumerate(models):
            known[features.time], shifts[at] = model.trend.extrapolate(times, first, last)
        horizon = tf.where(times > last, times - last, np.float64(0)) / (last - first)
    encoded = features.locate(known, features.categories(inputs))
    estimates = _estimates(models, encoded, shifts)
    members = estimates
    if models[0].stand_ins:
        members = _estimates([replace(model, networks=list(model.stand_ins)) for model in models], encoded, shifts)
    return [Served(*own, numbers, encoded, horizon) for own in zip(estimates, members, strict=True)]


def _estimates(models: Sequence[Model], encoded: Encoded, shifts: Sequence[Any]) -> list[Any]:
    outputs = Network.joined([model.ensemble() for model in models])(encoded)
    parts = tf.split(outputs, [model.head.width for model in models], -1) if models[1:] else [outputs]
    return [model.completed(own, encoded, shift) for model, own, shift in zip(models, parts, shifts, strict=True)]
