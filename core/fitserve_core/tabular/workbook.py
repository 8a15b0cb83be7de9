"""Rows of one sheet of an xlsx workbook."""

import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from fitserve_core.errors import FitserveError, InputError
from fitserve_core.tabular.cells import quote, quote_all
from fitserve_core.tabular.layout import SAMPLE_ROWS, count_names, is_empty
from fitserve_core.tabular.names import locate
from fitserve_core.tabular.source import Row, as_cell

_PLAUSIBLE_WIDTH = 1000


class WorkbookSource:
    delimiter: str | None = None
    encoding: str | None = None

    def __init__(self, path: Path, wanted: Sequence[str], sheet: str | None) -> None:
        self._path, self.done = path, 0.0
        with self._open() as book:
            titles = [page.title for page in book.worksheets]
            self._sheet = self._choose(book, wanted) if sheet is None else self._find(sheet, titles)
        self.name = path.name if len(titles) == 1 else f"{path.name}, sheet {quote(self._sheet)}"

    def rows(self) -> Generator[Row]:
        with self._open() as book:
            yield from self._read(book[self._sheet])

    def _read(self, page: Any) -> Generator[Row]:
        # Some programs declare a sheet too small, and openpyxl would stop there.
        height, width = page.max_row or 0, page.max_column or 0
        page.reset_dimensions()
        padding = width if width <= _PLAUSIBLE_WIDTH else 0
        for line, values in enumerate(page.iter_rows(values_only=True), 1):
            self.done = line / height if line <= height else 0.0
            yield line, [*map(as_cell, values), *[""] * (padding - len(values))]

    def _find(self, sheet: str, titles: list[str]) -> str:
        if found := locate([sheet], titles)[sheet]:
            return titles[found[0]]
        raise InputError(f"{self._path.name} has no sheet {quote(sheet)}. Its sheets are {quote_all(titles)}.")

    def _choose(self, book: Any, wanted: Sequence[str]) -> str:
        """The one visible sheet that has the wanted columns."""
        found = {}
        for page in book.worksheets:
            with closing(self._read(page)) as rows:
                top = list(islice((cells for _, cells in rows if not is_empty(cells)), SAMPLE_ROWS))
            if top and page.sheet_state == "visible":
                found[page.title] = max(count_names(wanted, cells) for cells in top)
        best = [title for title, names in found.items() if names == max(found.values())]
        if len(best) > 1:
            raise InputError(f"{self._path.name} has data on the sheets {quote_all(best)}. Choose one with --sheet.")
        return str(best[0] if best else book.worksheets[0].title)

    @contextmanager
    def _open(self) -> Iterator[Any]:
        # It warns of each feature that it would lose on saving, and nothing is saved here.
        warnings.filterwarnings("ignore", module="openpyxl")
        try:
            with (
                self._path.open("rb") as file,
                closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book,
            ):
                yield book
        except FitserveError:
            raise
        except Exception as error:  # A damaged workbook raises whatever zipfile or the XML parser does.
            raise InputError(f"{self._path.name} is no readable xlsx workbook ({error}). Save it as CSV.") from None
