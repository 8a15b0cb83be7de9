"""The stated error and the intervals, against the rows that a model really meets."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from tests.support import generated
from tests.support.generated import coverage, rmse, take


def widths(model, table, **changes):
    rows = len(next(iter(changes.values())))
    answer = model.predict(take(table, np.zeros(rows, int)) | changes)
    return answer["upper"] - answer["lower"]


@pytest.mark.parametrize(
    ("kind", "split", "noise"),
    [
        (generated.trend, "time", 3),
        (generated.season, "time", 3),
        (generated.subjects, "group", 17**0.5),
        (generated.nameless_subjects, "group", 17**0.5),
    ],
)
def test_the_figures_are_true_in_use(train, kind, split, noise):
    table, use = kind(np.random.default_rng(0))
    model = train(table)
    answer = model.predict(use)
    assert (model.score.split, model.objections) == (split, ())
    assert rmse(answer, use) / model.score.error == pytest.approx(1, abs=0.25)
    assert rmse(answer, use) < 1.25 * noise
    assert 0.85 <= coverage(answer, use) <= 0.98
    assert "Held out: " in model.printed and "--split random" in model.printed


def test_a_shift_in_the_level_is_followed(train):
    """The earliest folds are too soon after it to tell it from a trend, so the figure errs on the safe side."""
    table, use = generated.level_shift(np.random.default_rng(0))
    model = train(table)
    answer = model.predict(use)
    assert model.released and rmse(answer, use) < 1.25 * 3
    assert 1 <= model.score.error / rmse(answer, use) < 2
    assert coverage(answer, use) > 0.85


def test_a_random_walk_has_a_forecasts_error_and_is_no_better_than_its_last_value(train):
    """A walk is a single draw, so the claims are about several. The backtest looks 66 steps ahead: an RMSE of 8.1."""
    stated, covered, released = [], [], []
    for seed in range(10):
        table, use = generated.random_walk(np.random.default_rng(seed))
        model = train(table)
        stated.append(model.score.error)
        covered.append(coverage(model.predict(use), use))
        released.append(model.released)
    assert np.sqrt(np.mean(np.square(stated))) == pytest.approx(8.1, rel=0.25)
    assert np.mean(covered) > 0.85
    assert sum(released) <= 1
    assert "the last known level" in model.score.uses[0].baselines
    assert rmse(model.predict(table), table) < 3
    near, far, further = widths(model, use, date=table["date"][-1] + np.array([1, 200, 2000]))
    assert near < far < further / 2


def test_shops_have_an_error_for_next_month_and_a_larger_one_for_a_new_shop(train):
    table, use = generated.shops(np.random.default_rng(0), count=90)
    ours, known = table["shop"] <= 45, use["shop"] <= 45
    model = train(take(table, ours))
    assert [each.split for each in model.score.uses] == ["time", "group"]
    for stated, rows in zip(model.score.uses, (take(use, known), take(use, ~known)), strict=True):
        answer = model.predict(rows)
        assert rmse(answer, rows) / stated.error == pytest.approx(1, abs=0.3)
        assert 0.85 < coverage(answer, rows) < 0.99
    assert model.score.error == model.score.forecast < model.score.uses[1].error / 3
    assert model.score.uses[0].new_subjects == 0
    assert model.score.forecast < model.score.uses[0].baselines["the same time last year"] / 2
    assert model.released


def test_an_irrelevant_date_and_five_regions_leave_the_figures_of_random_folds(train):
    table, use = generated.independent(np.random.default_rng(0))
    found, at_random = train(table), train(table, split="random")
    assert [each.split for each in found.score.uses] == ["random"]
    assert found.score.error == pytest.approx(at_random.score.error, abs=3 * found.score.standard_error)
    assert coverage(found.predict(use), use) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("ignore", [[], ["subject#"]])
def test_the_error_for_a_new_patient_leads(train, ignore):
    table = generated.subjects(np.random.default_rng(1), count=300, visits=140).train
    table = {"subject#": table.pop("patient"), **table}
    model, strangers = train(take(table, slice(42 * 140)), ignore=ignore), take(table, slice(42 * 140, None))
    answer = model.predict(strangers)
    assert (model.score.split, model.score.uses[0].columns) == ("group", ("subject#",))
    assert rmse(answer, strangers) / model.score.error == pytest.approx(1, abs=0.35)
    assert coverage(answer, strangers) > 0.85
    if not ignore:
        known, new = widths(model, table, **{"subject#": np.array([1001, 77])})
        assert new > 2 * known


def test_under_a_year_of_rows_is_said_and_stored(train):
    table = generated.season(np.random.default_rng(0)).train
    model = train(take(table, slice(250)))
    (warning,) = model.card.warnings
    assert "250 days, which is too short" in warning and warning in model.printed


def test_a_small_wide_and_noisy_table_is_not_left_to_a_linear_model(train):
    random = np.random.default_rng(0)
    inputs = random.normal(size=(3000, 60)).round(3)
    table = {f"x{at}": cells for at, cells in enumerate(inputs.T)}
    table["y"] = inputs @ random.normal(size=60) + random.normal(0, 3, 3000)
    use, ridge = take(table, slice(200, None)), RidgeCV(np.logspace(-2, 3, 11)).fit(inputs[:200], table["y"][:200])
    ours, theirs = train(take(table, slice(200))).predict(use), {"value": ridge.predict(inputs[200:])}
    assert rmse(ours, use) < 1.03 * rmse(theirs, use)
