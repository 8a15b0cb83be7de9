"""Standard errors, and the false-positive rate and power of the one comparison, by simulation."""

import numpy as np
import pytest
from scipy import stats

from fitserve_core.evaluation.comparison import Ratio, Totals, error_ratio
from fitserve_core.evaluation.losses import Losses

RUNS = 1000
SHAPES = {
    "normal": lambda random, size: random.normal(size=size),
    "laplace": lambda random, size: random.laplace(size=size) / 2**0.5,
    "uniform": lambda random, size: random.uniform(-1, 1, size) * 3**0.5,
    "exponential": lambda random, size: random.exponential(size=size) - 1,
}
"""Errors whose true RMSE is 1."""


def share_better(ours, theirs, clusters=()):
    pairs = zip(ours**2, theirs**2, strict=True)
    return np.mean([Losses(a, "rmse").over(Losses(b, "rmse"), clusters).verdict() == "better" for a, b in pairs])


def test_the_standard_error_is_how_much_the_error_varies_between_tables():
    tables = [Losses.of("rmse", errors, np.zeros(400)) for errors in np.random.default_rng(0).normal(0, 7, (500, 400))]
    claimed = np.mean([losses.standard_error([np.arange(400)]) for losses in tables])
    assert claimed == pytest.approx(np.std([losses.error for losses in tables]), rel=0.1)


def test_copying_the_rows_proves_nothing_more():
    errors = np.random.default_rng(0).normal(size=100)
    once, copied = Losses.of("rmse", errors, np.zeros(100)), Losses.of("rmse", np.tile(errors, 9), np.zeros(900))
    assert copied.standard_error([np.arange(900) % 100]) == pytest.approx(once.standard_error([np.arange(100)]))


@pytest.mark.parametrize("rows", [20, 40, 1000])
@pytest.mark.parametrize("shape", SHAPES)
def test_equal_errors_of_another_shape_are_seldom_called_better(shape, rows):
    random, size = np.random.default_rng(0), (RUNS, rows)
    assert share_better(SHAPES[shape](random, size), random.normal(size=size)) <= 0.05


@pytest.mark.parametrize("rows", [20, 30, 60])
def test_the_most_skewed_errors_are_seldom_called_better_than_the_steadiest(rows):
    random, size = np.random.default_rng(0), (2 * RUNS, rows)
    assert share_better(SHAPES["exponential"](random, size), SHAPES["uniform"](random, size)) <= 0.05


@pytest.mark.parametrize("count", [3, 5, 10, 40])
@pytest.mark.parametrize("shape", ["normal", "laplace"])
def test_equal_errors_in_clusters_are_seldom_called_better(shape, count):
    random = np.random.default_rng(1)
    clusters = np.arange(count).repeat(random.integers(5, 40, count))
    ours, theirs = (
        SHAPES[each](random, (RUNS, count))[:, clusters] + SHAPES[each](random, (RUNS, len(clusters)))
        for each in (shape, "normal")
    )
    assert share_better(ours, theirs, [clusters]) <= 0.05


@pytest.mark.parametrize("shape", ["normal", "laplace"])
def test_a_small_canary_of_equal_error_is_seldom_called_better(shape):
    random, verdicts = np.random.default_rng(2), []
    for _ in range(RUNS):
        sides = [
            (random.integers(64, size=len(each)), each**2)
            for each in (SHAPES[shape](random, 200), random.normal(size=1800))
        ]
        ours, theirs = (Totals(np.bincount(blocks, None, 64), np.bincount(blocks, each, 64)) for blocks, each in sides)
        verdicts.append(error_ratio([(ours, theirs)], 2).verdict())
    assert verdicts.count("better") <= 0.05 * RUNS


def test_a_real_gain_is_found():
    ours, theirs = np.random.default_rng(3).normal(size=(2, 200, 500))
    assert share_better(0.85 * ours, theirs) > 0.85


def test_one_mistake_among_exact_answers_still_beats_a_poor_model():
    ours = Losses(np.append(np.full(62, 1e-14), 0.56), "rmse")
    assert ours.over(Losses(np.random.default_rng(0).normal(size=63) ** 2, "rmse")).verdict() == "better"


def test_a_perfect_model_is_better_and_two_are_alike():
    perfect, other = Losses(np.zeros(50), "mae"), Losses(np.random.default_rng(0).random(50), "mae")
    assert (perfect.over(other).verdict(), other.over(perfect).verdict()) == ("better", "worse")
    assert perfect.over(perfect).verdict() == "unclear"


@pytest.mark.parametrize("degrees", [2, 4, 9, 100])
def test_the_interval_is_students(degrees):
    assert np.log(Ratio(1, 1, degrees).interval()[1]) == pytest.approx(stats.t.ppf(0.99, degrees), rel=0.03)
