"""Parsing numbers as people write them: with either decimal mark, grouped digits, a currency, a unit or a suffix."""

import math
import re
import sys
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from fitserve_core.tables.reading.cells import Cell, clean

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|Rs\.?|Rp|RM)"
_PARTS = re.compile(
    rf"(?P<sign>[-+]?) ?(?:(?P<currency>{_CURRENCY}) ?(?P<inner>-?))?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)(?P<exponent>[eE][-+]?[0-9]+)?(?P<after>-?)"
    rf" ?(?P<unit>%|{_CURRENCY}|(?:sq\.? )?(?:°|[^\W\d_])(?:[^\W\d_]|[/.]){{0,11}}[23]?)?"
)
MAGNITUDES = {"k": 3, "K": 3, "M": 6, "mn": 6, "B": 9, "bn": 9, "Mio": 6, "Mio.": 6, "Mrd": 9, "Mrd.": 9}
MAGNITUDES |= {"thousand": 3, "million": 6, "billion": 9, "trillion": 12, "万": 4, "亿": 8, "億": 8}
"""The power of ten that a letter or word after a number may stand for."""
_OF_MONEY = MAGNITUDES | {"m": 6, "MM": 6, "b": 9, "T": 12, "tn": 12}
_MAGNITUDE = re.compile(rf"(.*\d) ?({'|'.join(map(re.escape, _OF_MONEY))})( ?{_CURRENCY}|\)?)")
_BRACKETS = re.compile(rf"((?:{_CURRENCY} ?)?)\((.+)\)")
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY})? *- *({_CURRENCY})?")
_BARE_ACCOUNTING_ZERO = " -   "
"""A spreadsheet's accounting format shows 0 as a dash. Without a currency, only its padding tells it from a gap."""
_SIGNS = str.maketrans("−–’", "--'")
LONGEST = 80


def _digits(decimal: str, thousands: str) -> re.Pattern[str]:
    # Groups of two are India's: 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:[{thousands}' ]\d{{3}})+|[1-9]\d?(?:[{thousands}]\d\d)+[{thousands}]\d{{3}}"
    return re.compile(rf"(\d*|{grouped})(?:[{decimal}](\d*))?")


_WITH_POINT, _WITH_COMMA = _digits(".", ","), _digits(",", ".")
_GROUP_MARKS = str.maketrans("", "", ".,' ")


class Number(NamedTuple):
    """A cell's value if the decimal mark is a point, and if it is a comma. One of them may be impossible."""

    with_point: float | None
    with_comma: float | None
    unit: str = ""
    """A currency, "%" or a word such as "kg". A percentage is a fraction, as it is in a spreadsheet."""


def parse_number(cell: Cell) -> Number | None:
    """Both readings of a cell, or None if it is no number.

    Beside a currency, K and M are thousands and millions. Alone they are units, unless `magnified` reads them.
    """
    if not isinstance(cell, str):
        return Number(float(cell), float(cell)) if abs(cell) <= sys.float_info.max else None
    if len(cell) > LONGEST:
        return None
    if cell.isdecimal():
        return Number(float(cell), float(cell))
    text = clean(cell)
    if "-" in text and (zero := _ACCOUNTING_ZERO.fullmatch(text)) and (text != "-" or cell == _BARE_ACCOUNTING_ZERO):
        return Number(0.0, 0.0, zero[1] or zero[2] or "")
    if not text.isascii():
        # Superscripts and fractions would fold into digits: 10² is not 102.
        text = "".join(c if unicodedata.category(c) == "No" else unicodedata.normalize("NFKC", c) for c in text)
        text = text.translate(_SIGNS)
    text, power = " ".join(text.split()), 0
    if (scaled := _MAGNITUDE.fullmatch(text)) and re.search(_CURRENCY, text):
        text, power = scaled[1] + scaled[3], _OF_MONEY[scaled[2]]
    if text.endswith(")") and (debt := _BRACKETS.fullmatch(text)):
        text = f"-{debt[1]}{debt[2]}"
    if not (parts := _PARTS.fullmatch(text)):
        return None
    sign, currency, inner, digits, exponent, after, unit = parts.groups("")
    sign += inner + after
    if len(sign) > 1 or (currency and unit) or unit[:1].isnumeric():
        return None
    power += int(exponent[1:] or 0) - (2 if unit == "%" else 0)
    point, comma = _value(_WITH_POINT, sign, digits, power), _value(_WITH_COMMA, sign, digits, power)
    return None if point is None and comma is None else Number(point, comma, currency or unit)


def magnified(cell: Cell) -> Number | None:
    """Parse a cell as `parse_number` does, but read 950K as 950,000. With a space, 300 K still has a unit."""
    number = parse_number(cell)
    if number is None or number.unit not in MAGNITUDES or re.search(r"\s[A-Z]$", clean(cell)):
        return number
    point, comma = (value and float(Decimal(repr(value)).scaleb(MAGNITUDES[number.unit])) for value in number[:2])
    return None if math.inf in (abs(point or 0), abs(comma or 0)) else Number(point, comma)


def is_currency(unit: str) -> bool:
    """Whether a unit is a currency's symbol or code."""
    return re.fullmatch(_CURRENCY, unit) is not None


def is_amount(cell: Cell) -> bool:
    """Whether the cell is a number with no word beside it."""
    number = parse_number(cell)
    return number is not None and (number.unit in ("", "%") or is_currency(number.unit))


def _value(style: re.Pattern[str], sign: str, digits: str, power: int) -> float | None:
    if not (match := style.fullmatch(digits)):
        return None
    value = float(f"{sign}{match[1].translate(_GROUP_MARKS)}.{match[2] or 0}e{power}")
    return value if math.isfinite(value) else None
