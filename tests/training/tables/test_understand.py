import csv
import random
from datetime import date, timedelta

import numpy as np
import pytest

from fitserve_core.errors import InputError
from fitserve_core.model.card import Reading
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset

ROWS = 60
X = [round(value, 2) for value in np.random.default_rng(0).uniform(1, 100, ROWS).tolist()]
Y = [round(value, 2) for value in np.random.default_rng(1).uniform(1, 100, ROWS).tolist()]
DAYS = [date(2024, 1, 1) + timedelta(days) for days in random.Random(0).sample(range(300), ROWS)]


def cycle(*values):
    return [values[row % len(values)] for row in range(ROWS)]


@pytest.fixture
def load(tmp_path):
    """Loads a table of `x`, the target `y` and the given columns. None removes a column."""

    def run(columns=(), rows=ROWS, delimiter=",", target="y", **options):
        columns = {name: cells for name, cells in ({"x": X, "y": Y} | dict(columns)).items() if cells is not None}
        with (path := tmp_path / "t.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows(
                [columns, *list(zip(*columns.values(), strict=True))[:rows]]
            )
        return load_dataset(TableSpec(table=str(path), target=target, **options))

    return run


@pytest.mark.parametrize(
    ("name", "cells", "role", "note"),
    [
        ("a", cycle(1, 2, "NA"), "number", "1 to 2; 20 missing"),
        ("a", [f"${value:,.2f}" for value in cycle(1500, 20)], "number", "20 to 1500, in $"),
        ("a", [f"{row * 3} kg" for row in range(ROWS)], "number", "in kg"),
        ("a", cycle("5%", "50%"), "number", "0.05 to 0.5"),
        ("a", [1_435_774_380 + row for row in range(ROWS)], "number", "1435774380 to 1435774439"),
        ("a", range(1960, 2020), "number", "1960 to 2019"),
        ("a", cycle("TRUE", "false"), "boolean", "'false', 'true'"),
        ("a", cycle("1st", "2nd", "3rd"), "category", "'1st'"),
        ("a", cycle("01067", "80331"), "category", "2 private values"),
        ("a", cycle("EU", "NA", "AS"), "category", "'NA'"),
        ("a", cycle("None", "Brick", "NA"), "category", "'Brick', 'None'; 20 missing"),
        ("a", cycle("20240309", "20231201"), "date", "2023-12-01 to 2024-03-09"),
        ("a", range(1, ROWS + 1), "left out", "a row counter"),
        ("order_id", range(500, 500 + 97 * ROWS, 97), "left out", "an id"),
        ("a", [f"C-{row}" for row in range(ROWS)], "left out", "an id"),
        ("a", [f"person {row // 2}" for row in range(ROWS)], "left out", "an id or a name"),
        ("a", [f"she said it was fine, {row} times" for row in range(ROWS)], "text", "characters"),
        ("a", [row * 7 if row % 5 > 1 else f"A/{row}" for row in range(ROWS)], "left out", "first on line 2"),
        ("a", cycle("same"), "left out", "the same in every row"),
        ("a", cycle("", "NA"), "left out", "empty"),
    ],
)
def test_how_a_column_is_understood(load, name, cells, role, note):
    dataset = load({name: cells})
    assert (dataset.notes[-1].name, dataset.notes[-1].role) == (name, role)
    assert note in dataset.notes[-1].note
    assert (name in dataset.inputs) == (role != "left out")


def test_a_counter_is_used_when_nothing_else_is_there(load):
    assert load({"x": range(ROWS)}).inputs["x"].tolist() == list(range(ROWS))


def test_the_spec_overrides_kinds_and_ignores_columns(load):
    dataset = load(
        {"a": cycle(1, "1.0", 2), "b": cycle(45360, 45361)}, kinds={"A": "category", "b": "date"}, ignore=("x",)
    )
    assert {name: values[:3].tolist() for name, values in dataset.inputs.items()} == {
        "a": ["1", "1", "2"],
        "b": ["2024-03-09", "2024-03-10", "2024-03-09"],
    }


def test_any_name_works(load):
    names = ["Age", "age", "wind speed (m/s)", "类别", "^a$"]
    assert list(load(dict.fromkeys(names, X)).inputs) == ["x", *names]


def test_spellings_of_a_category_are_joined_and_lone_values_stay_off_the_card(load):
    cells = ["Ann's phone is 555", *cycle("Köln", "Köln", " KÖLN", "Ko\u0308ln", "Oslo", "Oslo")[1:]]
    column = load({"a": cells}).columns[-1]
    assert (column.categories, column.counts) == (("Köln", "Oslo"), (39, 20))


def test_local_spellings_give_the_same_values_and_are_recorded(load):
    german = {"x": [str(value).replace(".", ",") for value in X], "y": cycle("1.500", "2.250", "900")}
    dataset = load(german | {"a": [day.strftime("%d/%m/%Y") for day in DAYS]}, delimiter=";", task="regression")
    assert dataset.inputs["x"].tolist() == X
    assert dataset.inputs["a"].tolist() == [day.isoformat() for day in DAYS]
    assert dataset.targets[:3].tolist() == [1500, 2250, 900]
    assert dataset.reading == Reading("utf-8", ",", True, delimiter=";")


def test_ambiguity_names_the_column_and_the_option(load):
    numbers = {"x": cycle("1.234", "2.500"), "y": cycle("a", "b", "c")}
    with pytest.raises(InputError, match=r"line 2, column 'x'.*--decimal"):
        load(numbers, delimiter=";")
    assert load(numbers, delimiter=";", decimal=",").inputs["x"][0] == 1234
    dates = {"a": cycle("01/02/2024", "01/03/2024")}
    with pytest.raises(InputError, match=r"column 'a'.*--day-first"):
        load(dates)
    assert load(dates, day_first=False).inputs["a"][0] == "2024-01-02"


def test_an_unparsed_value_is_reported_with_its_line(load):
    dataset = load({"x": [*X[:7], "twelve", *X[8:]]})
    assert np.flatnonzero(np.isnan(dataset.inputs["x"])).tolist() == [7]
    assert "'twelve' on line 9" in dataset.remarks[-1]


def test_a_frequent_word_is_missing_unless_it_contradicts_a_given_kind(load):
    columns = {"x": ["unknown"] * 40 + X[40:]}
    assert load(columns).columns[0].missing == 40
    with pytest.raises(InputError, match=r"'unknown' on line 2.*--missing"):
        load(columns, kinds={"x": "number"})
    assert load(columns, missing=("unknown",)).columns[0].missing == 40


def test_a_marker_is_pointed_out_and_then_leaves_rows_without_a_target(load):
    columns = {"y": [-200] * 4 + Y[4:]}
    assert "--missing=-200" in load(columns).warnings[-1]
    dataset = load(columns, missing=("-200",))
    assert (dataset.targets.tolist(), dataset.inputs["x"].tolist()) == (Y[4:], X[4:])
    assert dataset.left_out == ["Left out: 4 rows with no target, from line 2."]


@pytest.mark.parametrize(
    "columns",
    [
        {"a": [value**2 for value in Y]},
        {"y": cycle("stay", "go"), "a": cycle("", "moved")},
        {"y": [value > 50 for value in Y], "a": Y},
    ],
)
def test_a_leak_is_pointed_out(load, columns):
    assert [remark[:3] for remark in load(columns).warnings if "gives the target away" in remark] == ["'a'"]


def test_a_file_sorted_by_its_target_is_no_leak(load):
    assert load({"y": sorted(Y), "a": cycle("p", "q")}).warnings == []


@pytest.mark.parametrize(
    ("cells", "task", "classes"),
    [
        (cycle("Yes", "No", "Yes", "yes"), None, ("No", "Yes")),
        (cycle("TRUE", "FALSE"), None, ("FALSE", "TRUE")),
        (cycle("None", "Mild"), None, ("Mild", "None")),
        (cycle("10", "2", "01"), None, ("2", "01", "10")),
        (cycle("0.0", "1.0"), None, ("0.0", "1.0")),
        (cycle(0.5, 1.5, 2.5), "classification", ("0.5", "1.5", "2.5")),
        (cycle(1, 2, 3), "regression", ()),
        (cycle(*range(15)), None, ()),
    ],
)
def test_the_task_follows_from_the_target_and_labels_stay_as_written(load, cells, task, classes):
    dataset = load({"y": cells}, task=task)
    assert set(dataset.target.classes) == set(classes)
    if classes:
        assert [dataset.target.classes[index].lower() for index in dataset.targets] == [str(c).lower() for c in cells]
    else:
        assert (dataset.target.task, dataset.targets.tolist()) == ("regression", cells)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rows": 0}, "a header but no rows"),
        ({"rows": 5}, "has 5 rows .* at least 10"),
        ({"columns": {"y": cycle("cat")}}, "only one class, 'cat'"),
        ({"columns": {"y": cycle(3)}}, "3 in every row"),
        ({"columns": {"y": DAYS}}, "holds dates"),
        ({"columns": {"y": [f"n{row}" for row in range(ROWS)]}}, "60 different values"),
        ({"columns": {"y": cycle("a", "b")}, "task": "regression"}, "should hold a number"),
        ({"columns": {"price": Y}, "target": "prize"}, "The nearest: 'price'"),
        ({"columns": {"x ": X}}, "2 columns named 'x'"),
        ({"columns": {"x": cycle(1)}}, "no column to predict 'y' from"),
        ({"ignore": ("z",)}, "no column 'z' for --ignore"),
        ({"ignore": ("y",)}, "cannot be ignored"),
    ],
)
def test_refusals(load, arguments, message):
    with pytest.raises(InputError, match=message):
        load(**arguments)


def test_the_card_records_a_columns_unit(load):
    assert load({"weight": [f"{value} kg" for value in Y[::-1]]}).reading.units == {"weight": "kg"}
