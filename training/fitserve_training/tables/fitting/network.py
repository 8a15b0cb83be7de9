"""One network of the ensemble: an embedding of each feature, then a multilayer perceptron with ReLU."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats, Indices
from fitserve_training.tables.fitting.features import MISSING, Encoded, Features

_EMBEDDING_SIZES = 2, 8
_FIRST_LAYER_INPUTS = 256
_HARMONICS = 2
_HALF_SHRUNK_ROWS = 100


class Network(NamedTuple):
    """What it takes to predict. With a leading axis on every array, it is several members at once."""

    embeddings: Any
    slopes: Any
    """From each embedding to the next."""
    kernels: list[Any]
    biases: list[Any]

    def __call__(self, encoded: Encoded) -> Any:
        signal = self.embedded(encoded)
        if len(self.embeddings.shape) == 2:
            return _dense(signal, self.kernels, self.biases)
        # A batched product is slower than one for each member. Unstacking in the graph keeps a layer in one variable.
        kernels, biases = zip(*map(tf.unstack, self.kernels), strict=True), zip(*self.biases, strict=True)
        return tf.stack([_dense(*own) for own in zip(tf.unstack(signal), kernels, biases, strict=True)])

    def embedded(self, encoded: Encoded) -> Any:
        """The input of the first layer: the embeddings of each row's features, side by side."""
        *members, _, size = self.embeddings.shape
        embedded = tf.gather(self.embeddings, encoded.indices, axis=len(members))
        embedded += tf.gather(self.slopes, encoded.indices, axis=len(members)) * tf.expand_dims(encoded.fractions, -1)
        return tf.reshape(embedded, [*members, -1, encoded.indices.shape[1] * size])

    def only(self, outputs: slice) -> "Network":
        """The network with only these outputs, which are one head's."""
        return self._with_output_layer(self.kernels[-1][..., outputs], self.biases[-1][..., outputs])

    @staticmethod
    def joined(heads: Sequence["Network"]) -> "Network":
        """One network with the outputs of all `heads`, which share their hidden layers. It undoes `only`."""
        kernel = np.concatenate([each.kernels[-1] for each in heads], -1)
        return heads[0]._with_output_layer(kernel, np.concatenate([each.biases[-1] for each in heads], -1))

    def _with_output_layer(self, kernel: Any, bias: Any) -> "Network":
        return self._replace(kernels=[*self.kernels[:-1], kernel], biases=[*self.biases[:-1], bias])


class Parameters(NamedTuple):
    """What training changes."""

    numbers: Any
    categories: Any
    kernels: list[Any]
    biases: list[Any]

    def group_lasso(self) -> Any:
        """The summed lengths of all embedding parameters. As a penalty, it drives those that do not help to zero."""
        vectors = tf.concat([tf.reshape(self.numbers, [-1, self.categories.shape[1]]), self.categories], 0)
        return tf.reduce_sum(tf.sqrt(tf.reduce_sum(tf.square(vectors), 1) + 1e-8))


class Basis(NamedTuple):
    """Turns parameters into embeddings, by basis functions and shrinkage that suit one member's training rows.

    A number's embeddings are a sum of basis functions: a straight line, or harmonics for a cycle, plus a step at each
    knot. The steps start small, so a network starts smooth and bends only where the rows ask for it. A category's
    embedding is shrunk towards zero, the more the fewer rows it has.
    """

    numbers: Any
    shrinkage: Any
    spreads: Any
    """The standard deviation of each category's first parameters."""

    @staticmethod
    def of(features: Features, counts: Indices, masks: bool) -> "Basis":
        """Build the basis functions and the shrinkage factors for one member.

        `counts` are the training rows at each embedding index. With `masks`, masked rows train the gaps.
        """
        size = features.number_size
        numbers = np.zeros((len(features.knots), size, size + 2 * _HARMONICS * any(features.periods)), np.float32)
        for feature, (knots, period) in enumerate(zip(features.knots, features.periods, strict=True)):
            _fill_basis(
                numbers[feature], knots, counts[features.knot_indices(feature)], period, features.flexibility[feature]
            )
        shrinkage = np.sqrt(counts / (counts + _HALF_SHRUNK_ROWS))
        spreads = shrinkage**2 / 2
        if masks:
            shrinkage[np.append(features.missing, features.unseen)] = np.sqrt(0.5)
        return Basis(numbers, *(np.float32(each[features.categories_start :, None]) for each in (shrinkage, spreads)))

    def initial(self, features: int, layers: Sequence[int], bias: Floats, random: np.random.Generator) -> Parameters:
        """Random parameters whose estimate is `bias` for every row."""
        size = int(np.clip(_FIRST_LAYER_INPUTS // features, *_EMBEDDING_SIZES))
        sizes = [features * size, *layers]
        numbers = random.normal(0, 0.05, (len(self.numbers), self.numbers.shape[2], size))
        numbers[:, 0] *= 4
        numbers[:, 1] = 0
        categories = random.normal(size=(len(self.shrinkage), size)) * self.spreads
        kernels = [random.normal(0, fan_in**-0.5, (fan_in, size)) for fan_in, size in pairwise(sizes)]
        kernels.append(np.zeros((sizes[-1], len(bias))))
        biases = [*map(np.zeros, layers), bias]
        parameters: Parameters = tf.nest.map_structure(np.float32, Parameters(numbers, categories, kernels, biases))
        return parameters

    def network(self, parameters: Parameters) -> Network:
        """The network that `parameters` define, with its embedding table computed from the basis functions."""
        numbers = tf.reshape(tf.matmul(self.numbers, parameters.numbers), [-1, parameters.categories.shape[1]])
        embeddings = tf.concat([numbers, parameters.categories * self.shrinkage], 0)
        slopes = tf.concat([embeddings[1:], embeddings[-1:]], 0) - embeddings
        return Network(embeddings, slopes, parameters.kernels, parameters.biases)


def _dense(signal: Any, kernels: Sequence[Any], biases: Sequence[Any]) -> Any:
    for kernel, bias in zip(kernels[:-1], biases[:-1], strict=True):
        signal = tf.nn.relu(tf.nn.bias_add(tf.matmul(signal, kernel), bias))
    return tf.nn.bias_add(tf.matmul(signal, kernels[-1]), biases[-1])


def harmonics(knots: Floats, period: float) -> Floats:
    """The first Fourier terms of a cycle, at each knot."""
    angles = np.outer(knots, np.arange(1, _HARMONICS + 1)) * 2 * np.pi / period
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _fill_basis(basis: Floats, knots: Floats, counts: Indices, period: float | None, flexibility: float) -> None:
    """A row for each index. The columns are the line, an indicator for missing, the steps and the harmonics."""
    basis[MISSING, 1] = 1
    if np.count_nonzero(counts) < 2:
        return
    weights = counts / counts.sum()
    low, middle, high = knots[np.searchsorted(np.cumsum(weights), [0.25, 0.5, 0.75])]
    spread = high - low or np.ptp(knots[counts > 0]) / 2
    line = np.clip(knots - middle, -1e3 * spread, 1e3 * spread) / spread
    line /= np.sqrt(1 + (line / 3) ** 2)
    steps = np.tri(len(knots), len(knots) - 1, -1)
    steps *= np.ptp(steps[counts > 0], axis=0)  # There is no step where this member has no rows.
    functions = np.column_stack([line * flexibility**0.5, np.zeros(len(knots)), steps * flexibility])
    if period:
        functions = np.column_stack([0 * line, functions[:, 1:], harmonics(knots, period)])
    basis[2 : len(knots) + 2, : functions.shape[1]] = functions - weights @ functions
    basis[1] = basis[2]
