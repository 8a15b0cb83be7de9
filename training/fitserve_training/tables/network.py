"""One member: an embedding of each feature, then dense layers."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from fitserve_training.framework import tf
from fitserve_training.tables.features import MISSING, Cells, Features, Floats

_EMBEDDING_SIZES = 2, 8
_FIRST_LAYER_INPUTS = 256


class Network(NamedTuple):
    """What it takes to predict. With a leading axis on every array, it is several members at once."""

    embeddings: Any
    slopes: Any
    """From each embedding to the next."""
    kernels: list[Any]
    biases: list[Any]

    def __call__(self, cells: Cells) -> Any:
        *members, _, size = self.embeddings.shape
        embedded = tf.gather(self.embeddings, cells.slots, axis=len(members))
        embedded += tf.gather(self.slopes, cells.slots, axis=len(members)) * tf.expand_dims(cells.fractions, -1)
        signal = tf.reshape(embedded, [*members, -1, cells.slots.shape[1] * size])
        for kernel, bias in zip(self.kernels[:-1], self.biases[:-1], strict=True):
            signal = tf.nn.relu(tf.matmul(signal, kernel) + bias)
        return tf.matmul(signal, self.kernels[-1]) + self.biases[-1]


class Parameters(NamedTuple):
    """What training changes."""

    numbers: Any
    categories: Any
    kernels: list[Any]
    biases: list[Any]


class Architecture:
    """Makes networks from parameters.

    A number's embeddings are not free: they are a straight line plus a step at each knot, and the steps start small.
    So a member starts smooth and bends where the rows ask for it. A category's embedding moves the more slowly the
    fewer rows it has, and that of an unseen one stays at zero, among the others.
    """

    def __init__(self, features: Features, cells: Cells, layers: Sequence[int]) -> None:
        counts = np.bincount(cells.slots.ravel(), minlength=features.number_slots + features.category_slots)
        self._size = int(np.clip(_FIRST_LAYER_INPUTS // len(features.sources), *_EMBEDDING_SIZES))
        self._sizes = [len(features.sources) * self._size, *layers]
        slots = features.slots_per_number
        self._bases = np.zeros((len(features.knots), slots, slots), np.float32)
        for index, knots in enumerate(features.knots):
            _fill_basis(self._bases[index], knots, counts[index * slots : (index + 1) * slots])
        counts = counts[features.number_slots :, None]
        self._trust = np.sqrt(counts / (counts + 100)).astype(np.float32)

    def initial(self, first_guess: Floats, random: np.random.Generator) -> Parameters:
        """Parameters that give the first guess for every row."""
        numbers = random.normal(0, 0.05, (*self._bases.shape[:2], self._size))
        numbers[:, 0] *= 4
        numbers[:, 1] = 0
        categories = random.normal(size=(len(self._trust), self._size)) * self._trust**2 * 0.5
        kernels = [random.normal(0, fan_in**-0.5, (fan_in, size)) for fan_in, size in pairwise(self._sizes)]
        kernels.append(np.zeros((self._sizes[-1], len(first_guess))))
        biases = [np.zeros((1, size)) for size in self._sizes[1:]] + [first_guess[None]]
        parameters: Parameters = tf.nest.map_structure(np.float32, Parameters(numbers, categories, kernels, biases))
        return parameters

    def network(self, parameters: Parameters) -> Network:
        numbers = tf.reshape(tf.matmul(self._bases, parameters.numbers), [-1, self._size])
        embeddings = tf.concat([numbers, parameters.categories * self._trust], 0)
        slopes = tf.concat([embeddings[1:], embeddings[-1:]], 0) - embeddings
        return Network(embeddings, slopes, parameters.kernels, parameters.biases)

    def complexity(self, parameters: Parameters) -> Any:
        """The summed lengths of all lines, steps and categories. As in the lasso, what does not help goes to zero."""
        vectors = tf.concat([tf.reshape(parameters.numbers, [-1, self._size]), parameters.categories], 0)
        return tf.reduce_sum(tf.sqrt(tf.reduce_sum(tf.square(vectors), 1) + 1e-8))


def _fill_basis(basis: Floats, knots: Floats, counts: Any) -> None:
    """A row for each slot. The columns are the line, a mark for missing, and the steps."""
    basis[MISSING, 1] = 1
    if len(knots) < 4:
        return
    weights = counts[2 : len(knots) + 2] / counts[2:].sum()
    low, middle, high = knots[np.searchsorted(np.cumsum(weights), [0.25, 0.5, 0.75])]
    spread = high - low or (knots[-2] - knots[1]) / 2
    line = np.clip(knots - middle, -1e3 * spread, 1e3 * spread) / spread
    line /= np.sqrt(1 + (line / 3) ** 2)
    steps = np.tri(len(knots), len(knots) - 1, -1)[:, 1:-1]
    shapes = np.column_stack([line, np.zeros(len(knots)), steps])
    basis[2 : len(knots) + 2, : shapes.shape[1]] = shapes - weights @ shapes
    basis[1] = basis[2]
