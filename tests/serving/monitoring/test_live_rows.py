"""Explanations, drift and the shadow of a trained table model, through a gateway."""

import numpy as np
import pytest

from tests.serving.monitoring.conftest import EFFECTS
from tests.support import servers
from tests.support.servers import eventually


def test_explanations_find_the_known_effects(sales_store, sales, tmp_path, backend):
    past, rows = sales[0], sales[1][:40]
    with servers.stack(backend, sales_store) as stack:
        gateway = stack.gateway
        reply = gateway.post("/explain/sales", rows).json()
        assert reply == gateway.post("/explain/sales", rows).json()
        explanations = reply.pop("explanations")
        assert reply == gateway.post("/predict/sales", rows).json()
        eventually(lambda: gateway.get("/models/sales").json()["drift"]["rows"] == 3 * len(rows))
        assert gateway.post("/explain/sales", past).status_code == 413
        assert gateway.post("/explain/sales", rows[0] | {"price": "dear"}).status_code == 400

    for explanation, prediction in zip(explanations, reply["predictions"], strict=True):
        assert explanation["base"] + sum(explanation["contributions"].values()) == pytest.approx(prediction["value"])
    for name, effect in EFFECTS.items():
        known = effect(np.array([row[name] for row in rows])) - effect(np.array([row[name] for row in past])).mean()
        found = np.array([each["contributions"][name] for each in explanations])
        assert np.sqrt(np.mean((found - known) ** 2)) < 0.6, name


def test_drift_counts_a_canarys_rows_and_outlives_a_restart(own_store, sales, tmp_path):
    state, rows = {"XDG_STATE_HOME": str(tmp_path / "state")}, sales[1]
    assert servers.fitserve("canary", "sales", 2, "--percent", 100, "--force", "--models", own_store).returncode == 0

    def shifted(drift):
        return drift["rows"], [column["name"] for column in drift["columns"] if column["shifted"]]

    with servers.stack("embedded", own_store, env=state) as stack:
        gateway = stack.gateway
        eventually(lambda: gateway.get("/models/sales").json()["canary_state"] == "ready")
        assert gateway.post("/predict/sales?version=1", rows).json()["version"] == 1
        drift = gateway.get("/models/sales").json()["drift"]
        assert (drift["state"], drift["predictions"]["score"]) == ("steady", pytest.approx(0, abs=0.1))
        assert gateway.post("/predict/sales", [row | {"region": "Atlantis"} for row in rows]).json()["version"] == 2
    with servers.stack("embedded", own_store, env=state) as stack:
        details = eventually(lambda: (found := stack.gateway.get("/models/sales").json())["canary_drift"] and found)
    assert (shifted(details["drift"]), shifted(details["canary_drift"])) == ((1000, ["region"]), (500, ["region"]))
    assert (details["recording"], details["records"]) == (False, None)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and b"Atlantis" in path.read_bytes()]
