"""A date's features: the days since 1970, the season, the day of the month, the weekday and the hour."""

from typing import Any

import numpy as np

from fitserve_core.model.card import Column
from fitserve_training.framework import tf
from fitserve_training.tables.arrays import Flags, Floats, Indices
from fitserve_training.tables.columns.base import BaseEmbedding
from fitserve_training.tables.columns.digits import weighted_digits
from fitserve_training.tables.dataset import Dataset

_LEAP_YEAR = r"\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00"
_MONTH_AND_DAY = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31"
_DATE_OR_EMPTY = rf"((\d{{4}}-({_MONTH_AND_DAY})|({_LEAP_YEAR})-02-29)(T([01]\d|2[0-3]):[0-5]\d:[0-5]\d)?)?"

_WIDTH = len("YYYY-MM-DDTHH:MM:SS")
# What each digit adds to the year, the month, the day and the second of the day.
_PLACES = np.zeros((4, _WIDTH))
_PLACES[0, 0:4] = 1000, 100, 10, 1
_PLACES[1, 5:7] = _PLACES[2, 8:10] = 10, 1
_PLACES[3, 11:] = 36000, 3600, 0, 600, 60, 0, 10, 1

# By month. Counting years from March puts the leap day last. Month 0 is an empty cell, and makes every part NaN.
_YEARS_BACK = np.array([np.nan, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0])
_DAYS_FROM_MARCH = np.array([np.nan, 306, 337, 0, 31, 61, 92, 122, 153, 184, 214, 245, 275])
_NOTHING = _YEARS_BACK * 0
_DAYS_TO_1970 = 719_469

_PERIODS = None, 365.25, None, None, 24
_CYCLE_DAYS = np.array([0, 365.25, 30.5, 7, 1])


class Embedding(BaseEmbedding):
    """Splits a date into its calendar parts.

    In the table's time column, a part is left out until the rows have been through its whole cycle. Until then the
    part cannot be told from a trend. `fitting.level` decides whether such a table's year is to repeat.
    """

    is_unbounded = True

    def __init__(self, column: Column, dataset: Dataset) -> None:
        super().__init__(column, dataset)
        time = dataset.structure.time
        self._times = time.values if time and time.column == column.name else None
        self._parts = np.flatnonzero(self._is_repeated(np.arange(len(self._cells))))
        self.periods = tuple(_PERIODS[part] for part in self._parts)

    def numbers(self, cells: Any) -> list[Any]:
        parts = date_parts(self.column.name, cells)
        return [parts[part] for part in self._parts]

    def numbers_in_training(self, training_rows: Indices) -> list[Floats]:
        pairs = zip(self._fixed_numbers, self._is_repeated(training_rows)[self._parts], strict=True)
        return [values if is_repeated else np.full_like(values, np.nan) for values, is_repeated in pairs]

    def _is_repeated(self, rows: Indices) -> Flags:
        span = np.inf if self._times is None else np.nanmax(self._times[rows]) - np.nanmin(self._times[rows])
        return np.asarray(span >= _CYCLE_DAYS)


def date_parts(name: str, dates: Any) -> list[Any]:
    """The days since 1970, season, day of the month, weekday and hour of a tensor of ISO dates, with NaN for "".

    The season is the day of a year that starts on 1 March. An invalid date fails the call, naming the column `name`.
    """
    complaint = f"expected a date that exists, as YYYY-MM-DD or YYYY-MM-DDTHH:MM:SS, in column {name}"
    year, month, day, second = weighted_digits(dates, _DATE_OR_EMPTY, complaint, _PLACES)
    month = tf.cast(month, tf.int32)
    year -= tf.gather(_YEARS_BACK, month)
    season = tf.gather(_DAYS_FROM_MARCH, month) + day
    leap_days = year // 4 - year // 100 + year // 400
    days = year * 365 + leap_days + season - _DAYS_TO_1970
    nan_if_empty = tf.gather(_NOTHING, month)
    return [days + second / 86400, season, day + nan_if_empty, days % 7, second / 3600 + nan_if_empty]
