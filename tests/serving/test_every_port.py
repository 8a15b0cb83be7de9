"""The same rows get the same checks, answers, canary, metrics and drift on every port, over either backend."""

import json
import shutil
from collections import Counter
from functools import partial

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

import fitserve
from fitserve_core.limits import MAX_ROWS
from fitserve_core.runtime.importing import add_model
from fitserve_core.store import Store, release
from fitserve_core.store.writer import Writer
from tests.serving.ports import RefusedError, notices_on_every_port, ports
from tests.support import saved_models, servers
from tests.support.servers import eventually

HOUSE = {"sold": "2023-05-17", "district": "Old Town", "area_m2": 110, "bedrooms": 3, "built": 1960}
HOUSE |= {"station_km": 1.2, "garden": "yes"}
GOOD = [HOUSE, HOUSE | {"district": " OLD  TOWN", "garden": "Yes"}, HOUSE | {"built": None, "district": "Atlantis"}]
BAD = [
    ("houses", [HOUSE, HOUSE | {"sold": "2023-02-30"}], 400, "row 1, sold: expected a date"),
    ("houses", [HOUSE | {"area_m2": "large"}], 400, "row 0, area_m2: expected a finite number"),
    ("houses", [{name: HOUSE[name] for name in HOUSE if name != "built"}], 400, "is missing"),
    ("bp", [{"inputs": [1, 2, 3]}], 400, "row 0, inputs: expected a list of 2 numbers, got a list of 3"),
    ("quadratic", [{"inputs": [3e38]}], 400, "row 0: output 'outputs' is not finite"),
    ("quadratic", [{"inputs": [0]}] * (MAX_ROWS + 1), 413, "at most 100,000 rows"),
    ("nope", [HOUSE], 404, "there is no model 'nope'"),
]


@pytest.fixture(scope="module")
def store(models, foreign, tmp_path_factory):
    """Version 1 of `line` gives 4 for 4, and its canary 11. `chosen` was added with a signature that triples."""
    folder = tmp_path_factory.mktemp("ports")
    store = Store(folder / "models")
    for name in ("bp", "quadratic", "houses", "line"):
        shutil.copytree(models / name, store.root / name)
    column = {"x": ("float32", [None])}
    signatures = {"serving_default": (lambda x: {"y": x + 3}, column), "other": (lambda x: {"y": x * 3}, column)}
    add_model(store, "chosen", saved_models.save(folder / "chosen", **signatures), "other")
    Writer(store).change("line", partial(release.canary, version=2, percent=30), check=lambda version: None)
    return store.root


@pytest.fixture(scope="module", params=["embedded", "tf-serving"])
def gateway(request, store):
    if request.param == "tf-serving" and not servers.TF_SERVING:
        pytest.skip("there is no tensorflow_model_server on PATH")
    with servers.stack(request.param, store) as stack:
        eventually(lambda: stack.gateway.get("/models/line").json()["canary_state"] == "ready")
        yield stack.gateway


@pytest.fixture(scope="module")
def callers(gateway):
    with ports(gateway) as callers:
        yield callers


def counts(gateway):
    found = Counter()
    for family in text_string_to_metric_families(gateway.get("/metrics").text):
        for name, labels, value, *_ in family.samples:
            if name in ("fitserve_requests_total", "fitserve_rows_total", "fitserve_request_seconds_count"):
                found[name, *labels.values()] = value
    for column in gateway.get("/models/houses").json()["drift"]["columns"]:
        found.update({(column["name"], label): n for label, n in zip(column["labels"], column["recent"], strict=True)})
    return found


def test_answers_refusals_metrics_and_drift_are_equal(gateway, callers):
    seen = {}
    for port, call in callers.items():
        before = counts(gateway)
        (_, houses), (_, bp) = call("houses", GOOD), call("bp", [{"inputs": [5, 10], "id": "first"}])
        for model, records, status, words in BAD:
            with pytest.raises(RefusedError) as refusal:
                call(model, records)
            assert (refusal.value.args[0], words in refusal.value.args[1]) == (status, True), (port, refusal.value)
        seen[port] = houses, np.float32(bp).tolist(), counts(gateway) - before

    houses, bp, counted = seen["/predict"]
    assert seen == dict.fromkeys(callers, (houses, bp, counted))
    assert houses[0] == pytest.approx(houses[1]) != houses[2]
    assert bp == [pytest.approx([0.8910897, 0.9043299])]
    assert (counted["district", "Old Town"], counted["built", "missing"]) == (2, 1)
    assert counted["fitserve_rows_total", "houses", "1"] == 3
    assert sum(count for key, count in counted.items() if key[0] == "fitserve_requests_total") == 2 + len(BAD)


def test_the_canary_gets_its_share_unless_a_version_is_named(callers):
    for port, call in callers.items():
        replies = Counter((version, value) for version, [value] in (call("line", [{"x": 4}]) for _ in range(200)))
        assert replies.keys() == {(1, 4), (2, 11)}, port
        assert 28 <= replies[2, 11] <= 92, port  # five standard deviations
        for version, value in ((1, 4), (2, 11)) * 10:
            assert tuple(call("line", [{"x": 4}], version)) == (version, [value]), port
        with pytest.raises(RefusedError, match="no version 3 loaded; it has: 1, 2"):
            call("line", [{"x": 4}], 3)


def test_the_signature_chosen_on_import_answers_unless_another_is_named(gateway, callers):
    assert {port: call("chosen", [{"x": 4}])[1] for port, call in callers.items()} == {port: [12] for port in callers}
    named = gateway.post("/v1/models/chosen:predict", {"signature_name": "serving_default", "instances": [4]})
    assert named.json() == {"predictions": [7]}


def test_every_port_gives_the_same_notices(gateway):
    rows = [HOUSE, HOUSE | {"district": "Atlantis"}, HOUSE | {"area_m2": 90_000}, HOUSE | {"area_m2": None}]
    expected = gateway.post("/predict/houses", rows).json()["notices"]
    assert [each["row"] for each in expected] == [1, 2, 3]
    assert notices_on_every_port(gateway, "houses", rows) == [[str(fitserve.Detail(**each)) for each in expected]] * 5
    assert notices_on_every_port(gateway, "houses", [HOUSE]) == [[]] * 5


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        (', "built": 1961}]}', "the same key twice"),
        (', "owner": "me"}]}', "there is no input 'owner'"),
        ('}], "signature_name": "", "signature_name": ""}', "the same key twice"),
    ],
)
def test_plain_rows_for_tf_servings_api_may_not_hide_a_key(gateway, ending, cause):
    beginning = json.dumps({"instances": [HOUSE]}).removesuffix("}]}")
    assert gateway.post("/v1/models/houses:predict", beginning + "}]}").ok
    assert cause in gateway.post("/v1/models/houses:predict", beginning + ending).json()["error"]
