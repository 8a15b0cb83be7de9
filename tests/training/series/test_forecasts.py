import gzip
import shutil

import numpy as np
import pandas as pd
import pytest

import fitserve
from fitserve import InputError
from fitserve_core.model.report import read_report
from fitserve_training.series import judging
from tests.training.series.tables import SIZES, over, shops

HORIZON = 14
ALL = shops(400)
TRAIN, LATER = ALL[ALL.date < "2023-10-29"], ALL[ALL.date >= "2023-10-29"]
NEXT = LATER[: HORIZON * len(SIZES)]


def train(table, models, **options):
    table = table.drop(columns="truth", errors="ignore")
    return fitserve.train(table, target="y", name="m", layers=[16], models=models, quiet=True, **options)


def predict(models, rows, version=None):
    return fitserve.load("m", version, models).predict(rows).to_pandas()


def coverage(found, truth):
    """Over many draws of the noise around the `truth`, since one draw of 84 rows could be 7 points off."""
    actual = truth.to_numpy() * np.random.default_rng(1).normal(1, 0.05, (200, len(truth)))
    return np.mean((found.lower.to_numpy() <= actual) & (actual <= found.upper.to_numpy()))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    models = tmp_path_factory.mktemp("forecast") / "models"
    assert train(TRAIN, models, horizon=HORIZON).released
    return models


@pytest.fixture
def models(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "models")


def test_small_and_large_series_are_forecast_alike_and_as_stated(trained):
    found = fitserve.forecast("m", NEXT.drop(columns="y"), models=trained).to_pandas()
    assert list(found) == ["shop", "date", "deal", "prediction", "lower", "upper", "notices"]
    found = NEXT.assign(date=NEXT.date.astype(str)).merge(found, validate="1:1")
    assert len(found) == len(NEXT) and not any(found.notices)
    assert (found.prediction / found.truth - 1).abs().groupby(found.shop).mean().max() < 0.07

    score = fitserve.load("m", models=trained).card.score
    assert 0.6 < np.sqrt(np.mean((found.prediction - found.y) ** 2)) / score.error < 1.6
    assert score.mase < 0.5 and score.error < min(score.uses[0].baselines.values()) / 2
    steps = [each for each in read_report(trained / "m/1").horizons if each.end <= HORIZON]
    assert (steps[0].start, steps[-1].end, sum(each.rows for each in steps)) == (1, HORIZON, score.rows)


def test_intervals_hold_for_every_kind_of_row(trained, tmp_path):
    """Each calibration rests on 60 days, and is itself about 4 points off, so the claim is about several tables."""
    shares = []
    for seed in range(4):
        table, models = shops(400, seed), tmp_path / str(seed) if seed else trained
        past, near, far = table[: len(TRAIN)], table[len(TRAIN) :][: len(NEXT)], table[len(TRAIN) + len(NEXT) :]
        if seed:
            train(past, models, horizon=HORIZON)
        model = fitserve.load("m", models=models)
        kinds = near, far, past, near.assign(shop="new"), near.assign(deal=np.nan)
        shares.append([coverage(model.predict(rows).to_pandas(), rows.truth) for rows in kinds])
    assert np.mean(shares, axis=0).min() > 0.85
    assert np.mean(shares, axis=0)[0] < 0.95


def test_the_error_past_the_horizon_is_stated_too(trained):
    far = next(each for each in read_report(trained / "m/1").horizons if each.start == HORIZON + 1)
    rows = LATER[len(NEXT) : int(far.end) * len(SIZES)]
    error = np.sqrt(np.mean((predict(trained, rows).prediction - rows.y.to_numpy()) ** 2))
    assert 0.75 < error / far.error < 1.33


@pytest.mark.parametrize(
    ("rows", "notice"),
    [
        (LATER[len(NEXT) :], "date: "),
        (TRAIN, "date: "),
        (NEXT.assign(shop="new"), "shop: "),
        (NEXT.assign(deal=np.nan), "deal: "),
    ],
    ids=["far", "past", "unknown", "no inputs"],
)
def test_other_rows_get_a_notice_and_a_useful_interval(trained, rows, notice):
    found = predict(trained, rows)
    assert found.notices.str.startswith(notice).all()
    assert np.mean(np.isclose(found.prediction, rows.y, rtol=1e-4)) < 0.02
    if "new" not in set(rows.shop):
        assert np.median((found.upper - found.lower) / rows.truth) < 1


def test_a_row_with_nothing_in_it_still_gets_an_answer(trained):
    rows = [{"date": date, "shop": shop, "deal": 1e300} for date in (None, "9999-01-01") for shop in (None, "Larkspur")]
    assert all(
        0 <= each["lower"] <= each["value"] < each["upper"]
        for each in fitserve.load("m", models=trained).predict(rows).predictions
    )


def test_the_keys_are_only_in_the_files_that_no_server_hands_out(trained):
    def content(path):
        return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()

    holders = {path.name for path in trained.rglob("*") if path.is_file() and b"larkspur" in content(path).lower()}
    assert holders == {"series.json", "forecast.msgpack.gz"}


def test_changing_values_after_an_origin_changes_no_forecast_from_it(tmp_path, monkeypatch):
    seen = []

    class Spy(judging.BacktestFindings):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            seen.append((self._backtest.origins, self.predictions, self._backtest.errors))

    monkeypatch.setattr(judging, "BacktestFindings", Spy)
    origin = 270  # Step 0 is the table's first day.
    is_later = TRAIN.date > TRAIN.date.min() + pd.Timedelta(days=origin)
    train(TRAIN, tmp_path / "a", horizon=HORIZON)
    train(TRAIN.assign(y=np.where(is_later, -3 * TRAIN.y, TRAIN.y)), tmp_path / "b", horizon=HORIZON)
    (origins, *before), (_, *after) = seen
    assert origins.min() < origin < origins.max()
    for ours, theirs in zip(before, after, strict=True):
        np.testing.assert_array_equal(ours[origins <= origin], theirs[origins <= origin])
        assert np.mean(ours[origins > origin] != theirs[origins > origin]) > 0.9


def test_an_update_follows_a_new_level_a_correction_and_a_new_series(models):
    shifted = ALL.assign(**{name: np.where(ALL.shop == "Larkspur", 2, 1) * ALL[name] for name in ("y", "truth")})
    added = shifted[(shifted.date >= "2023-10-27") & (shifted.date < "2023-11-26")]
    added = pd.concat([added, added[added.shop == "Foxhollow"].assign(shop="Newgate")])
    updated = fitserve.update("m", added[added.shop != "Quayside"], models=models, quiet=True)
    assert (updated.version, updated.released) == (2, True)
    assert "added 170 rows, replaced 10 that the history had, began 1 new series" in read_report(models / "m/2").updated

    future = shifted[shifted.date >= "2023-11-26"]
    future = pd.concat([future, future[future.shop == "Foxhollow"].assign(shop="Newgate")])
    found = fitserve.forecast("m", future, models=models).to_pandas()
    assert set(found.shop) == {*SIZES, "Newgate"} - {"Quayside"}
    assert (found.date.min(), found.date.max()) == ("2023-11-26", "2023-12-09") and not any(found.notices)
    found = found.merge(future.assign(date=future.date.astype(str)))
    assert (found.prediction / found.truth - 1).abs().groupby(found.shop).mean().max() < 0.2


def test_an_update_in_another_unit_is_held_back(models):
    updated = fitserve.update("m", NEXT.assign(y=NEXT.y * 100), models=models, quiet=True)
    assert not updated.released and "check their unit" in updated.objections[0]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (pd.concat([NEXT, NEXT[:1].assign(y=1)]), "row 0 and row 84 differ and have the same 'shop', 'date'"),
        (pd.concat([NEXT, NEXT[:1].assign(date=pd.Timestamp("2032-11-01"))]), "row 84 is long after the others"),
        (NEXT.assign(date=NEXT.date + pd.Timedelta(hours=12)), "at none of the model's steps"),
        (NEXT.drop(columns="shop"), "no column 'shop'"),
    ],
)
def test_a_faulty_update_stores_nothing(trained, rows, message):
    with pytest.raises(InputError, match=message):
        fitserve.update("m", rows, models=trained, quiet=True)
    assert not (trained / "m/2").exists()


def test_future_inputs_may_be_for_all_series_but_must_be_for_the_horizon(trained):
    calendar = pd.DataFrame({"date": ["2023-10-30", "2023-10-31"], "deal": [1, 0]})
    found = fitserve.forecast("m", calendar, models=trained).to_pandas()
    assert found.groupby("date").deal.sum()[:3].tolist() == [0, len(SIZES), 0]
    with pytest.raises(InputError, match="no value of 'deal'"):
        fitserve.forecast("m", TRAIN, models=trained)
    with pytest.raises(InputError, match="differs from an earlier one"):
        fitserve.forecast("m", calendar.assign(date="2023-10-30"), models=trained)


def test_training_again_keeps_the_horizon_and_is_compared_on_later_rows(models):
    again = train(ALL, models)
    assert again.released and again.card.forecast.horizon == HORIZON
    [compared] = read_report(models / "m/2").comparisons
    assert compared.error < compared.released_error


def test_a_table_model_stays_one_until_a_forecast_is_asked_for(tmp_path):
    table = TRAIN[:720]
    assert train(table, tmp_path, horizon=0).released
    assert train(table, tmp_path, release=False).card.forecast is None
    forecast = train(table, tmp_path, horizon=7)
    assert forecast.card.forecast and forecast.card.inputs == fitserve.load("m", 1, tmp_path).card.inputs
    assert not any("break the callers" in each for each in forecast.objections)


def test_gaps_copies_clock_changes_and_odd_series_are_dealt_with_and_named(tmp_path):
    hours = pd.date_range("2024-10-10", "2024-11-05", freq="h", tz="Europe/Berlin")
    table = over(hours.tz_localize(None), meter=["usual", "late", "ended", "short", "sparse", "idle"]).sort_index()
    meter, random = table.meter, np.random.default_rng(0)
    table["y"] += 50 * np.sin(table.when.dt.hour / 24 * 2 * np.pi)
    table["y"] = np.select([meter == "sparse", meter == "idle"], [5.0 * (random.random(len(table)) < 0.1), 0], table.y)
    starts = meter.map({"late": "2024-10-25", "short": "2024-11-04 22:00"}).fillna("2024").map(pd.Timestamp)
    table = table[(table.when >= starts) & ((meter != "ended") | (table.when < "2024-10-20"))]
    table = pd.concat([table.drop(table.index[100:140:3]), table[:2]])
    train(table, tmp_path, horizon=24)
    remarks = " ".join(read_report(tmp_path / "m/1").remarks)
    for words in ("Counted once", "clocks went back", "Gaps: 14", "late: 2", "Ended: 1", "Short: 1", "Mostly zeros: 2"):
        assert words in remarks

    found = fitserve.forecast("m", models=tmp_path).to_pandas().groupby("meter")
    means = found.prediction.mean()
    assert set(means.index) == set(meter) - {"ended"}
    assert means[["usual", "late"]].tolist() == pytest.approx([100, 100], abs=4)
    assert 0.25 < means["sparse"] < 0.9 and means["idle"] < 0.2

    with pytest.raises(InputError, match="differ and have the same 'meter', 'when'"):
        train(pd.concat([table, table[:1].assign(y=7)]), tmp_path)
