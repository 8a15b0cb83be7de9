"""Broken models, and changes of release, as the gateway sees them."""

import json
import shutil
from functools import partial

import pytest

import fitserve
from fitserve.commands import releases
from fitserve_core.store import Store, release
from fitserve_core.store.writer import Writer
from tests.support import servers
from tests.support.servers import eventually


def train(models, name, weights):
    spec = models.parent / f"{name}.toml"
    spec.write_text(f"[[layers]]\nsize = 1\nweights = {weights}")
    fitserve.train(spec, models=models, quiet=True)


def states(gateway):
    return {model["name"]: model for model in gateway.get("/models").json()["models"]}


@pytest.mark.parametrize("backend", ["embedded", "model-server"], indirect=True)
def test_each_broken_model_is_named_while_the_good_one_serves(backend, tmp_path):
    models = tmp_path / "models"
    train(models, "good", [[2]])
    for name in ("corrupt", "wrong", "card", "release"):
        shutil.copytree(models / "good", models / name)
    Writer(Store(models)).derive_config()
    (models / "corrupt/1/saved_model.pb").write_bytes(b"not a model")
    (models / "card/1/assets.extra/card.json").write_text('{"format": 1')
    (models / "release/release.json").write_text("")
    card = json.loads((models / "wrong/1/assets.extra/card.json").read_text())
    card["examples"]["outputs"]["outputs"][0][0] += 0.1
    (models / "wrong/1/assets.extra/card.json").write_text(json.dumps(card))

    with servers.stack(backend, models) as stack:
        gateway = stack.gateway
        assert gateway.post("/predict/good", [3]).json()["predictions"] == [[6]]
        causes = {
            "corrupt": "cannot be loaded",
            "wrong": "examples",
            "card": "card.json is",
            "release": "release.json is",
        }
        for name, cause in causes.items():
            refusal = gateway.post(f"/predict/{name}", [3])
            assert (refusal.status_code, refusal.headers["Retry-After"]) == (503, "1")
            assert states(gateway)[name]["state"] == "failed"
            assert cause in states(gateway)[name]["error"]
            assert f'fitserve_model_ready{{model="{name}"}} 0.0' in gateway.get("/metrics").text

        shutil.rmtree(models / "good")
        eventually(lambda: gateway.get("/readyz").status_code == 503)
        assert gateway.get("/healthz").ok


def test_a_store_fills_and_changes_its_inputs_with_no_restart(backend, tmp_path):
    models = tmp_path / "models"
    Writer(Store(models)).derive_config()
    with servers.stack(backend, models) as stack, fitserve.Client(stack.model_server.grpc) as client:
        ask = partial(stack.gateway.post, "/predict/m")
        assert ask([3]).status_code == 404

        train(models, "m", [[2]])
        eventually(lambda: ask([3]).ok)
        assert client.predict("m", [3]).predictions == [[6]]

        train(models, "m", [[1], [10]])
        releases.promote("m", 2, force=True, models=models)
        eventually(lambda: ask([3, 4]).json() == {"model": "m", "version": 2, "predictions": [[43]]})
        assert ask([3]).status_code == 400
        assert client.predict("m", [3, 4])[1:3] == (2, [[43]])

        releases.canary("m", 1, percent=100, force=True, models=models)
        eventually(lambda: ask([3]).json().get("version") == 1)
        assert ask([[3, 4]]).json()["version"] == client.predict("m", [[3, 4]]).version == 2

        releases.rollback("m", models=models)
        eventually(lambda: states(stack.gateway)["m"]["serving"] == 1)

    with servers.stack(backend, models) as restarted:
        assert restarted.gateway.post("/predict/m", [3]).json()["version"] == 1


def test_the_release_before_keeps_serving_while_the_new_one_does_not_load(tmp_path):
    models = tmp_path / "models"
    train(models, "m", [[2]])
    with servers.stack("embedded", models) as stack:
        shutil.copytree(models / "m/1", models / "m/2")
        (models / "m/2/saved_model.pb").write_bytes(b"rotten")
        with pytest.raises(fitserve.ModelError, match="version 2 cannot be served, so nothing changed"):
            releases.promote("m", 2, models=models)

        Writer(Store(models)).change("m", partial(release.promote, version=2), check=lambda version: None)
        eventually(lambda: states(stack.gateway)["m"]["state"] == "failed")
        assert stack.gateway.post("/predict/m", [3]).json() == {"model": "m", "version": 1, "predictions": [[6]]}
        assert stack.gateway.get("/readyz").ok
