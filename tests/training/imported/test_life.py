"""Four kinds of Keras model, from `add` to `promote`. Every figure is computed again from Keras's own predictions."""

import json
import shutil
from contextlib import redirect_stdout
from functools import partial
from io import BytesIO, TextIOWrapper

import numpy as np
import pytest

import fitserve
from fitserve.cli import main
from fitserve_core.store import Store
from fitserve_core.store.writer import Writer
from fitserve_training.framework import keras
from tests.support import servers
from tests.support.servers import eventually
from tests.training.imported import networks

close = partial(pytest.approx, rel=1e-4)


def run(*arguments):
    """The status and the output of a command, which runs in this process."""
    with redirect_stdout(TextIOWrapper(BytesIO(), write_through=True)) as printed, pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code, printed.buffer.getvalue()


@pytest.fixture(scope="module")
def added(tmp_path_factory):
    """For each kind, version 1 is a weakened model and is released, and version 2 is the true one and is stored."""
    folder, cases = tmp_path_factory.mktemp("keras"), {}
    makers = [networks.regression, networks.binary, networks.multiclass, partial(networks.images, folder)]
    for name, make in zip(("regression", "binary", "multiclass", "images"), makers, strict=True):
        case, weak = make(), make(size=0.5).model
        case.table.to_csv(folder / f"{name}.csv", index=False)
        weak.save(folder / f"{name}.keras")
        table = ["--data", folder / f"{name}.csv", "--target", "y", "--models", folder / "models"]
        assert run("add", name, folder / f"{name}.keras", *table)[0] == 0
        fitserve.add(case.model, name=name, data=table[1], target="y", models=table[-1], release=False, quiet=True)
        cases[name] = case, weak
    return folder, cases


def test_the_card_and_evaluate_state_the_figures_of_keras(added):
    folder, cases = added
    for name, (case, weak) in cases.items():
        evaluation = fitserve.evaluate(name, folder / f"{name}.csv", models=folder / "models")
        for version, model in ((1, weak), (2, case.model)):
            score, found = Store(folder / "models").card(name, version).score, evaluation.versions[version - 1]
            assert [score.error, found.error] == close([case.error(model)] * 2), name
            assert not case.classes or [score.accuracy, found.accuracy] == close([case.accuracy(model)] * 2)
        assert [each.verdict for each in evaluation.comparisons] == ["better"]


@pytest.mark.parametrize("backend", ["embedded", "tf-serving"], indirect=True)
def test_from_shadow_to_promotion(added, backend, tmp_path):
    folder, cases = added
    models, records = shutil.copytree(folder / "models", tmp_path / "models"), tmp_path / "records"
    Writer(Store(models)).derive_config()
    for name in cases:
        assert run("shadow", name, 2, "--models", models)[0] == 0

    with servers.stack(backend, models, "--record", records) as stack, fitserve.Client(stack.gateway.grpc) as client:

        def details(name):
            return stack.gateway.get(f"/models/{name}").json()

        for name, (case, weak) in cases.items():
            eventually(lambda name=name: details(name)["shadow_state"] == "ready")
            rows = case.table.assign(inputs=case.inputs.tolist()) if name == "images" else case.table
            replies = client.predict(name, rows.drop(columns="y").to_dict("records")).predictions
            if case.classes:
                served = [list(each["probabilities"].values()) for each in replies]
            else:
                served = [each["value"] for each in replies]
            np.testing.assert_allclose(served, case.predictions(weak), atol=1e-4)
        eventually(lambda: details(name)["records"]["written"] == 2 * len(case.table))

        for name, (case, weak) in cases.items():
            seen = eventually(lambda name=name: (seen := details(name))["disagreement"]["rows"] and seen)
            gaps = np.abs(case.predictions() - case.predictions(weak)).reshape(len(case.table), -1).max(axis=1)
            assert seen["disagreement"]["mean_difference"] == close(gaps.mean())
            assert (seen["drift"]["state"], seen["drift"]["rows"]) == ("steady", len(case.table))

            _, printed = run(
                "outcomes", name, folder / f"{name}.csv", "--record", records, "--json", "--models", models
            )
            errors = [each["error"] for each in json.loads(printed)["versions"]]
            assert errors == close([case.error(weak), case.error()]), name
            assert run("promote", name, 2, "--models", models)[0] == 0
        eventually(lambda: all(details(name)["serving"] == 2 for name in cases))

        # The model server alone gives the same answers, by columns and by the network's own tensors.
        case, _ = cases["binary"]
        first, wanted = case.table[:5], case.predictions()[:5]
        columns = first.drop(columns=["id", "y"]).to_dict("list")
        bare = stack.model_server.post("/v1/models/binary:predict", {"inputs": columns}).json()["outputs"]
        np.testing.assert_allclose(bare["probabilities"], wanted, atol=1e-5)
        assert bare["label"] == [case.classes[at] for at in wanted.argmax(axis=1)]
        own = columns | {name: [[cell] for cell in columns[name]] for name in ("age", "Home City")}
        bare = stack.model_server.post("/v1/models/binary:predict", {"signature_name": "original", "inputs": own})
        np.testing.assert_allclose(bare.json()["outputs"], wanted[:, 1:], atol=1e-5)

        explained = stack.gateway.post(
            "/explain/regression", cases["regression"][0].table[:1].to_dict("records")
        ).json()
        [prediction], [explanation] = explained["predictions"], explained["explanations"]
        assert explanation["base"] + sum(explanation["contributions"].values()) == close(prediction["value"])


def test_a_kernels_refusal_reaches_the_caller_without_the_names_of_the_graph(tmp_path, backend):
    model = keras.Sequential([keras.Input((2,), dtype="int32"), keras.layers.Embedding(10, 1)])
    fitserve.add(model, name="words", models=tmp_path, quiet=True)
    with servers.stack(backend, tmp_path) as stack:
        eventually(lambda: stack.gateway.post("/predict/words", [[1, 2]]).ok)
        reply = stack.gateway.post("/predict/words", [[1, 99]])
    assert reply.status_code == 400 and "99 is not in [0, 10)" in reply.text and "{{" not in reply.text
