"""Requests with varied rows, and their right answers from `tf.saved_model.load`."""

from typing import NamedTuple

import numpy as np

from fitserve_core.store import Store
from fitserve_training.framework import tf


class Sample(NamedTuple):
    model: str
    columns: dict
    """Arrays by input name. Strings are object arrays of str."""
    answer: np.ndarray
    """The output `outputs` or `value`, flat."""

    @property
    def output(self):
        return "outputs" if "inputs" in self.columns else "value"

    @property
    def rows(self):
        if "inputs" in self.columns:
            return self.columns["inputs"].astype(float).round(4).tolist()
        lists = [array.tolist() for array in self.columns.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*lists, strict=True)]


def samples(models, model, rows):
    card, chance = Store(models).card(model, 1), np.random.default_rng(rows)
    loaded = tf.saved_model.load(str(models / model / "1"))
    made = []
    for _ in range(500 if rows == 1 else 10):
        if card.kind == "table":
            columns = {column.name: _column(column, rows, chance) for column in card.columns}
        else:
            columns = {"inputs": chance.normal(size=(rows, 2)).round(4).astype(np.float32)}
        outputs = loaded.signatures["serving_default"](**{name: tf.constant(array) for name, array in columns.items()})
        made.append(Sample(model, columns, outputs.get("outputs", outputs.get("value")).numpy().ravel()))
    return made


def _column(column, rows, chance):
    if column.categories:
        return chance.choice(np.array(column.categories, object), rows)
    values = chance.uniform(column.minimum, column.maximum, rows)
    return (
        values.astype(int).astype("datetime64[D]").astype(str).astype(object)
        if column.kind == "date"
        else values.round(2)
    )
