"""The command line, as a user runs it."""

import json
import shlex
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

import numpy as np
import psutil
import pytest

from fitserve.cli import main
from fitserve_core.store import Store
from fitserve_training.specs import BUILT_IN
from tests.support import generated, servers
from tests.support.servers import eventually

BP = (BUILT_IN / "bp.toml").read_text()
HOPELESS = (BUILT_IN / "quadratic.toml").read_text().replace("0.005", "0").replace("1000", "50")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run a command in this process, in an empty folder. Returns its status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(command):
        with pytest.raises(SystemExit) as ended:
            main(shlex.split(command))
        return ended.value.code, "".join(capsys.readouterr())

    return run


@contextmanager
def up(folder):
    http_port, grpc_port = servers.free_port(), servers.free_port()
    command = [*servers.FITSERVE, "up", "--no-examples", "--port", http_port, "--grpc-port", grpc_port]
    with servers.Server(command, http_port=http_port, grpc_port=grpc_port, cwd=folder) as server:
        server.wait_for_ports()
        eventually(lambda: "Try: " in server.output and server.get("/readyz").ok)
        yield server


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_up_trains_what_changed_names_failures_and_serves_the_rest(tmp_path, run):
    specs = tmp_path / "training/networks"
    specs.mkdir(parents=True)
    for name, text in {"mine": BP, "hopeless": HOPELESS, "mistyped": "layer = 1"}.items():
        (specs / f"{name}.toml").write_text(text)

    with up(tmp_path) as server:
        assert "error: hopeless: the loss" in server.output
        assert "mistyped.toml: layer: is not a key; did you mean `layers`?" in server.output
        if shutil.which("curl"):
            suggestion = server.output.partition("Try: ")[2].splitlines()[0]
            assert b"0.891089" in subprocess.check_output([*shlex.split(suggestion), "-s"])

        family = psutil.Process(server.process.pid).children(recursive=True)
        server.signal(signal.SIGINT)
        assert server.process.wait(60) == 0
        eventually(lambda: all(map(has_ended, family)))
        assert not any(noise in server.output for noise in ("Traceback", "WARNING", "I0000", "Unexpected"))

    (specs / "hopeless.toml").unlink()
    (specs / "mine.toml").write_text(BP.replace("0.65", "0.7"))
    assert run("train mine")[0] == run("rollback mine")[0] == 0
    with up(tmp_path) as server:
        assert "Training" not in server.output
        assert server.post("/predict/mine", [5, 10]).json()["version"] == 1

        [worker] = server.workers()
        server.process.kill()
        eventually(lambda: has_ended(worker))


def test_the_life_of_a_model(run, foreign, tmp_path):
    assert "no models" in run("models")[1]
    assert run(f"add line {foreign}/line/1") == (
        0,
        "  input x: float32 [-1]\n  output y: float32 [-1]\nReleased line version 1.\n\n",
    )
    for version in (2, 3, 4):
        assert f"fitserve promote line {version}" in run(f"add line {foreign}/line")[1]
    assert run("promote line 2")[0] == run("canary line 4 --percent 12.5")[0] == 0

    assert run("prune --keep 0") == (0, "line: removed version 3\n")
    listing = [line.split()[:3] for line in run("models line")[1].splitlines()[1:4]]
    assert listing == [["line", "1", "previous"], ["line", "2", "released"], ["line", "4", "canary"]]
    assert json.loads(run("models --json")[1])["models"][0]["canary"] == {"version": 4, "percent": 12.5}

    assert run("shadow line 4")[0] == 0
    assert "canary 12.5%, shadow" in run("models")[1]
    assert run("canary line 4 --percent 0") == (0, "line has no canary now.\n")
    assert run("rollback line") == (0, "Rolled line back to version 1.\n")
    assert run("rollback line") == (1, "error: there is no earlier release to go back to\n")
    assert Store(tmp_path / "models").release("line").released == 1


def test_no_release_breaks_callers_unannounced(run, foreign, tmp_path):
    run(f"add m {foreign}/line/1")
    run("push bucket")
    run(f"add m {foreign}/words")
    for command in ("promote m 2", "canary m 2 --percent 5"):
        status, printed = run(command)
        assert status == 1 and "breaks the callers of version 1" in printed and "no longer takes 'x'" in printed
    assert Store(tmp_path / "models").release("m").in_service == {1}

    assert run("shadow m 2")[0] == run("canary m 2 --percent 5 --force")[0] == run("canary m 2 --percent 9")[0] == 0
    assert run("promote m 2")[0] == 1
    for command in ("promote m 2 --force", "push bucket", "rollback m"):
        status, printed = run(command)
        assert status == 0 and "breaks the callers" in printed

    status, printed = run("train bp --name m")
    assert status == 3 and "it would break the callers of version 1" in printed


def test_train_goes_on_after_a_failure_and_says_so_in_its_status(run, tmp_path):
    (tmp_path / "hopeless.toml").write_text(HOPELESS)
    assert run("train hopeless.toml bp")[0] == 1
    assert Store(tmp_path / "models").names() == ["bp"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("train nope", "neither a file nor a spec's name; the specs are: bp, "),
        ("train rows.csv", "--target"),
        ("train gone.csv --target y", "gone.csv"),
        ("train rows.csv --target y --kind x", "COLUMN=KIND"),
        ("train rows.csv --target y --name ../up", "cannot name a model"),
        ("train bp.toml --target y", "belongs inside it"),
        ("promote nope 1", "there is no model 'nope'"),
        ("models nope", "there is no model 'nope'"),
        ("add m rows.csv", "is neither a SavedModel"),
        ("predict bp", "give either rows"),
        ("predict bp '[5,'", "not valid JSON"),
        ("predict bp rows.csv", "use --file and --out"),
        ("predict bp --file rows.csv --out -", "takes a file's name"),
        ("serve --host 0.0.0.0", "set FITSERVE_API_KEY, or pass --no-auth"),
        ("up --host 0.0.0.0", "set FITSERVE_API_KEY, or pass --no-auth"),
        ("up --specs nowhere", "there is no folder nowhere"),
        ("serve --tls-cert rows.csv", "needs both"),
        ("model-server", "name the models"),
        ("model-server --model_config_file=rows.csv", "rows.csv: 1:1"),
        ("model-server --model_base_path=. --enable_batching", "lacks --enable_batching"),
    ],
)
def test_a_mistake_is_one_line(run, tmp_path, command, words):
    (tmp_path / "rows.csv").write_text("x,y\n1,2\n")
    status, printed = run(command)
    [error] = [line for line in printed.splitlines() if not line.startswith("Training")]
    assert (status, error.startswith("error: "), words in error) == (1, True, True), printed


def test_predicting_with_no_server_says_what_to_do(run):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        status, printed = run(f"predict bp [5,10] --server 127.0.0.1:{refusing.getsockname()[1]}")
    assert (status, printed.endswith("or add --local.\n")) == (1, True)


def test_json_is_utf8_whatever_the_terminals_encoding(models):
    row = json.dumps([None, "北京", *[None] * 5])
    command = [*servers.FITSERVE, "predict", "houses", row, "--local", "--models", models]
    reply = json.loads(subprocess.check_output(command, env=servers.environment(PYTHONIOENCODING="cp1252")))
    assert any("北京" in notice["message"] for notice in reply["notices"])


def test_listing_the_models_imports_nothing_heavy(tmp_path):
    lines = servers.fitserve("models", cwd=tmp_path, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "typer" in imported
    assert not imported & {"numpy", "grpc", "google", "asyncio"}


@pytest.mark.parametrize("option", ["--port", "--grpc-port"])
def test_a_taken_port_is_one_line(run, option):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        port = taken.getsockname()[1]
        ports = {"--port": servers.free_port(), "--grpc-port": servers.free_port()} | {option: port}
        status, printed = run("up " + " ".join(f"{name} {number}" for name, number in ports.items()))
    assert status == 1
    assert printed.endswith(f"on 127.0.0.1:{port}: address already in use\n")
    assert printed.count("\n") == 1


def test_a_version_that_is_held_back_keeps_its_objections(tmp_path, run, capsys):
    table = generated.take(generated.season(np.random.default_rng(0)).train, slice(300))
    generated.write(tmp_path / "good.csv", table)
    generated.write(tmp_path / "noise.csv", table | {"y": np.random.default_rng(0).permutation(table["y"])})

    with pytest.raises(SystemExit, match="3"):
        main(shlex.split("train noise.csv --target y --name m --horizon 0 --json"))
    out, printed = capsys.readouterr()
    assert "does not clearly beat" in printed and "fitserve promote m 1" in printed
    (trained,) = json.loads(out)["trained"]
    assert (trained["name"], trained["version"], trained["released"]) == ("m", 1, False)
    assert trained["objections"][0] in printed and trained["card"]["score"]["metric"] == "rmse"
    status, printed = run("train good.csv --target y --name m --no-release --metric mae --horizon 0")
    assert status == 0 and "fitserve promote m 2" in printed

    (model,) = json.loads(run("models m --json")[1])["models"]
    bad, good = model["versions"]
    assert (model["released"], good["objections"]) == (None, [])
    assert (good["score"]["split"], good["score"]["metric"]) == ("time", "mae")
    assert run("promote m 2")[0] == 0
    for command in ("models", "canary m 1 --percent 5", "promote m 1"):
        printed = run(command)[1]
        assert bad["objections"][0] in printed and "yearly cycle" in printed
