"""Reading CSV and its relatives with the csv module, or with pyarrow wherever a stretch of lines is clean.

The delimiter is sniffed from the first lines: the one that yields the most wanted names, then the most even rows.
"""

import csv
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import cast

from fitserve_core.errors import InputError
from fitserve_core.tables.buffers import from_texts
from fitserve_core.tables.reading.arrow_cells import ArrowCells
from fitserve_core.tables.reading.block import Block
from fitserve_core.tables.reading.cells import Cell
from fitserve_core.tables.reading.clean_csv import parse_clean
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.layout import count_names
from fitserve_core.tables.reading.names import loosely
from fitserve_core.tables.reading.numbers import is_amount
from fitserve_core.tables.reading.source import MAX_COLUMNS, Row, Source
from fitserve_core.tables.reading.text import Lines, Text

_DELIMITERS = "\t;|,"
"""In a tie the first wins, because commas also stand in text and numbers."""
_SAMPLE_LINES = 60
_FEW_LINES = 12
"""Up to this many, a call into Arrow costs more than the cells do in Python."""
_CHARACTERS_PER_COLUMN = 150_000
_MOST_CHARACTERS = 3_000_000
"""The size of the stretch of lines that is parsed at once."""
_DECLARATION = re.compile(r'"?sep=([\t;|, :])"?[\t;|,]*[\r\n]+', re.IGNORECASE)
_LONE_NUMBER = re.compile(r"[-\d.]*+,?\d*+\s*")


class DelimitedSource(Source):
    """The rows of a delimited `text`. The `wanted` column names help to find its delimiter."""

    def __init__(self, text: Text, wanted: Sequence[str]) -> None:
        self._text, self.name, self.encoding = text, text.name, text.encoding
        with closing(text.lines()) as lines:
            sample = [line for line in islice(lines, 20 * _SAMPLE_LINES) if not line.isspace()][:_SAMPLE_LINES]
        self.delimiter = self._delimiter = mark = _find_delimiter(sample, wanted)
        self._is_short = len(sample) <= _FEW_LINES
        # Spaces are kept as written, unless they hide the quote that opens a cell.
        self._spaced = mark == " " or re.search(rf'[{mark}] +"[^"{mark}\r\n]', "".join(sample)) is not None

    def rows(self) -> Generator[Row]:
        with self._text.open() as file:
            yield from self._parsed(Lines(self._text, file))

    def body(self, header_line: int, width: int) -> Generator[Row | Block]:
        if self._spaced or self._is_short or width == 1:
            yield from super().body(header_line, width)
            return
        with self._text.open() as file:
            lines = Lines(self._text, file)
            rows = self._parsed(lines)
            while lines.count < header_line:
                next(rows)
            while stretch := lines.stretch(min(_MOST_CHARACTERS, width * _CHARACTERS_PER_COLUMN)):
                self.done = self._text.done
                if parsed := parse_clean(stretch, self._delimiter, width, lines.count + 1):
                    lines.count += parsed[1]
                    yield parsed[0]
                else:
                    lines.put_back(stretch)
                    while lines.is_within_stretch:
                        yield next(rows)

    def column(self, cells: Sequence[Cell]) -> Cells:
        return Cells.of(cells) if self._is_short else ArrowCells(from_texts(cast(Sequence[str], cells)))

    def _parsed(self, lines: Lines) -> Iterator[Row]:
        """The csv module's rows. It reads no line before it needs it, so `lines` may move on between two rows."""
        texts = _aligned(lines) if self._delimiter == " " else lines
        reader = csv.reader(texts, delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True)
        while True:
            start, self.done = lines.count + 1, self._text.done
            try:
                cells = cast("list[Cell] | None", next(reader, None))
            except csv.Error:
                if lines.count > start:
                    raise self._unclosed(start) from None
                cells = self._forgiving(start, next(_aligned([lines.latest])) if texts is not lines else lines.latest)
            if cells is None:
                self.done = 1.0
                return
            yield start, cells

    def _forgiving(self, number: int, line: str) -> list[Cell]:
        """The cells of a line with text after a closing quote. Within one line, that cannot swallow other rows."""
        with suppress(csv.Error):
            cells = next(
                csv.reader([line.rstrip("\r\n") + "\n"], delimiter=self._delimiter, skipinitialspace=self._spaced)
            )
            if not cells[-1].endswith("\n"):
                return list(cells)
        raise self._unclosed(number)

    def _unclosed(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line}: a quote is not closed, or a cell is longer than "
            f'{csv.field_size_limit():,} characters. Inside quotes, write a quote as "".'
        )


def _find_delimiter(sample: list[str], wanted: Sequence[str]) -> str:
    if not sample:
        return ","
    if declared := _DECLARATION.fullmatch(sample[0]):
        return declared[1]
    if [loosely(sample[0])] == list(map(loosely, wanted)) and all(map(_LONE_NUMBER.fullmatch, sample[1:])):
        # Under a header of one name, a comma can only be a decimal mark.
        return ";" if "," in "".join(sample) else ","
    fits = {mark: _fit(sample, mark, wanted) for mark in _DELIMITERS}
    best = max(fits, key=fits.__getitem__)
    names, share = fits[best]
    spaced_names, spaced_share = _fit(list(_aligned(sample)), " ", wanted)
    is_one_column = count_names(wanted, sample[:1]) or (len(wanted) == 1 and all(map(is_amount, sample)))
    is_spaced = spaced_names > names or (spaced_names == names and (share < 0.5 or _are_numbers(sample)))
    if is_spaced and spaced_share > max(0.8, share - 0.1) and not is_one_column:
        return " "
    return best if share else ","


def _aligned(lines: Iterable[str]) -> Iterator[str]:
    """The lines with tabs as spaces and no padding at either end, for a table that spaces line up."""
    return (line.strip().replace("\t", " ") + "\n" for line in lines)


def _are_numbers(sample: list[str]) -> bool:
    """Whether each line starts with three numbers between spaces, so that a later tab or comma is no separator."""
    return all(re.match(r" *(?:[-+]?[\d.,]+ +){2}[-+]?[\d.,]+\s", line) and ", " not in line for line in sample)


def _fit(sample: list[str], delimiter: str, wanted: Sequence[str]) -> tuple[int, float]:
    """How many wanted names the header has under this delimiter, and the share of rows with the commonest width."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(sample, delimiter=delimiter, skipinitialspace=True))
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0, 0.0
    width, alike = widths.most_common(1)[0]
    header = next(cells for cells in rows if len(cells) == width)
    return count_names(wanted, header[:MAX_COLUMNS]), alike / len(rows)
