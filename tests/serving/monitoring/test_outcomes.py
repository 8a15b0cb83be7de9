"""`fitserve outcomes` on records that are written by hand, and `fitserve evaluate`."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import fitserve
from fitserve.cli import app
from fitserve_core.errors import InputError
from fitserve_core.evaluation.scoreboard import Judged, Scoreboard
from fitserve_core.model.card import CARD_FILE, Reading
from fitserve_core.records import join
from fitserve_core.store import Store
from tests.serving.monitoring.conftest import SMALL, write
from tests.support.described import card_of, texts

TABLE = {"size": np.arange(9.0), 'it\'s "a/b"': texts("aaabbbccc")}
NUMBERS, CLASSES = card_of(TABLE), card_of(TABLE, classes=("no", "yes"))


@pytest.fixture
def run(capsys):
    def command(*arguments):
        capsys.readouterr()
        app(list(map(str, arguments)), standalone_mode=False)
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in arguments else printed

    return command


class Scene:
    def __init__(self, folder, run):
        self.folder, self.records, self._run = folder, folder / "it's [a=1]*", run

    def record(self, card, version, keyed, day="2024-03-04", created="", inputs=None, tail=""):
        path = self.folder / f"models/m/{version}" / CARD_FILE
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(card.to_json())
        usual = {"time": f"{day}T10:00:00Z", "version": version, "shadow": False, "request_id": "r", "inputs": inputs}
        lines = [usual | {"key": key, "row": row, "prediction": each} for row, (key, each) in enumerate(keyed.items())]
        path = self.records / f"m/records/v{version}-{created}-{len(list(self.records.rglob('*'))):016x}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(line)}\n" for line in lines) + tail)

    def outcomes(self, text=None, *options):
        table = self.folder / "outcomes.csv"
        table.write_text(text or "")
        places = "--record", self.records, "--models", self.folder / "models"
        return self._run("outcomes", "m", *([table] if text else []), *places, *options)


@pytest.fixture
def scene(tmp_path, run, monkeypatch):
    monkeypatch.setattr(join, "_SLICE_ROWS", 2)
    return Scene(tmp_path, run)


def values(**keyed):
    return {key: {"value": value, "lower": value - 1, "upper": value + 1} for key, value in keyed.items()}


def test_the_latest_prediction_meets_the_latest_outcome(scene):
    scene.record(NUMBERS, 1, values(a=50, b=20, c=30, waiting=0), tail='{"key": "d", "vers')
    scene.record(NUMBERS, 1, values(a=10), day="2024-03-05")
    scene.record(NUMBERS, 1, values(a=99, gone=1), day="2024-03-06", created="20200101")  # an earlier model's version 1
    scene.outcomes("id,y\na,0\nb,0\n")
    scene.outcomes("ID;Y\na;7\nb;20,5\nc;\n;3\ngone;1\nstray;1\na;13\n")
    live = scene.outcomes("key,y\nc,26\n", "--json")
    [found] = live["versions"]
    assert (live["outcomes"], live["unmatched"], live["waiting"]) == (5, 1, 1)
    assert [found["rows"], found["error"], found["coverage"]] == pytest.approx([3, math.sqrt(25.25 / 3), 1 / 3])
    assert [(each["start"], each["rows"]) for each in found["periods"]] == [("2024-03-04", 2), ("2024-03-05", 1)]
    assert len(list(scene.records.glob("m/outcomes/*"))) == 2  # the second table left nothing of the first
    assert "RMSE 2.901" in scene.outcomes()


def test_keys_may_be_numbers_or_a_request_and_a_row(scene):
    scene.record(NUMBERS, 1, values(**{"7": 1, "r-1/0": 1, "r-1/1": 1, "r-2/0": 1}))
    for text, options in (
        ("order,y\n7.0,1\n", ["--key", "order"]),
        ("request_id,row,y\nr-1,1,1\n", []),
        ("request_id,y\nr-2,1\n", []),
    ):
        live = scene.outcomes(text, "--json", *options)
    assert (live["versions"][0]["rows"], live["unmatched"], live["waiting"]) == (3, 0, 1)


def test_a_folder_without_records_is_pointed_out(scene):
    scene.record(NUMBERS, 1, {})
    assert "has no records of m" in scene.outcomes("id,y\na,1\n")


@pytest.mark.parametrize(("unit", "written", "value"), [("K", "300K", 300), ("h:mm", "1:30:00", 5400)])
def test_true_values_have_the_unit_of_trainings_target(scene, unit, written, value):
    scene.record(replace(NUMBERS, reading=Reading(units={"y": unit})), 1, values(a=value - 2))
    assert scene.outcomes(f"id,y\na,{written}\n", "--json")["versions"][0]["error"] == 2


def test_the_inputs_show_the_decimal_mark_of_the_true_values(scene):
    scene.record(replace(NUMBERS, reading=Reading(decimal=",", delimiter=";")), 1, values(a=1))
    assert scene.outcomes("id;size;y\na;2.5;1.250\n", "--json")["versions"][0]["error"] == 0.25


def test_classes_are_found_under_other_spellings(scene):
    said = {"a": 0.9, "b": 0.2, "c": 0.6, "d": 0.1}
    keyed = {
        key: {"label": "yes" if yes > 0.5 else "no", "probabilities": {"no": 1 - yes, "yes": yes}}
        for key, yes in said.items()
    }
    scene.record(CLASSES, 1, keyed)
    [found] = scene.outcomes("id,y\na,YES\nb,1\nc,No\n", "--json")["versions"]
    assert [found["error"], found["accuracy"]] == pytest.approx([-np.log([0.9, 0.2, 0.4]).mean(), 1 / 3])
    assert [(each["rows"], each["found"], each["false_alarms"]) for each in found["classes"]] == [(1, 0, 1), (2, 1, 1)]
    printed = scene.outcomes("id,y\na,yes\nd,perhaps\n")
    assert "25.0%" in printed
    assert "In 1 row the true value is no class of version 1" in printed


@pytest.mark.parametrize(
    ("card", "text", "complaint"),
    [
        (NUMBERS, "order,y\n1,2\n", "no column with the keys"),
        (NUMBERS, "id,truth\n1,2\n", "no column 'y'"),
        (NUMBERS, "id,y\na,2\nb,many\nc,3\n", "line 3: expected a number"),
        (CLASSES, "id,y\na,red\nb,blue\n", "none of the model's classes"),
        (replace(NUMBERS, kind="network", target=None), "id,y\n1,2\n", "not a table model"),
    ],
)
def test_a_faulty_table_adds_nothing(scene, card, text, complaint):
    scene.record(card, 1, {})
    with pytest.raises(InputError, match=complaint):
        scene.outcomes(text)
    assert not list(scene.records.glob("m/outcomes/*"))


@pytest.mark.parametrize(("name", "text"), [("a.csv", "'=1+1"), ("a.tsv.gz", "'=1+1"), ("a.parquet", "=1+1")])
def test_the_joined_table_is_private_and_runs_no_formula(scene, name, text):
    size, odd = TABLE
    scene.record(NUMBERS, 1, values(a=1, b=1), inputs={size: 0.1 + 0.2, odd: "=1+1"})
    scene.record(NUMBERS, 1, values(c=1), day="2024-01-01", inputs={size: None, odd: "a"})
    scene.outcomes("id,y\na,-5\nc,6\n", "--out", out := scene.folder / name)
    frame = pd.read_parquet(out) if "parquet" in name else pd.read_csv(out, sep="\t" if "tsv" in name else ",")
    wanted = pd.DataFrame({"id": ["c", "a"], size: [None, 0.1 + 0.2], odd: ["a", text], "y": [6, -5]})
    pd.testing.assert_frame_equal(frame, wanted, check_dtype=False)
    assert out.stat().st_mode & 0o777 == 0o600


def test_the_joined_table_is_in_the_order_of_the_requests_whatever_its_columns_are_called(scene):
    card = card_of({"time": np.arange(9.0)})
    scene.record(card, 1, values(first=1), day="2024-01-01", inputs={"time": 2})
    scene.record(card, 1, values(second=1), inputs={"time": 1})
    scene.outcomes("id,y\nsecond,5\nfirst,6\n", "--out", out := scene.folder / "joined.csv")
    assert pd.read_csv(out)["id"].tolist() == ["first", "second"]


@pytest.mark.parametrize("by_day", [0, 1])
def test_two_equally_good_versions_are_seldom_told_apart(by_day):
    chance, days, verdicts = np.random.default_rng(0), np.arange(600) // 10, []
    for _ in range(200):
        board = Scoreboard({1: NUMBERS, 2: NUMBERS}, 1)
        answers = chance.normal(size=(2, 600)) + by_day * chance.normal(size=(2, 60))[:, days]
        board.add({at + 1: Judged(np.arange(600), days, 0 * days, answers[at], days > 0) for at in (0, 1)})
        verdicts.append(board.evaluation("m", None, None).comparisons[0].verdict)
    assert 0.9 <= verdicts.count("unclear") / len(verdicts) < 0.995


def test_evaluate_compares_and_finds_the_weak_spots(sales_store, sales, tmp_path, run):
    rows = [row | {"units": row["units"] + 6 * (row["region"] == "East")} for row in sales[1]]
    table = write(tmp_path / "later.csv", [*rows, rows[0] | {"units": ""}])
    found = run("evaluate", "sales", table, "--models", sales_store, "--json")
    truths, mean = np.array([row["units"] for row in rows]), np.mean([row["units"] for row in sales[0]])
    for each in found["versions"]:
        said = fitserve.load("sales", each["version"], sales_store).predict(rows).to_pandas()["prediction"]
        assert [each["error"], each["mae"]] == pytest.approx(
            [np.sqrt(np.mean((said - truths) ** 2)), np.mean(abs(said - truths))], rel=1e-4
        )
        assert list(each["baselines"].values()) == pytest.approx([np.sqrt(np.mean((truths - mean) ** 2)), truths.std()])
        assert each["stated"]["baselines"] == Store(sales_store).card("sales", each["version"]).score.uses[0].baselines
    assert [(each["column"], each["value"]) for each in found["versions"][0]["segments"]] == [("region", "East")]
    assert [(each["version"], each["verdict"]) for each in found["comparisons"]] == [(2, "worse")]
    assert found["warnings"] == ["Left out: 1 row with no value for 'units'."]

    mixed = write(tmp_path / "mixed.csv", sales[0][-100:] + rows)
    printed = run("evaluate", "sales", mixed, "--models", sales_store, "--version", 1)
    assert "Version 1 learnt from 100 of these 600 rows" in printed
    assert "Where version 1 is worst" in printed
    assert "a linear model" in printed


def test_evaluate_a_classifier(sales, tmp_path, run):
    past, later = ([row | {"units": "many" if row["units"] > 112 else "few"} for row in rows] for rows in sales)
    fitserve.train(write(tmp_path / "busy.csv", past[:400]), target="units", models=tmp_path / "models", **SMALL)
    table = write(tmp_path / "later.csv", [row | {"units": row["units"].upper()} for row in later])
    [found] = run("evaluate", "busy", table, "--models", tmp_path / "models", "--json")["versions"]
    said = fitserve.load("busy", 1, tmp_path / "models").predict(later).predictions
    pairs = [(each, row["units"]) for each, row in zip(said, later, strict=True)]
    assert found["error"] == pytest.approx(
        -np.mean([np.log(each["probabilities"][truth]) for each, truth in pairs]), rel=1e-4
    )
    assert found["accuracy"] == np.mean([each["label"] == truth for each, truth in pairs])
    assert found["classes"][1]["roc_auc"] > 0.9
