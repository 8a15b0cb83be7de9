"""What the training report says about the held-out rows."""

import numpy as np

from fitserve_core.model.report import Agreement
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.ensemble import Ensemble
from fitserve_training.tables.features import Cells, Floats, Indices
from fitserve_training.tables.losses import Losses

_BINS = 24
_SHUFFLED_CELLS = 50_000


def agreement(dataset: Dataset, predictions: Floats) -> Agreement:
    if classes := len(dataset.target.classes):
        pairs = np.bincount(dataset.answers * classes + predictions.argmax(axis=1), minlength=classes**2)
        return Agreement(pairs.reshape(classes, classes).tolist())
    # The outer bins take in the extremes, which would otherwise squeeze every other row into one.
    low, high = np.quantile(np.concatenate([dataset.answers, predictions]), [0.002, 0.998])
    edges = np.linspace(low, high if high > low else low + 1, _BINS + 1)
    actual, predicted = (np.searchsorted(edges[1:-1], values, "right") for values in (dataset.answers, predictions))
    counts = np.bincount(actual * _BINS + predicted, minlength=_BINS**2)
    return Agreement(counts.reshape(_BINS, _BINS).tolist(), edges.tolist())


def importance(dataset: Dataset, ensemble: Ensemble, cells: Cells, folds: Indices) -> dict[str, float]:
    """By how much the held-out error of a sample rises when each column is shuffled, the greatest rise first."""
    random = np.random.default_rng(0)
    sample = random.permutation(len(folds))[: max(200, _SHUFFLED_CELLS // len(dataset.columns))]
    own, others = cells.take(sample), cells.take(random.permutation(sample))

    def error(shuffled: str | None) -> float:
        taken = np.array([source == shuffled for source in ensemble.features.sources])
        mixed = Cells(*(np.where(taken, theirs, ours) for theirs, ours in zip(others, own, strict=True)))
        return Losses.of(dataset.answers[sample], ensemble.held_out(mixed, folds[sample])).error

    before = error(None)
    rises = {column.name: error(column.name) - before for column in dataset.columns}
    return dict(sorted(rises.items(), key=lambda item: -item[1]))
