"""Reading the ground truth from a table, in the same way as training read its target."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Column, ColumnKind, Reading, Target
from fitserve_core.model.heads import Classes, head_of
from fitserve_core.tables.columns.kind import is_missing
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading.advice import AmbiguousInputError
from fitserve_core.tables.reading.cells import quote
from fitserve_core.tables.reading.chunks import Chunk, Table
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.names import locate, suggest
from fitserve_core.tables.reading.source import Source


class TableFile(NamedTuple):
    """A file, or a DataFrame's rows in its place, with the user's options for reading it."""

    path: Path | Source
    options: Reading
    sheet: str | None = None

    def source(self, wanted: Sequence[str], trained: Reading) -> Source:
        """Open the file.

        `wanted` are names that its header should have, and `trained` is how training read its table.
        """
        if isinstance(self.path, Source):
            return self.path
        from fitserve_core.tables.reading.files import file_source  # A gateway starts without pyarrow.

        return file_source(self.path, wanted, encoding=self.options.encoding, sheet=self.sheet, trained=trained)


class NoGroundTruthError(InputError):
    """A table has no true values for a target. Of several targets, the others can still be measured."""


def target_of(name: str, card: Card) -> Target:
    """The target of the model `name`. Raises InputError if it has none."""
    if card.target is None:
        raise InputError(f"{name} has no target to set against true values. `add --data --target` gives it one.")
    return card.target


def position_of(name: str, table: Table) -> int | None:
    """The index of the one column with this name, or None. Raises InputError if there are several."""
    match locate([name], table.names)[name]:
        case []:
            return None
        case [position]:
            return position
    raise InputError(f"{table.name} has several columns named {quote(name)}. Rename all but one.")


class GroundTruthReader:
    """Reads a table's column of true values, chunk by chunk, with the unit and spellings that the card knows."""

    def __init__(self, target: Target, card: Card, table: Table, options: Reading) -> None:
        if (position := position_of(target.name, table)) is None:
            advice = suggest(target.name, table.names)
            raise NoGroundTruthError(f"{table.name} has no column {quote(target.name)} with the true values. {advice}")
        self._table, self._position, self._classes = table, position, Classes(target.classes)
        self._column = Column(target.name, head_of(target).column_kind, minimum=0)
        self._reader = CellReader(table.source, options, card.reading, self._survey)
        self._numbers = [target.name, *(column.name for column in card.columns if column.kind == "number")]
        self._weight = position_of(card.weight, table) if card.weight else None

    def read(self, chunk: Chunk) -> NDArray[Any]:
        """Numbers with NaN for missing, or labels in the model's spelling with "" for missing."""
        cells = chunk.column(self._position)
        values, unparsed = self._reader.read(self._column, cells, chunk.lines)
        if unparsed:
            place = f"{self._table.name}, {self._table.source.place(chunk.lines[unparsed[0]])}"
            fault = f"{place}: expected a number for {quote(self._column.name)}, got {quote(cells[unparsed[0]])}."
            raise AmbiguousInputError(f"{fault} If it means missing, empty the cell.", "name it with --missing")
        return np.array(list(map(self._classes.spelling, values)), object) if values.dtype == object else values

    def weights(self, chunk: Chunk, values: NDArray[Any]) -> NDArray[np.float64] | None:
        """The weight of each row, or 0 where `read` gave no value. None unless the card and the table have weights."""
        if (at := self._weight) is None:
            return None
        name, cells = self._table.names[at], chunk.column(at)
        weights = np.where(is_missing(values), 0, self._reader.read(Column(name, "number"), cells, chunk.lines).array)
        if len(bad := np.flatnonzero(~(weights >= 0))):
            place = f"{self._table.name}, {self._table.source.place(chunk.lines[bad[0]])}"
            raise InputError(f"{place}: expected a weight of 0 or more for {quote(name)}, got {quote(cells[bad[0]])}.")
        return weights

    def _survey(self, kind: ColumnKind) -> Iterator[tuple[str, Cells]]:
        """Yield the cells of the target and the numeric inputs, which are all evidence for the decimal mark."""
        places = {name: found[0] for name, found in locate(self._numbers, self._table.names).items() if found}
        for chunk in self._table.chunks():
            yield from ((name, chunk.column(at)) for name, at in places.items())
