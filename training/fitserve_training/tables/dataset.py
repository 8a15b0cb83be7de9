"""The `Dataset` that fitting starts from: typed inputs, targets, and how the rows are related."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.evaluation.losses import Losses
from fitserve_core.model.card import Column, Reading, Target
from fitserve_core.model.heads import Head, head_of
from fitserve_core.model.report import ColumnNote
from fitserve_core.model.score import Metric
from fitserve_training.series.recognition import Layout
from fitserve_training.tables.arrays import Flags, Floats, Indices, Keys, take
from fitserve_training.tables.splits.identity import copy_keys
from fitserve_training.tables.splits.structure import Structure


class TargetColumn(NamedTuple):
    """One of several targets, with an entry for each row of the dataset."""

    target: Target
    values: NDArray[Any]
    """A row that is not `known` has a filler, which no fit or figure uses."""
    known: Flags
    metric: Metric


@dataclass(frozen=True)
class Dataset:
    """A table that is ready to fit: its typed inputs and targets, its structure, and how it was read.

    Of several targets, `target`, `targets` and `metric` are the first one's, fillers included. Whatever fits or judges
    a target takes its own dataset from `by_target`.
    """

    columns: tuple[Column, ...]
    """The inputs, in the order that callers send them."""
    inputs: dict[str, NDArray[Any]]
    """Each input as the SavedModel takes it: float64, or an object array of str (see `Column`)."""
    target: Target
    targets: NDArray[Any]
    """The target of each row: float64, or an index into `target.classes`."""
    metric: Metric
    structure: Structure = field(default_factory=Structure)
    layout: Layout | None = None
    """Set if the rows are regular series, which are to be forecast."""
    lines: Indices | None = None
    """Where each row is in the user's files, as a number that `place` puts into words, such as "line 12"."""
    place: Callable[[int], str] = "line {}".format
    reading: Reading = field(default_factory=Reading)
    key: str | None = None
    notes: list[ColumnNote] = field(default_factory=list)
    """One for every column of the file."""
    remarks: list[str] = field(default_factory=list)
    """What else to tell the user before fitting. They may quote cells, so they are only printed."""
    left_out: list[str] = field(default_factory=list)
    """The rows of the file that are not here."""
    warnings: list[str] = field(default_factory=list)
    """What may make the figures untrue. The card keeps them, so they quote no cell."""
    as_released: dict[str, NDArray[Any]] | None = None
    """The rows as the released version reads them, if it can."""
    provisional_inputs: frozenset[str] = frozenset()
    """The inputs that stay only if they help."""
    several: tuple[TargetColumn, ...] = ()
    """All the targets, if there is more than one."""
    weight: str | None = None
    weights: Floats | None = None
    """The name of the column of weights, and how much each row counts, which is more than 0."""

    @cached_property
    def keys(self) -> Keys:
        """Copies of a row share theirs."""
        return copy_keys(self.inputs, self.head.decode(self.targets))

    @cached_property
    def head(self) -> Head:
        return head_of(self.target)

    @property
    def different_rows(self) -> int:
        """How many rows there are, with copies counted once."""
        return len(np.unique(self.keys))

    @property
    def total_weight(self) -> float:
        """How many rows there are, with each counted as often as a whole-number weight says."""
        return len(self.targets) if self.weights is None else float(self.weights.sum())

    @cached_property
    def by_target(self) -> list[tuple[Indices, "Dataset"]]:
        """For each target, the rows that have it, and the dataset of those rows with that target alone."""
        if not self.several:
            return [(np.arange(len(self.targets)), replace(self))]
        views: list[tuple[Indices, Dataset]] = []
        for target, values, known, metric in self.several:
            alone, rows = replace(self, target=target, targets=values, metric=metric, several=()), np.flatnonzero(known)
            views.append((rows, alone if known.all() else alone.take(rows)))
        return views

    def losses(self, rows: Indices, predictions: Floats) -> Losses:
        """The weighted losses of `predictions` for these rows."""
        return Losses.of(self.metric, self.targets[rows], predictions, take(self.weights, rows))

    def best_constant(self, rows: Indices | slice = slice(None)) -> Floats:
        """The one prediction with the least weighted error on these rows."""
        weights = None if self.weights is None else self.weights[rows]
        return self.head.best_constant(self.metric, self.targets[rows], weights)

    def sorted(self) -> "Dataset":
        """By hash, so that the order of the file's rows makes no difference beyond what the structure read in it."""
        ties = [each.values for each in self.several] + ([] if self.weights is None else [self.weights])
        return self.take(np.lexsort((*ties, self.targets, self.keys)))

    def take(self, rows: Indices) -> "Dataset":
        """The dataset with only these rows, in this order."""
        return replace(
            self,
            inputs={name: cells[rows] for name, cells in self.inputs.items()},
            targets=self.targets[rows],
            structure=self.structure.take(rows),
            lines=None if self.lines is None else self.lines[rows],
            as_released=self.as_released and {name: cells[rows] for name, cells in self.as_released.items()},
            several=tuple(each._replace(values=each.values[rows], known=each.known[rows]) for each in self.several),
            weights=take(self.weights, rows),
        )

    def without(self, name: str, why: str) -> "Dataset":
        """The dataset without the input `name`, and with `why` as that column's note."""
        return replace(
            self,
            columns=tuple(column for column in self.columns if column.name != name),
            inputs={each: cells for each, cells in self.inputs.items() if each != name},
            notes=[ColumnNote(name, "left out", why) if note.name == name else note for note in self.notes],
        )
