import numpy as np
import pytest

from fitserve_training.tables.calibration import best_temperature, conformal_margin
from fitserve_training.tables.objective import Classification


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_new_rows_at_every_size_of_prediction(level):
    random = np.random.default_rng(0)
    predictions = random.lognormal(3, 1, 25_000)
    answers = predictions * (1 + 0.2 * random.standard_t(4, 25_000))
    margin = conformal_margin(answers[:5000], predictions[:5000], np.arange(5000) % 5, level)
    inside = (np.abs(answers - predictions) <= margin(predictions).numpy())[5000:]
    assert inside.mean() == pytest.approx(level, abs=0.02)
    for fifth in np.array_split(inside[np.argsort(predictions[5000:])], 5):
        assert fifth.mean() == pytest.approx(level, abs=0.05)


@pytest.mark.parametrize("error", [0, 1])
def test_equal_predictions_give_one_width(error):
    predictions = np.full(200, 3.0)
    margin = conformal_margin(predictions + error, predictions, np.arange(200) % 5, 0.9)
    assert margin(np.array([-1e9, 3, 1e9])).numpy() == pytest.approx([error] * 3)


def test_the_temperature_undoes_overconfidence():
    random = np.random.default_rng(0)
    logits = random.normal(0, 2, (5000, 3)).astype(np.float32)
    answers = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    assert best_temperature(Classification(answers, 3), answers, logits * 2.5) == pytest.approx(2.5, rel=0.06)
