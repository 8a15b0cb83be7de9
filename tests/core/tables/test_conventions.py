"""A model scores its own training file, however its cells disagree about 1.234 and 01/02/2024."""

import csv
import random
from contextlib import suppress

import numpy as np
import pytest
from msgspec.structs import asdict

from fitserve_client import scoring
from fitserve_core.errors import InputError
from fitserve_core.wire import as_tensor
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset
from tests.core.tables.cards import AREA, model_of, table_card

ROWS = 30
NUMBERS = ["#.###", "#,###", "##.#", "##,#", "####", "", "#,5 kg", "#.5K", "-9,9", "1.###.000"]
DATES = ["0#/0#/2024", "0#.0#.2024", "13/0#/2024", "0#/13/2024", "2024-0#-0#", "0#.13.2024"]


def write(path, columns, delimiter=";"):
    with path.open("w", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def train(path, **options):
    """What training read, and a function that gives what the model gets for a file."""
    dataset, seen = load_dataset(TableSpec(table=str(path), target="y", **options)), []
    card = table_card(*dataset.columns, **asdict(dataset.reading))

    def run(inputs):
        seen.append(inputs)
        return dict.fromkeys(("value", "lower", "upper"), np.zeros(len(inputs[card.columns[0].name])))

    def score(source):
        seen.clear()
        model_of(card.from_json(card.to_json(), "the card"), run).score_file(source, source.with_name("out.csv"))
        return {name: np.concatenate([each[name] for each in seen]) for name in dataset.inputs}

    return dataset.inputs, score


def column(chance, shapes):
    """Of one shape, but for up to two cells."""
    chosen = [chance.choice(shapes[:5])] * ROWS
    for row in chance.sample(range(ROWS), chance.choice([0, 0, 1, 2])):
        chosen[row] = chance.choice(shapes)
    return ["".join(chance.choice("123456789") if char == "#" else char for char in shape) for shape in chosen]


def test_scoring_reads_the_training_file_as_training_did(tmp_path, monkeypatch):
    trained = 0
    for seed in range(150):
        chance = random.Random(seed)
        monkeypatch.setattr(scoring, "CHUNK_ROWS", chance.choice([7, 2000]))
        columns = {name: column(chance, DATES if chance.random() < 0.2 else NUMBERS) for name in "abc"}
        has_target = np.array([chance.random() < 0.9 for _ in range(ROWS)])
        columns["y"] = np.where(has_target, column(chance, NUMBERS[:5]), "")
        path = write(tmp_path / "t.csv", columns, chance.choice(";,\t"))
        options = {"decimal": chance.choice([None, ".", ","]), "day_first": chance.choice([None, True, False])}
        inputs = {}
        with suppress(InputError):
            inputs, score = train(path, task="regression", **options)
        if inputs:
            trained += 1
            for name, values in score(path).items():
                np.testing.assert_array_equal(values[has_target], as_tensor(inputs[name]), f"{seed=}, {name=}")
    assert trained > 100


@pytest.fixture
def score(tmp_path):
    """Training was told that `amount` has decimal commas, although `share` has points."""
    columns = {
        "amount": [f"{1 + row % 9}.500" for row in range(ROWS)],
        "share": [f"0.{row % 7 + 1}" for row in range(ROWS)],
        "y": [row**2 for row in range(ROWS)],
    }
    _, score = train(write(tmp_path / "t.csv", columns), decimal=",")
    return lambda amounts, **options: score(
        write(tmp_path / "new.csv", {"amount": amounts, "share": ["0.5"] * len(amounts)}, **options)
    )["amount"].tolist()


def test_cells_that_training_overruled_have_no_say_in_a_later_file(score):
    assert score(["2.250"]) == [2250]


def test_a_column_that_shows_its_own_mark_or_another_separator_ends_the_precedent(score):
    assert score(["2.250", "3000.5"]) == [2.25, 3000.5]
    assert score(["2.250"], delimiter=",") == [2.25]


def test_an_odd_number_in_a_row_without_a_target_can_be_scored(tmp_path):
    columns = {"a": ["1,174", *[1100, 1200, 1300] * 10], "y": ["", *(row**2 for row in range(ROWS))]}
    _, score = train(path := write(tmp_path / "t.csv", columns), decimal=",")
    assert score(path)["a"][0] == 1.174


def test_a_column_that_changes_its_mark_far_down_is_refused(tmp_path):
    path = write(tmp_path / "t.csv", {"area": ["1.5"] * 2000 + ["1,5", "1,234"], "other": [0] * 2002})
    with pytest.raises(InputError, match="line 2003, column 'area': '1,234' may be"):
        model_of(table_card(AREA)).score_file(path, tmp_path / "out.csv")
