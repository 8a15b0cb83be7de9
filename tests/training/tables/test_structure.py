"""Time and subjects are found by measuring the table, whatever its columns are called. No network is trained here."""

import numpy as np
import pytest

from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.splits.split import hold_out
from fitserve_training.tables.splits.structure import Structure
from fitserve_training.tables.understand import load_dataset
from tests.support import generated
from tests.support.generated import START, take


@pytest.fixture
def found(tmp_path):
    """The kinds of error that would be stated, the headline first, and the columns of the time and the subjects."""

    def found(table, **options):
        path = generated.write(tmp_path / "t.csv", table)
        dataset = load_dataset(TableSpec(table=str(path), target="y", horizon=0, **options))
        time, subjects = dataset.structure.time, dataset.structure.subjects
        kinds = [each.kind for each in hold_out(dataset.structure, dataset.keys).validation_sets]
        return kinds, {*([time.column] if time else ()), *(subjects.columns if subjects else ())}

    return found


def shuffled(table, random):
    return take(table, random.permutation(len(table["y"])))


@pytest.mark.parametrize("name", ["patient", "vehicle", "paciente", "c1"])
@pytest.mark.parametrize("spell", [lambda who: who + 1, lambda who: np.char.add("S", who.astype(str))])
def test_shuffled_subjects_are_found_under_any_name(found, random, name, spell):
    who, x = np.arange(30).repeat(20), random.normal(size=600).round(3)
    table = {name: spell(who), "x": x, "y": 2 * x + random.normal(size=30)[who] + random.normal(size=600)}
    assert found(shuffled(table, random)) == (["group", "known"], {name})


@pytest.mark.parametrize("spell", [lambda level: level + 18, lambda level: np.char.add("district ", level.astype(str))])
def test_sorting_a_table_by_a_category_changes_nothing(found, random, spell):
    level, x = np.minimum(random.geometric(0.2, 2000), 15), random.normal(size=2000).round(3)
    table = {"c1": spell(level), "x": x, "y": x + random.normal(0, 2, 16)[level] + random.normal(size=2000)}
    in_order = found(take(table, np.argsort(level, kind="stable")))
    assert in_order == found(table) and in_order[0][0] == "random"


@pytest.mark.parametrize("curve", [lambda x, own: own * x, lambda x, own: np.sin(np.pi * x + 3 * own)])
def test_subjects_that_differ_only_in_slope_or_shape_are_found(found, random, curve):
    who, x = np.arange(11).repeat(40), random.uniform(-1, 1, 440).round(3)
    y = curve(x, random.normal(size=11)[who]) + random.normal(0, 0.2, 440)
    y -= (np.bincount(who, y) / 40)[who]
    assert found({"c1": who + 1, "c2": x, "y": y}) == (["group", "known"], {"c1"})


def test_designs_that_only_their_columns_tell_apart_get_a_second_error(found, random):
    assert found(generated.designs(random).train) == (["random", "group"], {"wall", "roof", "height"})


def test_subjects_of_unequal_size_in_no_order_get_a_second_error(found, random):
    who, x = random.integers(40, size=900), random.normal(size=900).round(3)
    table = {
        "c1": np.char.add("S", who.astype(str)),
        "x": x,
        "y": x + random.normal(0, 2, 40)[who] + random.normal(size=900),
    }
    assert found(table) == (["random", "group"], {"c1"})


def test_the_finest_of_nested_groups_are_the_subjects(found, random):
    pupil, x = np.arange(120).repeat(6), random.normal(size=720).round(3)
    y = x + random.normal(0, 2, 12)[pupil // 10] + random.normal(size=120)[pupil] + random.normal(0, 0.5, 720)
    assert found({"c1": pupil // 10, "c2": pupil, "x": x, "y": y})[1] == {"c2"}


def test_whole_measurements_whose_combinations_repeat_by_chance_are_no_subjects(found, random):
    size, shape = random.normal(size=(2, 4000))
    table = {
        f"c{at}": np.rint(7 + 2 * each + random.normal(0, 0.7, 4000)).astype(int)
        for at, each in enumerate([size] * 4 + [shape] * 2)
    }
    table["y"] = np.array(list("abcd"))[(table["c0"] > table["c1"]) + 2 * (table["c4"] > 7)]
    assert found(table) == (["random"], set())


def test_copies_of_rows_are_no_subjects(found, random):
    table = {
        name: cells.repeat(4) for name, cells in generated.independent(random, 800).train.items() if name != "date"
    }
    assert found(table) == (["random"], set())


@pytest.mark.parametrize("name", ["birth_date", "passport_expiry", "date"])
def test_an_unrelated_date_is_not_the_time_under_any_name(found, random, name):
    table = generated.independent(random).train
    assert found({name: table.pop("date"), **table}) == (["random"], set())


@pytest.mark.parametrize("name", ["birth_date", "c1"])
def test_a_date_is_the_time_if_the_target_moves_with_it_unless_it_spans_lifetimes(found, random, name):
    share, x = random.random(800), random.normal(size=800).round(3)
    table = {"x": x, "y": x + 4 * share + random.normal(size=800)}
    assert found({name: START + (1000 * share).astype(int), **table}) == (["time"], {name})
    assert found({name: START - (20_000 * share).astype(int), **table}) == (["random"], set())


@pytest.mark.parametrize("options", [{}, {"time": "date"}])
def test_the_same_shops_throughout_lead_with_later_rows(found, random, options):
    table = generated.shops(random, count=12).train
    assert found(shuffled(table, random), **options) == (["time", "group"], {"date", "shop"})


def test_later_rows_come_with_their_own_share_of_new_subjects(random, tmp_path):
    who, visit = np.arange(200).repeat(8), np.tile(np.arange(8), 200)
    table = {
        "day": START + 4 * who + 30 * visit,
        "who": who,
        "y": random.normal(0, 3, 200)[who] + random.normal(size=1600),
    }
    dataset = load_dataset(TableSpec(table=str(generated.write(tmp_path / "t.csv", table)), target="y"))
    split = hold_out(dataset.structure, dataset.keys)
    later, first_day = split.validation_sets[0], dataset.structure.time.values[visit == 0][who]
    origins = dataset.structure.time.values[later.rows] - later.horizon
    assert (later.is_new == (first_day[later.rows] > origins)).all() and 0.1 < later.is_new.mean() < 0.6


def test_classes_are_stratified(random):
    classes = np.repeat([0, 1, 2], [480, 15, 5])
    (validation,) = hold_out(Structure(), random.integers(2**63, size=500, dtype=np.uint64), classes).validation_sets
    assert [np.bincount(validation.folds[classes == each]).tolist() for each in range(3)] == [
        [96] * 5,
        [3] * 5,
        [1] * 5,
    ]
