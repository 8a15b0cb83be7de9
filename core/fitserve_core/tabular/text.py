"""Rows of a CSV or TSV file."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from typing import BinaryIO, cast

from fitserve_core.errors import InputError, LimitError
from fitserve_core.tabular import encoding as encodings
from fitserve_core.tabular.cells import Cell
from fitserve_core.tabular.layout import count_names
from fitserve_core.tabular.names import loosely
from fitserve_core.tabular.source import MAX_COLUMNS, Row

MAX_LINE = 1 << 20
_DELIMITERS = "\t;|,"
"""In a tie the first wins, because commas also stand in text and numbers."""
_SAMPLE_LINES = 60
_DECLARATION = re.compile(r'"?sep=([\t;|, :])"?[\t;|,]*[\r\n]+', re.IGNORECASE)
_LONE_NUMBER = re.compile(r"[-\d.]*+,?\d*+\s*")


class TextSource:
    def __init__(
        self,
        name: str,
        opener: Callable[[], BinaryIO],
        wanted: Sequence[str],
        encoding: str | None = None,
        legacy: Sequence[str] = encodings.LEGACY,
    ) -> None:
        self.name, self._open, self.done = name, opener, 0.0
        with opener() as file:
            self.encoding = encodings.named(encoding) if encoding else encodings.detect(file, legacy)
            self._size = file.seek(0, io.SEEK_END)
        if self.encoding is None:
            raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8, or name one with --encoding.")
        with closing(self._lines()) as lines:
            sample = [line for line in islice(lines, 20 * _SAMPLE_LINES) if not line.isspace()][:_SAMPLE_LINES]
        self._delimiter = _find_delimiter(sample, wanted)
        self.delimiter: str | None = self._delimiter
        # Spaces are kept as written, unless they hide the quote that opens a cell.
        self._spaced = re.search(rf'[{self._delimiter}] +"[^"{self._delimiter}\r\n]', "".join(sample)) is not None

    def rows(self) -> Generator[Row]:
        latest = ""

        def remembered(lines: Iterator[str]) -> Iterator[str]:
            nonlocal latest
            for line in lines:
                latest = line
                yield line

        with closing(self._lines()) as lines:
            reader = csv.reader(
                remembered(lines), delimiter=self._delimiter, skipinitialspace=self._spaced, strict=True
            )
            start = 1
            while True:
                try:
                    for cells in reader:
                        yield start, cast(list[Cell], cells)
                        start = reader.line_num + 1
                    return
                except csv.Error as error:
                    if reader.line_num > start or "expected after" not in str(error):
                        raise self._unclosed(start) from None
                yield start, self._forgiving(start, latest)
                start += 1

    def _forgiving(self, number: int, line: str) -> list[Cell]:
        """The cells of a line with text after a closing quote. Within one line, that cannot swallow other rows."""
        with suppress(csv.Error):
            cells = next(csv.reader([line], delimiter=self._delimiter, skipinitialspace=self._spaced))
            if not cells[-1].endswith(("\r", "\n")):
                return list(cells)
        raise self._unclosed(number)

    def _unclosed(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line}: a quote is not closed, or a cell is longer than "
            f'{csv.field_size_limit():,} characters. Inside quotes, write a quote as "".'
        )

    def _lines(self) -> Generator[str]:
        with self._open() as file, io.TextIOWrapper(file, self.encoding, newline="") as text:
            number = 0
            try:
                while line := text.readline(MAX_LINE):
                    number += 1
                    if len(line) == MAX_LINE:
                        raise LimitError(f"{self.name}, line {number}: a line may hold {MAX_LINE:,} characters")
                    if number % 256 == 0:
                        self.done = file.tell() / self._size
                    yield line.removeprefix("\ufeff")
            except UnicodeError:
                raise InputError(
                    f"{self.name} is not valid {self.encoding}, somewhere from line {number + 1} on. "
                    "Save it as UTF-8, or name its encoding with --encoding."
                ) from None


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
    return best if fits[best][1] else ","


def _fit(sample: list[str], delimiter: str, wanted: Sequence[str]) -> tuple[int, float]:
    """How many wanted names the delimiter sets free, and the share of rows that it splits alike."""
    rows: list[list[str]] = []
    with suppress(csv.Error):
        rows.extend(csv.reader(sample, delimiter=delimiter, skipinitialspace=True))
    widths = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not widths:
        return 0, 0.0
    width, alike = widths.most_common(1)[0]
    header = next(cells for cells in rows if len(cells) == width)
    return count_names(wanted, header[:MAX_COLUMNS]), alike / len(rows)
