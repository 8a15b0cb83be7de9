"""Cards for tables that are only described, and models that are plain functions."""

from types import SimpleNamespace

import numpy as np

from fitserve_core.model.card import Card, Target
from fitserve_core.model.statistics import describe_numbers
from fitserve_core.tables.columns import KINDS


def card_of(table, kinds=(), classes=(), **fields):
    """`kinds` names those columns of strings that are no categories."""
    columns = tuple(
        KINDS[dict(kinds).get(name, "category")].describe(name, cells, SimpleNamespace(zones={})).column
        if cells.dtype == object
        else describe_numbers(name, cells)
        for name, cells in table.items()
    )
    target = Target("y", "classification" if classes else "regression", classes)
    return Card(kind="table", inputs=(), outputs=(), columns=columns, target=target, **fields)


def tensors_of(table):
    return {
        name: np.array([cell.encode() for cell in cells], object) if cells.dtype == object else cells
        for name, cells in table.items()
    }


def texts(values):
    return np.array(list(map(str, values)), object)
