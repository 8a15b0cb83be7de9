"""`evaluate --by` for a model of several targets, whose rows have weights."""

import numpy as np
import pandas as pd
import pytest

import fitserve
from fitserve.commands.figures import print_evaluation


def orders(seed, rows):
    random = np.random.default_rng(seed)
    size = random.uniform(0, 10, rows)
    return pd.DataFrame(
        {
            "size": size,
            "copies": random.integers(1, 6, rows),
            "cost": 3 * size + random.normal(size=rows),
            "speed": np.where(size + random.normal(size=rows) > 5, "slow", "fast"),
        }
    )


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    models, targets = tmp_path_factory.mktemp("models"), ["cost", "speed"]
    fitserve.train(
        orders(0, 200), name="orders", target=targets, weight="copies", layers=[8], models=models, quiet=True
    )
    return models


def test_each_targets_segments_are_of_its_own_rows_and_add_up_by_weight(store):
    table = orders(1, 800).assign(shop=[f"shop {row % 40}" for row in range(800)])
    table.loc[table.shop == "shop 0", "speed"] = None
    cost = fitserve.evaluate("orders", table, by="shop", models=store)
    [speed], weights = cost.other_targets, table.groupby("shop").copies.sum()
    for found, shops, power in ((cost, 40, 2), (speed, 39, 1)):
        [figures] = found.versions
        segments = figures.by[0].segments
        assert [each.rows for each in segments] == [20] * shops
        mean = np.average([each.error**power for each in segments], weights=[weights[each.value] for each in segments])
        assert mean == pytest.approx(figures.error**power)


def test_only_the_target_that_divides_the_rows_is_said_to_regress_to_the_mean(store, capsys):
    print_evaluation(fitserve.evaluate("orders", orders(1, 100), by="cost", models=store), 1, as_json=False)
    lines = capsys.readouterr().out.splitlines()
    assert lines.count("By 'cost':") == 2
    [warning] = [line for line in lines if "regression to the mean" in line]
    assert warning.startswith("warning: for 'cost'")


def test_figures_that_rest_on_one_heavy_row_say_so(store):
    assert not fitserve.evaluate("orders", orders(1, 100), models=store).warnings
    [warning] = fitserve.evaluate("orders", orders(1, 100).assign(copies=[1e6] + [1] * 99), models=store).warnings
    assert "as much evidence as 1 of equal weight" in warning
