"""Categorical columns: how their values are read, matched to training's, and binned for drift.

The model gets a category in training's commonest spelling or, if it is private, in a spelling whose hash it knows.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from datetime import date, time
from decimal import Decimal
from itertools import compress
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import Column, ColumnKind
from fitserve_core.tables.columns.bins import Bins
from fitserve_core.tables.columns.field import StringField
from fitserve_core.tables.columns.hashing import HashedVocabulary
from fitserve_core.tables.columns.kind import CONSTANT, EMPTY, Description, Json, Kind, RawColumn
from fitserve_core.tables.columns.sample import Sample
from fitserve_core.tables.reading.cells import (
    NO_VALUE,
    Cell,
    Vocabulary,
    clean,
    identity,
    is_blank,
    plural,
    quote,
    quote_all,
)
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.locale import Locale
from fitserve_core.tables.reading.source import as_cell
from fitserve_core.wire import Tensor

MAX_CATEGORIES = 10_000
_OWN_BINS = 15
_SHARED_BINS = 4
_MOST_EXAMPLES = 20
_REGION_CODE = re.compile(r"[A-Z]{2}|EMEA|APAC|LATAM")
_WIDENED = re.compile(r"-?[0-9]{1,7}\.[0-9]{1,22}")


class Categories:
    """Finds the category that a cell stands for, whether the column has its values as text or as hashes."""

    def __init__(self, column: Column) -> None:
        self._hashed = HashedVocabulary(column) if column.hashes else None
        self._plain = Vocabulary(column.values)
        self._indices = {text: index for index, text in enumerate(column.values)}

    def index(self, text: str) -> int | None:
        """The position in the column's `counts` of a value, spelt as the model gets it. None if it is unseen."""
        return self._hashed.index(text) if self._hashed else self._indices.get(text)

    def spelling(self, cell: Cell) -> str:
        """What the model gets for a cell: a spelling that it knows, or "" for missing, or else the cell's own text."""
        text = clean(cell)
        if text in NO_VALUE and self.index(text) is None:
            return ""
        if text in self._indices and not self._hashed:
            return text
        vocabulary = self._hashed or self._plain
        found = vocabulary.find(text)
        if not found and not self._hashed and isinstance(cell, float):
            found = self._plain.rounded_to(cell)
        if not found and (narrowed := _as_narrowed(text)) != text:
            found = vocabulary.find(narrowed)
        return found or ("" if is_blank(text) else text)


def _as_narrowed(text: str) -> str:
    """A float32 that was widened to a float64, as in 0.699999988079071, with its own digits. Other text stays."""
    if _WIDENED.fullmatch(text) and float(single := np.float32(text)) == float(text):
        return clean(float(str(single)))
    return text


class CategoryField(StringField):
    """Checks callers' values of a category."""

    expected = "a string, a number"
    remark = "is a category that training never saw, or saw too rarely to learn"

    def __init__(self, column: Column) -> None:
        super().__init__(column, column.values)
        self._categories = Categories(column)
        self.json_type = str | None if column.hashes else Literal[(*column.values, "", None)]

    def text(self, value: Any) -> str:
        if not isinstance(value, str | int | float | Decimal | date | time):
            raise ValueError
        text = self._categories.spelling(as_cell(value))
        if text not in self._known and self._categories.index(text) is not None:
            self._remember(text)  # A private value is hashed only the first time that it comes.
        return text


class CategoryBins:
    """A bin for each of the commonest categories, a few bins that the others share, then unseen and missing values."""

    familiar = slice(0, -2)

    def __init__(self, column: Column, rows: int) -> None:
        self._column, self._categories = column, Categories(column)
        self._rare_rows = max(0, rows - sum(column.counts) - column.missing)
        values = len(column.counts)
        self._bins = [at if at < _OWN_BINS else _OWN_BINS + (at - _OWN_BINS) % _SHARED_BINS for at in range(values)]
        # A Good-Turing estimate: new rows bring unseen values about as often as training had a value only once, or for
        # the second and last time.
        self.training = [0] * min(values, _OWN_BINS + _SHARED_BINS) + [self._rare_rows, column.missing]
        for at, times in zip(self._bins, column.counts, strict=True):
            occurs_twice = times == 2 and values > _OWN_BINS
            self.training[at] += times - occurs_twice
            self.training[-2] += occurs_twice

    def count(self, values: Tensor) -> list[int]:
        counts = [0] * len(self.training)
        for value, times in Counter(values.tolist()).items():
            index = self._categories.index(value.decode(errors="replace"))
            counts[-1 if not value else -2 if index is None else self._bins[index]] += times
        return counts

    def labels(self) -> list[str]:
        public, labels = self._column.categories, []
        for at, size in Counter(self._bins).items():  # A bin's first category has the bin's own position.
            first = public[at] if at < len(public) else f"private value {at - len(public) + 1}"
            labels.append(f"{first} and {size - 1:,} more" if size > 1 else first)
        return [*labels, "never seen", "missing"]

    def values_at(self, shares: Tensor) -> Tensor:
        """An unseen value stands in for the private ones, whose text a card does not have."""
        public, counts = self._column.categories, self._column.counts
        values = np.array([*map(str.encode, public), b"(never seen)", b""], object)
        up_to = np.cumsum([*counts[: len(public)], sum(counts[len(public) :]) + self._rare_rows, self._column.missing])
        return np.asarray(values[np.searchsorted(up_to, shares * up_to[-1])])


class Category(Kind):
    """The kind of any column that no other kind recognises."""

    name: ColumnKind = "category"
    noun = "a category"
    fewest_rows = 2
    """A value that only one row has cannot be learnt, and may be private. The model treats it as an unseen value."""

    def recognises(self, sample: Sample) -> bool:
        return True

    def parse(self, raw: RawColumn) -> dict[Cell, Any]:
        return raw.locale.parsed(clean, raw.cells.distinct)

    def is_verbatim(self, cells: Cells) -> bool:
        """Codes and ids have nothing to clean."""
        text = cells.text
        return cells.is_text and text.isascii() and text.isprintable() and " " not in text

    def describe(self, name: str, values: NDArray[Any], locale: Locale) -> Description | str:
        texts, counts, merged = gather(values.tolist())
        if not counts:
            return EMPTY
        if list(counts.values()) == [len(texts)]:
            return CONSTANT
        kept = tuple(text for text, rows in counts.items() if rows >= self.fewest_rows)[:MAX_CATEGORIES]
        if not kept:
            return "no value occurs twice"
        # A rare spelling is read as a caller's would be.
        field = self.field(Column(name, self.name, categories=kept))
        texts = Cells.of(values.tolist()).mapped(field.text)
        rows = Counter(texts.tolist())
        kept = tuple(sorted(kept, key=lambda text: -rows[text]))
        column = Column(name, self.name, categories=kept, counts=tuple(map(rows.__getitem__, kept)), missing=rows[""])
        note = quote_all(kept, 4)
        if rare := len(counts) - len(kept):
            note += f"; {plural(rare, 'rare value')} not learnt"
        if example := next(((text, category) for text, category in merged if category in kept), None):
            note += f"; {quote(example[0])} counts as {quote(example[1])}"
        return Description(column, texts, note)

    def field(self, column: Column) -> StringField:
        return CategoryField(column)

    def schema(self, column: Column) -> Json:
        private = " Its private values are not listed." if len(column.counts) > len(column.categories) else ""
        return {
            "type": ["string", "number", "boolean", "null"],
            "description": f"A category. One that training never saw gets a notice. null is missing.{private}",
        } | ({"examples": column.categories[:_MOST_EXAMPLES]} if column.categories else {})

    def bins(self, column: Column, rows: int) -> list[Bins]:
        return [CategoryBins(column, rows)]

    def belonging(self, column: Column) -> Callable[[str], bool]:
        categories = Categories(column)
        return lambda text: categories.index(categories.spelling(text)) is not None

    def made_up(self, column: Column, share: float) -> str:
        rank = 0 if share == 0.5 else int(share * len(column.categories))
        return column.categories[rank] if column.categories else ""


class Gathered(NamedTuple):
    """A column whose spellings of each category are merged."""

    texts: NDArray[Any]
    """Each row's category in its commonest spelling, or "" for missing."""
    counts: dict[str, int]
    """Commonest first."""
    merged: list[tuple[str, str]]
    """Other spellings, and the categories that they joined."""


def gather(texts: Sequence[str]) -> Gathered:
    """Merge the spellings that differ only in case, spacing or Unicode form, and count each category."""
    written = Counter(texts)
    missing = _missing_among(written)
    chosen: dict[str, str] = {}
    spelling = dict.fromkeys(missing, "")
    counts: Counter[str] = Counter()
    for text, count in sorted(written.items(), key=_commonest_first):
        if text not in missing:
            spelling[text] = chosen.setdefault(identity(text), text)
            counts[spelling[text]] += count
    return Gathered(
        np.array(list(map(spelling.__getitem__, texts)), object),
        dict(sorted(counts.items(), key=_commonest_first)),
        [(text, category) for text, category in spelling.items() if category not in ("", text)],
    )


def count_categories(texts: NDArray[Any], cells: Cells) -> tuple[int, int]:
    """How many categories `gather` would find in the `texts` of these `cells`, and in how many rows.

    It takes one row for each distinct cell, and saves sorting a column of ids.
    """
    rows = np.empty(len(cells.distinct), np.intp)
    rows[cells.encoded().codes] = np.arange(len(cells))
    distinct = texts[rows].tolist()
    missing = _missing_among(distinct)
    is_known = np.array([text not in missing for text in distinct]) if missing else np.ones(len(distinct), bool)
    return len(set(map(identity, compress(distinct, is_known.tolist())))), int(cells.counts()[is_known].sum())


def hardly_repeat(counts: Mapping[str, int]) -> bool:
    """Whether the values are nearly all different, as those of ids, names and remarks are."""
    return are_too_many(len(counts), sum(counts.values()))


def are_too_many(values: int, rows: int) -> bool:
    """The same test for so many different values in so many rows."""
    return values > rows / (3 if values > 20 else 2)


def _missing_among(texts: Collection[str]) -> frozenset[str]:
    missing = NO_VALUE.intersection(texts)
    if "NA" in missing and len(others := set(texts) - missing) > 1 and all(map(_REGION_CODE.fullmatch, others)):
        return missing - {"NA"}  # Beside EU or ZA, it is North America or Namibia.
    return missing


def _commonest_first(item: tuple[str, int]) -> tuple[int, str]:
    return -item[1], item[0]


KIND = Category()
