"""The statistics that a card keeps of a column of numbers: its range, and a histogram with deciles as edges."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import Column, ColumnKind

BINS = 10


def describe_numbers(name: str, values: NDArray[np.float64], kind: ColumnKind = "number") -> Column:
    """The range of `values` and their counts in bins of about equal weight. NaN is missing."""
    known = values[~np.isnan(values)]
    edges = np.unique(np.quantile(known, np.arange(1, BINS) / BINS))
    # A value that fills a bin by itself, as 0 often does, gets one that no lower value shares.
    common = [edge for edge in edges if edge > known.min() and np.mean(known == edge) > 1 / BINS]
    edges = np.union1d(edges, [known[known < edge].max() for edge in common])
    return Column(
        name,
        kind,
        minimum=float(known.min()),
        maximum=float(known.max()),
        edges=tuple(edges.tolist()),
        counts=tuple(np.bincount(np.searchsorted(edges, known), minlength=len(edges) + 1).tolist()),
        missing=len(values) - len(known),
    )


def median(values: NDArray[Any], weights: NDArray[Any] | None = None) -> float:
    """The median, or the weighted median if there are `weights`."""
    if weights is None:
        return float(np.median(values))
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
