"""Normalising the text of a cell: removing what is invisible, recognising missing values, and matching spellings."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

Cell = str | float
"""Text as written, or a number that a workbook or a Parquet file stores as one."""

NO_VALUE = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "N/a", "n.a.", "N.A.", "NaN", "nan", "NAN", "NaT", "null", "Null", "NULL"}
    | {"(null)", "<NA>", "\\N", "#N/A", "#NV", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#WERT!"}
)
"""Missing in any column."""
GAPS = NO_VALUE | {"-"}
"""What a row may hold and still count as empty."""
NO_MEASURE = {text.casefold() for text in NO_VALUE} | {"-", "--", "---", "–", "—", ".", "..", "none", "nil", "missing"}

TRUTH = dict.fromkeys(("true", "yes", "y", "t", "1", "wahr", "ja", "vrai", "oui"), True)
TRUTH |= dict.fromkeys(("false", "no", "n", "f", "0", "falsch", "nein", "faux", "non"), False)

INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\u00ad\u200b\u200e\u200f\ufeff]")
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f]+")
_TAG_SEPARATOR = re.compile("[,;|]")
_WHOLE = re.compile(r"(-?\d+)[.,]00?")
_DECIMAL = re.compile(r"-?(?=[0-9.]{16})[0-9]+(?:\.[0-9]+)?")
_PADDED = re.compile(r"(-?)0*(\d+)(?:[.,](\d*[1-9])?0*)?")


def clean(cell: Cell) -> str:
    """The text that a person sees: no spaces around it, no control characters, and accents in one piece."""
    if not isinstance(cell, str):
        return str(cell).removesuffix(".0")
    if not cell.isprintable():
        cell = _BLANKS.sub(" ", INVISIBLE.sub("", cell))
    return cell.strip() if cell.isascii() else _normalized("NFC", cell.strip())


def quote(cell: Cell) -> str:
    """A cell or a name, cut short and safe to print."""
    text = cell if isinstance(cell, str) else clean(cell)
    return repr(text if len(text) <= 40 else f"{text[:37]}...")


def quote_all(cells: Sequence[Cell], most: int = 8) -> str:
    """The first `most` cells, quoted and joined by commas, with a count of the others."""
    rest = f" and {len(cells) - most:,} more" if len(cells) > most else ""
    return ", ".join(map(quote, cells[:most])) + rest


def plural(count: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def is_blank(text: str) -> bool:
    """Whether clean text is missing where a number, date or boolean belongs. "None" and "-" can be categories."""
    return text.casefold() in NO_MEASURE


def is_gap(cell: Cell) -> bool:
    """Whether a cell says nothing about what its row is."""
    return isinstance(cell, str) and cell.strip() in GAPS


def truth(text: str) -> bool | None:
    """True for a word such as yes or 1, False for one such as no or 0, and None for any other text."""
    return TRUTH.get(identity(text).casefold())


def without_point(text: str) -> str:
    """`text` without a zero fraction: 7 for 7.0, which is what pandas makes of a code in a column with gaps."""
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def identity(text: str) -> str:
    """The normal form that all spellings of one category share.

    It keeps the case of short codes, such as the genotypes Aa and AA.
    """
    if not (text.isascii() and text.isalnum()):  # An id takes the fast path, past this.
        if (whole := without_point(text)) != text:
            return whole
        text = " ".join(_normalized("NFKC", text).split())
    return text.casefold().removesuffix(".") if len(text) > 2 else text


def unpadded(text: str) -> str | None:
    """A number without the zeros around it, which a spreadsheet drops from 01067. None for other text."""
    number = _PADDED.fullmatch(text) if len(text) < 40 else None
    return f"{number[1]}{number[2]}.{number[3] or ''}".removesuffix(".") if number else None


def as_rounded(text: str) -> str:
    """What a number with more digits than a float can keep becomes as a float. Other text stays as it is."""
    return clean(float(text)) if _DECIMAL.fullmatch(text) else text


def label_identity(label: str) -> object:
    """What the spellings of one class share, such as No, no and N, or a list of tags in any order.

    The genotypes AA, Aa and aa stay apart.
    """
    folded = label.casefold()
    if truth(label) is not None:
        return truth(label), folded[0]
    tags = [tag.strip() for tag in _TAG_SEPARATOR.split(folded) if tag.strip()]
    if len(tags) > 1 and all(any(map(str.isalpha, tag)) for tag in tags):
        return frozenset(tags)
    return label if len(folded) == 2 and folded[0] == folded[1] else folded


def _normalized(form: Literal["NFC", "NFKC"], text: str) -> str:
    # Long texts are left alone, since the time to normalise grows with the square of a run of accents.
    return unicodedata.normalize(form, text) if len(text) <= 256 else text


class Vocabulary:
    """Finds the known category that a spelling stands for."""

    def __init__(self, categories: Iterable[str]) -> None:
        self._exact = {identity(category): category for category in categories}
        self._is_yes_or_no = {truth(category) for category in self._exact} == {True, False}
        self._loose: dict[object, str | None] = {}
        for category in self._exact.values():
            likeness = self._likeness(category)
            self._loose[likeness] = None if likeness in self._loose else category
        self._floats: dict[float, str | None] = {}
        for category in filter(_DECIMAL.fullmatch, self._exact.values()):
            self._floats[float(category)] = None if float(category) in self._floats else category

    def rounded_to(self, number: float) -> str | None:
        """The one category whose digits are more than this float could keep."""
        return self._floats.get(number)

    def find(self, text: str) -> str | None:
        """The category that `text` spells, or None if none or several fit."""
        return self._exact.get(identity(text)) or self._loose.get(self._likeness(text))

    def _likeness(self, text: str) -> object:
        if self._is_yes_or_no:
            return truth(text)
        return unpadded(text) or text.casefold()


class Labels(Vocabulary):
    """Finds the class that a spelling stands for, by `label_identity` too."""

    def __init__(self, labels: Sequence[str]) -> None:
        super().__init__(labels)
        self._alike = {label_identity(label): label for label in labels}

    def find(self, text: str) -> str | None:
        return super().find(text) or self._alike.get(label_identity(text))
