"""Reading and fitting several targets. tests/serving/monitoring/test_several_targets.py serves such a model."""

import numpy as np
import pytest
from typer.testing import CliRunner

from fitserve.cli import app
from fitserve_core.errors import InputError
from fitserve_training.specs import convert
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset
from tests.support import generated
from tests.support.generated import START, take

RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(-1, 1, (2, 4000)).round(3)
TABLE = {
    "a": A,
    "b": B,
    "size": (20 * A**2 + 5 * B + RANDOM.normal(0, 1, 4000)).round(2),
    "Größe_2": (200 * A**2 + RANDOM.normal(0, 10, 4000)).round(1),
    "late": np.where(4 * B + RANDOM.logistic(size=4000) > 1, "yes", "no"),
}
TARGETS = ["size", "Größe_2", "late"]
FIRST, FRESH = take(TABLE, slice(600)), take(TABLE, slice(600, None))


def with_gaps(table, name, lacking):
    return table | {name: np.where(lacking, "", table[name].astype(str))}


GAPPED = with_gaps(with_gaps(FIRST, "Größe_2", np.arange(600) % 10 > 0), "size", np.arange(600) % 30 == 0)


@pytest.fixture
def read(tmp_path):
    def read(table=FIRST, **options):
        settings = {"table": str(generated.write(tmp_path / "rows.csv", table)), "target": TARGETS}
        return load_dataset(convert(settings | options, TableSpec, "spec"))

    return read


@pytest.fixture(scope="module")
def released(train):
    return train(GAPPED, target=TARGETS)


def test_each_target_learns_from_the_rows_that_have_it_and_states_its_own_figures(released):
    cards, outputs = released.card.by_target(), released.predict(FRESH)
    assert released.released and [each.name for each in released.card.inputs] == ["a", "b"]
    assert [each.score.rows for each in cards.values()] == [580, 60, 600]
    for name, noise in (("size", 1), ("Größe_2", 10)):
        error = np.sqrt(np.mean((outputs[f"{name}_value"] - FRESH[name]) ** 2))
        assert error < 1.35 * noise and cards[name].score.error == pytest.approx(error, rel=0.3)
        assert np.mean((outputs[f"{name}_lower"] <= FRESH[name]) & (FRESH[name] <= outputs[f"{name}_upper"])) > 0.85
    accuracy = np.mean(outputs["late_label"].astype(str) == FRESH["late"])
    assert accuracy > 0.8 and cards["late"].score.accuracy == pytest.approx(accuracy, abs=0.04)
    reports = released.report, *released.report.other_targets
    assert [next(iter(each.importance)) for each in reports] == ["a", "a", "b"]
    assert all(f"Target {name!r}" in released.printed for name in TARGETS)


def test_one_target_that_got_worse_holds_the_version_back_and_is_named(train, released, random):
    new = train(GAPPED | {"late": random.permutation(FIRST["late"])}, over=released, target=TARGETS[::-1])
    assert not new.released and all(each.startswith("for 'late', its error") for each in new.objections)


def test_a_text_and_a_trend_serve_the_targets_that_they_concern(train, random):
    day, is_urgent = np.arange(500), random.random(500) < 0.4
    words = random.choice([f"word{at}" for at in range(300)], (500, 6))
    notes = [
        " ".join([*each, "please hurry" if urgent else "no rush"])
        for each, urgent in zip(words, is_urgent, strict=True)
    ]
    table = {"date": START + day, "note": np.array(notes), "a": A[:500], "urgent": np.where(is_urgent, "yes", "no")}
    table["y"] = (0.2 * day + 10 * table["a"] + random.normal(0, 1, 500)).round(2)
    known, later = take(table, slice(450)), take(table, slice(450, None))
    outputs = train(with_gaps(known, "urgent", day[:450] % 3 == 0), target=["urgent", "y"]).predict(later)
    assert np.mean(outputs["urgent_label"].astype(str) == later["urgent"]) > 0.95
    assert np.sqrt(np.mean((outputs["y_value"] - later["y"]) ** 2)) < 3


def test_an_option_goes_to_the_targets_that_it_suits_or_names(read):
    def settings(**options):
        return [(each.metric, each.target.threshold) for each in read(**options).several]

    assert settings(metric="mae", threshold=0.3) == [("mae", None), ("mae", None), ("log_loss", 0.3)]
    assert settings(metric={"SIZE": "mae"}) == [("mae", None), ("rmse", None), ("log_loss", None)]
    flags = FIRST | {"late": (FIRST["late"] == "yes").astype(int)}
    assert settings(table=flags, task={"late": "regression"})[2] == ("rmse", None)


def test_subjects_that_matter_to_one_target_are_held_out_for_all(read, random):
    site = np.arange(600) // 15
    table = FIRST | {
        "site": np.char.add("s", site.astype(str)),
        "yield": (random.normal(0, 9, 40)[site] + A[:600]).round(2),
    }
    assert read(table, target="size", ignore=["yield"]).structure.subjects is None
    assert read(table, target=["size", "yield"]).structure.subjects.columns == ("site",)


def test_regular_series_get_a_table_model_and_are_told_why(read):
    table = {"date": START + np.arange(600), "y": np.cumsum(A[:600]).round(2), "z": np.cumsum(B[:600]).round(2)}
    assert read(table, target="y", ignore=["z"]).layout
    dataset = read(table, target=["y", "z"])
    assert not dataset.layout and dataset.structure.time and "a forecast takes one target" in " ".join(dataset.remarks)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": ["size", "SIZE"]}, "names 'size' twice"),
        ({"target": ["size", "sise"]}, "no column 'sise' for --target"),
        ({"target": []}, "target: expected `array` of length >= 1"),
        ({"target": list(TABLE)}, "no column to predict 'a', 'b'"),
        ({"ignore": ["late"]}, "'late' is the target"),
        ({"horizon": 3}, "A forecast takes one --target"),
        ({"metric": {"a": "mae"}}, "--metric names 'a', which is no target"),
        ({"metric": {"late": "mae"}}, "--metric is for numbers"),
        ({"table": with_gaps(FIRST, "late", np.arange(600) > 4)}, "5 rows with a value for 'late'"),
    ],
)
def test_wrong_targets_are_refused(read, options, message):
    with pytest.raises(InputError, match=message):
        read(**options)


def test_a_target_that_a_backtest_cannot_test_is_refused(train):
    table = with_gaps(FIRST | {"date": START + np.arange(600)}, "late", np.arange(600) > 100)
    with pytest.raises(InputError, match="The rows that have 'late' lie too close together"):
        train(table, target=TARGETS, time="date")


def test_the_command_passes_on_each_target_and_its_options(tmp_path):
    table = generated.write(tmp_path / "rows.csv", FIRST)
    options = "--target", "size", "--target", "late", "--metric", "size=mae", "--threshold", "size=0.2"
    done = CliRunner().invoke(app, ["train", str(table), *options, "--models", str(tmp_path / "models")])
    assert done.exit_code == 1 and "--threshold is for a target of two classes, and 'size' is none" in done.stderr
    assert not list(tmp_path.glob("models/rows/[0-9]*"))
