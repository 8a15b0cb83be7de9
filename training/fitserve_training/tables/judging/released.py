"""The released version, facing the new table: what it knows of it, and how it does on it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.score import Score, UseScore
from fitserve_core.wire import as_tensor
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.arrays import Flags, Floats
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.graph import MEMBERS
from fitserve_training.tables.fitting.trials import Trials
from fitserve_training.tables.splits.identity import were_learnt
from fitserve_training.tables.splits.split import Use

_CHUNK_ROWS = 8192


class Released:
    def __init__(self, incumbent: Incumbent, score: Score, dataset: Dataset, inputs: dict[str, NDArray[Any]]) -> None:
        """`inputs` are the dataset's rows as that version reads them."""
        self.version, self.score, self.name = incumbent.version, score, f"version {incumbent.version}"
        self._incumbent, self._dataset, self._inputs = incumbent, dataset, inputs
        time, subjects = dataset.structure.time, dataset.structure.subjects
        columns = {column.name: column for column in incumbent.card.columns}
        learnt = were_learnt(inputs, incumbent.folder, or_edited=True)
        self._may_know = np.ones(len(dataset.answers), bool) if learnt is None else learnt

        self.is_familiar = np.zeros(len(dataset.answers), bool) if learnt is None else learnt
        """The rows of its own table, or of that table's period."""
        self.span = 0.0
        """The time that its own table spans, if its card tells."""
        if time:
            self._last_time = float(np.nanmax(time.values[self._may_know], initial=-np.inf))
            if (column := columns.get(time.column)) and column.minimum is not None and column.maximum is not None:
                self._last_time, self.span = column.maximum, column.maximum - column.minimum
            self.is_familiar = time.values <= self._last_time

        self._knows_subject = np.ones(len(dataset.answers), bool)
        if subjects:
            self._knows_subject = np.isin(subjects.codes, subjects.codes[self._may_know])
            if (named := columns.get(subjects.id_column or "")) and named.categories:
                self._knows_subject = np.array(list(map(set(named.categories).__contains__, inputs[named.name])))

    def is_fair_test(self, use: Use) -> Flags:
        """The rows that are unseen, no nearer in time and as much strangers to it as to the new version's trial."""
        time, subjects = self._dataset.structure.time, self._dataset.structure.subjects
        fair = time.values[use.rows] - use.horizon >= self._last_time - 1e-6 if time else ~self._may_know[use.rows]
        return np.asarray(fair & (self._knows_subject[use.rows] != (use.kind == "group")) if subjects else fair)

    def stated(self, use: Use) -> UseScore | None:
        """Its error on its own table in that use. Random rows are the easiest, so its headline bounds theirs."""
        score = self.score
        if score.metric != self._dataset.metric:
            return None
        headline = UseScore("random", score.error, score.standard_error or 0.0, score.rows, {})
        return next((each for each in (*score.uses, headline) if each.split == use.kind), None)

    def predictions(self, use: Use) -> Floats:
        """As served, but by one member for each row, as the new version's are."""
        predictions = []
        for chunk in np.array_split(np.arange(len(use.rows)), len(use.rows) // _CHUNK_ROWS + 1):
            tensors = {name: as_tensor(cells[use.rows[chunk]]) for name, cells in self._inputs.items()}
            members = self._incumbent.model.run(tensors, MEMBERS)[MEMBERS]
            predictions.append(members[np.arange(len(chunk)), use.trials[chunk] % members.shape[1]])
        return np.concatenate(predictions)

    def refitted(self, trials: Trials, on_round: Callable[[], object]) -> Trials:
        """Its spec, fitted on the same split of this table as it reads it. The same spec would give the same trials."""
        card, new = self._incumbent.card, trials.dataset
        settings = tuple(layer.size for layer in card.layers[:-1]), int(card.spec.get("seed", 0))
        old = new
        if self.score.metric != "loss" and (self.score.metric != "rmsle" or new.answers.min() >= 0):
            old = replace(old, metric=self.score.metric)
        kinds = [{column.name: column.kind for column in columns} for columns in (card.columns, new.columns)]
        numbers = [name for name, kind in kinds[0].items() if kind == "number"]
        if kinds[0] != kinds[1] or not all(np.array_equal(self._inputs[n], new.inputs[n], True) for n in numbers):
            old = replace(old, columns=card.columns, inputs=self._inputs)
        elif (settings, old.metric) == (trials.settings, new.metric):
            return trials
        again = Trials(old, trials.split)
        again.train(*settings, on_round)
        return again
