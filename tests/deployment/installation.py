"""fitserve as users install it, away from the checkout. It needs PyPI, so it runs only when it is named:

pytest tests/deployment/installation.py

All else is tested with pinned versions, so the wheel gets the newest Python and whatever versions resolve today.
"""

import csv
import json
import statistics
import sys

import pytest
import uv

from tests.deployment.support import BUILT_IN_ANSWERS, predict, run
from tests.support.servers import Server, eventually, free_port

UV = uv.find_uv_bin()
NEWEST_PYTHON = "3.13"
BP_ROW, BP_ANSWER = BUILT_IN_ANSWERS["bp"]


@pytest.fixture(scope="module", autouse=True)
def _away_from_the_checkout():
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("PYTHONPATH", raising=False)
        yield


@pytest.fixture(scope="module")
def sources(checkout, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--out-dir", dist, "--python", sys.executable, checkout)  # the wheel is built from the sdist
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message=Copy the working tree"]):
        run(*git, *command)
    return {"wheel": next(dist.glob("*.whl")).as_uri(), "git": f"git+{checkout.as_uri()}"}


@pytest.fixture(scope="module")
def install(sources, tmp_path_factory):
    def into_a_new_venv(requirement, source="wheel"):
        venv = tmp_path_factory.mktemp("venv")
        run(UV, "venv", "--python", NEWEST_PYTHON, "--no-python-downloads", venv)
        run(UV, "pip", "install", "--python", venv, f"{requirement} @ {sources[source]}")
        return venv / "bin"

    return into_a_new_venv


@pytest.fixture(scope="module")
def up(install, tmp_path_factory):
    """`fitserve up` in an empty folder."""
    program, folder = install("fitserve[all]") / "fitserve", tmp_path_factory.mktemp("empty")
    http_port, grpc_port = free_port(), free_port()
    command = [program, "up", "--port", http_port, "--grpc-port", grpc_port]
    with Server(command, http_port=http_port, grpc_port=grpc_port, cwd=folder) as server:
        server.program, server.folder = program, folder
        server.wait_for_ports()
        eventually(lambda: server.get("/readyz").ok)
        yield server


def without_tensorflow(programs):
    assert not list(programs.parent.glob("lib/*/site-packages/tensorflow*"))
    return programs / "fitserve"


def test_up_serves_the_built_in_networks_and_its_pages(up):
    for model, (row, answer) in BUILT_IN_ANSWERS.items():
        assert predict(up.url, model, row).json()["predictions"] == [answer]
    for page in ("/", "/docs", "/openapi.json"):
        assert up.get(page).status_code == 200, page


def test_a_table_becomes_an_endpoint(up, checkout):
    table = checkout / "examples/houses.csv"
    run(up.program, "train", table, "--target", "price", cwd=up.folder)
    records = list(csv.DictReader(table.read_text("utf-8").splitlines()))
    eventually(lambda: up.post("/predict/houses", table.read_bytes(), headers={"Content-Type": "text/csv"}).ok)

    run(up.program, "predict", "houses", "--file", table, "--out", "scored.csv", "--server", up.grpc, cwd=up.folder)
    scored = list(csv.DictReader((up.folder / "scored.csv").read_text("utf-8").splitlines()))
    prices = [float(record["price"]) for record in records]
    assert statistics.correlation(prices, [float(record["prediction"]) for record in scored]) > 0.9


def test_a_git_url_with_no_extra_gives_the_client(install, up, tmp_path):
    program = without_tensorflow(install("fitserve", "git"))
    reply = run(program, "predict", "bp", json.dumps(BP_ROW), "--server", up.grpc, cwd=tmp_path)
    assert json.loads(reply)["predictions"] == [BP_ANSWER]


def test_the_serve_extra_gives_the_gateway(install, up):
    program, port = without_tensorflow(install("fitserve[serve]")), free_port()
    with Server([program, "serve", "--port", port, "--backend", up.grpc], http_port=port, cwd=up.folder) as gateway:
        gateway.wait_for_ports()
        eventually(lambda: gateway.get("/readyz").ok)
        assert predict(gateway.url, "bp", BP_ROW).json()["predictions"] == [BP_ANSWER]
