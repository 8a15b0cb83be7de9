"""Converting NumPy, pandas and Polars values to the lists, dicts and scalars that parsed JSON would give."""

import sys
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

import numpy as np

from fitserve_core.errors import InputError
from fitserve_core.tables.reading.clock import spell_duration
from fitserve_core.tables.reading.source import from_numpy


def plain(rows: Any) -> Any:
    """`rows` with every array, series and scalar of those libraries converted. Other values stay as they are."""
    try:
        return _plain(rows)
    except RecursionError:
        raise InputError("the rows are nested too deeply") from None


def _plain(value: Any) -> Any:
    if type(value) in (float, int, str):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return _plain(from_numpy(value)) if value.dtype.kind in "Om" else from_numpy(value)
    if isinstance(value, timedelta):  # As text, it reads as a DataFrame's does, in a category too.
        return spell_duration(value)
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if pandas := sys.modules.get("pandas"):
        if isinstance(value, pandas.Series):
            # A row of a frame has its columns' names, and a column has the rows' numbers.
            cells = _plain(value.to_numpy() if value.dtype.kind == "f" else value.tolist())
            return dict(zip(value.index, cells, strict=True)) if value.index.inferred_type == "string" else cells
        if value is pandas.NA or value is pandas.NaT:
            return None
        if isinstance(value, pandas.Timestamp):
            return value.to_pydatetime(warn=False)
        if isinstance(value, pandas.Period):
            return _plain(value.start_time)
    if (polars := sys.modules.get("polars")) and isinstance(value, polars.Series):
        return _plain(value.to_numpy() if value.dtype.is_float() else value.to_list())
    return value
