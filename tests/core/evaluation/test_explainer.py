"""Explanations of plain functions, against effects that are known."""

import math
from itertools import combinations

import numpy as np
import pytest

from fitserve_core.errors import LimitError
from fitserve_core.evaluation.explaining import Explainer, reason_columns
from fitserve_core.rows import Batch, schema_for
from tests.support.described import card_of, tensors_of, texts

ROWS = 4000


def explain(card, rows, run):
    inputs = tensors_of(rows)
    return list(Explainer(card).explain(Batch(inputs, len(next(iter(rows.values()))), []), run(inputs), run))


def first(table, rows):
    return {name: cells[:rows] for name, cells in table.items()}


def test_each_additive_effect_is_its_distance_from_the_training_mean():
    chance = np.random.default_rng(0)
    table = {
        "even": chance.uniform(-1, 1, ROWS),
        "wild": np.append(chance.normal(size=ROWS - 1), 1e4),
        "flag": (chance.random(ROWS) < 0.35).astype(float),
        "zeros": np.where(chance.random(ROWS) < 0.6, 0, chance.uniform(1, 3, ROWS)),
        "gaps": np.where(chance.random(ROWS) < 0.3, np.nan, chance.normal(size=ROWS)),
        "colour": texts(chance.choice(["red", "blue", ""], ROWS, p=[0.7, 0.2, 0.1])),
        "irrelevant": chance.normal(size=ROWS),
    }
    effects = {
        "even": lambda x: 3 * x**2,
        "wild": lambda x: np.minimum(x, 5),
        "flag": lambda x: 2 * x,
        "zeros": lambda x: x,
        "gaps": lambda x: 2.0 * np.isnan(x),
        "colour": lambda x: 2.0 * (x == b"blue"),
        "irrelevant": lambda x: 0 * x,
    }
    found = explain(card_of(table), first(table, 20), lambda rows: {"value": sum(effects[n](rows[n]) for n in rows)})
    for name, cells in tensors_of(table).items():
        effect = effects[name](cells)
        assert [each["contributions"][name] for each in found] == pytest.approx(effect[:20] - effect.mean(), abs=0.06)
    assert {each["contributions"]["irrelevant"] for each in found} == {0}


def test_interactions_are_shared_as_the_definition_of_shapley_values_says():
    table = dict(zip("abcde", np.random.default_rng(0).uniform(-1, 2, (5, ROWS)), strict=True))

    def run(x):
        return {"value": 3 * x["a"] * x["b"] + x["b"] * x["c"] * x["d"] + np.maximum(x["d"], x["e"])}

    def worth(row, known):
        return run(table | {name: table[name][row] for name in known})["value"].mean()

    def shapley(row, name):
        groups = (group for size in range(5) for group in combinations(table.keys() - {name}, size))
        return sum((worth(row, (*each, name)) - worth(row, each)) / (5 * math.comb(4, len(each))) for each in groups)

    for row, found in enumerate(explain(card_of(table), first(table, 5), run)):
        assert found["contributions"] == pytest.approx({name: shapley(row, name) for name in table}, abs=0.15)


def test_a_labels_probability_adds_up_and_every_kind_is_made_up_validly():
    chance = np.random.default_rng(0)
    table = {
        "x": chance.normal(size=300),
        "day": texts(np.datetime64("2024-01-01") + chance.integers(400, size=300)),
        "moment": texts(np.datetime64("2024-01-01T00:00:01") + 7 * chance.integers(10**6, size=300)),
        "clock": texts(f"{hour:02}:30" for hour in chance.integers(24, size=300)),
        "paid": texts(chance.choice(["true", "false"], 300)),
        "note": texts(f"private remark {number}" for number in range(300)),
    }
    kinds = {"day": "date", "moment": "date", "clock": "time", "paid": "boolean", "note": "text"}
    card, asked = card_of(table, kinds, classes=("no", "yes")), []

    def run(rows):
        asked.append(schema_for(card).read_columns([cells.tolist() for cells in rows.values()])[0])
        yes = 1 / (1 + np.exp(-rows["x"] * np.where(rows["paid"] == b"true", 3, 1)))
        return {"probabilities": np.stack([1 - yes, yes], 1), "label": np.where(yes > 0.5, b"yes", b"no")}

    found = explain(card, first(table, 8), run)
    likeliest = run(tensors_of(first(table, 8)))["probabilities"].max(axis=1)
    assert [each["base"] + sum(each["contributions"].values()) for each in found] == pytest.approx(likeliest)
    assert not any(batch.notices for batch in asked)
    assert explain(card, {name: cells[5:6] for name, cells in table.items()}, run) == found[5:6]
    assert set(reason_columns(found, card.targets)["reason_1"]) == {"x"}


@pytest.mark.parametrize(("columns", "most"), [(1, 2000), (20, 2000), (100, 2000), (400, 6400)])
def test_the_cost_is_bounded(columns, most):
    table, asked = {f"x{at}": np.arange(30.0) for at in range(columns)}, []

    def run(rows):
        asked.append(len(rows["x0"]))
        return {"value": rows["x0"]}

    [found] = explain(card_of(table), first(table, 1), run)
    assert sum(asked) <= most
    assert found["contributions"]["x0"] == pytest.approx(-14.5, abs=0.6)


def test_too_wide_a_table_is_refused():
    with pytest.raises(LimitError, match="400 columns"):
        Explainer(card_of({f"x{at}": np.arange(3.0) for at in range(401)}))
