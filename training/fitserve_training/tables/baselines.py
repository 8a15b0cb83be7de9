"""The two simple models that a network has to be judged by, fitted on the same folds."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_training.tables.features import MISSING, Cells, Features, Floats, Indices

_MAX_ROWS = 20_000
_MAX_INDICATORS = 500
_MAX_CLASSES_BY_ROWS = 200_000
_PENALTY = 1.0
_ITERATIONS = 100


def constant_guesses(answers: NDArray[Any], classes: int, folds: Indices) -> Floats:
    """For each row, the mean or the class shares of the other folds. `classes` is 0 for regression."""
    guesses = np.empty((len(answers), classes) if classes else len(answers))
    for fold in np.unique(folds):
        others = answers[folds != fold]
        guesses[folds == fold] = _shares(others, classes) if classes else others.mean()
    return guesses


def linear_guesses(features: Features, cells: Cells, answers: NDArray[Any], classes: int, folds: Indices) -> Floats:
    """For each row, what ridge or logistic regression on the other folds predicts."""
    design = _design(features, cells)
    guesses = np.empty((len(answers), classes) if classes else len(answers))
    most = min(_MAX_ROWS, _MAX_CLASSES_BY_ROWS // max(classes, 1))
    for fold in np.unique(folds):
        others = np.random.default_rng(0).permutation(np.flatnonzero(folds != fold))[:most]
        inputs = design(others)
        weights = _logistic(inputs, answers[others], classes) if classes else _ridge(inputs, answers[others])
        own = np.flatnonzero(folds == fold)
        for rows in np.array_split(own, len(own) // _MAX_ROWS + 1):
            outputs = design(rows) @ weights
            guesses[rows] = _softmax(outputs) if classes else outputs
    return guesses


def _design(features: Features, cells: Cells) -> Callable[[Indices], Floats]:
    """Rows as a 1, the standardised numbers, and indicators of the commonest categories and of missing numbers."""
    numbers, stride = len(features.knots), features.slots_per_number
    counts = np.bincount(cells.slots.ravel(), minlength=features.number_slots + features.category_slots)
    values = np.zeros(len(counts) + 1)
    for index, knots in enumerate(features.knots):
        if len(knots) > 1:
            own = slice(index * stride + 2, index * stride + 2 + len(knots))
            scaled = (knots - np.average(knots, weights=counts[own])) / (knots[-1] - knots[0])
            values[own] = scaled / np.average(scaled**2, weights=counts[own]) ** 0.5
    slots = np.arange(len(counts))
    counts[(slots < features.number_slots) & (slots % stride != MISSING)] = 0
    marked = np.argsort(-counts, kind="stable")[: min(_MAX_INDICATORS, np.count_nonzero(counts))]
    places = np.zeros(len(counts), np.intp)
    places[marked] = 1 + numbers + np.arange(len(marked))

    def design(rows: Indices) -> Floats:
        slots, fractions = cells.take(rows)
        matrix = np.zeros((len(rows), 1 + numbers + len(marked)))
        np.put_along_axis(matrix, places[slots], 1, axis=1)
        matrix[:, 0] = 1
        slots, fractions = slots[:, :numbers], fractions[:, :numbers]
        matrix[:, 1 : 1 + numbers] = values[slots] + fractions * (values[slots + 1] - values[slots])
        return matrix

    return design


def _ridge(inputs: Floats, answers: Floats) -> Floats:
    weights: Floats = np.linalg.solve(inputs.T @ inputs + np.diag(_penalties(inputs)), inputs.T @ answers)
    return weights


def _logistic(inputs: Floats, answers: Indices, classes: int) -> Floats:
    """Nesterov steps, scaled by Böhning's bound on the curvature, which needs one inverse for all of them."""
    penalties = _penalties(inputs)
    inverse = np.linalg.inv(inputs.T @ inputs / 2 + np.diag(penalties))
    weights: Floats = np.zeros((inputs.shape[1], classes))
    weights[0] = np.log(_shares(answers, classes))
    ahead = weights
    for iteration in range(_ITERATIONS):
        errors = _softmax(inputs @ ahead)
        errors[np.arange(len(answers)), answers] -= 1
        weights, previous = ahead - inverse @ (inputs.T @ errors + penalties[:, None] * ahead), weights
        ahead = weights + iteration / (iteration + 3) * (weights - previous)
    return weights


def _penalties(inputs: Floats) -> Floats:
    return np.where(np.arange(inputs.shape[1]) == 0, 0.0, _PENALTY)


def _shares(answers: Indices, classes: int) -> Floats:
    shares: Floats = (np.bincount(answers, minlength=classes) + 0.5) / (len(answers) + classes / 2)
    return shares


def _softmax(logits: Floats) -> Floats:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares: Floats = powers / powers.sum(axis=1, keepdims=True)
    return shares
