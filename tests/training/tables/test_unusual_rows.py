"""Intervals, probabilities, notices and importances, for rows that lack something or are unlike training's."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit
from sklearn.metrics import log_loss

import fitserve
from tests.support import generated
from tests.support.generated import START, coverage, rmse, take

HOUSES = Path(__file__).parents[3] / "examples/houses.csv"


def changed(table, **cells):
    return table | {name: np.full(len(table["y"]), cell) for name, cell in cells.items()}


def width(answer):
    return np.mean(answer["upper"] - answer["lower"])


def notices(model, table):
    """For each row, the columns that a JSON reply remarks on."""
    cells = {name: [each or None for each in table[name].astype(str)] for name in table}
    kinds = {column.name: float if column.kind == "number" else str for column in model.card.columns}
    rows = [
        {name: cells[name][at] and kind(cells[name][at]) for name, kind in kinds.items()}
        for at in range(len(table["y"]))
    ]
    found = fitserve.load("m", model.version, models=model.models).predict(rows).notices
    return [[each.field for each in found if each.row == at] for at in range(len(rows))]


@pytest.fixture(scope="module")
def houses(train):
    with HOUSES.open() as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["sold"])
    table = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    table["y"] = table.pop("price").astype(float)
    return train(take(table, slice(960))), take(table, slice(960, None))


@pytest.mark.parametrize(
    "cells",
    [{"area_m2": ""}, {"district": ""}, {"district": "Atlantis"}, {"area_m2": "", "bedrooms": ""}],
    ids=str,
)
def test_an_interval_holds_by_being_wider_when_a_house_lacks_cells(houses, cells):
    model, later = houses
    answer = model.predict(changed(later, **cells))
    assert 0.85 <= coverage(answer, later) <= 0.98
    assert width(answer) < 4.5 * rmse(answer, later)


def test_a_later_house_has_a_notice_only_if_it_lacks_a_cell_that_matters_or_lies_past_the_tested_horizon(houses):
    model, later = houses
    soon, last = take(later, slice(40)), np.datetime64(later["sold"][0])
    assert not any("sold" in each for each in notices(model, soon))
    assert all("area_m2" in each for each in notices(model, changed(soon, area_m2="")))
    horizon = int(model.score.uses[0].horizon)
    for days, is_noticed in ((horizon - 10, False), (horizon + 1, True)):
        assert ("sold" in notices(model, changed(take(soon, [0]), sold=last + days))[0]) == is_noticed


@pytest.fixture(scope="module")
def twins(train):
    """`a` and `twin` say the same, `noise` says nothing, and an empty `discount` means that there was none."""
    random = np.random.default_rng(0)
    a, b, noise = random.normal(size=(3, 3000))
    discount = np.where(random.random(3000) < 0.3, random.uniform(5, 10, 3000), 0).round(2)
    table = {"a": a, "twin": a + random.normal(0, 0.05, 3000), "b": b, "noise": noise}
    table = {name: cells.round(3) for name, cells in table.items()} | {"discount": np.where(discount, discount, "")}
    table["y"] = 3 * (a + table["twin"] + b) - discount + random.normal(size=3000)
    return train(take(table, slice(1500))), take(table, slice(1500, None))


def test_whole_rows_and_usual_gaps_keep_narrow_intervals_and_have_no_notice(twins):
    model, use = twins
    answer = model.predict(use)
    assert coverage(answer, use) == pytest.approx(0.9, abs=0.04)
    assert width(answer) < 1.15 * 2 * 1.645
    assert not any(notices(model, changed(take(use, slice(20)), noise="", discount="")))


def test_two_columns_that_stand_in_for_each_other_cost_more_when_both_are_missing(twins):
    model, use = twins
    one, both = model.predict(changed(use, a="")), model.predict(changed(use, a="", twin=""))
    assert min(coverage(one, use), coverage(both, use)) > 0.85
    assert width(both) > 1.5 * width(one)


@pytest.mark.parametrize("far", [6, -30])
def test_an_interval_holds_for_a_value_far_from_training(twins, far):
    model, use = twins
    use = changed(use, b=far) | {"y": use["y"] + 3 * (far - use["b"])}
    assert coverage(model.predict(use), use) > 0.85


def test_an_interval_holds_for_usual_values_in_a_combination_that_training_never_had(twins):
    model, use = twins
    use = use | {"twin": -use["twin"]}
    assert coverage(model.predict(use), use) > 0.85


def test_probabilities_fall_back_towards_the_base_rate(train, random):
    x, kind = random.normal(size=4000).round(3), random.integers(4, size=4000)
    is_yes = 3 * x + 2 * (kind - 1.5) + random.logistic(size=4000) > 2
    table = {"x": x, "kind": np.array(list("abcd"))[kind], "y": np.where(is_yes, "yes", "no")}
    model, use = train(take(table, slice(1500))), take(table, slice(1500, None))

    def chances(**cells):
        return model.predict(changed(use, **cells))["probabilities"][:, model.card.target.classes.index("yes")]

    # The best answer without a cell is the mean over all that it might have held.
    ideal = (
        expit(3 * x[1500:, None] + 2 * (kind[:500] - 1.5) - 2),
        expit(3 * x[:500] + 2 * (kind[1500:, None] - 1.5) - 2),
    )
    for cells, best in zip(({"kind": "z"}, {"x": ""}), ideal, strict=True):
        assert log_loss(is_yes[1500:], chances(**cells)) < 1.05 * log_loss(is_yes[1500:], best.mean(axis=1))
    assert chances(x="", kind="") == pytest.approx(is_yes.mean(), abs=0.08)
    assert chances(x=1e6) == pytest.approx(is_yes.mean(), abs=0.05)


def test_a_new_design_gets_a_wider_interval_than_a_known_one(train):
    """Ten designs calibrate an interval only roughly, and conformal coverage holds on average over such tables."""
    coverages = []
    for seed in range(3):
        known, new = generated.designs(np.random.default_rng(seed), count=60)
        model = train(take(known, slice(480)))
        known = take(known, slice(480, None))
        assert width(model.predict(new)) > 5 * width(model.predict(known))
        coverages.append([coverage(model.predict(rows), rows) for rows in (new, known)])
    assert np.mean(coverages, axis=0).min() > 0.87


def test_an_unknown_shop_has_an_interval_that_holds_when_only_the_time_is_named(train):
    table, use = generated.shops(np.random.default_rng(3), count=60, weeks=90)
    table, use = (each | {"shop": np.char.add("S", each["shop"].astype(str))} for each in (table, use))
    ours = [f"S{number}" for number in range(1, 31)]
    model = train(take(table, np.isin(table["shop"], ours)), time="date")
    strangers = take(use, ~np.isin(use["shop"], ours))
    assert coverage(model.predict(strangers), strangers) > 0.85


def test_small_series_are_forecast_and_covered_as_well_as_large_ones(train, random):
    week, shop = np.arange(150).repeat(12), np.tile(np.arange(12), 150)
    size = np.geomspace(10, 10_000, 12)[shop]
    y = size * (1 + week / 300 + 0.3 * np.sin(2 * np.pi * week / 52.18) + random.normal(0, 0.05, len(week)))
    table = {"date": START + 7 * week, "shop": np.char.add("S", shop.astype(str)), "y": y.round(2)}
    model = train(take(table, week < 130))
    for own in (shop < 4, shop >= 8):
        use = take(table, own & (week >= 130))
        answer, sizes = model.predict(use), size[own & (week >= 130)]
        assert np.sqrt(np.mean(((answer["value"] - use["y"]) / sizes) ** 2)) < 2 * 0.05
        assert coverage(answer, use) > 0.85 and np.mean((answer["upper"] - answer["lower"]) / sizes) < 0.5


@pytest.mark.parametrize("days", [350, 400])
def test_a_trend_of_about_a_year_is_not_taken_for_a_season(train, random, days):
    day = np.arange(days + 60).repeat(3)
    table = {"date": START + day, "y": (100 + 0.05 * day + random.normal(0, 2, len(day))).round(2)}
    use = take(table, day >= days)
    answer = train(take(table, day < days)).predict(use)
    assert rmse(answer, use) < 1.25 * 2 and coverage(answer, use) > 0.85


def test_a_level_that_came_back_within_a_year_repeats(train, random):
    day = np.arange(430).repeat(3)
    table = {"date": START + day, "y": (100 + 30 * np.cos((day - 40) / 58.13) ** 3 + random.normal(0, 2, len(day)))}
    use = take(table, day >= 365)
    answer = train(take(table, day < 345)).predict(use)
    assert rmse(answer, use) < 1.25 * 2 and coverage(answer, use) > 0.85


def test_a_counter_that_rises_with_the_date_leaves_later_rows_their_narrow_intervals(train, random):
    day = np.arange(900)
    table = {"date": START + day, "age": day // 30, "y": (0.1 * day + random.normal(0, 2, 900)).round(2)}
    model, use = train(take(table, day < 750), time="date"), take(table, day >= 750)
    answer = model.predict(use)
    assert coverage(answer, use) > 0.85 and width(answer) < 5 * rmse(answer, use)
    assert not any(notices(model, use))
    assert coverage(model.predict(changed(table, date="")), table) > 0.85


def test_importances_are_those_of_the_served_model(train, random):
    day, shop = np.arange(500).repeat(10), np.tile(np.arange(10), 500)
    table = {
        "date": START + day,
        "shop": np.char.add("S", shop.astype(str)),
        "noise": random.normal(size=5000).round(3),
    }
    table["y"] = (100 + day + 30 * shop + random.normal(0, 10, 5000)).round(1)
    model = train(table)
    before, order = rmse(model.predict(table), table), random.permutation(5000)
    for name, importance in model.report.importance.items():
        rise = rmse(model.predict(table | {name: table[name][order]}), table) - before
        assert importance == pytest.approx(rise, rel=0.1, abs=0.1)
    assert list(model.report.importance) == ["date", "shop", "noise"]
