"""The fitted model: an ensemble of networks blended with a linear model, and a trend for times past the last row."""

from collections.abc import Mapping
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
    features: Features
    head: TrainingHead
    networks: list[Network]
    network_share: float
    linear: Linear
    """Scaled by its own share."""
    trend: Trend
    sizes: Sizes | None = None
    """If it has them, the other parts estimate the target over its series' size."""

    def __call__(self, inputs: Mapping[str, Any]) -> Served:
        """TensorFlow operations from the input tensors to the estimates. All weights are constants."""
        features = self.features
        numbers, categories = features.numbers(inputs), features.categories(inputs)
        if features.time is None:
            encoded = features.locate(numbers, categories)
            return Served(self.estimates(encoded), numbers, encoded, None)
        times, (first, last) = numbers[features.time], features.knots[features.time][[1, -2]]
        known = list(numbers)
        known[features.time], shift = self.trend.extrapolate(times, first, last)
        encoded = features.locate(known, categories)
        horizon = tf.where(times > last, times - last, np.float64(0)) / (last - first)
        return Served(self.estimates(encoded, shift), numbers, encoded, horizon)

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

    def estimates(self, encoded: Encoded, shift: Any = None) -> Any:
        """Each member's estimates for the rows, along the first axis, plus the trend's `shift` if it is given."""
        stacked = tf.nest.map_structure(lambda *arrays: np.stack(arrays), *self.networks)
        stacked.kernels[-1] *= self.network_share
        stacked.biases[-1] *= self.network_share
        estimates = stacked(encoded) + self.linear(encoded) if self.linear.weights.any() else stacked(encoded)
        estimates = estimates if shift is None else estimates + shift
        return self.sizes.restore(estimates, encoded) if self.sizes else estimates
