"""The types of array that training passes around, and helpers for integer codes and row weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def codes_of(values: NDArray[Any]) -> Indices:
    """Label encoding: each value's rank among the distinct values, counted from 0."""
    if values.dtype != object:
        return np.unique(values, return_inverse=True)[1]
    # A dict is far faster than NumPy's sort of objects.
    codes = {text: code for code, text in enumerate(sorted(set(values)))}
    return np.array(list(map(codes.__getitem__, values)), np.intp)


def count_of(codes: NDArray[Any]) -> Indices:
    """For each row, how many rows have its value."""
    codes = codes_of(codes)
    return np.bincount(codes)[codes]


def turn_of(codes: NDArray[Any]) -> Indices:
    """For each row, how many earlier rows have its value."""
    order = np.argsort(codes, kind="stable")
    turns = np.empty(len(codes), np.intp)
    turns[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return turns


def paired(first: Indices, second: Indices) -> Indices:
    """Codes for the combinations of two columns of codes."""
    return codes_of(first.astype(np.int64) * (second.max() + 1) + second)


def take(weights: Floats | None, rows: Indices | Flags) -> Floats | None:
    """The weights of these rows, if there are weights."""
    return None if weights is None else weights[rows]


def resample(weights: Floats, count: int, offset: float = 0.5) -> Indices:
    """Systematic resampling: `count` ascending positions, among which each comes in proportion to its weight."""
    return np.searchsorted(np.cumsum(weights)[:-1] / weights.sum(), (np.arange(count) + offset) / count)
