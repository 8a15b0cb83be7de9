"""Which values of a category identify nobody, and so may be shown to callers.

The rule is a form of k-anonymity: a value is public only if many rows and several subjects share it, in a column of few
values. It looks at no column's name, and where it is unsure the value is private.
"""

import re
from collections.abc import Sequence

from fitserve_core.tables.reading.cells import truth

_MOST_VALUES = 12
"""Enough for months and grades. A longer list may as well be one of people."""
FEWEST_ROWS = 10
"""The usual minimum cell size in statistical disclosure control."""
_FEWEST_SUBJECTS = 3
"""Of two subjects, each could tell what belongs to the other."""
_LONG_TAIL = 0.2
"""Where rare values hold more than this share of the rows, the common ones are only the busiest of many subjects."""
_MOSTLY = 0.8

# An e-mail address or a handle, a URL, a serial number such as P-104, or the digits of a postcode or a telephone.
_IDENTIFIER = re.compile(r"@\w|://|[^\W\d][-_/#.:]?\d{3}|\d{5}|(?:\d[-. /()]{0,2}){7}")


def count_public(values: Sequence[str], counts: Sequence[int], rows: int, subjects: Sequence[int] = ()) -> int:
    """How many of a column's `values`, which come commonest first, are public. The first private one ends them.

    `counts` are the rows with each value, and `subjects` the subjects with each, if the table has any. `rows` are all
    that have a value, which includes the values that only one row has and that are not among `values`.
    """
    if _lists_individuals(values, counts, rows):
        return 0
    for at, (value, count) in enumerate(zip(values, counts, strict=True)):
        is_rare = count < FEWEST_ROWS and not is_too_short_to_identify(value)
        if is_rare or _IDENTIFIER.search(value) or (subjects and subjects[at] < _FEWEST_SUBJECTS):
            return at
    return len(values)


def is_too_short_to_identify(value: str) -> bool:
    """Whether it is a grade, a small number or a word for yes or no."""
    return len(value) <= 2 or truth(value) is not None


def _lists_individuals(values: Sequence[str], counts: Sequence[int], rows: int) -> bool:
    """Whether the column as a whole is private, because it has many values or they are full names."""
    common = [count for count in counts if count >= FEWEST_ROWS]
    distinct = len(values) + rows - sum(counts)
    # The commonest value is left aside, since it is often a placeholder such as "none".
    has_long_tail = rows - sum(common) > _LONG_TAIL * (rows - max(counts, default=0))
    are_names = len(values) > 2 and sum(map(_is_full_name, values)) >= _MOSTLY * len(values)
    return len(common) > _MOST_VALUES or (distinct > _MOST_VALUES and has_long_tail) or are_names


def _is_full_name(value: str) -> bool:
    words = value.split()
    return 2 <= len(words) <= 4 and words[0][0].isupper() and words[-1][0].isupper()
