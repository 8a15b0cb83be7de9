"""Evaluating the released version (the champion) on a new table, for the champion-challenger comparison.

Row hashes and times show which rows it was trained on, so that those can be left out. Its spec can also be refitted on
the new table's folds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.score import Score, UseScore
from fitserve_core.series.grid import Grid
from fitserve_core.tables.columns import KINDS
from fitserve_core.wire import as_tensor, in_slices, joined
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.arrays import Flags, Floats
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.cross_validation import CrossValidation
from fitserve_training.tables.fitting.distillation import distil
from fitserve_training.tables.fitting.graph import MEMBERS
from fitserve_training.tables.fitting.multitask import MultiTask
from fitserve_training.tables.privacy import with_values_from
from fitserve_training.tables.splits.identity import were_trained_on
from fitserve_training.tables.splits.split import ValidationSet
from fitserve_training.tables.splits.structure import Subjects, Time

_CHUNK_ROWS = 8192


class Released:
    """The released version. Comparing it on rows that it learnt from would be leakage in its favour."""

    def __init__(self, incumbent: Incumbent, score: Score, dataset: Dataset, inputs: dict[str, NDArray[Any]]) -> None:
        """`inputs` are the dataset's rows as that version reads them."""
        self.version, self.score, self.name = incumbent.version, score, f"version {incumbent.version}"
        self.rows = score.learnt_rows or score.rows
        self.rows_now = dataset.different_rows if score.learnt_rows else len(dataset.targets)
        """The new table's rows, with copies counted as that version counted its own."""
        self._incumbent, self._dataset, self._inputs = incumbent, dataset, inputs
        self._columns = {column.name: column for column in incumbent.card.columns}
        self._learnt = were_trained_on(inputs, incumbent.folder, incumbent.card.salt, or_edited=True)
        self._may_know = np.ones(len(dataset.targets), bool) if self._learnt is None else self._learnt

    @cached_property
    def is_familiar(self) -> Flags:
        """The rows of its own table, or of that table's period."""
        if time := self._dataset.structure.time:
            return time.values <= self._last(time)
        return np.zeros(len(self._dataset.targets), bool) if self._learnt is None else self._learnt

    def is_fair_test(self, validation: ValidationSet) -> Flags:
        """The rows that it never learnt, that are no nearer to it in time, and whose subject is as new to it."""
        time, subjects = self._dataset.structure.time, self._dataset.structure.subjects
        if time:
            is_fair = time.values[validation.rows] - validation.horizon >= self._last(time) - 1e-6
        else:
            is_fair = ~self._may_know[validation.rows]
        if subjects:
            is_fair &= self._knows(subjects)[validation.rows] != validation.is_new
        return is_fair

    def stated(self, validation: ValidationSet) -> UseScore | None:
        """The error on its card for this kind of validation set, or None if it has none by these weights and metric.

        Random rows are the easiest, so its headline bounds theirs.
        """
        score = self.score
        if (score.metric, self._incumbent.card.weight) != (self._dataset.metric, self._dataset.weight):
            return None
        headline = UseScore("random", score.error, score.standard_error or 0.0, score.rows, {})
        return next((each for each in (*score.uses, headline) if each.split == validation.kind), None)

    def predictions(self, validation: ValidationSet) -> Floats:
        """Its predictions for the validation rows, each by one ensemble member, as the new version's are."""
        predictions = []
        for chunk in np.array_split(np.arange(len(validation.rows)), len(validation.rows) // _CHUNK_ROWS + 1):
            tensors = {name: as_tensor(cells[validation.rows[chunk]]) for name, cells in self._inputs.items()}
            members = self._incumbent.model.run(tensors, MEMBERS)[MEMBERS]
            predictions.append(members[np.arange(len(chunk)), validation.folds[chunk] % members.shape[1]])
        return np.concatenate(predictions)

    def served(self, validation: ValidationSet) -> Floats:
        """Its predictions for the validation rows as callers get them, for an imported model, which has no members."""
        tensors = {name: as_tensor(cells[validation.rows]) for name, cells in self._inputs.items()}
        outputs = joined(list(map(self._incumbent.model.run, in_slices(tensors, len(validation.rows), _CHUNK_ROWS))))
        return outputs[self._dataset.head.numeric_output]

    def refitted(self, cv: CrossValidation, on_round: Callable[[], object]) -> CrossValidation:
        """Its spec, fitted on the same split of this table as it reads it, or `cv` itself if that has the same spec.

        The seed is no part of the spec here, since two fits that differ only in it differ only by luck.
        """
        card, new = self._incumbent.card, cv.dataset
        settings = tuple(layer.size for layer in card.layers[:-1]), cv.settings[1]
        old = new
        if self.score.metric != "loss" and (self.score.metric != "rmsle" or new.targets.min() >= 0):
            old = replace(old, metric=self.score.metric)
        if not self._reads_as(new):
            columns = tuple(with_values_from(column, self._inputs[column.name]) for column in card.columns)
            old = replace(old, columns=columns, inputs=self._inputs)
        elif (settings, old.metric) == (cv.settings, new.metric):
            return cv
        again = MultiTask(old, cv.split)
        again.train(*settings, on_round)
        distil(again, on_round)
        return again.targets[0]

    def _last(self, time: Time) -> float:
        """The end of its own table. If the time is no input, its card does not tell, and its rows' hashes do."""
        if (forecast := self._incumbent.card.forecast) and forecast.time == time.column:
            return float(Grid(forecast).moments_at(np.array(forecast.last)))
        column = self._columns.get(time.column)
        if column and column.maximum is not None:
            return column.maximum
        return float(np.nanmax(time.values[self._may_know], initial=-np.inf))

    def _reads_as(self, dataset: Dataset) -> bool:
        """Whether it has the same inputs, and finds the same numbers in them."""
        kinds = {name: column.kind for name, column in self._columns.items()}
        numbers = (name for name, kind in kinds.items() if kind == "number")
        return kinds == {column.name: column.kind for column in dataset.columns} and all(
            np.array_equal(self._inputs[name], dataset.inputs[name], equal_nan=True) for name in numbers
        )

    def _knows(self, subjects: Subjects) -> Flags:
        """For each row, whether it has met the row's subject."""
        column = self._columns.get(subjects.id_column or "")
        if column and column.kind == "category":
            return np.array(list(map(cache(KINDS[column.kind].belonging(column)), self._inputs[column.name])))
        return np.isin(subjects.codes, subjects.codes[self._may_know])
