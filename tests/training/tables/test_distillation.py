"""The student, its teacher, and the choice between it and the ensemble. The fits share one compilation."""

import numpy as np
import pytest

from fitserve_core.runtime.servable import Servable
from fitserve_training.tables.columns import embedding_of
from fitserve_training.tables.fitting import distillation
from fitserve_training.tables.fitting.descent import TrainingSet
from fitserve_training.tables.fitting.features import Features
from fitserve_training.tables.fitting.graph import MEMBERS
from fitserve_training.tables.fitting.mixing import mixed_rows
from fitserve_training.tables.fitting.network import Network
from fitserve_training.tables.fitting.trees import Sample, fit_trees
from fitserve_training.tables.heads.choice import training_head
from tests.support import generated
from tests.training.tables.datasets import dataset, texts

ROWS, LAYERS = 600, [48]


def rows(count, seed):
    random = np.random.default_rng(seed)
    a, b, kind = *random.uniform(-2, 2, (2, count)), random.choice(["p", "q", "r"], count)
    return {"a": a, "b": b, "kind": kind, "y": np.sin(2 * a) + b * (kind == "p") + random.normal(0, 0.5, count)}


def features_of(table):
    return Features(table, [embedding_of(column, table) for column in table.columns])


@pytest.fixture(scope="module")
def trained(train):
    return train(rows(ROWS, 0), layers=LAYERS)


def test_one_network_is_served_and_its_figures_hold_on_new_rows(trained):
    new = rows(3000, 1)
    outputs = trained.predict(new)
    assert trained.card.members == 1 and trained.report.distillation.served
    assert trained.score.error == pytest.approx(trained.report.distillation.student_error)
    assert generated.rmse(outputs, new) == pytest.approx(trained.score.error, rel=0.1)
    assert generated.rmse(outputs, new) < 0.57
    assert 0.87 < generated.coverage(outputs, new) < 0.94
    for gap in {"a": np.full(3000, np.nan)}, {"kind": np.full(3000, "new")}:
        assert 0.86 < generated.coverage(trained.predict(new | gap), new) < 0.95


def test_the_gate_gets_the_students_of_the_folds(trained):
    new = rows(1000, 1)
    inputs = {"a": new["a"], "b": new["b"], "kind": new["kind"].astype(bytes).astype(object)}
    members = Servable(trained.folder).run(inputs, MEMBERS)[MEMBERS]
    assert members.shape == (1000, 5) and members.std(axis=1).min() > 0
    assert np.sqrt(np.mean((members - new["y"][:, None]) ** 2)) == pytest.approx(trained.score.error, rel=0.1)


def test_a_target_of_noise_shows_that_no_student_saw_its_held_out_rows(train, random):
    score = train(rows(ROWS, 0) | {"y": random.normal(size=ROWS)}, layers=LAYERS).score
    assert score.error > 0.99 * score.constant


def test_the_ensemble_and_its_figures_stay_if_only_the_served_student_is_poor(train, monkeypatch):
    joined = distillation._joined

    def damaged(sets):
        whole = joined(sets)
        return whole._replace(targets=[0.5 * each for each in whole.targets])

    monkeypatch.setattr(distillation, "_joined", damaged)
    trained, new = train(rows(ROWS, 0), layers=LAYERS), rows(3000, 1)
    report = trained.report.distillation
    assert trained.card.members == 5 and not report.served and report.shortfall > 0.2
    assert trained.score.error == pytest.approx(report.ensemble_error)
    assert generated.rmse(trained.predict(new), new) < 0.57


def test_trees_learn_a_code_with_many_values_and_not_the_noise_of_another(random):
    code, other = random.integers(300, size=(2, 4000))
    labels = (random.random(4000) < np.where(code % 2, 0.9, 0.1)).astype(np.int32)
    table = dataset({"code": texts(code), "other": texts(other)}, labels, ("no", "yes"))
    features, head, learnt = features_of(table), training_head(table), np.arange(3000)
    encoded = features.encode(learnt)
    trees = fit_trees(Sample.of(features, head, TrainingSet(encoded, learnt, labels)), 0)
    probabilities = head.soft_targets(trees(encoded.take(np.s_[3000:])))
    assert -np.log(probabilities[np.arange(1000), labels[3000:]]).mean() < 0.4  # The least possible is 0.325.


def test_made_up_rows_stay_among_their_neighbours_and_follow_the_weights(random):
    side = np.arange(400) % 2
    x = np.where(np.arange(400) < 20, np.nan, 100 * side + random.random(400))
    table = dataset({"side": texts(side), "x": x}, np.zeros(400))
    features = features_of(table)
    encoded = features.encode(np.arange(400))
    embeddings = np.arange(features.size, dtype=np.float32)[:, None]
    network = Network(embeddings, 0 * embeddings, [np.diag(np.float32([1, 100]))], [])
    indices, fractions = mixed_rows(features, encoded, 1.0 + 2 * side, network, 4000, random)

    is_right, is_missing = indices[:, 1] == encoded.indices[1, 1], indices[:, 0] == features.missing[0]
    assert is_right.mean() == pytest.approx(0.75, abs=0.02)
    assert is_missing.any() and not fractions[is_missing].any()
    places, own = (indices + fractions)[:, 0], (encoded.indices + encoded.fractions)[20:, 0]
    assert places[is_right & ~is_missing].min() >= own[1::2].min() - 1e-4
    assert len(np.unique(places)) > 2 * len(own)
