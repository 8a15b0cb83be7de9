"""POST /predict, over each backend."""

import base64
import gzip
import json
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests

from fitserve_training.framework import keras

BP = [0.8910897, 0.9043299]
ORDER = {"sizes": [1, 2.5], "count": 2**53 + 1, "note": "né", "rush": True}


def bp_by_hand(rows):
    hidden = 1 / (1 + np.exp(-(np.array(rows) @ [[0.1, 0.2, 0.3], [0.15, 0.25, 0.35]] + 0.35)))
    return 1 / (1 + np.exp(-(hidden @ [[0.4, 0.45], [0.5, 0.55], [0.6, 0.65]] + 0.65)))


def predictions(gateway, model, body, **options):
    response = gateway.post(f"/predict/{model}", body, **options)
    assert response.status_code == 200, response.text
    return response.json()["predictions"]


@pytest.mark.parametrize(
    "body",
    [
        "[5,10]",
        "[[5,10]]",
        "[5e0, 1e1]",
        '{"inputs": [5,10]}',
        '[{"inputs": [5,10], "id": 7}]',
        '\ufeff{"instances": [[5,10]]}',
    ],
)
def test_every_form_of_one_row(gateway, body):
    reply = gateway.post("/predict/bp", body, headers={"Content-Type": "application/x-www-form-urlencoded"}).json()
    assert reply == {"model": "bp", "version": 1, "predictions": [pytest.approx(BP, abs=2e-7)]}


@pytest.mark.parametrize("count", [33, 5000])
def test_many_rows_come_back_in_order(gateway, count):
    rows = np.random.default_rng(0).normal(size=(count, 2)).tolist()
    np.testing.assert_allclose(predictions(gateway, "bp", rows), bp_by_hand(rows), atol=1e-6)


def test_a_flat_list_is_one_row_for_each_number_where_a_row_is_one_number(gateway):
    np.testing.assert_allclose(predictions(gateway, "quadratic", [0.5, 0]), [[1.25], [1]], atol=0.1)
    np.testing.assert_allclose(predictions(gateway, "quadratic-wide", "1.5"), [[1.75]], atol=0.2)


def test_only_a_value_outside_the_training_range_gets_a_notice(gateway):
    assert "notices" not in gateway.post("/predict/quadratic", [-1, 1]).json()
    assert gateway.post("/predict/quadratic", [0, 3]).json()["notices"] == [
        {"row": 1, "field": "inputs[0]", "message": "3 is outside the training range, -1 to 1"}
    ]


def test_gzip_chunks_and_csv(gateway):
    zipped = predictions(gateway, "bp", gzip.compress(b"[5,10]"), headers={"Content-Encoding": "gzip"})
    as_csv = predictions(gateway, "bp", "a,b\n5,10\n", headers={"Content-Type": "text/csv"})
    chunked = requests.post(f"{gateway.url}/predict/bp", data=iter([b"[5,", b" " * 300_000, b"10]"]), timeout=60)
    assert zipped == as_csv == chunked.json()["predictions"] == [pytest.approx(BP)]


@pytest.mark.parametrize(
    ("body", "row", "field", "message"),
    [
        ("[5]", 0, "inputs", "expected a list of 2 numbers, got a list of 1"),
        ("[5,10,15]", 0, "inputs", "expected a list of 2 numbers, got a list of 3"),
        ("[[5,10],[1]]", 1, "inputs", "expected a list of 2 numbers, got a list of 1"),
        ("[]", 0, "inputs", "expected a list of 2 numbers, got a list of 0"),
        ('["five",10]', 0, "inputs[0]", "expected a number, got 'five'"),
        ("[[1,2],[10,true]]", 1, "inputs[1]", "expected a number, got true"),
        ("[null,1]", 0, "inputs[0]", "expected a number, got null"),
        ("[1e39,1]", 0, "inputs[0]", "1e+39 does not fit float32"),
        ('[{"inputs": [1,2]}, {"input": [1,2]}]', 1, "inputs", "is missing"),
    ],
)
def test_a_bad_row_is_named(gateway, body, row, field, message):
    response = gateway.post("/predict/bp", body)
    assert response.status_code == 400
    assert response.json() == {
        "error": f"row {row}, {field}: {message}",
        "details": [{"row": row, "field": field, "message": message}],
    }


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/predict/bp", "[NaN,1]", 400, "not valid JSON"),
        ("/predict/bp", "", 400, "not valid JSON"),
        ("/predict/bp", "a,b\n5,10", 400, "Content-Type: text/csv"),
        ("/predict/quadratic", "[3e38]", 400, "row 0: output 'outputs' is not finite"),
        ("/predict/varied", "[1,2]", 400, "expected an object with the keys count, note, rush, sizes"),
        ("/predict/quadratc", "[1]", 404, "did you mean 'quadratic'?"),
        ("/predict/../models", "[1]", 405, "not allowed"),
        ("/elsewhere", "[1]", 404, "not found"),
    ],
)
def test_other_refusals_have_the_same_form(gateway, path, body, status, words):
    response = gateway.post(path, body)
    assert (response.status_code, set(response.json())) == (status, {"error", "details"})
    assert words in response.json()["error"]


def test_imported_models(gateway, foreign):
    assert predictions(gateway, "varied", ORDER) == [{"total": 7, "next": 2**53 + 2, "label": "#né"}]
    assert predictions(gateway, "tf1", [1111111]) == [[555557.5]]
    assert predictions(gateway, "words", ["blue", "grün", "", "mauve"]) == [2, 1, -1, -1]

    file = {"b64": base64.b64encode(b"\0\xff\xfe").decode()}
    assert predictions(gateway, "files", file) == [{"copy_bytes": file, "size": 3}]

    images = np.random.default_rng(0).random((2, 8, 8, 3))
    wanted = keras.saving.load_model(foreign / "images.keras")(images).numpy()
    np.testing.assert_allclose(predictions(gateway, "images", images.tolist()), wanted, atol=1e-5)
    np.testing.assert_allclose(predictions(gateway, "images", images[0].tolist()), wanted[:1], atol=1e-5)


def test_a_later_import_waits_to_be_promoted(gateway):
    assert gateway.post("/predict/line", [4]).json() == {"model": "line", "version": 1, "predictions": [4]}
    assert [each["version"] for each in gateway.get("/models/line").json()["versions"]] == [1, 2]


def test_a_table_model_gives_the_same_numbers_on_the_model_servers_own_rest_port(stack):
    model = stack.gateway.get("/models/houses").json()
    call = model["tf_serving_call"]
    raw = stack.model_server.post(call["path"], call["body"]).json()["outputs"]
    [ours] = predictions(stack.gateway, "houses", model["example"])
    assert ours == pytest.approx({name: values[0] for name, values in raw.items()}, rel=1e-6)
    assert 0 <= ours["lower"] < ours["value"] < ours["upper"]


def test_each_of_many_callers_gets_exactly_its_own_answer(gateway):
    def call_often(seed):
        chance = random.Random(seed)
        with requests.Session() as session:
            for _ in range(25):
                rows = [[chance.uniform(-3, 3), chance.uniform(-3, 3)] for _ in range(chance.choice([1, 1, 3, 70]))]
                if spoilt := chance.random() < 0.3:
                    rows[-1][1] = f"caller {seed}"
                reply = session.post(f"{gateway.url}/predict/bp", json.dumps(rows)).json()
                if spoilt:
                    assert reply["error"] == f"row {len(rows) - 1}, inputs[1]: expected a number, got 'caller {seed}'"
                else:
                    np.testing.assert_allclose(reply["predictions"], bp_by_hand(rows), atol=1e-6)
                centred = session.post(f"{gateway.url}/predict/centring", json=[seed, seed + 2]).json()
                assert centred["predictions"] == [-1, 1]

    with ThreadPoolExecutor(32) as callers:
        list(callers.map(call_often, range(32)))
