"""A weighted model of a number and a class, on every port and in every monitor. Figures are computed from replies."""

import json

import msgspec
import numpy as np
import pandas as pd
import pytest
from jsonschema_rs import Draft202012Validator
from prometheus_client.parser import text_string_to_metric_families

import fitserve
from fitserve_core.errors import InputError
from tests.serving.monitoring.conftest import SMALL
from tests.support import servers
from tests.support.servers import eventually

PRICE, SOLD = 'net "price" {€}', "sold"
INPUTS = ["a", "b"]


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    a, b = random.uniform(-1, 1, (2, 900)).round(3)
    table = pd.DataFrame({"id": np.arange(900) + 1, "a": a, "b": b, "n": random.integers(1, 6, 900)})
    table[PRICE] = (50 + 20 * a + random.normal(0, table["n"])).round(2)
    table[SOLD] = np.where(4 * b + random.logistic(size=900) > 0, "yes", "no")
    return table


@pytest.fixture(scope="module")
def store(table, tmp_path_factory):
    """Version 1 is released, and version 2, which names the targets in the other order, is its shadow."""
    models = tmp_path_factory.mktemp("several") / "models"
    options = {"name": "shop", "weight": "n", "models": models, **SMALL}
    assert fitserve.train(table[:500], target=[PRICE, SOLD], **options).released
    fitserve.train(table[:560], target=[SOLD, PRICE], release=False, **options)
    run(models, "shadow", "shop", 2)
    return models


@pytest.fixture(scope="module")
def later(table):
    """Rows that neither version learnt from. Some lack one true value, and some the other."""
    rows = table[600:].reset_index(drop=True)
    return rows.assign(**{PRICE: rows[PRICE].mask(rows.index < 30), SOLD: rows[SOLD].mask(rows.index >= 250)})


def run(models, *arguments):
    done = servers.fitserve(*arguments, "--models", models)
    assert done.returncode == 0, done.stderr
    return done.stdout


def expected(said, rows):
    """Each target's rows, weighted error and weighted share of hits, from the columns of a scored table."""
    priced, labelled = rows[PRICE].notna(), rows[SOLD].notna()
    inside = rows[PRICE].between(said[f"{PRICE}_lower"], said[f"{PRICE}_upper"])
    given = said["sold_probability_yes"].where(rows[SOLD] == "yes", said["sold_probability_no"])

    def mean(values, known):
        return np.average(values[known], weights=rows["n"][known])

    return pytest.approx(
        [
            *(270, mean((said[f"{PRICE}_prediction"] - rows[PRICE]) ** 2, priced) ** 0.5, mean(inside, priced)),
            *(250, mean(-np.log(given), labelled), mean(said["sold_prediction"] == rows[SOLD], labelled)),
        ],
        rel=1e-4,
    )


def figures(evaluation, version):
    found = (each["versions"][version - 1] for each in (evaluation, *evaluation["other_targets"]))
    return [figure for each in found for figure in (each["rows"], each["error"], each["coverage"] or each["accuracy"])]


def test_every_port_gives_each_target_under_its_name(store, later, backend, tmp_path):
    records = later[INPUTS][:3].to_dict("records")
    local = fitserve.load("shop", models=store).predict(records, explain=True)
    assert [(name, list(each)) for name, each in local.predictions[0].items()] == [
        (PRICE, ["value", "lower", "upper"]),
        (SOLD, ["label", "probabilities"]),
    ]
    values = pytest.approx([each[PRICE]["value"] for each in local.predictions], rel=1e-5)
    assert {f"{PRICE}_reason_1", "sold_effect_2"} <= {*local.to_pandas()}
    assert all(abs(each[SOLD]["contributions"]["a"]) < 0.1 for each in local.explanations)
    assert [each[PRICE]["base"] + sum(each[PRICE]["contributions"].values()) for each in local.explanations] == values

    with servers.stack(backend, store) as stack:
        gateway, document = stack.gateway, stack.gateway.get("/openapi.json").json()
        for path in ("/predict/shop", "/explain/shop"):
            reply = gateway.post(path, records).json()
            assert [each[PRICE]["value"] for each in reply["predictions"]] == values
            schema = document["paths"][path]["post"]["responses"]["200"]["content"]["application/json"]["schema"]
            Draft202012Validator(schema | {"components": document["components"]}).validate(reply)
        assert list(reply["explanations"][0]) == [PRICE, SOLD]

        for server in (gateway, stack.model_server):
            bare = server.post("/v1/models/shop:predict", {"instances": records}).json()["predictions"]
            assert [each[f"{PRICE}_value"] for each in bare] == values
            assert [each["sold_label"] for each in bare] == [each[SOLD]["label"] for each in local.predictions]
            with fitserve.Client(server.grpc) as client:
                assert client.predict("shop", records).to_pandas()[f"{PRICE}_prediction"].tolist() == values
        inputs = [{"name": name, "datatype": "FP64", "shape": [3], "data": later[name][:3].tolist()} for name in INPUTS]
        outputs = gateway.post("/v2/models/shop/infer", {"inputs": inputs}).json()["outputs"]
        assert {each["name"]: each["data"] for each in outputs}[f"{PRICE}_value"] == values

        later[:3].to_csv(tmp_path / "in.csv", index=False)
        with fitserve.Client(gateway.grpc) as client:
            client.score_file("shop", tmp_path / "in.csv", tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv"))[len(later.columns) :] == [
        *(f"{PRICE}_{each}" for each in ("prediction", "lower", "upper")),
        *("sold_prediction", "sold_probability_no", "sold_probability_yes", "notices"),
    ]


def test_each_target_has_its_own_drift_disagreement_and_live_error(store, later, tmp_path):
    said = {version: fitserve.load("shop", version, models=store).predict(later).to_pandas() for version in (1, 2)}
    records, joined = tmp_path / "records", tmp_path / "joined.csv"

    def outcomes(columns, *options):
        later[["id", *columns]].to_csv(tmp_path / "truth.csv", index=False)
        return run(store, "outcomes", "shop", tmp_path / "truth.csv", "--record", records, *options)

    with servers.stack("embedded", store, "--record", records) as stack:

        def details():
            return stack.gateway.get("/models/shop").json()

        eventually(lambda: details()["shadow_state"] == "ready")
        assert stack.gateway.post("/predict/shop", later[["id", *INPUTS]].to_dict("records")).ok
        eventually(lambda: details()["records"]["written"] == 600)
        of_price, (of_sold,) = details()["disagreement"], details()["disagreement"]["other_targets"]
        gaps = abs(said[1][f"{PRICE}_prediction"] - said[2][f"{PRICE}_prediction"])
        assert (of_price["target"], of_price["mean_difference"]) == (PRICE, pytest.approx(gaps.mean(), rel=1e-3))
        assert of_sold["share"] == pytest.approx(np.mean(said[1]["sold_prediction"] != said[2]["sold_prediction"]))

        printed = outcomes([SOLD])
        assert "Target 'sold'" in printed and "weighted by 'n', but these figures are not" in printed
        live = json.loads(outcomes([PRICE, SOLD, "n"], "--json", "--out", joined))
        assert [figures(live, 1), figures(live, 2)] == [expected(said[1], later), expected(said[2], later)]
        assert (live["waiting"], live["other_targets"][0]["waiting"], details()["live"]) == (30, 50, live)
        written = pd.read_csv(joined)
        pd.testing.assert_frame_equal(written, later[["id", *INPUTS, PRICE, SOLD, "n"]], check_dtype=False)

        assert stack.gateway.post("/predict/shop", [*later[INPUTS].assign(b=0.9).to_dict("records")] * 3).ok
        drift = details()["drift"]
        assert [each["shifted"] for each in (drift["predictions"], *drift["other_predictions"])] == [False, True]
        metrics = {
            each.name: each.samples for each in text_string_to_metric_families(stack.gateway.get("/metrics").text)
        }
        for name in ("prediction_drift_score", "shadow_disagreement", "live_error", "stated_error"):
            assert {each.labels["target"] for each in metrics[f"fitserve_{name}"]} == {PRICE, SOLD}

    later[100:110].assign(n=0).to_csv(withdrawn := tmp_path / "withdrawn.csv", index=False)
    live = json.loads(run(store, "outcomes", "shop", withdrawn, "--record", records, "--json"))
    kept = later.drop(later.index[100:110]).dropna(subset=PRICE)
    errors = (said[1][f"{PRICE}_prediction"] - kept[PRICE]).dropna()
    assert figures(live, 1)[:2] == [260, pytest.approx(np.average(errors**2, weights=kept["n"]) ** 0.5, 1e-4)]


def test_evaluate_weighs_each_target_that_the_table_has(store, later):
    said, found = (
        fitserve.load("shop", models=store).predict(later).to_pandas(),
        fitserve.evaluate("shop", later, models=store),
    )
    assert figures(msgspec.to_builtins(found), 1) == expected(said, later)
    assert [(each.weight, len(each.comparisons)) for each in (found, *found.other_targets)] == [("n", 1)] * 2
    (without,) = fitserve.evaluate("shop", later.drop(columns=SOLD), models=store).other_targets
    assert not without.versions and "has no column 'sold'" in without.warnings[0]
    with pytest.raises(InputError, match="has no column"):
        fitserve.evaluate("shop", later[INPUTS], models=store)
    with pytest.raises(InputError, match="expected a weight of 0 or more for 'n', got '-1'"):
        fitserve.evaluate("shop", later.assign(n=-1), models=store)
