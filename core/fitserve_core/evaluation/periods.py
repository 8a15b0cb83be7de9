"""Days, counted from 1970, and the weeks, months and years that they fall in."""

from collections.abc import Collection
from functools import partial
from typing import get_args

import numpy as np

from fitserve_core.evaluation.figures import PeriodLength
from fitserve_core.model.card import Card

NO_DAY = -(2**31)
_MOST_PERIODS = 31
_FIRST_MONDAY = 4


def first_day(length: PeriodLength, day: int) -> int:
    """The day on which the period of this length that holds `day` begins."""
    if length == "day" or day == NO_DAY:
        return day
    if length == "week":
        return day - (day - _FIRST_MONDAY) % 7
    start = np.datetime64(day, "D").astype("datetime64[M]" if length == "month" else "datetime64[Y]")
    return int(start.astype("datetime64[D]").astype(int))


def fitting_length(days: Collection[int], most: int = _MOST_PERIODS) -> PeriodLength:
    """The shortest length of period that puts `days` into at most `most` periods, or else the longest."""
    lengths: tuple[PeriodLength, ...] = get_args(PeriodLength)
    return next((each for each in lengths if len(set(map(partial(first_day, each), days))) <= most), "year")


def spell_day(day: int) -> str:
    """A day, counted from 1970, as YYYY-MM-DD."""
    return str(np.datetime64(day, "D"))


def time_column(card: Card) -> str | None:
    """The date by which training held rows out, if that is an input."""
    used = {name for use in (card.score.uses if card.score else ()) if use.split == "time" for name in use.columns}
    return next((column.name for column in card.columns if column.kind == "date" and column.name in used), None)
