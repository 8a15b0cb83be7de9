from dataclasses import replace

import numpy as np
import pytest
from msgspec import structs

from fitserve_core.model.card import Target
from fitserve_training.tables import gate
from fitserve_training.tables.losses import Losses
from fitserve_training.tables.rows import take_rows
from tests.training.tables.datasets import dataset, texts

RANDOM = np.random.default_rng(0)
INPUTS = {name: RANDOM.uniform(-1, 1, 900) for name in "abc"}
ANSWERS = 4 * INPUTS["a"] * INPUTS["b"] + INPUTS["c"] + RANDOM.normal(0, 0.3, 900)
GROWN = dataset(INPUTS, ANSWERS)
FIRST = take_rows(GROWN, np.arange(600))


@pytest.fixture(scope="module")
def released(fit):
    return fit(FIRST).released


def test_the_released_version_is_judged_only_on_rows_that_it_was_kept_from(released):
    """Its own figure is out of fold, so any use of a member that saw the row would change it."""
    order = np.random.default_rng(1).permutation(900)
    changed = dataset({"new": np.arange(900.0), **{name: INPUTS[name][order] for name in "cab"}}, ANSWERS[order])
    losses = gate.released_losses(changed, released).of_rows
    assert np.sqrt(losses[order < 600].mean()) == pytest.approx(released.card.score.error, rel=1e-5)


def test_a_grown_and_reordered_table_passes_and_keeps_the_order_of_inputs(fit, released):
    new = fit(dataset({name: INPUTS[name] for name in "cab"}, ANSWERS), released)
    assert new.objections == ()
    assert new.card.inputs == released.card.inputs
    assert "released version 1" in new.printed


def test_a_clearly_worse_model_is_held_back(fit, released):
    (objection,) = fit(GROWN, released, layers=()).objections
    assert "clearly worse than that of version 1" in objection


def objections(table, released, new=None, old=None):
    rows = np.arange(len(table.answers))
    return " ".join(gate.against_released(table, new, old, rows, released))


def test_a_steady_but_tiny_loss_is_let_through(released):
    old = gate.released_losses(GROWN, released)
    assert not objections(GROWN, released, Losses(old.of_rows * 1.01**2, True), old)
    assert objections(GROWN, released, Losses(old.of_rows * 1.05**2, True), old)


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        (dataset({name: INPUTS[name] for name in "ab"}, ANSWERS), "no longer takes 'c'"),
        (dataset({**INPUTS, "c": texts(INPUTS["c"] > 0)}, ANSWERS), "'c' is now a category, not a number"),
        (dataset(INPUTS, ANSWERS, target="z"), "predicts 'z', not 'y'"),
        (dataset(INPUTS, (ANSWERS > 0) * 1, classes=("low", "high")), "task is classification, not regression"),
    ],
)
def test_a_change_that_prevents_comparing_breaks_callers_too(released, table, reason):
    assert gate.released_losses(table, released) is None
    assert reason in objections(table, released)


def test_a_new_input_or_another_kind_of_model_breaks_callers(released):
    assert "needs the new input 'd'" in objections(dataset({**INPUTS, "d": ANSWERS}, ANSWERS), released)
    network = replace(released, card=structs.replace(released.card, kind="network", target=None))
    assert gate.released_losses(GROWN, network) is None
    assert "not a table model" in objections(GROWN, network)


def test_classes_keep_their_order_and_may_not_come_or_go(released):
    card = structs.replace(released.card, target=Target("y", "classification", ("b", "c", "a")))
    kept = gate.in_released_order(dataset(INPUTS, np.array([0, 1, 2]), classes=("a", "b", "c")), card)
    assert (kept.target.classes, kept.answers.tolist()) == (("b", "c", "a"), [2, 0, 1])
    reasons = objections(dataset(INPUTS, np.array([0, 1, 2]), classes=("a", "b", "d")), replace(released, card=card))
    assert "new class 'd'" in reasons and "lacks the class 'c'" in reasons
