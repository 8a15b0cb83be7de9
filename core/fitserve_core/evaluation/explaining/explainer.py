"""Shapley values by antithetic permutation sampling.

A path starts at a background row, and takes on the explained row's cells one column at a time, in the order of a random
permutation. Each step's change in the prediction is that column's marginal contribution, so they add up for any model.
Each permutation is also used in reverse, which shares an interaction of two columns evenly between them.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import TypedDict

import numpy as np

from fitserve_core.errors import InputError, LimitError
from fitserve_core.evaluation.explaining.background import background
from fitserve_core.model.card import Card
from fitserve_core.model.examples import Run
from fitserve_core.model.heads import Heads
from fitserve_core.rows import Batch
from fitserve_core.wire import Tensor, Tensors

MAX_COLUMNS = 400
_BUDGET = 1400
"""The model's rows for one explained row, unless the table is so wide that the fewest paths take more."""
_FEWEST_BACKGROUND_ROWS, _MOST_BACKGROUND_ROWS = 8, 128
_MOST_ROWS = 1000
_MOST_CELLS = 30_000_000
_CELLS_AT_ONCE = 50_000
_BYTES_AT_ONCE = 8_000_000


class Explanation(TypedDict):
    """One row's prediction, as the `base` (the mean prediction for the background rows) plus all `contributions`."""

    base: float
    contributions: dict[str, float]


Explained = Explanation | dict[str, Explanation]
"""One row's explanation or, of several targets, one for each name."""


class Explainer:
    """Explains the predictions of the table model that `card` describes.

    It is safe to share between threads, and the same row always gets the same paths.
    """

    def __init__(self, card: Card) -> None:
        if not card.takes_columns or card.target is None:
            raise InputError("only a model with named columns and a target can be explained")
        if (columns := len(card.columns)) > MAX_COLUMNS:
            raise LimitError(f"a model of up to {MAX_COLUMNS} columns can be explained, and this one has {columns:,}")
        self._names, self._heads = [column.name for column in card.columns], Heads(card.targets)
        self._samples = min(max(_BUDGET // (2 * columns - 1), _FEWEST_BACKGROUND_ROWS), _MOST_BACKGROUND_ROWS)
        random = np.random.default_rng(0)
        self._background = background(card, self._samples, random)
        permutations = np.stack([random.permutation(columns) for _ in range(self._samples)])
        self._steps = np.concatenate([permutations, columns - 1 - permutations])
        """For each path and column, the step at which the column changes."""

        # The rows to predict: each background row, then the points within each path. Its end is the row itself.
        within = self._steps[:, None, :] < np.arange(1, columns)[None, :, None]
        self._is_own = np.concatenate([np.zeros((self._samples, columns), bool), within.reshape(-1, columns)]).T
        starts = np.arange(self._samples)
        self._start_of = np.concatenate([starts, np.tile(starts, 2).repeat(columns - 1)])
        self.most_rows = min(_MOST_ROWS, max(1, _MOST_CELLS // self._is_own.size))
        """How many rows one request may have explained."""

    def explain(self, batch: Batch, outputs: Tensors, run: Run) -> Iterator[Explained]:
        """Each row's explanation. `outputs` are the model's for the batch, and `run` predicts synthetic rows."""
        for row in range(batch.rows):
            yield self.explanation(outputs, row, [run(each.tensors) for each in self.synthetic_rows(batch, row)])

    def synthetic_rows(self, batch: Batch, row: int) -> Iterator[Batch]:
        """The synthetic rows that the model must predict to explain one row, in batches of a bounded size."""
        own = {name: batch.tensors[name][row : row + 1] for name in self._names}
        text = sum(len(cell[0]) for cell in own.values() if cell.dtype == object)
        step = max(1, min(_CELLS_AT_ONCE // len(own), _BYTES_AT_ONCE // (text + 1)))
        for start in range(0, len(self._start_of), step):
            cut = slice(start, start + step)
            tensors = {
                name: np.where(is_own[cut], own[name], self._background[name][self._start_of[cut]])
                for name, is_own in zip(self._names, self._is_own, strict=True)
            }
            yield Batch(tensors, len(self._start_of[cut]), [])

    def explanation(self, outputs: Tensors, row: int, synthetic_outputs: Sequence[Tensors]) -> Explained:
        """One row's explanation, from the model's outputs for each batch of the row's `synthetic_rows`."""
        own, synthetic = self._heads.split(outputs), list(map(self._heads.split, synthetic_outputs))
        explanations = [
            self._shapley(head.explained(own[name], row), own[name], row, [each[name] for each in synthetic])
            for head, name in zip(self._heads, own, strict=True)
        ]
        return self._heads.nest(explanations)

    def _shapley(
        self, explained: Callable[[Tensors], Tensor], outputs: Tensors, row: int, synthetic_outputs: Sequence[Tensors]
    ) -> Explanation:
        values, paths = np.concatenate(list(map(explained, synthetic_outputs))), len(self._steps)
        starts, within = values[: self._samples], values[self._samples :].reshape(paths, len(self._names) - 1)
        changes = np.diff(np.column_stack([np.tile(starts, 2), within, np.full(paths, explained(outputs)[row])]))
        contributions = np.take_along_axis(changes, self._steps, axis=1).mean(axis=0)
        if not np.isfinite(contributions).all():
            raise InputError(f"row {row} cannot be explained: the prediction is not finite for rows like it")
        return {
            "base": float(starts.mean()),
            "contributions": dict(zip(self._names, contributions.tolist(), strict=True)),
        }
