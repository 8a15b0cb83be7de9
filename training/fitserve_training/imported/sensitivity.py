"""How much an imported network rests on each column: permutation feature importance, and its answers without one."""

import numpy as np

from fitserve_core.evaluation.comparison import MATERIAL
from fitserve_core.tables.columns.kind import is_missing
from fitserve_core.wire import Tensors, rows_of
from fitserve_training.imported.columns import ColumnFeed
from fitserve_training.imported.network import Network
from fitserve_training.imported.outputs import Output
from fitserve_training.tables.arrays import Flags, Floats, take
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.target import MIN_ROWS

_CELLS, _FEWEST_ROWS, _MOST_ROWS = 50_000, 200, 2000
_SELDOM = 0.05


class Sensitivity:
    """One target's predictions for a sample of whole rows: as they are, and with each column shuffled or missing."""

    def __init__(self, network: Network, feed: ColumnFeed, output: Output, dataset: Dataset) -> None:
        random, size = np.random.default_rng(0), np.clip(_CELLS // len(dataset.columns), _FEWEST_ROWS, _MOST_ROWS)
        rows = random.permutation(np.flatnonzero(whole_rows(dataset)))[:size]
        values = rows_of(dataset.inputs, rows)
        own = feed.tensors(values)
        shuffled = rows_of(own, random.permutation(len(rows)))
        empty = feed.tensors(
            {name: np.full_like(each, "" if each.dtype == object else np.nan) for name, each in values.items()}
        )

        def predict(tensors: Tensors) -> Floats:
            return np.asarray(output.predictions(network.run(tensors)))

        def error(predictions: Floats) -> float:
            return dataset.losses(rows, predictions).error

        self.targets, self.weights, self.predictions = dataset.targets[rows], take(dataset.weights, rows), predict(own)
        self.masked = {name: predict(feed.with_column_from(name, own, empty)) for name in values}
        """The predictions when a column is missing, by its name."""
        before = error(self.predictions)
        rises = {name: error(predict(feed.with_column_from(name, own, shuffled))) - before for name in values}
        self.importance = dict(sorted(rises.items(), key=lambda item: -item[1]))
        """By how much the error rises when each column is shuffled, the greatest rise first."""
        self.needed = {
            name
            for name, cells in dataset.inputs.items()
            if is_missing(cells).mean() < _SELDOM and error(self.masked[name]) > MATERIAL * before
        }
        """The columns that rows seldom lack, and without which the error is notably larger."""


def whole_rows(dataset: Dataset) -> Flags:
    """The rows that lack no cell, or all rows if those are too few to stand for the others."""
    is_whole = ~np.any([is_missing(cells) for cells in dataset.inputs.values()], axis=0)
    return is_whole if is_whole.sum() >= max(len(is_whole) / 2, MIN_ROWS) else np.ones(len(is_whole), bool)
