"""The models, requests with varied rows, and their right answers from `tf.saved_model.load`."""

import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from fitserve_core.store import Store
from fitserve_training.framework import tf
from tests.support import generated, servers

TABLES = ("houses", "churn")
MODELS = ("bp", *TABLES)

_HOUSES = Path(__file__).parents[2] / "examples/houses.csv"
_SERVICES = ("security", "backup", "protection", "support", "television", "films")


class Sample(NamedTuple):
    model: str
    columns: dict
    """Arrays by input name. Strings are object arrays of str."""
    output: str
    answer: np.ndarray
    """That output, flat."""

    @property
    def rows(self):
        if "inputs" in self.columns:
            return self.columns["inputs"].astype(float).round(4).tolist()
        lists = [array.tolist() for array in self.columns.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*lists, strict=True)]


def tables(scratch, classes=None):
    """Each of TABLES with its file, whose last column is the target."""
    return {"houses": _HOUSES, "churn": classes or generated.write(scratch / "churn.csv", _customers())}


def train(command, tables, models):
    subprocess.run([*command, "train", "bp", "--models", models], check=True, capture_output=True)
    for name, table in tables.items():
        target = table.read_text().partition("\n")[0].rpartition(",")[2]
        flags = ["--target", target, "--name", name, "--models", models]
        subprocess.run([*command, "train", table, *flags], check=True, capture_output=True, env=servers.environment())


@cache
def samples(models, model, rows):
    card, chance = Store(models).card(model, 1), np.random.default_rng(rows)
    loaded = tf.saved_model.load(str(models / model / "1"))
    made = []
    for _ in range(500 if rows == 1 else 10):
        if card.takes_columns:
            columns = {column.name: _column(column, rows, chance) for column in card.columns}
        else:
            columns = {"inputs": chance.normal(size=(rows, 2)).round(4).astype(np.float32)}
        outputs = loaded.signatures["serving_default"](**{name: tf.constant(array) for name, array in columns.items()})
        output = next(name for name in ("outputs", "value", "probabilities") if name in outputs)
        made.append(Sample(model, columns, output, outputs[output].numpy().ravel()))
    return made


def _customers(count=5600):
    """A telephone company's customers: fifteen categories, four numbers, and whether they left."""
    chance, answers = np.random.default_rng(0), ["Yes", "No"]
    categories = {
        "gender": ["Female", "Male"],
        **dict.fromkeys(("partner", "dependents", "phone", "paperless"), answers),
        "lines": [*answers, "No phone service"],
        "internet": ["DSL", "Fibre optic", "No"],
        **{name: [*answers, "No internet service"] for name in _SERVICES},
        "contract": ["Month-to-month", "One year", "Two years"],
        "payment": ["Bank transfer (automatic)", "Credit card (automatic)", "Electronic cheque", "Posted cheque"],
    }
    table = {name: chance.choice(values, count) for name, values in categories.items()}
    months, monthly = chance.integers(1, 72, count), chance.uniform(18, 119, count).round(2)
    table |= {"senior": chance.integers(0, 2, count), "months": months, "monthly": monthly}
    table["total"] = (months * monthly * chance.uniform(0.9, 1.1, count)).round(2)
    risk = sum(chance.normal(0, 0.4) * (table[name] == values[0]) for name, values in categories.items())
    risk += (table["contract"] == "Month-to-month") * (monthly / 40 - months / 20) - 1
    return table | {"churn": np.where(chance.logistic(size=count) < risk, "Yes", "No")}


def _column(column, rows, chance):
    if column.categories:
        return chance.choice(np.array(column.categories, object), rows)
    values = chance.uniform(column.minimum, column.maximum, rows)
    return (
        values.astype(int).astype("datetime64[D]").astype(str).astype(object)
        if column.kind == "date"
        else values.round(2)
    )
