from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import fitserve
from fitserve_core.model.card import Column
from fitserve_training.fitted import Trained
from tests.conftest import HOUSES
from tests.core.tables.cards import model_of, table_card

MARKUP = "<img src=x onerror=alert(1)> & $5"


class Page(HTMLParser):
    def __init__(self, result):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(result._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def results(models):
    model = fitserve.load("houses", models=models)
    return {
        "model": model,
        "card": model.card,
        "score": model.card.score,
        "trained": Trained("houses", 1, True, model.card, ()),
        "prediction": model.predict(pd.read_csv(HOUSES)),
        "evaluation": fitserve.evaluate("houses", HOUSES, models=models),
    }


@pytest.mark.parametrize("name", ["model", "card", "score", "trained", "prediction", "evaluation"])
def test_a_result_is_short_and_shows_its_figure(results, name):
    result = results[name]
    if name == "prediction":
        number = result.predictions[0]["value"]
    else:
        number = (result.versions[0] if name == "evaluation" else results["score"]).error
    assert len(repr(result)) < 400 and len(result._repr_html_()) < 5000
    assert "table" in Page(result).tags
    assert any(f"{number:,.0f}" in text for text in Page(result).texts)


def test_an_evaluation_shows_the_segments_that_were_asked_for(models):
    texts = Page(fitserve.evaluate("houses", HOUSES, by="district", models=models)).texts
    for district, rows in pd.read_csv(HOUSES).district.value_counts().items():
        assert texts[texts.index(district) + 1] == f"{rows:,}"


def test_users_text_stays_text(results):
    card = replace(results["card"], columns=(Column(MARKUP, "number"),), warnings=(MARKUP,))
    column = Column(MARKUP, "category", categories=("a",))
    classifier = model_of(
        table_card(column, classes=(MARKUP, "b")),
        lambda inputs: {"label": np.array([MARKUP.encode()], object), "probabilities": np.array([[0.9, 0.1]])},
    )
    for result in (
        Trained("houses", 1, False, card, (MARKUP,)),
        replace(results["evaluation"], target=MARKUP, warnings=[MARKUP]),
        classifier.predict([{MARKUP: MARKUP}]),
    ):
        page = Page(result)
        assert "img" not in page.tags
        assert sum(MARKUP in text for text in page.texts) >= 2


def test_a_prediction_of_large_tensors_is_short():
    reply = fitserve.Prediction("images", 1, [[[0.5] * 300] * 30] * 50, [])
    assert len(repr(reply)) < 400 and len(reply._repr_html_()) < 10_000
