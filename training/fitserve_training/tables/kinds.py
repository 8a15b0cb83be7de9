"""Inferring what a column holds: its kind, and whether its whole numbers are ids or codes.

The cells decide, and what they measurably have to do with the target. A name only confirms that a column is an id.
"""

from collections.abc import Callable

import numpy as np

from fitserve_core.model.card import ColumnKind
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.sample import Sample, words_of
from fitserve_core.tables.reading.column import Cells
from fitserve_core.tables.reading.locale import Markers
from fitserve_training.tables.arrays import Floats
from fitserve_training.tables.association import are_related, is_unordered, trend_share

_ID_WORDS = {"id", "uuid", "guid", "no", "nr", "number", "key", "index", "row", "unnamed", "column"}
_YEARS = 1800, 2100
SERIAL_DATES = 36_526, 49_674
"""The range of a spreadsheet's day numbers, from 2000 to 2035."""
_TIMES = _YEARS, SERIAL_DATES, (10**9, 2**31), (10**12, 1000 * 2**31)
_FEWEST_CODES = 8


def guess_kind(cells: Cells, markers: Markers) -> ColumnKind:
    """The kind of most of the cells, so that a few unparsed values change nothing."""
    sample = Sample(cells, markers)
    return next(each for each, kind in KINDS.items() if kind.recognises(sample))


def is_id_name(name: str) -> bool:
    """Whether a name ends like `orderId` or `order no`."""
    return ["", *words_of(name)][-1] in _ID_WORDS


def is_identifier(name: str, numbers: Floats, targets: Floats) -> bool:
    """Whether whole numbers, nearly all different, only identify their rows. `targets` are from `encode_targets`.

    They do if they rise down the file, or are long and of one width, and have nothing to do with the target. An id
    that does follow the target is leakage, which only its name can tell from a measurement.
    """
    if not is_whole(numbers) or len(np.unique(numbers)) < 0.98 * len(numbers):
        return False
    low, high = numbers.min(), numbers.max()
    is_long = low >= 10**6 and len(f"{low:.0f}") == len(f"{high:.0f}")
    looks_like_id = bool(is_long or (np.diff(numbers) > 0).all()) and not _tell_time(numbers)
    return is_id_name(name) or (looks_like_id and not are_related(numbers, targets))


def is_counter(numbers: Floats, has_more_rows_than: Callable[[int], bool]) -> bool:
    """Whether these are whole numbers, a new one in each row, that fill most of their range."""
    distinct = np.unique(numbers)
    return bool(
        is_whole(distinct)
        and distinct[0] >= 0
        and not _tell_time(distinct)
        and distinct[-1] - distinct[0] < 2 * len(distinct)
        and 2 * len(distinct) >= len(numbers)
        and not has_more_rows_than(len(distinct))
    )


def are_codes(numbers: Floats, targets: Floats) -> bool:
    """Whether the target depends on which of these whole numbers a row has, but not on its size."""
    distinct = np.unique(numbers)
    if not (_FEWEST_CODES <= len(distinct) <= len(numbers) / 2 and is_whole(distinct) and distinct[0] >= 0):
        return False
    # People round amounts, and a round amount can differ from its neighbours as a code does.
    if np.mean(distinct % 5 == 0) > 0.6 and np.mean(numbers % 25 == 0) > 0.5:
        return False
    # A plain trend must explain next to nothing. A flexible one, which would follow waves, must not explain most.
    plain, flexible = (int(np.clip(len(distinct) // 10, 2, most)) for most in (3, 20))
    has_no_trend = is_unordered(trend_share(numbers, targets, plain), len(distinct), plain)
    return has_no_trend and (trend_share(numbers, targets, flexible) or 0) < 0.6


def is_whole(numbers: Floats) -> bool:
    """Whether all numbers are integers."""
    return bool((numbers == np.round(numbers)).all())


def are_years(numbers: Floats) -> bool:
    """Whether all numbers lie between 1800 and 2100."""
    return bool(_YEARS[0] <= numbers.min() and numbers.max() <= _YEARS[1])


def _tell_time(numbers: Floats) -> bool:
    """Whether they may be years, a spreadsheet's day numbers, or Unix times in seconds or milliseconds."""
    return any(low <= numbers.min() and numbers.max() <= high for low, high in _TIMES)
