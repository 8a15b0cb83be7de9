"""Writing a table back as CSV, with its predictions beside the original cells."""

import csv
import re
from collections.abc import Iterator, Sequence
from heapq import merge
from itertools import count
from operator import add, itemgetter
from typing import Any, TextIO

import numpy as np
import orjson

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card
from fitserve_core.tabular.cells import Cell, clean
from fitserve_core.tabular.chunks import Chunk, Table
from fitserve_core.tabular.names import loosely

_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠].", re.DOTALL)
_SIGNED_NUMBER = re.compile(r"\s*[-+][\d.,]+(?:[eE][-+]?\d+)?%?\s*")


def as_text(text: str) -> str:
    """An apostrophe keeps a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


class ScoredWriter:
    def __init__(self, card: Card, table: Table, file: TextIO, delimiter: str, decimal: str) -> None:
        self._card, self._table, self._decimal = card, table, decimal
        # With "\n" alone, the csv module would leave a cell that holds "\r" without quotes.
        self._writer = csv.writer(file, delimiter=delimiter, lineterminator="\r\n")
        self.added: dict[str, str] = {}
        """The name of each added column, and the one it goes by in this file."""

    def write(self, chunk: Chunk, predictions: Any) -> None:
        columns = dict(self._columns(predictions))
        if not self.added:
            self._write_header(list(columns))
        if columns.keys() != self.added.keys():
            raise InputError("the model's outputs differ in size from row to row, which no table can hold")
        originals = chunk.rows if self._table.source.delimiter else list(map(self._spell, chunk.rows))
        rows: Iterator[Any] = map(add, originals, map(list, zip(*columns.values(), strict=True)))
        if chunk.asides:
            width = len(self._table.names) + len(columns)
            asides = ((line, self._spell(cells) + [""] * (width - len(cells))) for line, cells, _ in chunk.asides)
            rows = map(itemgetter(1), merge(zip(chunk.lines, rows, strict=True), asides, key=itemgetter(0)))
        self._writer.writerows(rows)

    def _write_header(self, names: list[str]) -> None:
        taken = set(map(loosely, self._table.names))
        # All the new columns share a suffix, so that it is clear which belong together.
        suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
        suffix = next(each for each in suffixes if taken.isdisjoint(loosely(name + each) for name in names))
        self.added = {name: name + suffix for name in names}
        header = self._table.header if self._table.header_line else self._table.names
        self._writer.writerow([*self._spell(header), *self.added.values()])

    def _spell(self, cells: Sequence[Cell]) -> list[Cell]:
        """A CSV file's cells stay as written. Text that was safe in a workbook must stay safe here."""
        if self._table.source.delimiter:
            return list(cells)
        return [as_text(cell) if isinstance(cell, str) else cell for cell in cells]

    def _columns(self, predictions: Any) -> Iterator[tuple[str, Sequence[Any]]]:
        if self._card.kind != "table":
            if isinstance(predictions, np.ndarray):
                predictions = orjson.loads(orjson.dumps(predictions.copy(), option=orjson.OPT_SERIALIZE_NUMPY))
            yield from self._flattened("prediction", predictions)
        elif self._card.target and self._card.target.classes:
            labels = {label: as_text(label) for label in self._card.target.classes}
            yield "prediction", [labels[each["label"]] for each in predictions]
            for label in labels:
                yield f"probability_{label}", self._numbers([each["probabilities"][label] for each in predictions])
        else:
            for name, key in (("prediction", "value"), ("lower", "lower"), ("upper", "upper")):
                yield name, self._numbers(list(map(itemgetter(key), predictions)))

    def _flattened(self, name: str, values: Sequence[Any]) -> Iterator[tuple[str, Sequence[Any]]]:
        first = values[0]
        if isinstance(first, list):
            for number, column in enumerate(zip(*values, strict=True), 1):
                yield from self._flattened(name if len(first) == 1 else f"{name}_{number}", column)
        elif isinstance(first, dict) and first.keys() != {"b64"}:
            for key in first:
                yield from self._flattened(f"{name}_{clean(key)}", [value[key] for value in values])
        elif isinstance(first, str | dict):
            yield name, [as_text(value if isinstance(value, str) else value["b64"]) for value in values]
        else:
            yield name, self._numbers(values)

    def _numbers(self, values: Sequence[Any]) -> list[str]:
        """Spelled as in a JSON reply, apart from the decimal mark."""
        return orjson.dumps(values).decode()[1:-1].replace(",", " ").replace(".", self._decimal).split()
