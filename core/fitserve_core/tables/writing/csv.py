"""Writing a scored table as CSV in UTF-8, with texts escaped against formula injection.

Arrow joins the columns into lines. Its own CSV writer would put quotes around every text, and so change a file's cells.
"""

import codecs
import re
from collections.abc import Callable, Iterable
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray
from pyarrow import compute

from fitserve_core.tables.buffers import TEXT, Array, content_of, from_numpy, from_texts
from fitserve_core.tables.reading.arrow_cells import ArrowCells
from fitserve_core.tables.reading.chunks import Table
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.writing.writer import Writer

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"\s*[-+][\d.,]+(?:[eE][-+]?\d+)?%?\s*")


def as_text(text: str) -> str:
    """`text`, with an apostrophe in front if a spreadsheet would otherwise run it as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


class CsvWriter(Writer):
    """Writes CSV with the table's own separator, unless `delimiter` is given. `marked` adds a byte-order mark."""

    def __init__(
        self, table: Table, file: BinaryIO, decimal: str | None, delimiter: str | None = None, *, marked: bool = False
    ) -> None:
        super().__init__(table, file, decimal if table.source.delimiter else ".")
        self.delimiter = delimiter or (table.source.delimiter or "").strip(" ") or ","
        """A comma takes the place of spaces, which cannot mark an empty cell."""
        file.write(codecs.BOM_UTF8 if marked else b"")

    def append(self, encoded: memoryview) -> None:
        self._file.write(encoded)

    def finish(self) -> None:
        """Each chunk was written whole."""

    def _begin(self, header: list[str]) -> None:
        names = [self._texts(Cells.of([name]), str) for name in self.names.values()]
        self.append(self._encode([Cells.of([name]) for name in header], names))

    def _encode(self, own: list[Cells], added: Iterable[Array]) -> memoryview:
        """A CSV file's cells stay as written. Text that was safe in another format must stay safe here."""
        escape = str if (self._table.source.delimiter or " ") != " " else as_text
        *columns, last = [self._texts(cells, escape) for cells in own] + list(added)
        delimiter, nothing, line_end = from_texts([self.delimiter, "", "\r\n"])
        last = compute.binary_join_element_wise(last, line_end, nothing, null_handling="replace")
        return content_of(compute.binary_join_element_wise(*columns, last, delimiter, null_handling="replace"))

    def _spell(self, values: NDArray[Any]) -> Array:
        """Numbers are spelled as in a JSON reply, apart from the decimal mark."""
        if values.dtype == object:
            return self._texts(Cells.of(values.tolist()), as_text)
        text = orjson.dumps(np.ascontiguousarray(values), option=orjson.OPT_SERIALIZE_NUMPY).decode()[1:-1]
        numbers = compute.split_pattern(from_texts([text]), ",").values[: len(values)]
        if self._decimal == ",":
            numbers = compute.replace_substring(numbers, ".", ",")
        return self._texts(ArrowCells(numbers), str) if self._decimal == self.delimiter else numbers

    def _texts(self, cells: Cells, escape: Callable[[str], str]) -> Array:
        """A column as it is to stand in the file."""
        if isinstance(cells, ArrowCells) and cells.is_text and escape is str and not self._needs_quotes(cells.text):
            return cells.array.cast(TEXT)
        distinct, codes = cells.encoded()
        texts = [escape(cell) if isinstance(cell, str) else str(cell) for cell in distinct]
        if self._needs_quotes("".join(texts)):
            texts = list(map(self._quoted, texts))
        return from_texts(texts).take(from_numpy(codes))

    def _quoted(self, text: str) -> str:
        return '"' + text.replace('"', '""') + '"' if self._needs_quotes(text) else text

    def _needs_quotes(self, text: str) -> bool:
        return self.delimiter in text or '"' in text or "\n" in text or "\r" in text
