import json
import pickle
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas
import pytest

import fitserve
from fitserve.cli import app
from fitserve_training.framework import keras
from tests.support import servers
from tests.support.servers import eventually

SCRIPT = Path(__file__).parents[2] / "client/predict.py"
HOUSES = Path(__file__).parents[2] / "examples/houses.csv"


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
    with pytest.raises(fitserve.InputError, match="'1' is not a version"):
        client.predict("bp", [5, 10], version="1")
    with pytest.raises(fitserve.SetupError, match="HOST:PORT"):
        fitserve.Client("http://127.0.0.1:8080")


def test_a_server_that_is_absent_or_silent():
    with socket.socket() as refusing, pytest.raises(fitserve.UnavailableError, match="no model server answers at"):
        refusing.bind(("127.0.0.1", 0))
        fitserve.Client(f"127.0.0.1:{refusing.getsockname()[1]}").predict("bp", [5, 10])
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
        eventually(lambda: "AVAILABLE" in server.get("/v1/models/counting").text)
        client = fitserve.Client(server.grpc, timeout=120)
        counts = range(20_000, 20_024)
        assert list(callers.map(lambda count: client.predict("counting", count).predictions[0], counts)) == list(counts)


def test_a_prediction_imports_nothing_heavy(shared_stack):
    arguments = ["predict", "bp", "[5,10]", "--server", shared_stack("embedded").gateway.grpc]
    command = [sys.executable, "-X", "importtime", "-m", "fitserve", *arguments]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "grpc" in imported
    assert not imported & {"tensorflow", "flask", "matplotlib", "openpyxl", "pyarrow", "pandas"}


def test_a_frame_gets_the_same_answers_from_a_server_and_in_process(client, models):
    frame = pandas.read_csv(HOUSES, parse_dates=["sold"], dtype_backend="numpy_nullable")[::40]
    records = json.loads(frame.to_json(orient="records", date_format="iso"))
    wanted = [each["value"] for each in client.predict("houses", records).predictions]
    for reply in (client.predict("houses", frame), fitserve.load("houses", models=models).predict(frame)):
        assert reply.to_pandas()["prediction"].to_dict() == pytest.approx(dict(zip(frame.index, wanted, strict=True)))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_client_can_be_handed_to_another_process(shared_stack, method):
    program = f"""
import functools, multiprocessing, fitserve
client = fitserve.Client({shared_stack("embedded").gateway.grpc!r})
first = client.predict("bp", [5, 10])
with multiprocessing.get_context({method!r}).Pool(1) as pool:
    assert pool.map(functools.partial(client.predict, "bp"), [[5, 10]]) == [first]
assert client.predict("bp", [5, 10]) == first
"""
    subprocess.run([sys.executable, "-c", program], check=True, timeout=60)


def test_any_stored_version_predicts_without_a_server(models, tmp_path, capsys):
    assert [fitserve.load("line", version, models).predict(4).version for version in (None, 2)] == [1, 2]
    old = pickle.loads(pickle.dumps(fitserve.load("line", 1, models)))
    assert np.ravel(old.predict([4, 6]).predictions).tolist() == [4, 5]
    with pytest.raises(fitserve.NotFoundError, match="no version 3"):
        fitserve.load("line", 3, models)

    (tmp_path / "in.csv").write_text("4\n6\n")
    files = ["--file", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.parquet")]
    app(["predict", "line", "--local", "--version", "1", "--models", str(models), *files], standalone_mode=False)
    assert pandas.read_parquet(tmp_path / "out.parquet")["prediction"].tolist() == [4, 5]
    assert "Wrote 2 scored rows" in capsys.readouterr().out


def test_explanations_of_rows_files_and_frames_are_the_gateways(stack, client, models, tmp_path):
    frame = pandas.read_csv(HOUSES).dropna()[:2]
    records = frame.to_dict("records")
    wanted = stack.gateway.post("/explain/houses", records).json()["explanations"]
    got = json.loads(client.predict("houses", records, explain=True).to_json())["explanations"]
    assert [each["contributions"] for each in got] == [pytest.approx(each["contributions"], abs=1) for each in wanted]

    frame.to_csv(tmp_path / "in.csv", index=False)
    done = []
    client.score_file("houses", tmp_path / "in.csv", tmp_path / "out.csv", explain=True, progress=done.append)
    assert done[:2] == [0.5, 1]
    local = fitserve.load("houses", models=models).predict(frame, explain=True).to_pandas()
    largest = [max(each["contributions"].items(), key=lambda share: abs(share[1])) for each in wanted]
    for scored in (pandas.read_csv(tmp_path / "out.csv"), local):
        assert list(zip(scored["reason_1"], scored["effect_1"], strict=True)) == [
            (name, pytest.approx(effect, abs=1)) for name, effect in largest
        ]
    with pytest.raises(fitserve.InputError, match="only a model with named columns"):
        client.predict("bp", [5, 10], explain=True)
