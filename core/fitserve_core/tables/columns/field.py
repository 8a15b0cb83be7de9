"""Validating a caller's values for one column of a table model, and converting them to its tensor.

This is the hot path. Values as programs send them cost no Python call for each row.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from datetime import datetime
from itertools import compress, count
from typing import Any

import numpy as np

from fitserve_core.errors import Detail, InputError
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Column
from fitserve_core.tables.columns import unparsed
from fitserve_core.tables.reading.cells import clean, quote
from fitserve_core.tables.reading.column import Encoded, decoded
from fitserve_core.wire import Tensor, fixed_width
from fitserve_core.wire.nested import describe

CONVERSION_ERRORS = (ValueError, OverflowError)


class Field(ABC):
    """Checks the values of one column of a card. It is safe to share between threads."""

    expected: str
    """Completes "expected ... or null" in an error."""
    remark: str
    """What is unusual about the rows that `read` points out, where they have a value."""
    json_type: Any = Any
    """The type of its plainest JSON values, which lets the typed decoder parse them faster."""

    def __init__(self, column: Column) -> None:
        self.name, self._column = column.name, column

    @abstractmethod
    def read(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        """Convert `values` to a tensor. Returns it with the rows that are unlike training's, or raises InputError."""

    def read_encoded(self, column: Encoded, compact: bool) -> tuple[Tensor, Sequence[int]]:
        """Like `read`, but each distinct value is checked once. A `compact` tensor may have a fixed width."""
        try:
            tensor, unusual = self.read(column.values)
        except InputError:
            return self.read(decoded(column).tolist())  # Its error names the rows.
        rows = np.flatnonzero(np.isin(column.codes, unusual, kind="table")).tolist() if unusual else ()
        return (fixed_width(tensor) if compact else tensor)[column.codes], rows

    @abstractmethod
    def _convert(self, value: Any) -> Any:
        """One value as the tensor holds it. Raises one of CONVERSION_ERRORS."""

    def message(self, value: Any) -> str:
        """The notice for a row that `read` pointed out, given the row's value in the tensor."""
        if value == b"" or value != value:
            return unparsed.NOTICE
        return f"{quote(value.decode()) if type(value) is bytes else clean(value)} {self.remark}"

    def _read_with_unparsed(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        """The slow path, for when some values do not convert.

        Those that training met are missing; others are errors.
        """
        known, faults = [], []
        for row in (row for row, value in enumerate(values) if not self._fits(value)):
            if self._is_remembered(values[row]):
                known.append(row)
                continue
            faults.append(Detail(row, self.name, f"expected {self.expected} or null, got {describe(values[row])}"))
            if len(faults) == MAX_DETAILS:
                break
        if faults:
            raise InputError.at(faults) from None
        sound = list(values)
        for row in known:
            sound[row] = None
        tensor, unusual = self.read(sound)
        return tensor, sorted([*unusual, *known])

    def _is_remembered(self, value: Any) -> bool:
        text = value.decode(errors="replace") if isinstance(value, bytes) else value
        return isinstance(text, str | int | float) and unparsed.is_remembered(self._column, text)

    def _fits(self, value: Any) -> bool:
        try:
            self._convert(value)
        except CONVERSION_ERRORS:
            return False
        return True


class StringField(Field):
    """A column whose tensor holds strings. The `known` spellings take the fast path, a dict lookup."""

    def __init__(self, column: Column, known: Sequence[str] = ()) -> None:
        super().__init__(column)
        self._known: dict[object, bytes] = {None: b""}
        for text in ("", *known):
            self._remember(text)

    def read(self, values: Sequence[Any]) -> tuple[Tensor, Sequence[int]]:
        try:
            return np.fromiter(map(self._known.__getitem__, values), object, len(values)), ()
        except (KeyError, TypeError):
            pass
        try:
            # True, 1 and 1.0 would be one key without their types.
            keys = list(zip(map(type, values), values, strict=True))
            texts = {key: self._convert(key[1]) for key in set(keys)}
        except (TypeError, *CONVERSION_ERRORS):
            return self._read_with_unparsed(values)
        strings = list(map(texts.__getitem__, keys))
        unusual = {text: text != b"" and self._is_unusual(text) for text in texts.values()}
        return np.array(strings, object), list(compress(count(), map(unusual.__getitem__, strings)))

    def _remember(self, text: str) -> None:
        """Make a spelling known, both as JSON gives it and as protobuf does."""
        encoded = text.encode()
        self._known[encoded] = self._known[text] = encoded

    def _convert(self, value: Any) -> bytes:
        if value is None or (isinstance(value, float | datetime) and value != value):
            return b""
        if type(value).__hash__ is None:
            raise ValueError
        return self.text(value.decode() if isinstance(value, bytes) else value).encode()

    @abstractmethod
    def text(self, value: Any) -> str:
        """What the model gets for a value. Raises one of CONVERSION_ERRORS."""

    def _is_unusual(self, text: bytes) -> bool:
        return text not in self._known


class OrderedField(StringField):
    """A column whose strings sort in the order of what they stand for, as ISO dates and times do."""

    def __init__(self, column: Column, spell: Callable[[float], str]) -> None:
        super().__init__(column)
        self._first, self._last = (spell(end).encode() for end in trusted_range(column))
        self.remark = range_remark(column, spell)

    def _is_unusual(self, text: bytes) -> bool:
        return not self._first <= text <= self._last


def trusted_range(column: Column) -> tuple[float, float]:
    """The values that get no notice: training's, and those beyond them that a backtest has tested."""
    return column.tested or (column.minimum or 0.0, column.maximum or 0.0)


def range_remark(column: Column, spell: Callable[[float], str]) -> str:
    """The notice for a value outside `trusted_range`."""
    low, high = map(spell, trusted_range(column))
    return f"is outside the {'tested' if column.tested else 'training'} range, {low} to {high}"
