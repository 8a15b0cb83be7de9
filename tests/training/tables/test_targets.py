"""Counts, rare classes, wide ranges and the choice of metric."""

import numpy as np
import pytest
from sklearn.metrics import precision_score, recall_score, roc_auc_score

from fitserve_core.errors import InputError
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset
from tests.support import generated
from tests.support.generated import coverage, take

RANDOM = np.random.default_rng(0)
A, B = RANDOM.uniform(-1, 1, (2, 20_000)).round(4)
TRAIN, USE = slice(1800), slice(1800, None)
FRAUDS = {"a": A, "b": B, "y": np.where(RANDOM.random(20_000) < 0.16 * ((A + 1) / 2) ** 6, "fraud", "ok")}


@pytest.fixture
def read(tmp_path):
    def read(values, name="y", **options):
        path = generated.write(tmp_path / "rows.csv", {"a": A[: len(values)], name: values})
        return load_dataset(TableSpec(table=str(path), target=name, **options))

    return read


@pytest.mark.parametrize(
    ("name", "values", "task"),
    [
        ("y", RANDOM.poisson(1.2, 600).clip(0, 6), "regression"),
        ("visits", RANDOM.integers(7, size=600), "regression"),
        ("quality", RANDOM.binomial(5, 0.5, 600) + 3, "regression"),
        ("class", RANDOM.poisson(1.2, 600).clip(0, 4), "classification"),
        ("y", RANDOM.choice([200, 301, 302, 500], 600, p=[0.6, 0.2, 0.1, 0.1]), "classification"),
        ("target", np.arange(600) % 3, "classification"),
        ("y", RANDOM.choice([1, 2, 3, 4], 600, p=[0.45, 0.05, 0.4, 0.1]), "classification"),
        ("n", RANDOM.integers(2, size=600), "classification"),
    ],
)
def test_whole_numbers_are_classes_only_with_a_sign_of_being_codes(read, name, values, task):
    assert read(values, name).target.task == task


@pytest.mark.parametrize(
    ("spellings", "classes"),
    [
        (["Yes", "Yes", "yes", "No", "No", "no"], ("No", "Yes")),
        (["Yes", "Yes", "Y", "NO", "NO", "n"], ("NO", "Yes")),
        (["M", "M", "m", "F", "F", "f", "OK", "OK", "ok"], ("F", "M", "OK")),
        (["AA", "Aa", "aa"], ("AA", "Aa", "aa")),
    ],
)
def test_spellings_of_one_label_are_one_class(read, spellings, classes):
    assert read(np.tile(spellings, 20)).target.classes == classes


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        (B[:99], {"threshold": 0.2}, "two classes"),
        (B[:99], {"metric": "rmsle"}, "never negative"),
        (B[:99] > 0, {"metric": "mae"}, "is for numbers"),
    ],
)
def test_an_option_that_does_not_suit_the_target_is_refused(read, values, options, message):
    with pytest.raises(InputError, match=message):
        read(values, **options)


def test_counts_are_never_predicted_below_zero(train, random):
    table = {"a": A, "b": B, "y": random.poisson(3 * np.maximum(A, 0)).clip(0, 6)}
    answer = train(take(table, TRAIN)).predict(take(table, USE))
    assert answer["lower"].min() == 0
    assert np.abs(answer["value"] - 3 * np.maximum(A[USE], 0)).mean() < 0.12


def test_found_and_missed_frauds_lead_and_accuracy_has_its_baseline(train):
    model = train(take(FRAUDS, TRAIN))
    frauds = int(np.sum(FRAUDS["y"][TRAIN] == "fraud"))
    found, accuracy = (model.printed.index(words) for words in (f"of the {frauds} held-out rows", "labelled rightly"))
    assert found < accuracy
    assert f"against {1 - frauds / 1800:.1%} by always" in model.printed
    assert "--threshold" in model.card.warnings[0]
    assert all(each.found + each.missed == frauds for each in model.report.thresholds)


def test_a_threshold_is_in_the_saved_model_and_its_figures_hold(train):
    model = train(take(FRAUDS, TRAIN), threshold=0.05)
    answer, actual = model.predict(take(FRAUDS, USE)), FRAUDS["y"][USE] == "fraud"
    labelled, fraud = answer["label"] == b"fraud", model.score.classes[0]
    assert (labelled == (answer["probabilities"][:, 0] >= 0.05)).all()
    assert fraud.recall == pytest.approx(recall_score(actual, labelled), abs=0.15)
    assert fraud.precision == pytest.approx(precision_score(actual, labelled), abs=0.04)
    assert fraud.roc_auc == pytest.approx(roc_auc_score(actual, answer["probabilities"][:, 0]), abs=0.05)
    assert train(take(FRAUDS, TRAIN), over=model).card.target.threshold == 0.05


@pytest.mark.parametrize("least", [1, 0.001])
def test_typical_rows_of_a_target_that_spans_six_orders_of_magnitude_are_predicted_usefully(train, least, random):
    table = {"a": A, "b": B, "y": least * 10 ** (3 * A + 3) * random.lognormal(0.3 * B, 0.1)}
    model, use = train(take(table, TRAIN)), take(table, USE)
    answer = model.predict(use)
    relative = np.median(np.abs(answer["value"] / use["y"] - 1))
    assert model.score.metric == "rmsle"
    assert relative < 0.1 and model.score.relative_error == pytest.approx(relative, rel=0.2)
    assert coverage(answer, use) == pytest.approx(0.9, abs=0.04)


def test_the_metric_decides_between_the_mean_and_the_median(train, random):
    table = {"a": A, "b": B, "y": 5 * A + 4 * random.exponential(size=20_000)}
    for metric, centre in (("rmse", 4), ("mae", 4 * np.log(2))):
        model, use = train(take(table, TRAIN), metric=metric), take(table, USE)
        errors = model.predict(use)["value"] - use["y"]
        assert np.mean(errors + use["y"] - 5 * use["a"]) == pytest.approx(centre, abs=0.3)
        assert model.score.error == getattr(model.score, metric)
        assert model.score.mae == pytest.approx(np.abs(errors).mean(), rel=0.08)
