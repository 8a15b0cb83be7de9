import re
from types import SimpleNamespace

import numpy as np
import pytest

import fitserve
from fitserve_core.model.score import figure
from fitserve_core.store import Store
from tests.support import generated
from tests.support.generated import rmse, take

RANDOM = np.random.default_rng(0)
GROWN = generated.independent(RANDOM).train
del GROWN["date"]
FIRST = take(GROWN, slice(1100))


def without(table, *names):
    return {name: cells for name, cells in table.items() if name not in names}


@pytest.fixture(scope="module")
def released(train):
    return train(FIRST)


def test_a_grown_and_reordered_table_is_compared_on_its_new_rows_alone(train, released, random):
    new = train(take(dict(reversed(GROWN.items())), random.permutation(1600)), over=released)
    assert new.released and new.card.inputs == released.card.inputs
    served = new.report.comparisons[0]
    fresh = take(GROWN, slice(1100, None))
    assert 470 < served.rows <= 500 and not served.refitted
    assert served.released_error == pytest.approx(rmse(released.predict(fresh), fresh), rel=0.05)
    assert "released version 1" in new.printed


def test_on_the_same_table_the_released_spec_is_fitted_again(train, released):
    assert train(FIRST, over=released).released
    weak = train(FIRST, over=released, layers=[])
    (refitted,) = weak.report.comparisons
    assert refitted.refitted and refitted.released_error == pytest.approx(released.score.error)
    assert "clearly worse than that of version 1" in weak.objections[0]
    assert Store(weak.models).card("m", 2).objections == weak.objections


def test_each_version_reads_the_cells_as_it_would_when_served(train, released):
    few = take(GROWN, slice(1100, 1160))
    new = train(few | {"region": np.char.upper(few["region"])}, over=released)
    assert not new.released
    assert new.report.comparisons[0].released_error == pytest.approx(rmse(released.predict(few), few), rel=0.1)


def test_far_fewer_rows_must_show_that_they_are_as_good(train, released):
    (objection,) = train(take(FIRST, slice(150)), over=released).objections
    assert "version 1" in objection


def test_the_latest_weeks_replace_two_years_only_if_those_no_longer_hold(train):
    table = generated.shops(np.random.default_rng(6)).train
    released, latest = train(take(table, slice(2880))), take(table, slice(-300, None))
    (objection,) = train(latest, over=released).objections
    assert "they span 63 days" in objection
    assert train(latest | {"y": latest["y"] + 30}, over=released).released


@pytest.mark.parametrize("column", ["y", "b"])
def test_corrupt_rows_are_held_back_though_the_released_version_fails_on_them_too(train, released, column, random):
    corrupt = FIRST | {column: np.where(random.random(1100) < 0.4, random.permutation(FIRST[column]), FIRST[column])}
    new = train(corrupt, over=released)
    assert "clearly worse" in new.objections[0]
    (quoted,) = (each for each in new.report.comparisons if each.objected)
    assert f"{quoted.error:.4g}, is" in new.objections[0] and f"{quoted.released_error:.4g}: a" in new.objections[0]


def test_a_lucky_level_does_not_hide_a_worse_forecast(train, random):
    table = take(generated.level_shift(np.random.default_rng(1)).train, slice(896))
    old = train(table)
    assert old.released and train(table, over=old, seed=1).released
    assert not train(table, over=old, layers=[]).released
    assert not train(table | {"b": random.permutation(table["b"])}, over=old).released


def test_later_weeks_are_judged_alike_for_both_versions(train):
    table, following = generated.shops(np.random.default_rng(2), count=45, weeks=160)
    old = train(take(table, slice(45 * 96)))
    new = train(table, over=old)
    served = next(each for each in new.report.comparisons if each.split == "time" and not each.refitted)
    later = take(table, slice(45 * 102, None))
    assert served.released_error == pytest.approx(rmse(old.predict(later), later), rel=0.2)
    assert new.released and rmse(new.predict(following), following) < rmse(old.predict(following), following)


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        (without(FIRST, "b"), {}, "no longer takes 'b'"),
        (FIRST | {"c": RANDOM.normal(size=1100)}, {}, "needs the new input 'c'"),
        (FIRST | {"b": np.where(FIRST["b"] > 0, "up", "down")}, {}, "'b' is now a category, not a number"),
        (FIRST, {"target": "a"}, "predicts 'a', not 'y'"),
        (FIRST | {"y": np.where(FIRST["y"] > 110, "high", "low")}, {}, "task is classification, not regression"),
    ],
)
def test_a_change_that_would_break_callers_is_held_back(train, released, table, options, reason):
    assert reason in " ".join(train(table, over=released, **options).objections)


def test_a_changed_unit_would_break_callers(train):
    old = train(FIRST | {"a": np.char.add(FIRST["a"].astype(str), " kg")})
    new = train(FIRST | {"a": np.char.add(FIRST["a"].astype(str), " lb")}, over=old)
    assert "'a' is now in lb, not kg" in new.objections[0]


def test_a_table_does_not_replace_a_network(train, tmp_path):
    network = SimpleNamespace(models=tmp_path / "models")
    fitserve.train("bp", name="m", models=network.models, quiet=True)
    assert "not the tensor 'inputs'" in train(FIRST, over=network).objections[0]


def test_classes_keep_their_order_and_spelling_and_may_not_come_or_go(train):
    labels = np.array(["Low", "Mid", "Top"])[np.searchsorted([105, 115], FIRST["y"])]
    old = train(FIRST | {"y": labels})
    respelt = train(FIRST | {"y": np.where(labels == "Low", "low", labels)}, over=old)
    assert respelt.released and respelt.card.target.classes == ("Low", "Mid", "Top")
    assert respelt.score.error == old.score.error
    (reasons,) = train(FIRST | {"y": np.where(labels == "Top", "Best", labels)}, over=old).objections
    assert "new class 'Best'" in reasons and "lacks the class 'Top'" in reasons


def test_a_retrain_keeps_the_released_inputs_and_says_what_a_fresh_reading_would_change(train, random):
    floor, promoted = np.arange(1100) % 8, np.arange(1100) // 8 % 2
    old = train(FIRST | {"floor": floor, "promoted": promoted, "spare": 0 * floor}, kinds={"floor": "category"})
    table = FIRST | {"floor": floor, "promoted": 0 * promoted, "spare": random.normal(size=1100)}
    new = train(table, over=old)
    assert (new.objections, new.card.inputs) == ((), old.card.inputs)
    assert "read 'floor' as number (--kind 'floor=number'); leave 'promoted' out" in new.printed
    assert "needs the new input 'spare'" in train(table, over=new, kinds={"spare": "number"}).objections[0]


def test_a_forecast_that_is_held_back_is_told_the_figures_that_decided(train):
    model = train(generated.random_walk(np.random.default_rng(0)).train)
    (objection,), (use,) = model.objections, model.score.uses
    ours, name, theirs, *changes = re.search(
        r"rows, (\S+), does not clearly beat that of (.+), (\S+): a change of (\S+)% .*: (\S+)% to (\S+)%",
        objection,
    ).groups()
    change, low, high = map(float, changes)
    assert (float(ours), float(theirs)) == pytest.approx((use.error, use.baselines[name]), rel=1e-3)
    assert change == pytest.approx(100 * (use.error / use.baselines[name] - 1), abs=0.1)
    assert low < change < high and high >= 0
    assert change > -4.8 and "-4.8% would have been enough" in objection


def test_training_on_the_new_rows_alone_says_that_the_old_ones_are_lost(train, released):
    new = train(take(GROWN, slice(1100, 1410)), over=released)
    assert "has 310 rows, and version 1 learnt from 1,100" in new.card.warnings[0]
    assert "fitserve train OLD NEW" in new.printed and not new.released
    assert not train(GROWN, over=released).card.warnings


@pytest.mark.parametrize("table", [FIRST, generated.season(RANDOM).train])
def test_mistyped_targets_are_named_by_their_lines(train, table):
    mistyped = table["y"] * np.where(np.isin(np.arange(len(table["y"])), [40, 1000]), 10, 1)
    model = train(table | {"y": mistyped})
    (warning,) = model.card.warnings
    assert "of 2 rows: line 42; line 1002." in warning
    assert figure(model.report.trimmed[0].error) in warning


def test_a_model_that_mistyped_targets_have_ruined_is_held_back(train, random):
    x = random.uniform(1, 2, 150).round(3)
    y = (x + random.normal(0, 0.1, 150)).round(3) * np.where(np.isin(np.arange(150), [20, 90]), 100, 1)
    model = train({"x": x, "y": y})
    assert "outliers aside" in model.objections[0] and "line 22; line 92" in model.card.warnings[0]
    (quoted,) = model.report.trimmed
    assert (quoted.outliers, quoted.baseline_error) == (2, pytest.approx(np.delete(y, [20, 90]).std(), rel=0.01))
    assert figure(quoted.error) in model.objections[0]


def test_a_large_gain_that_few_subjects_cannot_prove_is_released_with_a_warning(train, random):
    who, x = np.arange(8).repeat(40), random.uniform(-1, 1, 320).round(3)
    model = train(
        {"who": who + 1, "x": x, "y": 6 * x + np.array([0, 1, -1, 0, 1, -1, 0, 5])[who] + random.normal(size=320)}
    )
    assert model.released and model.score.split == "group"
    assert any("does not clearly beat that of a constant guess" in each for each in model.card.warnings)


def test_a_model_of_noise_is_held_back(train, random):
    (objection,) = train({"x": random.normal(size=300), "y": random.normal(size=300)}).objections
    assert "does not clearly beat that of a constant guess" in objection


def test_a_stale_release_gives_way_to_a_clearly_better_version_that_beats_no_baseline(train, random):
    day = np.arange(1000)
    table = {
        "date": generated.START + day,
        "y": (np.minimum(day, 400) / 10 - 30 * (day > 520) + random.normal(size=1000) / 10),
    }
    old = train(take(table, slice(400)))
    new = train(table, over=old)
    assert (old.objections, new.objections) == ((), ())
    assert any("does not clearly beat that of the" in each for each in new.card.warnings)
