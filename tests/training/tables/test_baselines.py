import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.preprocessing import scale

from fitserve_training.tables.baselines import constant_guesses, linear_guesses
from fitserve_training.tables.features import Features
from tests.training.tables.datasets import dataset, texts

RANDOM = np.random.default_rng(0)
X, SKEWED, KIND = RANDOM.normal(size=1000), RANDOM.lognormal(size=1000), RANDOM.integers(3, size=1000)
INPUTS = {"x": X * 1e6, "skewed": SKEWED, "kind": texts(KIND)}
DESIGN = np.column_stack([scale(X), scale(SKEWED), np.eye(3)[KIND]])
Y = 2 * X + SKEWED + KIND**2 + RANDOM.normal(size=1000)
FOLDS = np.arange(1000) % 5


def linear(answers, classes):
    features = Features(dataset(INPUTS, answers).columns, INPUTS)
    return linear_guesses(features, features.cells(INPUTS), answers, classes, FOLDS)


def theirs(model, answers, method="predict"):
    return cross_val_predict(model, DESIGN, answers, cv=PredefinedSplit(FOLDS), method=method)


def test_the_constant_guess_is_the_mean_of_the_other_folds():
    assert constant_guesses(Y, 0, FOLDS) == pytest.approx(theirs(DummyRegressor(), Y))


def test_the_linear_model_is_ridge_regression():
    assert linear(Y, 0) == pytest.approx(theirs(Ridge(), Y), abs=0.05)


def test_the_linear_model_is_logistic_regression():
    labels = np.searchsorted([2, 5], Y)
    assert linear(labels, 3) == pytest.approx(theirs(LogisticRegression(), labels, "predict_proba"), abs=0.04)
