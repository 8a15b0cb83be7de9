"""`fitserve outcomes` on records that are written by hand, and `fitserve evaluate`."""

import itertools
import json
import math
import random
import shutil
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import fitserve
from fitserve.cli import app
from fitserve_core.errors import InputError
from fitserve_core.model.card import CARD_FILE, Reading
from fitserve_core.records import forget, join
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
        self._files = itertools.count()

    def record(self, card, version, keyed, day="2024-03-04", id="", inputs=None, tail=""):
        """With `day` None, the rows are predicted now."""
        time = f"{day}T10:00:00Z" if day else datetime.now(UTC).isoformat()
        path = self.folder / f"models/m/{version}" / CARD_FILE
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(card.to_json())
        usual = {"time": time, "version": version, "shadow": False, "request_id": "r", "inputs": inputs}
        lines = [usual | {"key": key, "row": row, "prediction": each} for row, (key, each) in enumerate(keyed.items())]
        path = self.records / f"m/records/v{version}-{id}-{next(self._files):016x}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(f"{json.dumps(line)}\n" for line in lines) + tail)
        return path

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
    scene.record(NUMBERS, 1, values(a=99, gone=1), day="2024-03-06", id="20200101")  # a deleted model's version 1
    scene.outcomes("id,y\na,0\nb,0\n")
    scene.outcomes("ID;Y\na;13\nb;20,5\nc;\n;3\ngone;1\nstray;1\na;13\n")
    live = scene.outcomes("key,y\nc,26\n", "--json")
    [found] = live["versions"]
    assert (live["outcomes"], live["unmatched"], live["waiting"]) == (5, 2, 1)
    assert [found["rows"], found["error"], found["coverage"]] == pytest.approx([3, math.sqrt(25.25 / 3), 1 / 3])
    assert [(each["start"], each["rows"]) for each in found["periods"]] == [("2024-03-04", 2), ("2024-03-05", 1)]
    assert len(list(scene.records.glob("m/outcomes/*"))) == 2  # the second table left nothing of the first
    assert "RMSE 2.901" in scene.outcomes()


def counts(live):
    return live["outcomes"] - live["unmatched"] - live["ambiguous"], live["ambiguous"], live["unmatched"]


def joined(scene, *columns):
    scene.outcomes(None, "--out", out := scene.folder / "joined.csv")
    return sorted(pd.read_csv(out)[list(columns)].itertuples(index=False, name=None))


def test_ids_that_restart_each_day_mislabel_no_row(scene):
    monday = scene.record(NUMBERS, 1, values(a=1, b=1, c=1), None, inputs={"size": 1})
    scene.outcomes("id,y\na,1\nb,1\nunrecorded,1\n")
    scene.record(NUMBERS, 1, values(a=42, b=42, c=42, unrecorded=42, new=42), None, inputs={"size": 42})
    assert counts(scene.outcomes(None, "--json")) == (2, 1, 0)
    assert "Left out as ambiguous: 3 outcomes" in scene.outcomes("id,y\na,42\nc,1\nnew,42\n")
    assert joined(scene, "id", "size", "y") == [("a", 1, 1), ("b", 1, 1), ("new", 42, 42)]
    assert scene.outcomes(None, "--json")["versions"][0]["error"] == 0

    monday.unlink()  # as retention does
    assert joined(scene, "id", "size", "y") == [("new", 42, 42)]


def test_an_outcome_may_come_before_its_prediction(scene):
    scene.record(NUMBERS, 1, {})
    scene.outcomes("id,y\na,3\n")
    scene.record(NUMBERS, 1, values(a=1), None, inputs={"size": 1})
    assert scene.outcomes(None, "--json")["versions"][0]["error"] == 2


def test_a_table_that_gives_a_key_two_values_labels_nothing_with_them(scene):
    scene.record(NUMBERS, 1, values(a=1, b=1))
    assert counts(scene.outcomes("id,y\na,1\nb,1\na,2\nb,1\n", "--json")) == (1, 1, 0)


def test_versions_with_other_columns_are_compared_on_the_same_rows_only(scene):
    scene.record(NUMBERS, 1, values(same=1, other=1), inputs={"size": 7.0, "old": "x"})
    scene.record(NUMBERS, 2, values(same=2), inputs={"size": "7", "new": "y"})
    scene.record(NUMBERS, 2, values(other=2), day="2024-03-05", inputs={"size": "8", "new": "y"})
    live = scene.outcomes("id,y\nsame,0\nother,0\n", "--json")
    assert [(each["rows"], each["error"]) for each in live["versions"]] == [(1, 1), (1, 2)]
    assert counts(live) == (1, 1, 0)


@pytest.mark.parametrize("seed", range(2))
def test_no_order_of_requests_tables_and_deletions_mislabels_a_row(scene, seed, monkeypatch):
    """A row's true value is its size. Each table is true of a day whose records are still there."""
    monkeypatch.setattr(join, "_SLICE_ROWS", 100)
    chance, days = random.Random(seed), {}
    for day in range(1, 9):
        ids = chance.sample("abcdefghijklmnopqrst", 5)
        days[day] = ids, scene.record(NUMBERS, 1, values(**dict.fromkeys(ids, day)), None, inputs={"size": day})
        told = chance.choice(list(days))
        scene.outcomes("id,y\n" + "".join(f"{each},{told}\n" for each in days[told][0]))
        if len(days) > chance.randint(1, 4):
            days.pop(min(days))[1].unlink()
        assert all(size == y for size, y in joined(scene, "size", "y"))


def test_a_composite_key_is_matched_against_the_recorded_inputs(scene):
    card = card_of({"shop": texts("aaabbbccc"), "size": np.arange(9.0)})
    for shop, size in itertools.product("ab", (1.0, 2.0)):
        scene.record(card, 1, values(restarted=size), inputs={"shop": shop, "size": size})
    table = "shop,size,id,y\nA,1,restarted,1\nb,2,restarted,2\nc,1,restarted,0\n,1,restarted,0\nb,,restarted,0\n"
    assert counts(scene.outcomes(table, "--json")) == (0, 1, 0)
    for key in (["shop", "size"], ["id", "size", "shop"]):
        printed = scene.outcomes(table, *(f"--key={name}" for name in key))
        assert "Skipped 2 rows with no key" in printed
        assert "with another --key" in printed
        assert counts(scene.outcomes(None, "--json")) == (2, 0, 1)
        assert joined(scene, "shop", "size", "y") == [("a", 1, 1), ("b", 2, 2)]
    with pytest.raises(InputError, match="'id', 'other' are not inputs"):
        scene.outcomes("id,other,y\n1,2,3\n", "--key=id", "--key=other")


def test_a_new_model_inherits_nothing_from_a_deleted_one(scene):
    for version in (1, 2):
        scene.record(NUMBERS, version, values(a=1, b=1), inputs={"size": 1})
    scene.outcomes("id,y\na,1\nunrecorded,1\n")
    shutil.rmtree(scene.folder / "models/m")
    new = replace(NUMBERS, id="abc", created=datetime.now(UTC).isoformat())
    scene.record(new, 1, values(a=5, unrecorded=5), None, id="abc", inputs={"size": 5})

    live = scene.outcomes(None, "--json")
    assert (live["versions"], live["outcomes"], live["waiting"]) == ([], 0, 2)
    scene.outcomes("id,y\na,5\nb,1\n")
    assert joined(scene, "id", "size", "y") == [("a", 5, 5)]


def test_forget_erases_one_key_or_one_subject_and_nothing_else(scene, run, monkeypatch):
    monkeypatch.setattr(forget, "_FLUSH_SECONDS", 0)
    scene.record(NUMBERS, 1, values(**{"7": 1, "77": 1}), inputs={"who": "7"}, tail='{"key": "7", "ver')
    scene.record(NUMBERS, 1, values(visit=1, later=1), inputs={"who": "Ann"})
    scene.outcomes("id,y\n7,1\n77,1\nvisit,1\n")
    (leftover := scene.records / f"m/outcomes/.fitserve-{'0' * 16}.tmp").write_text('{"key": "7"}')

    def keys():
        lines = (line for path in scene.records.rglob("*.jsonl") for line in path.read_text().splitlines())
        return sorted(json.loads(line)["key"] for line in lines)

    shutil.rmtree(scene.folder / "models")
    printed = run("forget", "m", "--key", "7.0", "--record", scene.records)
    assert "Erased 2 records and 1 outcome" in printed
    assert "as their input 'who'" in printed
    assert (keys(), leftover.exists()) == (["77", "77", "later", "visit", "visit"], False)
    run("forget", "m", "--key", "Ann", "--column", "who", "--record", scene.records)
    assert keys() == ["77", "77"]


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
        (replace(NUMBERS, kind="network", target=None), "id,y\n1,2\n", "has no target"),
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
    card = card_of(TABLE | {odd: texts(["a", "=1+1", "b"] * 3)})
    assert "=1+1" in card.columns[1].values
    scene.record(card, 1, values(a=1, b=1), inputs={size: 0.1 + 0.2, odd: "=1+1"})
    scene.record(card, 1, values(c=1), day="2024-01-01", inputs={size: None, odd: "a"})
    scene.outcomes("id,y\na,-5\nc,6\n", "--out", out := scene.folder / name)
    frame = pd.read_parquet(out) if "parquet" in name else pd.read_csv(out, sep="\t" if "tsv" in name else ",")
    wanted = pd.DataFrame({"id": ["c", "a"], size: [None, 0.1 + 0.2], odd: ["a", text], "y": [6, -5]})
    pd.testing.assert_frame_equal(frame, wanted, check_dtype=False)
    assert out.stat().st_mode & 0o777 == 0o600


def test_the_table_of_outcomes_is_never_overwritten(scene):
    scene.record(NUMBERS, 1, values(a=1))
    with pytest.raises(InputError, match="is the table of outcomes"):
        scene.outcomes("id,y\na,1\n", "--out", scene.folder / "nowhere/../outcomes.csv")


def test_the_joined_table_is_in_the_order_of_the_requests_whatever_its_columns_are_called(scene):
    card = card_of({"time": np.arange(9.0)})
    scene.record(card, 1, values(first=1), day="2024-01-01", inputs={"time": 2})
    scene.record(card, 1, values(second=1), inputs={"time": 1})
    scene.outcomes("id,y\nsecond,5\nfirst,6\n", "--out", out := scene.folder / "joined.csv")
    assert pd.read_csv(out)["id"].tolist() == ["first", "second"]


def test_a_canary_is_compared_though_no_key_has_both_answers(scene):
    errors = np.random.default_rng(0).normal(size=600)
    scene.record(NUMBERS, 2, values(**{f"k{at}": errors[at] for at in range(540)}))
    scene.record(NUMBERS, 1, values(**{f"k{at}": 2.4 * errors[at] for at in range(540, 600)}))
    printed = scene.outcomes("id,y\n" + "".join(f"k{at},0\n" for at in range(600)))
    assert "Version 1 is worse than version 2: on 60 rows beside that version's 540 of the same days" in printed


def test_evaluate_breaks_the_figures_down_by_any_column(sales_store, sales, tmp_path, run):
    shops = ["[b]Main[/b]"] * 300 + [" [b]MAIN[/b]"] * 95 + ["Pier"] * 100 + ["Hut"] * 3 + [""] * 2
    rows = [
        row | {"shop": shop, "age": f"{at % 50 + 18},5"}
        for at, (row, shop) in enumerate(zip(sales[1], shops, strict=True))
    ]
    rows[7]["age"], rows[9]["units"] = "refused", ""
    table = write(tmp_path / "later.csv", [row | {"buyer": f"someone {at}"} for at, row in enumerate(rows)])
    arguments = "evaluate", "sales", table, "--models", sales_store, "--version", 1, "--by", "Shop"
    found = run(*arguments, "--by", "day", "--by", "age", "--by", "buyer", "--period", "month", "--json")
    by = {each["column"]: {one["value"]: one for one in each["segments"]} for each in found["versions"][0]["by"]}

    frame = pd.DataFrame(rows).assign(**fitserve.load("sales", 1, sales_store).predict(sales[1]).to_pandas()).drop(9)
    frame = frame.assign(miss=frame.prediction - frame.units.astype(float), shop=frame.shop.str.strip().str.lower())
    for column, keys in {"shop": frame.shop.replace("", "missing"), "day": frame.day.str[:7]}.items():
        shown = {value.lower(): [one["rows"], one["error"], one["bias"]] for value, one in by[column].items()}
        wanted = {key: [len(own), np.sqrt((own**2).mean()), own.mean()] for key, own in frame.miss.groupby(keys)}
        assert shown == {key: pytest.approx(figures, rel=1e-4) for key, figures in wanted.items()}
    assert [one["standard_error"] is None for one in by["shop"].values()] == [False, False, True, True]
    assert list(by["age"]) == [*(f"{low}.5 to {low + 9}.5" for low in range(18, 68, 10)), "missing"]
    assert list(by["buyer"]) == ["499 other values"]
    assert (
        "In 1 row, 'age' is not a number" in found["warnings"][-2] and "499 different values" in found["warnings"][-1]
    )

    lines = run(*arguments).splitlines()
    assert [line.split()[0] for line in lines if "too few rows" in line] == ["Hut", "missing"]
    assert any(line.split()[:3] == ["[b]Main[/b]", "1", "394"] for line in lines)
    with pytest.raises(InputError, match=r"no column 'shops' for --by\. The nearest: 'shop'"):
        fitserve.evaluate("sales", table, by="shops", models=sales_store)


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
    of_frame = fitserve.evaluate("sales", pd.DataFrame(rows), models=sales_store)
    assert [each.error for each in of_frame.versions] == pytest.approx([each["error"] for each in found["versions"]])

    mixed = write(tmp_path / "mixed.csv", sales[0][-100:] + rows)
    printed = run("evaluate", "sales", mixed, "--models", sales_store, "--version", 1)
    assert "Version 1 learnt from 100 of these 600 rows" in printed
    assert "Where version 1 does worse than it expects" in printed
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
