"""Ridge or logistic regression on the network's own features. It is both a baseline and a part of the model."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from fitserve_core.evaluation.weights import relative
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Floats, Indices, take
from fitserve_training.tables.fitting.descent import TrainingSet
from fitserve_training.tables.fitting.features import Encoded, Features
from fitserve_training.tables.fitting.network import harmonics
from fitserve_training.tables.heads.base import TrainingHead

_PENALTIES = 1000.0, 100.0, 10.0, 1.0, 0.1, 0.001
_MAX_ROWS = 20_000
_MAX_CLASSES_BY_ROWS = 200_000


class Linear(NamedTuple):
    """A linear model, as the amount that each embedding index adds to an estimate."""

    weights: Floats
    bias: Floats

    def __call__(self, encoded: Encoded) -> Any:
        slopes = np.diff(self.weights, axis=0, append=self.weights[-1:])
        terms = (
            tf.gather(self.weights, encoded.indices) + tf.gather(slopes, encoded.indices) * encoded.fractions[..., None]
        )
        return tf.reduce_sum(terms, 1) + self.bias


def linear_path(features: Features, head: TrainingHead, training: TrainingSet) -> Iterator[Linear]:
    """The regularisation path: fits with ever lighter L2 penalties."""
    most = min(_MAX_ROWS, _MAX_CLASSES_BY_ROWS // head.width)
    rows = np.random.default_rng(0).permutation(training.rows)[:most]
    encoded, targets = training.encoded.take(rows), training.targets[rows]
    importance = relative(take(training.weights, rows), len(rows))
    terms, design = design_matrix(features, encoded)
    if design.nnz > design.shape[0] * design.shape[1] / 10:
        design = design.toarray()
    for weights, bias in head.linear_path(design, targets, importance, _PENALTIES):
        yield Linear((terms @ weights).astype(np.float32), bias.astype(np.float32))


def design_matrix(features: Features, encoded: Encoded, without: Collection[int] = ()) -> tuple[Any, Any]:
    """Two sparse matrices: the terms at each embedding index, and at each row. The features `without` have none."""
    terms = _terms(features, encoded.indices[:, [at for at in range(len(features.sources)) if at not in without]])
    return terms, _one_hot(encoded, features.size) @ terms


def _terms(features: Features, indices: Indices) -> Any:
    """The value of each term at each embedding index.

    A term is a standardised number, a harmonic, or an indicator of a category or of a missing number. A number with few
    values, such as a weekday, has an indicator for each as well.
    """
    counts = np.bincount(indices.ravel(), minlength=features.size)
    is_marked, blocks = counts > 0, []
    for feature, (knots, period) in enumerate(zip(features.knots, features.periods, strict=True)):
        own = features.knot_indices(feature)
        is_marked[own] &= 4 < len(knots) <= 9
        block = np.zeros((features.number_size, 0))
        if np.count_nonzero(counts[own]) > 1:
            functions = harmonics(knots, period) if period else (knots / (knots[-1] - knots[0]))[:, None]
            functions = functions - np.average(functions, 0, counts[own])
            if not period:
                functions /= np.sqrt(np.average(functions**2, 0, counts[own]))
            block = np.zeros((features.number_size, functions.shape[1]))
            block[1 : len(knots) + 2] = np.vstack([functions[0], functions])
        blocks.append(block)
    blocks.append(np.zeros((features.size - features.categories_start, 1)))
    return sparse.hstack(
        [sparse.block_diag(blocks), sparse.eye_array(features.size, format="csc")[:, is_marked]], "csr"
    )


def _one_hot(encoded: Encoded, indices: int) -> Any:
    """A sparse matrix with a column for each index. A number is shared between those of its two knots."""
    rows, width = encoded.indices.shape
    places = np.hstack([encoded.indices, np.minimum(encoded.indices + 1, indices - 1)])
    shares = np.hstack([1 - encoded.fractions, encoded.fractions]).astype(float)
    return sparse.csr_array((shares.ravel(), places.ravel(), np.arange(rows + 1) * 2 * width), (rows, indices))
