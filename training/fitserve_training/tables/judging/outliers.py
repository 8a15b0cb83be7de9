"""Finding the few rows, such as mistyped prices, whose targets lie far from both the model and a constant guess."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fitserve_core.evaluation.losses import Losses, power_of
from fitserve_core.model.score import figure
from fitserve_core.tables.reading.cells import plural, quote
from fitserve_training.tables.arrays import Indices
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.splits.split import ValidationSet

_MOST = 10
"""More rows than a person would check one by one are a heavy tail, not slips."""
_TIMES_THE_ERROR = 10
"""Noise of a usual shape all but never reaches ten times its own size, and a misplaced digit does."""


class Outliers(NamedTuple):
    rows: Indices
    """The worst first."""
    share: float
    """Their share of all rows' loss."""
    error_without: float

    @property
    def look_mistyped(self) -> bool:
        """Whether they make up most of the error."""
        return self.share > 0.5

    def warnings(self, dataset: Dataset) -> Iterator[str]:
        """A warning that names their lines, if they look mistyped."""
        if self.look_mistyped:
            lines = np.sort(self.rows if dataset.lines is None else dataset.lines[self.rows]).tolist()
            yield (
                f"{self.share:.0%} of the model's loss comes from the {quote(dataset.target.name)} of "
                f"{plural(len(lines), 'row')}: {'; '.join(map(dataset.place, lines))}. On the other rows its error is "
                f"{figure(self.error_without)}. If they are mistyped, correct them and train again."
            )


def find_outliers(cv: CrossValidation) -> Outliers:
    """The rows, ten at most, that both the model and the median miss by over ten times the usual error.

    Classification has none. Rows that a backtest never holds out are judged by the fold that learnt the most.
    """
    dataset, leading, count = cv.dataset, cv.split.validation_sets[0], len(cv.dataset.targets)
    if not dataset.head.has_level:
        return Outliers(np.zeros(0, np.intp), 0.0, 0.0)
    folds, horizon = np.full(count, leading.folds.max()), np.zeros(count)
    folds[leading.rows], horizon[leading.rows] = leading.folds, leading.horizon
    losses = cv.losses(ValidationSet(leading.kind, np.arange(count), folds, horizon, (), np.zeros(count, bool)))
    constant = Losses.of(dataset.metric, dataset.targets, dataset.head.best_constant("mae", dataset.targets))

    misses = np.minimum(losses.per_row, constant.per_row)
    worst = np.argsort(-misses)[: min(_MOST, count // _MOST)]
    usual = np.delete(losses.per_row, worst).mean()
    rows = worst[misses[worst] > _TIMES_THE_ERROR ** power_of(dataset.metric) * usual]
    share = losses.per_row[rows].sum() / (losses.per_row.sum() or 1)
    return Outliers(rows, float(share), cv.losses(leading.only(~np.isin(leading.rows, rows))).error)
