import numpy as np

from fitserve_training.tables.folds import assign_folds
from tests.training.tables.datasets import texts

RANDOM = np.random.default_rng(0)
INPUTS = {"a": RANDOM.normal(size=500), "b": RANDOM.normal(size=500), "c": texts(RANDOM.choice(["x", "y", ""], 500))}
ANSWERS = RANDOM.normal(size=500)


def folds_of(rows, names="abc"):
    return assign_folds({name: INPUTS[name][rows] for name in names}, ANSWERS[rows]).of_rows


def test_a_row_keeps_its_fold_when_the_table_grows_or_is_reordered():
    folds = folds_of(np.arange(500))
    some = np.random.default_rng(1).permutation(500)[:200]
    assert (folds_of(some, "cba") == folds[some]).all()
    assert np.bincount(folds).min() > 70


def test_copies_share_a_fold_however_many_there_are():
    for names in ("abc", "a"):
        folds = folds_of(np.tile(np.arange(40), 50), names).reshape(50, 40)
        assert (folds == folds[0]).all()


def test_a_spreadsheet_rounding_the_last_digits_moves_hardly_a_row():
    saved = {**INPUTS, "a": np.array([float(f"{value:.15g}") for value in INPUTS["a"]])}
    assert np.mean(assign_folds(saved, ANSWERS).of_rows == folds_of(np.arange(500))) > 0.99


def test_the_hash_is_the_one_that_stored_versions_used():
    inputs = {"n": np.array([0.0, -0.0, np.nan, 1_435_774_380, 1_435_774_381]), "t": texts(["", "", "a", "ü", "ü"])}
    assert assign_folds(inputs, np.zeros(5)).keys.tolist() == [
        8719026412980560400,
        8719026412980560400,
        14993241742092571462,
        5002838381949013117,
        1512176574020008054,
    ]


def test_inputs_that_recur_by_chance_reach_every_fold_and_stay_there():
    random = np.random.default_rng(2)
    inputs = {name: texts(random.choice(["yes", "no"], 400)) for name in "ab"}
    labels = texts(random.choice(["won", "lost"], 400))
    early = assign_folds({name: cells[:300] for name, cells in inputs.items()}, labels[:300])
    for kind in set(kinds := inputs["a"][:300] + inputs["b"][:300] + labels[:300]):
        assert np.ptp(np.bincount(early.of_rows[kinds == kind], minlength=5)) <= 1
    assert (assign_folds(inputs, labels, early.recurring).of_rows[:300] == early.of_rows).all()
