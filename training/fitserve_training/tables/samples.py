"""Rows made up from the card's statistics, because callers can read them."""

import math

import numpy as np

from fitserve_core.model.card import Column
from fitserve_core.wire import Tensors


def made_up_rows(columns: tuple[Column, ...]) -> Tensors:
    """A typical row, a low one and a high one."""
    return {
        column.name: np.array(
            [_cell(column, share) for share in (0.5, 0.2, 0.8)], np.float64 if column.kind == "number" else object
        )
        for column in columns
    }


def _cell(column: Column, share: float) -> float | bytes:
    if column.minimum is None or column.maximum is None:
        rank = 0 if share == 0.5 else int(share * len(column.categories))
        return column.categories[rank].encode() if column.categories else b""
    bounds = (*column.edges, column.maximum)
    value = bounds[np.searchsorted(np.cumsum(column.counts), (share - 0.01) * sum(column.counts))]
    if column.kind == "date":
        day = math.ceil(value) if math.ceil(value) <= column.maximum else math.floor(value)
        return str(np.datetime64(day, "D")).encode()
    if column.minimum.is_integer() and column.maximum.is_integer() and column.maximum - column.minimum > 10:
        return float(round(value))
    spread = bounds[-2 if column.edges else -1] - bounds[0] or abs(value) or 1.0
    return min(max(round(value, 2 - math.floor(math.log10(min(spread, 1e300)))), column.minimum), column.maximum)
