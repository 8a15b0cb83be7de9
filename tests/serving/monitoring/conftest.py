import csv
import shutil

import numpy as np
import pytest

import fitserve

SMALL = {"layers": (16,), "quiet": True}
EFFECTS = {
    "price": lambda price: -8 * price,
    "warmth": lambda warmth: 20 * warmth**2,
    "region": lambda region: 10.0 * (region == "North"),
    "noise": lambda noise: 0 * noise,
}


def write(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(rows[0]), *(row.values() for row in rows)])
    return path


@pytest.fixture(scope="session")
def sales():
    """Five orders a day: 1,500 to learn from, and 500 later ones. `units` is the sum of EFFECTS, and some noise."""
    chance, count = np.random.default_rng(0), 2000
    table = {
        "order_id": np.arange(count) + 1001,
        "day": (np.datetime64("2023-01-02") + np.arange(count) // 5).astype(str),
        "region": chance.choice(["North", "South", "East"], count),
        **{name: chance.uniform(-1, 1, count).round(3) for name in ("price", "warmth", "noise")},
    }
    table["units"] = (100 + sum(EFFECTS[name](table[name]) for name in EFFECTS) + chance.normal(0, 1, count)).round(2)
    rows = [dict(zip(table, row, strict=True)) for row in zip(*(each.tolist() for each in table.values()), strict=True)]
    return rows[:1500], rows[1500:]


@pytest.fixture(scope="session")
def sales_store(sales, tmp_path_factory):
    """`sales` version 1 is released. Version 2 is only stored, and lacks a column that matters. Do not change it."""
    folder = tmp_path_factory.mktemp("sales")
    table = write(folder / "sales.csv", sales[0])
    assert fitserve.train(table, target="units", models=folder / "models", **SMALL).released
    assert not fitserve.train(table, target="units", ignore=["price"], models=folder / "models", **SMALL).released
    return folder / "models"


@pytest.fixture
def own_store(sales_store, tmp_path):
    return shutil.copytree(sales_store, tmp_path / "models")
