"""The two-dimensional histogram of actual against predicted numbers, for the report's chart.

Two things would squeeze nearly all rows into one bin. A few values beyond a wide gap, such as mistyped prices, are
listed apart. A skewed target is binned by its inverse hyperbolic sine, a logarithm that allows zero and negatives.
"""

import numpy as np
from scipy.stats import entropy

from fitserve_core.model.report import Agreement, FarRows
from fitserve_training.tables.arrays import Floats

_BINS = 24
_LOG_ADVANTAGE = 1.5
"""A log scale is harder to read, so it has to spread the targets over this many times as many bins."""
_FAR_BINS_PER_DOUBLING = 8


def agreement_of(targets: Floats, predictions: Floats) -> Agreement:
    """Count the rows by their target and prediction, on the scale that shows them best."""
    pairs, nonzero = np.stack([targets, predictions]), targets[targets != 0]
    linear = _histogram(pairs, None)
    if not len(nonzero):
        return linear
    logarithmic = _histogram(pairs, float(np.quantile(np.abs(nonzero), 0.01)) / 2)
    return logarithmic if _bins_used(nonzero, logarithmic) > _LOG_ADVANTAGE * _bins_used(nonzero, linear) else linear


def _histogram(pairs: Floats, log_from: float | None) -> Agreement:
    scaled = np.arcsinh(pairs / log_from) if log_from else pairs
    low, high = _near_range(scaled)
    places = (scaled - low) / (high - low)
    bins = np.minimum(np.floor(places * _BINS), _BINS - 1)
    is_far = (places < 0) | (places > 1)
    bins[is_far] = np.sign(places[is_far]) * (
        _BINS + np.ceil(_FAR_BINS_PER_DOUBLING * np.log2(1 + abs(places[is_far])))
    )

    far_rows = is_far.any(axis=0)
    counts = np.zeros((_BINS, _BINS), int)
    np.add.at(counts, tuple(bins[:, ~far_rows].astype(int)), 1)
    cells = np.unique(bins[:, far_rows], axis=1, return_inverse=True)[1]
    far = [_far_rows(pairs[:, far_rows][:, cells == cell]) for cell in np.unique(cells)]
    edges = np.linspace(low, high, _BINS + 1)
    return Agreement(counts.tolist(), (log_from * np.sinh(edges) if log_from else edges).tolist(), far, log_from)


def _near_range(pairs: Floats) -> tuple[float, float]:
    """The range of the values up to the first wide gap. At most ten rows, or 1% of many, lie beyond each end."""
    rows = pairs.shape[1]
    spared, ordered = max(min(10, rows // 10), rows // 100), np.sort(pairs)
    low, high = ordered[:, spared].min(), ordered[:, -1 - spared].max()
    width = high - low or np.inf
    low, high = -_last_before_a_gap(-pairs, -low, width), _last_before_a_gap(pairs, high, width)
    return low, high if high > low else low + (abs(low) or 1)


def _last_before_a_gap(values: Floats, start: float, width: float) -> float:
    """The greatest value before a gap that is wider than the whole range so far.

    The bulk of the values ends at `start`, and spans `width`. A narrower gap leaves half the axis to the values below
    it, and the thin tail of ordinary values often has one.
    """
    above = np.unique(values[values >= start])
    is_gap = np.diff(above) > width + above[:-1] - start
    return float(above[np.argmax(np.append(is_gap, True))])


def _far_rows(pairs: Floats) -> FarRows:
    actual, predicted = ((float(each.min()), float(each.max())) for each in pairs)
    return FarRows(pairs.shape[1], actual, predicted)


def _bins_used(targets: Floats, agreement: Agreement) -> float:
    """The perplexity of their histogram: the number of equally full bins that would have its entropy."""
    return float(np.exp(entropy(np.histogram(targets, agreement.edges)[0] + 1e-9)))
