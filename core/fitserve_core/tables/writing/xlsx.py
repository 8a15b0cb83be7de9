"""Writing a scored table as a workbook of one sheet, with openpyxl's streaming writer."""

import math
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
from openpyxl.cell import WriteOnlyCell
from openpyxl.writer.excel import ExcelWriter

from fitserve_core.errors import LimitError
from fitserve_core.tables.buffers import Array
from fitserve_core.tables.reading.cells import Cell
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.dates import parse_iso
from fitserve_core.tables.writing.writer import Writer

MAX_ROWS, MAX_COLUMNS, MAX_CHARACTERS = 1_048_576, 16_384, 32_767
_MOMENT = re.compile(r"(?:19|2\d)\d\d-\d\d-\d\d(?: \d\d:\d\d:\d\d)?")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_ADVICE = "Give the scored table a name in .csv or .parquet."


class XlsxWriter(Writer):
    """Writes numbers and dates as such, and all else as text. Raises LimitError past Excel's limits."""

    _sheet: Any = None

    def _begin(self, header: list[str]) -> None:
        width = len(header) + len(self.names)
        if width > MAX_COLUMNS or self._table.source.declared_cells >= MAX_ROWS * len(header):
            raise self._too_large()
        self._book = openpyxl.Workbook(write_only=True)
        self._sheet, self._rows = self._book.create_sheet("Scored"), 1
        self._sheet.freeze_panes = "A2"
        self._sheet.append(list(map(self._text, [*header, *self.names.values()])))

    def _encode(self, own: list[Cells], added: Iterable[Array]) -> list[tuple[tuple[Cell, ...], tuple[Any, ...]]]:
        cells = zip(*(cells.mapped(self._typed).tolist() for cells in own), strict=True)
        return list(zip(cells, zip(*(array.to_pylist() for array in added), strict=True), strict=True))

    def append(self, encoded: Any) -> None:
        for cells, added in encoded:
            self._rows += 1
            if self._rows > MAX_ROWS:
                raise self._too_large()
            self._sheet.append([*map(self._own, cells), *map(self._cell, added)])

    def finish(self) -> None:
        # Workbook.save leaves its archive open on a full disk, which prints a traceback when it is collected.
        with ZipFile(self._file, "w", ZIP_DEFLATED) as archive:
            ExcelWriter(self._book, archive).save()

    def release(self) -> None:
        if self._sheet is not None and not self._sheet.closed:
            self._sheet.close()

    def _own(self, value: Any) -> Any:
        if isinstance(value, str) and _MOMENT.fullmatch(value) and (iso := parse_iso(value)):
            return datetime.fromisoformat(iso) if " " in value else datetime.fromisoformat(iso).date()
        return self._cell(value)

    def _cell(self, value: Any) -> Any:
        """A number as it is, or as text if a spreadsheet cannot hold it: that keeps 15 digits, and has no infinity."""
        fits = abs(value) < 10**15 if isinstance(value, int) else isinstance(value, float) and math.isfinite(value)
        return value if fits or value is None else self._text(str(value))

    def _text(self, text: str) -> Any:
        """A cell that is typed as text, so that it cannot run as a formula."""
        if len(text) > MAX_CHARACTERS:
            raise LimitError(f"A workbook's cell holds at most {MAX_CHARACTERS:,} characters. {_ADVICE}")
        if not text:
            return None
        cell = WriteOnlyCell(self._sheet, _NOT_IN_XML.sub(lambda found: f"_x{ord(found[0]):04X}_", text))
        cell.data_type = "s"
        return cell

    def _too_large(self) -> LimitError:
        return LimitError(f"A workbook holds at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns. {_ADVICE}")
