"""The text kind of column. The model gets its first MAX_CHARACTERS characters, and the card holds none of its words."""

import math
import re
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from fitserve_core.model.card import Column
from fitserve_core.model.statistics import describe_numbers
from fitserve_core.tables.columns.bins import Bins, RangeBins
from fitserve_core.tables.columns.category import hardly_repeat
from fitserve_core.tables.columns.field import Field, StringField
from fitserve_core.tables.columns.kind import CONSTANT, EMPTY, Description, Json, Kind, RawColumn, is_constant
from fitserve_core.tables.columns.sample import Sample
from fitserve_core.tables.reading.cells import NO_VALUE, Cell, clean
from fitserve_core.tables.reading.locale import Locale
from fitserve_core.tables.reading.source import as_cell
from fitserve_core.wire import Tensor

MAX_CHARACTERS = 2000
_WORD_GROUPS = 16
_MOST_TEXTS = 5000

_GAPS = re.compile(r"[\s,;|]+")
_LETTER = re.compile(r"[^\W\d_]")
_CODE = re.compile(r"[\d@_\\]|://")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters
_UNSPACED = re.compile("[\u0e00-\u0fff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003134f]")
_WORD = re.compile(f"{_UNSPACED.pattern}|[^\\W\\d_]+")


class TextField(StringField):
    """Checks callers' values of a text column, and cuts them to MAX_CHARACTERS."""

    expected = "a string"

    def text(self, value: Any) -> str:
        if not isinstance(value, str | int | float):
            raise ValueError
        return _value(as_cell(value))

    def _is_unusual(self, text: bytes) -> bool:
        return False


class WordBins:
    """A histogram of vocabulary by MinHash: a text's bin follows from the lowest checksum among its words.

    When the words change the counts change too, and yet the card holds no word.
    """

    familiar = slice(0, _WORD_GROUPS)

    def __init__(self, column: Column) -> None:
        self.training = [*column.words, round(column.missing * sum(column.words) / sum(column.counts))]

    def count(self, values: Tensor) -> list[int]:
        texts = [text.decode(errors="replace") for text in values.tolist() if text]
        return [*_word_groups(texts), len(values) - len(texts)]

    def labels(self) -> list[str]:
        return [*(f"words, group {number + 1}" for number in range(_WORD_GROUPS)), "missing"]

    def values_at(self, shares: Tensor) -> Tensor:
        return np.full(len(shares), b"", object)


class Text(Kind):
    """Free text."""

    noun = "text"

    def recognises(self, sample: Sample) -> bool:
        """Text has several words in a cell, and too many different cells to learn each as a category."""
        words = [_count_words(clean(cell)[:200]) for cell in sample.cells]
        if sum(count >= 2 for count in words) <= len(words) / 4:
            return False
        texts = sample.texts
        alone = sum(rows == 1 for rows in texts.values())
        is_prose = sum(words) >= 4 * len(words)
        return hardly_repeat(texts) or (len(texts) > 100 and (is_prose or alone > texts.total() / 5))

    def parse(self, raw: RawColumn) -> dict[Cell, Any]:
        return raw.locale.parsed(_value, raw.cells.distinct)

    def describe(self, name: str, values: NDArray[Any], locale: Locale) -> Description | str:
        if is_constant(values):
            return CONSTANT if values[0] else EMPTY
        words = _word_groups(values[values != ""][:: len(values) // _MOST_TEXTS + 1].tolist())
        column = replace(describe_numbers(name, _lengths(values), "text"), words=tuple(words))
        cut = ", where it is cut" if column.maximum == MAX_CHARACTERS else ""
        return Description(column, values, f"{column.minimum:,.0f} to {column.maximum:,.0f} characters{cut}")

    def field(self, column: Column) -> Field:
        return TextField(column)

    def schema(self, column: Column) -> Json:
        return {
            "type": ["string", "number", "boolean", "null"],
            "description": f"Free text, of which the first {MAX_CHARACTERS:,} characters count. null is missing.",
        }

    def bins(self, column: Column, rows: int) -> list[Bins]:
        lengths = RangeBins(column, measure=_decoded_lengths, restore=lambda length: "", unit=" characters")
        return [lengths, WordBins(column)] if column.words else [lengths]

    def belonging(self, column: Column) -> Callable[[str], bool]:
        return lambda text: True

    def made_up(self, column: Column, share: float) -> str:
        return "some text" if share == 0.5 else "A few words, 42 of them?" if share < 0.5 else "一些文字"


def _value(cell: Cell) -> str:
    text = clean(cell[:MAX_CHARACTERS] if isinstance(cell, str) else cell)
    return "" if text in NO_VALUE else text


def _count_words(text: str) -> float:
    """Codes and addresses are no words. In a script without spaces, a word has about two characters."""
    spaced, unspaced = _UNSPACED.subn(" ", text)
    return unspaced / 2 + sum(bool(_LETTER.search(word)) and not _CODE.search(word) for word in _GAPS.split(spaced))


def _word_groups(texts: list[str]) -> list[int]:
    """A card keeps these counts, so the grouping is part of the store's format."""
    counts = [0] * _WORD_GROUPS
    for text in texts:
        lowest = min(map(zlib.crc32, map(str.encode, _WORD.findall(text[:200].casefold()))), default=0)
        counts[lowest % _WORD_GROUPS] += 1
    return counts


def _lengths(texts: Any) -> Tensor:
    return np.array([len(text) or math.nan for text in texts], np.float64)


def _decoded_lengths(values: Tensor) -> Tensor:
    return _lengths(text.decode(errors="replace") for text in values.tolist())


KIND = Text()
