"""Parsing the columns of a training table. If it is stacked from several files, each keeps its own locale."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fitserve_core.errors import InputError
from fitserve_core.model.card import Column, ColumnKind, Reading
from fitserve_core.tables.columns.kind import Lines
from fitserve_core.tables.columns.reader import CellReader, Values
from fitserve_core.tables.reading.cells import quote
from fitserve_core.tables.reading.column import Cells
from fitserve_training.tables.raw_table import LINES_PER_FILE, RawTable, rows_of_file


class TableReader(CellReader):
    """A `CellReader` for a stacked table, whose columns have these `kinds` by position.

    Its own locale is the first file's, which the card keeps.
    """

    def __init__(self, table: RawTable, kinds: Mapping[int, ColumnKind], options: Reading, trained: Reading) -> None:
        def scan(number: int, kind: ColumnKind) -> Iterator[tuple[str, Cells]]:
            rows = rows_of_file(table.lines, number)
            return ((table.names[at], table.columns[at][rows]) for at in kinds if kinds[at] == kind)

        super().__init__(table.source, options, trained, partial(scan, 0))
        first = self.reading([])  # This settles the locale while the table has all its rows.
        self._later = []
        for number, source in enumerate(table.sources[1:], 1):
            # The first file's locale only decides what a later file's own cells leave open.
            decimal = first.decimal if source.delimiter == first.delimiter else None
            fallback = Reading(decimal=decimal, day_first=first.day_first, missing=(*options.missing, *trained.missing))
            self._later.append(CellReader(source, Reading(), fallback, partial(scan, number)))

    def read(self, column: Column, cells: Cells, lines: Lines) -> Values:
        if not self._later:
            return super().read(column, cells, lines)
        rows = rows_of_file(lines, 0)
        first, unparsed = super().read(column, cells[rows], lines[rows])
        arrays = [first]
        for number, reader in enumerate(self._later, 1):
            rows = rows_of_file(lines, number)
            reader.zones = self.zones
            values = reader.read(column, cells[rows], np.mod(lines[rows], LINES_PER_FILE))
            if column.kind == "number":
                self._check_units(column.name, first, reader, values.array)
            arrays.append(values.array)
            unparsed += [rows.start + row for row in values.unparsed]
        return Values(np.concatenate(arrays), unparsed)

    def _check_units(self, name: str, first: NDArray[Any], reader: CellReader, later: NDArray[Any]) -> None:
        """A plain number goes with any unit, except that 45 does not go with 45%."""
        units = self.units.get(name), reader.units.get(name)
        sizes = [np.abs(each[~np.isnan(each)]).max(initial=0) for each in (first, later)]
        are_percentages = units.count("%") == 1 and sizes[units[0] == "%"] > max(1, 10 * sizes[units[0] != "%"])
        if (all(units) and units[0] != units[1]) or are_percentages:
            raise InputError(
                f"Column {quote(name)} is in {units[0] or 'plain numbers'} in {self.source.name}, and in "
                f"{units[1] or 'plain numbers'} in {reader.source.name}. Give it one unit."
            )
