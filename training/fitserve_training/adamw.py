"""The AdamW optimiser with a moving average of the weights, as pure functions that XLA can compile into one loop."""

from typing import Any, NamedTuple

import numpy as np

from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats

_BETAS = 0.9, 0.95


class State(NamedTuple):
    """Each part is a nest of tensors, shaped like the parameters."""

    parameters: Any
    momentum: Any
    variance: Any
    average: Any
    """A moving average of the parameters. It predicts, so that an early round is as settled as a late one."""

    @staticmethod
    def starting_from(parameters: Any) -> "State":
        zeros = tf.nest.map_structure(np.zeros_like, parameters)
        return State(parameters, zeros, zeros, parameters)

    def after(self, gradients: Any, rate: Any, decay: Any, averaged_steps: int) -> "State":
        """The state after one step at the learning `rate`, with this weight `decay`."""
        each = tf.nest.map_structure
        momentum = each(lambda old, new: old + (1 - _BETAS[0]) * (new - old), self.momentum, gradients)
        variance = each(lambda old, new: old + (1 - _BETAS[1]) * (new * new - old), self.variance, gradients)
        parameters = each(
            lambda value, mean, square: value - rate * (mean * tf.math.rsqrt(square + 1e-16) + decay * value),
            self.parameters,
            momentum,
            variance,
        )
        average = each(lambda old, new: old + (new - old) / averaged_steps, self.average, parameters)
        return State(parameters, momentum, variance, average)


def learning_rates(peak: float, rounds: int, steps: int) -> Floats:
    """A rate for each step of each round: a warm-up over the first round, and a cosine schedule."""
    progress = (np.arange(rounds * steps, dtype=np.float32).reshape(rounds, steps) + 1) / (rounds * steps)
    return np.asarray(peak * np.minimum(progress * rounds, 1) * (1 + np.cos(np.pi * progress)) / 2)
