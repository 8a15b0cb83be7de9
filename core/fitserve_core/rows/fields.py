"""One column of a table model's input, from a caller's values to its tensor.

This is the hot path. Values as programs send them cost no Python call for each row.
"""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import date, datetime
from decimal import Decimal
from itertools import compress, count, islice
from numbers import Real
from types import NoneType
from typing import Any

import numpy as np

from fitserve_core.errors import Detail, InputError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Column
from fitserve_core.tabular.cells import NO_VALUE, Vocabulary, clean, is_blank, quote, truth
from fitserve_core.tabular.dates import from_days, parse_iso, spell
from fitserve_core.wire import Tensor
from fitserve_core.wire.nested import describe

_FEW = 32
"""Up to this many values, builtins are faster than NumPy."""
_JSON_NUMBERS = {float, int, NoneType}
_PLAIN_DATES = re.compile(rb"\d{4}-\d\d-\d\d(?: \d{4}-\d\d-\d\d)*+")
_MISFITS = (ValueError, OverflowError)


class Field(ABC):
    expected: str
    remark: str
    """What is unusual about the rows that `read` points out."""

    def __init__(self, column: Column) -> None:
        self.name = column.name

    @abstractmethod
    def read(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        """The tensor, and the rows that are unlike training's. Raises InputError."""

    @abstractmethod
    def _convert(self, value: Any) -> Any:
        """Raises one of _MISFITS."""

    def notice(self, row: int, value: Any) -> Detail:
        return Detail(
            row, self.name, f"{quote(value.decode()) if type(value) is bytes else clean(value)} {self.remark}"
        )

    def _error(self, values: Sequence[Any]) -> InputError:
        faults = (
            Detail(row, self.name, f"expected {self.expected} or null, got {describe(value)}")
            for row, value in enumerate(values)
            if not self._fits(value)
        )
        return InputError.at(list(islice(faults, MAX_DETAILS)))

    def _fits(self, value: Any) -> bool:
        try:
            self._convert(value)
        except _MISFITS:
            return False
        return True


class NumberField(Field):
    expected = "a finite number"

    def __init__(self, column: Column) -> None:
        super().__init__(column)
        self._low, self._high = column.minimum or 0.0, column.maximum or 0.0
        self.remark = f"is outside the training range, {self._low:.10g} to {self._high:.10g}"

    def read(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        types = set(map(type, values))
        is_plain = types <= _JSON_NUMBERS
        try:
            array = np.array(values if is_plain else list(map(self._convert, values)), np.float64)
        except _MISFITS:
            raise self._error(values) from None
        is_short = is_plain and len(values) <= _FEW and NoneType not in types
        if is_short and self._low <= min(values) and max(values) <= self._high:
            return array, ()
        if np.isinf(array).any():
            raise self._error(values)
        return array, np.flatnonzero((array < self._low) | (array > self._high)).tolist()

    def _convert(self, value: Any) -> float:
        if value is None:
            return math.nan
        if isinstance(value, bool) or not isinstance(value, Real | Decimal) or math.isinf(value):
            raise ValueError
        return float(value)


class TextField(Field):
    """A column whose tensor holds strings. The spellings in `usual` need no closer look."""

    def __init__(self, column: Column, usual: Sequence[str]) -> None:
        super().__init__(column)
        self._usual: dict[object, bytes] = {None: b"", "": b""} | {text: text.encode() for text in usual}

    def read(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        try:
            return np.array(list(map(self._usual.__getitem__, values)), object), ()
        except (KeyError, TypeError):
            pass
        try:
            # True, 1 and 1.0 would be one key without their types.
            keys = list(zip(map(type, values), values, strict=True))
            texts = {key: self._convert(key[1]) for key in set(keys)}
        except (TypeError, *_MISFITS):
            raise self._error(values) from None
        strings = list(map(texts.__getitem__, keys))
        unusual = {text: self._is_unusual(text) for text in texts.values()}
        return np.array(strings, object), list(compress(count(), map(unusual.__getitem__, strings)))

    def _convert(self, value: Any) -> bytes:
        if value is None or (isinstance(value, float | datetime) and value != value):
            return b""
        return self._text(value.decode() if isinstance(value, bytes) else value).encode()

    @abstractmethod
    def _text(self, value: Any) -> str: ...

    def _is_unusual(self, text: bytes) -> bool:
        return text.decode() not in self._usual


class CategoryField(TextField):
    expected = "a string, a number"
    remark = "is a category that training never saw, or saw too rarely to learn"

    def __init__(self, column: Column) -> None:
        super().__init__(column, column.categories)
        self._vocabulary = Vocabulary(column.categories)

    def _text(self, value: Any) -> str:
        if not isinstance(value, str | int | float | date):
            raise ValueError
        text = (
            str(value).lower() if isinstance(value, bool) else clean(str(value) if isinstance(value, date) else value)
        )
        if text in self._usual:
            return text
        if text in NO_VALUE:
            return ""
        return self._vocabulary.find(text) or ("" if is_blank(text) else text)


class BooleanField(TextField):
    expected = "true, false"
    remark = "is a value that training never saw"

    def __init__(self, column: Column) -> None:
        super().__init__(column, column.categories)
        self._usual |= {text == "true": text.encode() for text in column.categories}

    def _text(self, value: Any) -> str:
        answer = truth(clean(value)) if isinstance(value, str | int | float) else None
        if answer is None and value != "":
            raise ValueError
        return "" if answer is None else str(answer).lower()


class DateField(TextField):
    expected = "a date as YYYY-MM-DD or YYYY-MM-DDTHH:MM:SS,"

    def __init__(self, column: Column) -> None:
        super().__init__(column, ())
        first, last = from_days(column.minimum or 0), from_days(column.maximum or 0)
        self._first, self._last = first.encode(), last.encode()
        self.remark = f"is outside the training range, {first} to {last}"

    def read(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        """Plain dates inside the training range are checked all at once."""
        try:
            days = " ".join(values).encode()
            if _PLAIN_DATES.fullmatch(days) and len(texts := days.split()) == len(values):
                np.array(texts, "datetime64[D]")  # it refuses 30 February
                if self._first <= min(texts) and max(texts) <= self._last:
                    return np.array(texts, object), ()
        except (TypeError, ValueError):
            pass
        return super().read(values)

    def _text(self, value: Any) -> str:
        if isinstance(value, date):
            return spell(value) if isinstance(value, datetime) else value.isoformat()
        if value in ("", "NaT"):
            return ""
        if not isinstance(value, str) or not (iso := parse_iso(value.strip())):
            raise ValueError
        return iso

    def _is_unusual(self, text: bytes) -> bool:
        return text != b"" and not self._first <= text <= self._last


_FIELDS: dict[str, Callable[[Column], Field]] = {
    "number": NumberField,
    "category": CategoryField,
    "boolean": BooleanField,
    "date": DateField,
}


def field_for(column: Column) -> Field:
    return _FIELDS[column.kind](column)
