"""The interface of a kind of column: how it is recognised, parsed, described, validated and binned for drift."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import Column
from fitserve_core.tables.columns.bins import Bins
from fitserve_core.tables.columns.field import Field
from fitserve_core.tables.columns.sample import Sample
from fitserve_core.tables.reading.cells import Cell, quote
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.locale import Locale, Markers
from fitserve_core.tables.reading.zones import Zone, guess_zone

Json = dict[str, Any]
Lines = Sequence[int] | NDArray[np.int64]
EMPTY, CONSTANT = "empty", "the same in every row"


class RawColumn(NamedTuple):
    """A column's cells as a file has them: all of them, or a chunk's."""

    column: Column
    """The card's. In training it has only a name and a kind."""
    cells: Cells
    lines: Lines
    locale: Locale

    @property
    def is_training(self) -> bool:
        """Whether the column is still to be described, so that its conventions must come from its own cells."""
        return self.column.minimum is None

    def zone(self) -> Zone:
        """The zone in which to read the column's times. Training takes it from the cells."""
        if not self.is_training:
            return self.column.zone
        if self.column.name not in self.locale.zones:
            self.locale.zones[self.column.name] = guess_zone(self.cells.distinct)
        return self.locale.zones[self.column.name]

    def place(self, cell: Cell) -> str:
        """Where a cell first stands in the file, and its text, for an error."""
        source, line = self.locale.source, self.lines[int(self.cells.where(lambda each: each == cell).argmax())]
        return f"{source.name}, {source.place(line)}, column {quote(self.column.name)}: {quote(cell)}"


class Description(NamedTuple):
    """What training finds in a column: its entry on the card, its values, and a note for the report."""

    column: Column
    values: NDArray[Any]
    """As the model is to get them."""
    note: str


class Kind(ABC):
    """One kind of column, such as numbers or dates.

    A value below is a cell as the model takes it: a float with NaN for missing, or a string with "" for missing.
    """

    dtype = "string"
    noun: str
    """Completes "expected ..." where a cell cannot be parsed."""

    @abstractmethod
    def recognises(self, sample: Sample) -> bool:
        """Whether a column of a training table is of this kind. No kind before it in `ColumnKind` has claimed it."""

    @abstractmethod
    def parse(self, raw: RawColumn) -> dict[Cell, Any]:
        """The value of each distinct cell that has one. Raises InputError if a cell is ambiguous."""

    def parse_plain(self, raw: RawColumn) -> NDArray[Any] | None:
        """The fast path: each row's number, with NaN where `parse` would give none. None if the cells need `parse`."""
        return None

    def is_verbatim(self, cells: Cells) -> bool:
        """The fast path for strings: whether `parse` is certain to give each cell as it is written."""
        return False

    @abstractmethod
    def describe(self, name: str, values: NDArray[Any], locale: Locale) -> Description | str:
        """The description of a training column that has values, or the reason to leave it out."""

    @abstractmethod
    def field(self, column: Column) -> Field:
        """The validator of callers' values for this column."""

    @abstractmethod
    def schema(self, column: Column) -> Json:
        """The JSON Schema of what `field` takes. A value unlike training's gets a notice, so it is allowed."""

    @abstractmethod
    def bins(self, column: Column, rows: int) -> Sequence[Bins]:
        """The column's histograms for drift, where training had `rows` rows. Explanations sample from the first."""

    @abstractmethod
    def made_up(self, column: Column, share: float) -> float | str:
        """A synthetic value near the quantile `share` of training's values, from the card's statistics alone."""

    def belonging(self, column: Column) -> Callable[[str], bool]:
        """A test of whether clean text, alone in its row, may be a value of the column. If not, it is a heading."""
        return lambda text: self.recognises(Sample(Cells.of([text]), Markers(())))

    def as_json(self, value: Any) -> Any:
        """What a caller sends for a value."""
        return None if value == "" else value


def is_missing(values: NDArray[Any]) -> NDArray[np.bool_]:
    """For each value, whether it is missing: NaN or ""."""
    return np.asarray(values == "" if values.dtype == object else np.isnan(values))


def is_constant(values: NDArray[Any]) -> bool:
    """Whether all values are equal. It is false if any is NaN."""
    return bool((values == values[0]).all())
