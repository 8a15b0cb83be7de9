"""The released version's losses beside the new one's, on rows that neither learnt from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.report import Comparison
from fitserve_training.fitted import Incumbent
from fitserve_training.tables.arrays import Flags, Floats
from fitserve_training.tables.dataset import Dataset
from fitserve_training.tables.fitting.graph import MEMBERS_SIGNATURE
from fitserve_training.tables.fitting.trials import Trials
from fitserve_training.tables.judging.findings import Finding, Findings
from fitserve_training.tables.splits.identity import were_learnt
from fitserve_training.tables.splits.split import Use

FEWEST_ROWS = 10
_PLENTY = 0.5
_CHUNK_ROWS = 8192


@dataclass(frozen=True)
class Duel:
    use: Use
    new: Losses
    released: Losses
    refitted: bool

    def summary(self, version: int) -> Comparison:
        return Comparison(
            version, self.use.kind, len(self.use.rows), self.new.error, self.released.error, self.refitted
        )


class Memory:
    """What the released version knows of the new table."""

    def __init__(self, dataset: Dataset, released: Incumbent) -> None:
        self._dataset = dataset
        inputs = dataset.as_released
        self.learnt = were_learnt(inputs, released.folder, or_edited=True) if inputs else None
        """The rows that it learnt from, or None if there is no telling."""
        columns, time = {column.name: column for column in released.card.columns}, dataset.structure.time
        self.last_time = np.inf
        if time and time.column in columns and (maximum := columns[time.column].maximum) is not None:
            self.last_time = maximum
        elif time and self.learnt is not None:
            self.last_time = float(np.nanmax(time.values[self.learnt], initial=-np.inf))
        self.is_familiar = np.zeros(len(dataset.answers), bool) if self.learnt is None else self.learnt
        """The rows of its own table, or of that table's period."""
        if time:
            self.is_familiar = time.values <= self.last_time

        subjects = dataset.structure.subjects
        self._knows_subject = np.ones(len(dataset.answers), bool)
        if subjects and dataset.as_released and self.learnt is not None:
            self._knows_subject = np.isin(subjects.codes, subjects.codes[self.learnt])
            if named := columns.get(subjects.id_column or ""):
                known = set(named.categories)
                self._knows_subject |= [name in known for name in dataset.as_released[named.name]]

    def is_fair_test(self, use: Use) -> Flags:
        """The rows that are unseen, no nearer in time and as much strangers to it as to the new version's trial."""
        time, subjects = self._dataset.structure.time, self._dataset.structure.subjects
        if time:
            origins = time.values[use.rows] - use.horizon
            fair = origins >= self.last_time - 1e-6
        else:
            fair = np.zeros(len(use.rows), bool) if self.learnt is None else ~self.learnt[use.rows]
        return np.asarray(fair & (self._knows_subject[use.rows] != (use.kind == "group")) if subjects else fair)


def duels(findings: Findings, released: Incumbent, memory: Memory, refit: Callable[[], Trials]) -> list[Duel]:
    """As served, on fresh rows. Where those are scarce, also by its spec, fitted again on the same split."""
    served = [duel for each in findings.all if (duel := _as_served(findings.dataset, each, released, memory))]
    if any(len(duel.use.rows) >= _PLENTY * len(findings.leading.use.rows) for duel in served):
        return served
    again = refit()
    return served + [
        Duel(each.use, each.losses, each.losses_of(again.predictions(each.use)), refitted=True) for each in findings.all
    ]


def _as_served(dataset: Dataset, finding: Finding, released: Incumbent, memory: Memory) -> Duel | None:
    """One member stands for each version, as one does in every figure."""
    fair, inputs = memory.is_fair_test(finding.use), dataset.as_released
    if inputs is None or fair.sum() < FEWEST_ROWS:
        return None
    use = finding.use.only(fair)
    predictions: list[Floats] = []
    for chunk in np.array_split(np.arange(len(use.rows)), len(use.rows) // _CHUNK_ROWS + 1):
        tensors = {name: _as_tensor(cells[use.rows[chunk]]) for name, cells in inputs.items()}
        members = released.model.run(tensors, MEMBERS_SIGNATURE)["members"]
        predictions.append(members[np.arange(len(chunk)), use.trials[chunk] % members.shape[1]])
    losses = Losses.of(dataset.metric, dataset.answers[use.rows], np.concatenate(predictions))
    return Duel(use, finding.losses.only(fair), losses, refitted=False)


def _as_tensor(cells: Floats) -> Floats:
    return np.array(list(map(str.encode, cells)), object) if cells.dtype == object else cells
