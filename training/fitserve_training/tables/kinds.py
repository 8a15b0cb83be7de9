"""What kind of values a column holds, and whether they only identify the rows."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from fitserve_core.model.card import ColumnKind
from fitserve_core.tabular.cells import Cell, clean, is_blank
from fitserve_core.tabular.dates import parse_date
from fitserve_core.tabular.numbers import is_amount, parse_number
from fitserve_core.tabular.reader import Markers

_SAMPLE = 1000
_ZERO_PADDED = re.compile(r"0\d{3,}")
_WORDS = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_]+")
_CODE_WORDS = {"id", "uuid", "guid", "zip", "zipcode", "postcode", "plz"}
_COUNTER_WORDS = {"no", "nr", "number", "key", "index", "row", "unnamed", "column"}


def guess_kind(cells: Sequence[Cell], markers: Markers) -> ColumnKind:
    """The kind of most of the cells, so that a stray word changes nothing."""
    counts = Counter(cells)
    # A spread of the distinct cells, with the commonest, stands for a long column.
    sample = dict(list(counts.items())[:: len(counts) // _SAMPLE + 1])
    weight = len(counts) / len(sample)
    weights = {cell: count * weight for cell, count in sample.items()} | dict(counts.most_common(20))
    known = {cell: n for cell, n in weights.items() if not is_blank(text := clean(cell)) and text not in markers}

    def share(test: Callable[[Cell], object]) -> float:
        return sum(n for cell, n in known.items() if test(cell)) / (sum(known.values()) or 1)

    if share(lambda cell: clean(cell).lower() in ("true", "false")) > 0.9:
        return "boolean"
    # 20240309 is a date only if every such number is one.
    dates, amounts = share(lambda cell: parse_date(cell, serial=False)), share(is_amount)
    if dates > 0.5 and not share(lambda cell: is_amount(cell) and not parse_date(cell)):
        return "date"
    if dates > 0.9 and amounts < 0.1:
        return "date"
    if share(lambda cell: _ZERO_PADDED.fullmatch(clean(cell))) > 0.01:
        return "category"
    words = sum(not is_amount(cell) for cell in known)
    if amounts > 0.5 or (words <= 3 and len(known) - words >= 10):
        return "number"
    units = Counter(number.unit for number in map(parse_number, known) if number)
    if len(known) > 10 and units and units.most_common(1)[0][1] > 0.9 * len(known):
        return "number"
    return "category"


def is_code(name: str) -> bool:
    """Whether a name such as store_id or zipCode says that the numbers below it measure nothing."""
    return _last_word(name) in _CODE_WORDS or "".join(_WORDS.findall(name)).lower() in ("zipcode", "postalcode")


def is_identifier(name: str, numbers: NDArray[np.float64]) -> bool:
    """Whole numbers under a name such as `id` or `order no`, which hardly repeat."""
    if not is_whole(numbers):
        return False
    share = len(np.unique(numbers)) / len(numbers)
    return (is_code(name) and share > 0.5) or (_last_word(name) in _COUNTER_WORDS and share > 0.98)


def is_counter(name: str, numbers: NDArray[np.float64], distinct_rows: Callable[[], int]) -> bool:
    """Whole numbers, a new one in each row, that fill most of their range. Years and Unix times do not count."""
    distinct = np.unique(numbers)
    return bool(
        is_whole(distinct)
        and _last_word(name) != "year"
        and 0 <= distinct[0] < 1e9
        and distinct[-1] - distinct[0] < 2 * len(distinct)
        and 2 * len(distinct) >= len(numbers)
        and len(distinct) >= distinct_rows()
    )


def is_whole(numbers: NDArray[np.float64]) -> bool:
    return bool((numbers == np.round(numbers)).all())


def _last_word(name: str) -> str:
    return str(["", *_WORDS.findall(name)][-1].lower())
