"""A column that is held as an Arrow array. Its values become Python objects only if a rule needs them."""

import struct
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow
from numpy.typing import NDArray
from pyarrow import compute, types

from fitserve_core.errors import InputError
from fitserve_core.tables.buffers import TEXT, Array, content_of, from_numpy, from_texts, offsets_of, to_numpy
from fitserve_core.tables.reading.cells import GAPS, Cell
from fitserve_core.tables.reading.column import Cells, Encoded, PlainNumbers, Rows, encode
from fitserve_core.tables.reading.numbers import LONGEST
from fitserve_core.tables.reading.source import as_cell

_GAPS = from_texts(sorted(GAPS))
_PLAIN_CHARACTERS = b"-+0123456789.eE"
_PLAIN_NUMBER = r"^-?[0-9]{1,30}(\.[0-9]{1,30})?([eE][-+]?[0-9]{1,2})?$"


class ArrowCells(Cells):
    """The cells of an Arrow `array`. `spell` gives the cell for a value, where `as_cell` would not."""

    def __init__(self, array: Array, spell: Callable[[Any], Cell] | None = None) -> None:
        self.array, self.spell = array, spell
        self.is_text = array.type in (pyarrow.string(), TEXT)
        self._is_number = not spell and (types.is_integer(array.type) or types.is_floating(array.type))
        self._encoded: Encoded | None = None

    def __len__(self) -> int:
        return len(self.array)

    def encoded(self) -> Encoded:
        if self._encoded is None:
            values, codes = _dictionary_encoded(self.array)
            cells = self._as_cells(values)
            if types.is_dictionary(self.array.type):  # Interned, a long cell is held once however many batches have it.
                cells = [sys.intern(cell) if type(cell) is str else cell for cell in cells]
            if self.is_text and not self.array.null_count:
                self._encoded = Encoded(cells, codes)
            else:  # Different values may be one cell, as a null and a NaN are.
                distinct, merged = encode(cells)
                self._encoded = Encoded(distinct, merged[codes])
        return self._encoded

    def gaps(self) -> NDArray[np.bool_]:
        if self.is_text:
            is_listed = compute.is_in(compute.utf8_trim_whitespace(self.array), _GAPS)
            return to_numpy(compute.or_(is_listed, self.array.is_null()), np.bool_)
        if self._has_no_words or types.is_nested(self.array.type):
            return to_numpy(self.array.is_null(nan_is_null=True), np.bool_)
        return super().gaps()

    @cached_property
    def plain_numbers(self) -> PlainNumbers:
        if self.is_text:
            mark = "," if "," in self.text else "." if "." in self.text else ""
            return PlainNumbers(_cast_texts(_with_points(self.array) if mark == "," else self.array), mark)
        if not self._is_number:
            return super().plain_numbers
        numbers = to_numpy(_widened(self.array), np.float64)
        is_null = self.array.null_count and to_numpy(self.array.is_null(), np.bool_)
        return PlainNumbers(np.where(is_null | np.isinf(numbers), np.nan, numbers))

    @cached_property
    def text(self) -> str:
        if self.is_text:
            return str(content_of(self.array), errors="replace")
        return "" if self._has_no_words else super().text

    @property
    def size(self) -> int:
        if self.is_text:
            return len(content_of(self.array))
        if types.is_dictionary(self.array.type):
            return super().size
        return 0 if self._has_no_words else int(self.array.nbytes)

    def take(self, rows: Rows) -> Cells:
        if isinstance(rows, slice):
            if rows.step in (None, 1):
                part = ArrowCells(self.array[rows], self.spell)
                if types.is_dictionary(self.array.type) and self._encoded:
                    part._encoded = super().take(rows).encoded()
                return part
            rows = np.arange(len(self))[rows]
        with suppress(pyarrow.ArrowNotImplementedError):
            indices = np.flatnonzero(rows) if rows.dtype == bool else rows
            return ArrowCells(self.array.take(from_numpy(indices)), self.spell)
        return super().take(rows)

    def followed_by(self, later: Sequence[Cells]) -> Cells:
        parts = [each for each in (self, *later) if isinstance(each, ArrowCells) and not each.spell]
        arrays = [each.array.cast(TEXT) if each.is_text else each.array for each in parts]
        are_alike = len(parts) > len(later) > 0 and len({array.type for array in arrays}) == 1
        if are_alike and (self.is_text or self._has_no_words):
            return ArrowCells(pyarrow.concat_arrays(arrays))
        return super().followed_by(later)

    @property
    def _has_no_words(self) -> bool:
        return bool(self._is_number or types.is_temporal(self.array.type) or types.is_boolean(self.array.type))

    def _as_cells(self, values: Array) -> list[Cell]:
        if self.spell:
            stored = (values.storage if isinstance(values, pyarrow.ExtensionArray) else values).to_pylist()
            return ["" if value is None else self.spell(value) for value in stored]
        try:
            return _as_cells(values)
        except (ValueError, OverflowError) as error:
            raise InputError(f"a column of the type {values.type} cannot be read ({error})") from None


def without_views(dtype: Any) -> Any:
    """The type to cast a column to, since few of Arrow's functions take the string views that Polars gives."""
    if types.is_dictionary(dtype):
        return pyarrow.dictionary(dtype.index_type, without_views(dtype.value_type), dtype.ordered)
    return {pyarrow.string_view(): TEXT, pyarrow.binary_view(): pyarrow.large_binary()}.get(dtype, dtype)


def _dictionary_encoded(array: Array) -> tuple[Array, NDArray[Any]]:
    """The values of an array in the order of their first rows, and each row's index among them."""
    if types.is_dictionary(array.type):
        indices, codes = _dictionary_encoded(array.indices)
        return array.dictionary.take(indices), codes
    try:
        encoded = array.dictionary_encode(null_encoding="encode")
    except pyarrow.ArrowNotImplementedError:  # Lists, structs and extension types cannot be hashed.
        return array, np.arange(len(array))
    if types.is_null(array.type):
        return array[:1], np.zeros(len(array), np.intp)
    return encoded.dictionary, to_numpy(encoded.indices, np.intp)


def _as_cells(values: Array) -> list[Cell]:
    """Each value as `as_cell` gives it. Arrow spells dates, since Python's objects cost ten times as much."""
    dtype = values.type
    if types.is_timestamp(dtype):
        values = values.cast(pyarrow.timestamp("us", dtype.tz), safe=False)
        if dtype.tz is None:
            texts = values.cast(TEXT).to_pylist()
            return [(text or "").removesuffix(".000000").removesuffix(" 00:00:00") for text in texts]
        return list(map(_zoned, values))
    if types.is_date32(dtype):
        values = values.cast(TEXT)
    elif types.is_duration(dtype):
        values = values.cast(pyarrow.duration("us"), safe=False)
    elif dtype == pyarrow.month_day_nano_interval():
        return [_interval(each) if each else "" for each in values.to_pylist()]
    elif types.is_time64(dtype):
        values = values.cast(pyarrow.time64("us"), safe=False)
    cells: list[Any] = _widened(values).to_pylist()
    if values.type in (pyarrow.string(), TEXT) or types.is_integer(dtype) or types.is_floating(dtype):
        for at in np.flatnonzero(to_numpy(values.is_null(nan_is_null=True), np.bool_)).tolist():
            cells[at] = ""
        return cells
    return list(map(as_cell, cells))


def _zoned(moment: Any) -> Cell:
    """A timestamp with a zone. One past Python's years, such as SQL's infinity, is spelt by Arrow, in UTC."""
    try:
        return as_cell(moment.as_py())
    except OverflowError:
        return f"{moment.cast(pyarrow.timestamp('us')).cast(TEXT)}Z"


def parquet_interval(stored: bytes) -> Cell:
    """SQL's interval as Parquet stores it, which Arrow leaves as twelve bytes."""
    months, days, milliseconds = struct.unpack("<3i", stored)
    return _interval(pyarrow.MonthDayNano([months, days, milliseconds * 10**6]))


def _interval(interval: Any) -> Cell:
    """SQL's interval, which DuckDB gives for a difference of times. It is a duration unless it counts months."""
    months, days, nanoseconds = interval
    return as_cell(interval if months else timedelta(days, microseconds=nanoseconds / 1000))


def _widened(array: Array) -> Array:
    """Short floats as float64. By way of text, a float32's 0.1 stays 0.1."""
    if array.type == pyarrow.float16():  # Arrow would spell these with a float32's digits.
        distinct, codes = np.unique(to_numpy(array, np.float16), return_inverse=True)
        return from_numpy(distinct.astype(str).astype(np.float64)[codes], to_numpy(array.is_valid(), np.bool_))
    return array.cast(pyarrow.string()).cast(pyarrow.float64()) if array.type == pyarrow.float32() else array


def _with_points(texts: Array) -> Array:
    """Texts with decimal points for their commas. One that has a point of its own is then no plain number."""
    return compute.replace_substring(compute.replace_substring(texts, ".", "_"), ",", ".")


def _cast_texts(texts: Array) -> NDArray[np.float64]:
    """The plain numbers among `texts`, with NaN for the others. Most columns have no others but empty cells."""
    numbers = np.full(len(texts), np.nan)
    lengths = np.diff(offsets_of(texts)) * to_numpy(texts.is_valid(), np.bool_)

    def cast(rows: NDArray[np.bool_]) -> NDArray[np.float64]:
        numbers[rows] = to_numpy(texts if rows.all() else texts.filter(from_numpy(rows)), np.float64)
        numbers[np.isinf(numbers)] = np.nan
        return numbers

    if not bytes(content_of(texts)).translate(None, _PLAIN_CHARACTERS):
        with suppress(pyarrow.ArrowInvalid):
            return cast((lengths > 0) & (lengths <= LONGEST))
    return cast(to_numpy(compute.match_substring_regex(texts, _PLAIN_NUMBER), np.bool_) & (lengths > 0))
