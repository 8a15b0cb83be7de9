"""The global network: an ensemble of multilayer perceptrons for all series, which forecasts each step directly.

It corrects a baseline forecast, and has varying coefficients: the perceptron gives a weight to each of the series'
scaled lags, and adds an intercept, so the forecast follows a level that training never saw. A second output is the log
of the expected absolute error.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from sklearn.linear_model import Ridge

from fitserve_training.adamw import State, learning_rates
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats

MEMBERS = 2
BATCH = 192
STEPS = 50
"""In a round of training."""
_EMBEDDING_SIZE = 4
_LAG_GAIN = 0.2
"""The lags are correlated, so their weights start slower than the intercept."""
_LEAST_ERROR = 0.01
"""In units of the series' scale. Without it, the expected error of a constant series would fall without bound."""
_ERROR_WEIGHT = 0.1
"""The weight of the expected error in the loss. It is small, so that the forecast shapes the hidden layers."""
_RIDGE_PENALTY = 150.0
_LINEAR_ROWS, _LINEAR_INDICES = 30_000, 100
"""The most samples, and embedding indices, that the ridge regression uses. Its design matrix is dense."""


class Hyperparameters(NamedTuple):
    """How a network is trained."""

    learning_rate: float
    weight_decay: float
    noise: float
    """The standard deviation of what is added to the features, which keeps them from identifying a date."""


REGULARISED, FLEXIBLE = "a regularised network", "a flexible network"
SETTINGS = {REGULARISED: Hyperparameters(0.001, 5.0, 0.5), FLEXIBLE: Hyperparameters(0.004, 0.5, 0.0)}
"""Series that move together are little evidence however many rows they have, and a network soon memorises their past.
Series with strong inputs need a close fit. So there is one of each, and the backtest weighs them."""
DISTANCE_FEATURES = 3
"""The first features say how far ahead the step is. They get no noise."""


class Inputs(NamedTuple):
    """What the global models see. Each array has a first axis with an entry for each forecast."""

    baseline: Any
    """A simple forecast, which the models correct."""
    lags: Any
    """The scaled past values, of which a network forms a weighted sum."""
    features: Any
    indices: Any
    """The embedding indices of the calendar, the categories and the static columns."""


class Samples(NamedTuple):
    """Forecasts to train on."""

    inputs: Inputs
    targets: Any
    """Scaled as the lags are."""
    tolerances: Any
    """Each one's threshold for the Huber loss."""


class Network(NamedTuple):
    """Each array has a first axis with an entry for each member."""

    embeddings: Any
    mixing: Any
    """From the embeddings of a row to the first layer."""
    kernels: list[Any]
    biases: list[Any]

    @staticmethod
    def initial(inputs: Inputs, indices: int, layers: Sequence[int], random: np.random.Generator) -> "Network":
        """Random weights, with which every forecast is the baseline, `inputs.baseline`."""
        lags, embedded = inputs.lags.shape[1], inputs.indices.shape[1] * _EMBEDDING_SIZE
        sizes = [lags + inputs.features.shape[1], *layers, lags + 2]
        kernels = [random.normal(0, fan_in**-0.5, (MEMBERS, fan_in, size)) for fan_in, size in pairwise(sizes)]
        kernels[-1] *= 0
        network: Network = tf.nest.map_structure(
            np.float32,
            Network(
                np.zeros((indices, MEMBERS * _EMBEDDING_SIZE)),
                random.normal(0, 0.5, (MEMBERS, embedded, sizes[1])),
                kernels,
                [np.zeros((MEMBERS, 1, size)) for size in sizes[1:]],
            ),
        )
        return network

    def __call__(self, inputs: Inputs) -> tuple[Any, Any]:
        """Each member's scaled forecast of each row, and the log of its expected absolute error."""
        lags, columns = inputs.lags, inputs.indices.shape[1]
        embedded = tf.reshape(tf.gather(self.embeddings, inputs.indices), [-1, columns, MEMBERS, _EMBEDDING_SIZE])
        embedded = tf.reshape(tf.transpose(embedded, [2, 0, 1, 3]), [MEMBERS, -1, columns * _EMBEDDING_SIZE])
        signal = tf.concat([lags * tf.math.rsqrt(1 + tf.square(lags) / 9), inputs.features], 1)
        signal = tf.matmul(signal, self.kernels[0]) + tf.matmul(embedded, self.mixing) + self.biases[0]
        for kernel, bias in zip(self.kernels[1:], self.biases[1:], strict=True):
            signal = tf.matmul(tf.nn.relu(signal), kernel) + bias
        return inputs.baseline + signal[..., 0] + _LAG_GAIN * tf.reduce_sum(signal[..., 2:] * lags, -1), signal[..., 1]


class Linear(NamedTuple):
    """Ridge regression on the same inputs. On a small table it is the steadier of the two."""

    weights: Floats
    by_index: Floats
    bias: float

    @staticmethod
    def fitted(samples: Samples, indices: int, rows: int) -> "Linear":
        """`rows` is how many different targets the samples have, since those alone are evidence."""
        inputs, targets, tolerances = tf.nest.map_structure(lambda each: each[:_LINEAR_ROWS], samples)
        known, targets = min(indices, _LINEAR_INDICES), targets - inputs.baseline
        design = np.hstack([_design(inputs), tf.reduce_sum(tf.one_hot(inputs.indices, known), 1)], dtype=float)
        ridge, weights = Ridge(_RIDGE_PENALTY * max(len(targets) / rows, 1)), np.ones(len(targets))
        for _ in range(2):  # Reweighted least squares, for Huber's loss.
            errors = ridge.fit(design, targets, weights).predict(design) - targets
            weights = 1 / np.hypot(1, errors / tolerances)
            weights /= weights.mean()
        coefficients = ridge.coef_.astype(np.float32)
        by_index = np.pad(coefficients[-known:], (0, indices - known))
        return Linear(coefficients[:-known], by_index, float(ridge.intercept_))

    def __call__(self, inputs: Inputs) -> Any:
        effects = tf.reduce_sum(tf.gather(self.by_index, inputs.indices), 1)
        return inputs.baseline + tf.linalg.matvec(_design(inputs), self.weights) + effects + self.bias


def huber(errors: Any, tolerances: Any) -> Any:
    """The pseudo-Huber loss: it is squared within the tolerance, and absolute beyond, so that a shock counts less."""
    return (tolerances**2 + errors**2) ** 0.5 - tolerances


def train(
    network: Network,
    samples: Samples,
    settings: Hyperparameters,
    rounds: int,
    random: np.random.Generator,
    on_round: Callable[[], object],
) -> Network:
    """The network after so many more `rounds` of AdamW, on random batches of the samples."""
    state = State.starting_from(network)
    for rates in learning_rates(settings.learning_rate, rounds, STEPS):
        rows = random.integers(len(samples.targets), size=(STEPS, BATCH))
        batches = tf.nest.map_structure(itemgetter(rows), samples)
        if settings.noise:
            features = batches.inputs.features[..., DISTANCE_FEATURES:]
            features += settings.noise * random.standard_normal(features.shape, np.float32)
        state = _train_round(state, batches, rates, tf.constant(settings.weight_decay))
        on_round()
    trained: Network = tf.nest.map_structure(np.asarray, state.average)
    return trained


def _design(inputs: Inputs) -> Any:
    return tf.concat([inputs.lags, inputs.lags * inputs.features[:, :1], inputs.features], 1)


def _round(state: State, batches: Samples, rates: Any, decay: Any) -> State:
    def step(index: Any, state: State) -> tuple[Any, State]:
        inputs, targets, tolerances = tf.nest.map_structure(lambda each: each[index], batches)
        with tf.GradientTape() as tape:
            tape.watch(state.parameters)
            forecasts, logs = state.parameters(inputs)
            # The error scale is fitted by Laplace maximum likelihood, whose optimum is the mean absolute error.
            sizes = tf.stop_gradient(tf.abs(forecasts - targets)) + _LEAST_ERROR
            cost = huber(forecasts - targets, tolerances) + _ERROR_WEIGHT * (logs + sizes * tf.exp(-logs))
        gradients = tf.nest.map_structure(tf.convert_to_tensor, tape.gradient(cost, state.parameters))
        return index + 1, state.after(gradients, rates[index], decay, STEPS)

    after: State = tf.while_loop(lambda index, _: index < STEPS, step, (0, state))[1]
    return after


_train_round = tf.function(_round, jit_compile=True, autograph=False)
