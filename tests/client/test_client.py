import json
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import fitserve
from fitserve_training.framework import keras
from tests.support import servers

SCRIPT = Path(__file__).parents[2] / "client/predict.py"


@pytest.fixture
def client(stack):
    with fitserve.Client(stack.model_server.grpc) as client:
        yield client


@pytest.mark.parametrize("rows", [[5, 10], (5.0, 10.0), np.array([5, 10]), np.array([[5.0, 10]]), [np.array([5, 10])]])
def test_lists_and_arrays(client, rows):
    assert client.predict("bp", rows) == ("bp", 1, [pytest.approx([0.8910897, 0.9043299], abs=2e-7)], [])


@pytest.mark.parametrize(("model", "rows"), [("bp", "[5,10]"), ("quadratic", "[0.5,3]"), ("houses", None)])
def test_the_script_prints_what_the_gateway_answers(stack, model, rows):
    rows = rows or json.dumps(stack.gateway.get(f"/models/{model}").json()["example"])
    command = [sys.executable, SCRIPT, model, rows, "--server", stack.model_server.grpc]
    assert subprocess.check_output(command, text=True).strip() == stack.gateway.post(f"/predict/{model}", rows).text


def test_imported_models_work_from_their_metadata(client, foreign):
    assert client.predict("tf1", 1111111).predictions == [[555557.5]]
    assert client.predict("words", ["grün", b"blue"]).predictions == [1, 2]
    assert client.card("images").inputs[0].shape == (None, 8, 8, 3)

    images = np.random.default_rng(0).random((2, 8, 8, 3))
    wanted = keras.saving.load_model(foreign / "images.keras")(images).numpy()
    np.testing.assert_allclose(client.predict("images", images).predictions, wanted, atol=1e-5)


def test_a_reply_above_4_mib_arrives_whole(client):
    [prediction] = client.predict("files", bytes(6 << 20)).predictions
    assert (prediction["size"], prediction["copy_bytes"]) == (6 << 20, {"b64": "A" * (8 << 20)})


def test_errors_are_ours(client):
    with pytest.raises(fitserve.InputError) as error:
        client.predict("bp", [[5, 10], [1, np.nan]])
    assert error.value.details == (fitserve.Detail(1, "inputs[1]", "expected a finite number, got nan"),)
    with pytest.raises(fitserve.NotFoundError):
        client.predict("nope", [1])
    with pytest.raises(fitserve.NotFoundError):
        client.predict("bp", [5, 10], version=7)


def test_a_server_that_is_absent_or_silent():
    with pytest.raises(fitserve.UnavailableError, match="no model server answers at"):
        fitserve.Client(f"127.0.0.1:{servers.free_port()}").predict("bp", [5, 10])
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(fitserve.DeadlineError):
        fitserve.Client(f"127.0.0.1:{silent.getsockname()[1]}", timeout=0.2).predict("bp", [5, 10])


@pytest.mark.parametrize("backend", ["model-server", "tf-serving"], indirect=True)
def test_a_busy_server_is_asked_again(models, backend):
    real = backend == "tf-serving"
    flag = "--grpc_max_threads=4" if real else "--max-queue=1"
    with (
        servers.model_server(models / "models.native.config", flag, real=real) as server,
        ThreadPoolExecutor(12) as callers,
    ):
        client = fitserve.Client(server.grpc, timeout=120)
        counts = range(20_000, 20_024)
        assert list(callers.map(lambda count: client.predict("counting", count).predictions[0], counts)) == list(counts)


def test_a_prediction_imports_nothing_heavy(shared_stack):
    arguments = ["predict", "bp", "[5,10]", "--server", shared_stack("embedded").gateway.grpc]
    command = [sys.executable, "-X", "importtime", "-m", "fitserve", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "grpc" in imported
    assert not imported & {"tensorflow", "flask", "matplotlib", "openpyxl", "pyarrow"}
