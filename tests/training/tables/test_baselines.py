"""Each baseline against the same guess, worked out row by row."""

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from fitserve_training.tables.fitting.multitask import MultiTask
from fitserve_training.tables.judging.baselines import baseline_predictions
from fitserve_training.tables.splits.split import hold_out
from fitserve_training.tables.splits.structure import Structure, Time
from tests.training.tables.datasets import dataset, texts

RANDOM = np.random.default_rng(0)
X, SKEWED, KIND = RANDOM.normal(size=3000), RANDOM.lognormal(size=3000), RANDOM.integers(3, size=3000)
Y = 2 * X + SKEWED + KIND**2 + RANDOM.normal(size=3000)


@pytest.mark.parametrize(
    ("answers", "classes", "model", "method"),
    [
        (Y, (), LinearRegression(), "predict"),
        (np.searchsorted([2, 5], Y), tuple("abc"), LogisticRegression(), "predict_proba"),
    ],
)
def test_the_linear_model_is_linear_or_logistic_regression(answers, classes, model, method):
    table = dataset({"x": X * 1e6, "skewed": SKEWED, "kind": texts(KIND)}, answers, classes)
    split = hold_out(Structure(), table.keys)
    design, folds = np.column_stack([X, SKEWED, np.eye(3)[KIND]]), PredefinedSplit(split.validation_sets[0].folds)
    theirs = cross_val_predict(model, design, answers, cv=folds, method=method)
    assert np.abs(MultiTask(table, split).targets[0].predictions(split.validation_sets[0]) - theirs).mean() < 0.02


def test_forecasts_recall_each_series_from_what_their_trial_knew():
    day, region = np.arange(1000).repeat(3), np.tile(np.arange(3), 1000)
    table = dataset({"x": X, "region": texts(region)}, Y, structure=Structure(Time("day", day * 1.0, True, "")))
    split = hold_out(table.structure, table.keys)
    (use,) = split.validation_sets
    guesses = baseline_predictions(table, split, use)
    for at in range(0, len(use.rows), 37):
        row, learnt = use.rows[at], split.training_rows[use.folds[at]]
        known = {day[each]: Y[each] for each in learnt if region[each] == region[row]}
        assert guesses["a constant guess"][at] == pytest.approx(Y[learnt].mean())
        assert guesses["the last known level"][at] == known[max(known)]
        for name, days in (("the same time last week", 7), ("the same time last year", 364)):
            assert guesses[name][at] == next(known[then] for then in range(day[row], -1, -days) if then in known)
