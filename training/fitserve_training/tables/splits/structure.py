"""How a table's rows depend on each other: through time, through subjects, through both or not at all."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitserve_core.model.card import ColumnKind
from fitserve_core.model.score import figure
from fitserve_core.tables.reading.cells import plural
from fitserve_training.tables.arrays import Floats, Indices, codes_of, count_of, turn_of

FOLDS = 5
"""The usual number for cross-validation: each model then learns from four fifths of the rows."""
NEARLY_ALL = 0.8
"""The share that a pattern has to hold for. Real tables have some gaps, late entries and series that start again."""


@dataclass(frozen=True, eq=False)
class Candidate:
    """A column that may hold the time or name subjects, whether or not it is an input. It is in the file's order."""

    name: str
    kind: ColumnKind
    values: Floats
    """Dates are days and texts are codes. NaN is missing."""
    is_input: bool

    @cached_property
    def codes(self) -> Indices:
        return codes_of(self.values)

    @property
    def is_ordered(self) -> bool:
        """Whether close values mean similar things, as they do not for categories."""
        return self.kind in ("number", "date", "time")

    @cached_property
    def is_whole(self) -> bool:
        return not np.nanmax(self.values % 1, initial=0)


@dataclass(frozen=True)
class Time:
    """The column that says when each row happened."""

    column: str
    values: Floats
    """NaN where a row has none."""
    is_date: bool
    why: str

    def take(self, rows: Indices) -> "Time":
        return replace(self, values=self.values[rows])

    @property
    def span(self) -> float:
        return float(np.nanmax(self.values) - np.nanmin(self.values))

    def spell(self, value: float) -> str:
        """A time as text: an ISO date, or the number itself."""
        return str(np.datetime64(int(np.floor(value)), "D")) if self.is_date else f"{value:.15g}"

    def spell_duration(self, length: float) -> str:
        """The difference of two times as text. That of dates is in days, hours or minutes."""
        if not self.is_date:
            return figure(length)
        if length >= 2:
            return plural(round(length), "day")
        return plural(round(length * 24), "hour") if length * 24 >= 2 else plural(round(length * 24 * 60), "minute")


@dataclass(frozen=True)
class Subjects:
    """Groups of rows, such as patients or shops, whose errors are larger when the whole group is new to the model."""

    columns: tuple[str, ...]
    """The column that names a subject, or those that tell subjects apart."""
    codes: Indices
    progress: Floats
    """The share of its subject's rows that come before each row in the file."""
    id_column: str | None
    """The column, if it is an input that only names subjects and says nothing about a new one."""
    why: str
    leads: bool
    """Whether the model is expected to meet new subjects, so that their error is the headline."""

    @staticmethod
    def of(columns: tuple[str, ...], codes: Indices, id_column: str | None, why: str, leads: bool = True) -> "Subjects":
        """The subjects given by `codes`, one for each row in the file's order, with `progress` computed from them."""
        return Subjects(columns, codes, turn_of(codes) / np.maximum(count_of(codes) - 1, 1), id_column, why, leads)

    def take(self, rows: Indices) -> "Subjects":
        return replace(self, codes=self.codes[rows], progress=self.progress[rows])


@dataclass(frozen=True)
class Structure:
    """A table's time and its subjects. Without either, its rows are independent."""

    time: Time | None = None
    subjects: Subjects | None = None

    @property
    def order(self) -> Floats | Indices | None:
        """Each row's time, or else its subject if new ones are expected. Sorting by it brings related rows together."""
        if self.time:
            return self.time.values
        return self.subjects.codes if self.subjects and self.subjects.leads else None

    def take(self, rows: Indices) -> "Structure":
        return Structure(self.time and self.time.take(rows), self.subjects and self.subjects.take(rows))
