"""Reading a request whose body is a table, as CSV or a workbook, and writing it back with its predictions.

The reader and the writer are imported by the first such request, since pyarrow would slow every start of a gateway.
"""

import io
from typing import Any

from fitserve_core.errors import Detail, InputError, LimitError
from fitserve_core.limits import MAX_DETAILS, MAX_ROWS
from fitserve_core.model.card import Card, Reading
from fitserve_core.rows.added import added_columns, prediction_columns
from fitserve_core.rows.batches import ChunkReader, wanted_names
from fitserve_core.rows.schema import Schema
from fitserve_core.tables.reading.advice import without_options
from fitserve_core.tables.reading.chunks import Chunk, SkipSummary

MAX_CELLS = 5_000_000
MAX_LINES = 5 * MAX_ROWS
"""Blank lines and the lines within a cell count too."""
MAX_CHARACTERS = 64_000_000
"""In all the cells. A workbook stores a repeated text once, so its size does not bound them."""
_SUMMARY_NOTICES = 8


class CsvRows:
    """The checked rows of such a request. `batch` goes to the model, and `scored` writes the reply."""

    def __init__(self, card: Card, reader: ChunkReader, rows: Chunk) -> None:
        self._card, self._reader, self._rows = card, reader, rows
        batch, self._notices = reader.read(rows)
        self._added: list[str] = []
        self._delimiter = ","
        table = reader.table
        title = [f"what stands above the header, which is on line {table.header_line}"] if table.has_title else []
        phrases = title + SkipSummary(rows.skipped).phrases(table.source)
        skipped = [Detail(None, None, f"skipped: {phrase}") for phrase in phrases]
        self.batch = batch._replace(notices=[*skipped, *reader.dropped_units(), *batch.notices][:MAX_DETAILS])

    def scored(self, predictions: Any) -> bytes:
        """The request's table with the added columns, in UTF-8."""
        from fitserve_core.tables.writing.csv import CsvWriter

        file, predicted = io.BytesIO(), prediction_columns(predictions, self._card.targets)
        added = added_columns(self._card, predicted, self._notices, len(self._rows))
        writer = CsvWriter(self._reader.table, file, self._reader.decimal_mark(self._rows))
        writer.begin(added)
        writer.append(writer.encode(self._rows, added))
        self._added, self._delimiter = list(writer.names.values()), writer.delimiter
        return file.getvalue()

    def raw_column(self, name: str) -> list[Any] | None:
        """The caller's own cells under `name`, which need not be an input, for each predicted row."""
        cells = self._reader.cells_under(name, self._rows)
        return None if cells is None else list(cells)

    def summary(self) -> dict[str, Any]:
        """What a page needs to say about the table that `scored` has given."""
        notices = [
            {
                "row": each.row,
                "line": None if each.row is None else int(self._rows.lines[each.row]),
                "field": each.field,
                "message": each.message[:200],
            }
            for each in self.batch.notices[:_SUMMARY_NOTICES]
        ]
        return {
            "rows": len(self._rows),
            "skipped": len(self._rows.skipped),
            "doubted": len({row for notice in self._notices for row in notice.rows}),
            "notices": notices,
            "added": self._added,
            "delimiter": self._delimiter,
        }


@without_options()
def read_csv(card: Card, schema: Schema, body: bytes, charset: str | None = None) -> CsvRows:
    """Parse and check a request's body, whose declared encoding is `charset`. Raises InputError."""
    from fitserve_core.tables.reading.files import body_source

    # Counting is quick, and bounds the work of everything that follows for CSV.
    if max(body.count(b"\n"), body.count(b"\r")) > MAX_LINES:
        raise _too_many_rows()
    if max(map(body.count, b",;\t|:")) > MAX_CELLS:
        raise _too_many_cells()
    source = body_source(body, wanted_names(card), card.reading, charset)
    # A caller counts on one prediction for each row, so a row of words is an error, and never taken for units.
    reader = ChunkReader(card, schema, source, Reading(), strict=True)
    chunks, rows, cells, characters = [], 0, 0, 0
    for chunk in reader.table.chunks():
        chunks.append(chunk)
        rows, cells = rows + len(chunk), cells + len(chunk.block) * len(reader.table.names)
        characters += 0 if source.delimiter else sum(column.size for column in chunk.block.columns)
        if characters > MAX_CHARACTERS:
            raise LimitError(f"a request's cells hold at most {MAX_CHARACTERS:,} characters")
        if rows > MAX_ROWS:
            raise _too_many_rows()
        if cells > MAX_CELLS:
            raise _too_many_cells()
    if not rows:
        raise InputError("the CSV has a header but no rows")
    return CsvRows(card, reader, Chunk.joined(chunks))


def _too_many_rows() -> LimitError:
    return LimitError(f"a request holds at most {MAX_ROWS:,} rows; score a larger file with `fitserve predict --file`")


def _too_many_cells() -> LimitError:
    return LimitError(f"a CSV request holds at most {MAX_CELLS:,} cells")
