"""The estimators as scikit-learn's users meet them. Most fits have one shape, and so share one compilation."""

import pickle

import numpy as np
import pandas as pd
import polars
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fitserve

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(200, 2))
Y = 3 * X[:, 0] - X[:, 1] + RANDOM.normal(0, 0.3, 200)
SMALL = {"layers": [16], "split": "random"}


def test_a_pipeline_is_cross_validated_and_searched():
    pipeline = make_pipeline(StandardScaler(), fitserve.Regressor(**SMALL))
    halves = [(np.arange(100), np.arange(100, 200))]
    assert cross_val_score(pipeline, X, Y, cv=halves)[0] > 0.95
    search = GridSearchCV(pipeline, {"regressor__ignore": [["x0"], None]}, cv=halves, refit=False).fit(X, Y)
    assert search.best_params_ == {"regressor__ignore": None}


def test_weights_decide_between_rows_that_disagree():
    is_shifted = np.arange(100) % 2
    fitted = fitserve.Regressor(**SMALL).fit(X[:100], Y[:100] + 10 * is_shifted, sample_weight=1 + 8 * is_shifted)
    assert np.mean(fitted.predict(X) - Y) == pytest.approx(9, abs=1)


def test_several_targets_keep_their_order_and_get_intervals():
    both = np.column_stack([Y, 100 - Y])
    fitted = fitserve.Regressor(**SMALL).fit(X[:100], both[:100])
    assert np.abs(fitted.predict(X[100:]) - both[100:]).mean() < 0.5
    lower, upper = np.moveaxis(fitted.predict_interval(X[100:]), -1, 0)
    assert 0.75 < np.mean((lower <= both[100:]) & (both[100:] <= upper)) < 1


def test_a_classifier_of_a_frame_is_pickled_stored_and_served(tmp_path):
    index = pd.date_range("2024-01-01", periods=200)
    frame = pd.DataFrame({"size": X[:, 0], "colour": np.where(X[:, 1] > 0, "red", None)}, index=index)
    # As text 10 sorts before 9, and only one row has the class 5.
    labels = pd.Series(np.where(X[:, 0] > 0, 10, 9), name="grade", index=index[::-1])
    labels.iloc[0] = 5
    fitted = pickle.loads(pickle.dumps(fitserve.Classifier(**SMALL).fit(frame, labels)))
    probabilities = fitted.predict_proba(frame)
    assert (fitted.classes_.tolist(), probabilities[:, 0].max()) == ([5, 9, 10], 0)
    assert (fitted.classes_[probabilities.argmax(axis=1)] == fitted.predict(frame)).all()
    assert fitted.score(polars.from_pandas(frame), labels) > 0.95
    assert fitted.predict_proba(frame[:0]).shape == (0, 3)
    with pytest.raises(NotFittedError):
        clone(fitted).store("grades", models=tmp_path)

    first, second = (fitted.store("grades", models=tmp_path) for _ in range(2))
    assert (first.released, second.released) == (True, False)
    assert "not been compared with version 1" in second.objections[0]
    assert [column.name for column in first.card.columns] == ["size", "colour"]
    served = fitserve.load("grades", models=tmp_path).predict(frame).to_pandas()
    np.testing.assert_allclose(served[["probability_9", "probability_10"]], probabilities[:, 1:])
    assert fitserve.evaluate("grades", frame.assign(grade=labels.array), models=tmp_path).versions[0].accuracy > 0.95

    table = frame.assign(grade=labels.array).join(frame["colour"].rename(0))
    for by, names in ((0, ["0"]), (table.columns[:2], ["size", "colour"])):
        [figures] = fitserve.evaluate("grades", table, version=np.int64(2), by=by, models=tmp_path).versions
        assert [each.column for each in figures.by] == names
    with pytest.raises(fitserve.InputError, match="one of day, week, month, year; got 'quarter'"):
        fitserve.evaluate("grades", table, period="quarter", models=tmp_path)


def test_nullable_labels_keep_their_type_and_unnamed_columns_may_hold_dates():
    frame = pd.DataFrame({0: X[:, 0], 1: pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(200) % 50, "D")})
    labels = pd.Series(X[:, 0] > 0, dtype="boolean")
    fitted = fitserve.Classifier(**SMALL).fit(frame, labels)
    assert (fitted.predict(frame).dtype, fitted.model_.card.targets[0].classes) == (bool, ("false", "true"))
    assert fitted.score(frame, labels) > 0.95
    with pytest.raises(ValueError, match="y has 2 missing values"):
        fitted.fit(frame, labels.astype("string").mask(labels.index < 2))


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        (["null", "some"], {}, "'null' is read as a missing value"),
        (["Red", "red"], {}, "'Red', 'red' are read as one"),
        (["a", "a"], {}, "only one class"),
        (["a", "b"], {"ignore": ["x7"]}, "no column 'x7'"),
        (["a", "b"], {"layers": [np.int64(0)]}, "layers"),
    ],
)
def test_a_mistake_is_a_value_error_and_one_of_ours(labels, options, message):
    with pytest.raises(ValueError, match=message) as error:
        fitserve.Classifier(**options).fit(X, labels * 100)
    assert isinstance(error.value, fitserve.InputError)
