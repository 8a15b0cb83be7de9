"""The types of array that training passes around, and helpers for integer codes and row weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.tables.reading.column import encode

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
Keys = NDArray[np.uint64]


def codes_of(values: NDArray[Any]) -> Indices:
    """Label encoding: each value's rank among the distinct values, counted from 0."""
    if values.dtype == object:  # A dict is far faster than NumPy's sort of objects.
        texts, codes = encode(values.tolist())
        ranks = np.empty(len(texts), np.intp)
        ranks[sorted(range(len(texts)), key=texts.__getitem__)] = np.arange(len(texts))
        return ranks.take(codes)
    if (
        values.dtype in (np.int64, np.float64)
        and values.ndim == 1
        and len(values)
        and float(values.max()) - float(values.min()) < 4 * len(values)
    ):
        steps = (values - values.min()).astype(np.intp)
        if (steps + values.min() == values).all():  # Whole numbers in a short range take a counting sort.
            return np.asarray(np.cumsum(np.bincount(steps) > 0)[steps] - 1)
    return np.unique(values, return_inverse=True)[1]


def count_of(codes: NDArray[Any]) -> Indices:
    """For each row, how many rows have its value."""
    codes = codes_of(codes)
    return np.bincount(codes)[codes]


def order_of(codes: Indices) -> Indices:
    """The rows in the stable order of their codes. NumPy uses a radix sort for 16 bits or fewer."""
    return np.argsort(codes.astype(np.min_scalar_type(codes.max(initial=0))), kind="stable")


def turn_of(codes: NDArray[Any]) -> Indices:
    """For each row, how many earlier rows have its value."""
    order = order_of(codes_of(codes))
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
