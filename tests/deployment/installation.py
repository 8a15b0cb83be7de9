"""fitserve as users install it, away from the checkout. It needs PyPI, so it runs only when it is named:

pytest tests/deployment/installation.py
"""

import json
import sys

import pytest
import uv

from tests.deployment.support import BUILT_IN_ANSWERS, predict, run
from tests.support.servers import Server, eventually, free_port

UV = uv.find_uv_bin()
BP_ROW, BP_ANSWER = BUILT_IN_ANSWERS["bp"]


@pytest.fixture(scope="module")
def sources(checkout, tmp_path_factory):
    dist = tmp_path_factory.mktemp("dist")
    run(UV, "build", "--out-dir", dist, "--python", sys.executable, checkout)  # the wheel is built from the sdist
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], ["commit", "--message=Copy the working tree"]):
        run(*git, *command)
    return {"wheel": next(dist.glob("*.whl")).as_uri(), "git": f"git+{checkout.as_uri()}"}


@pytest.fixture(scope="module")
def install(sources, checkout, tmp_path_factory):
    def into_a_new_venv(requirement, source="wheel"):
        venv = tmp_path_factory.mktemp("venv")
        run(UV, "venv", "--python", sys.executable, venv)
        constraints = checkout / "constraints.txt"
        run(UV, "pip", "install", "--python", venv, "--constraint", constraints, f"{requirement} @ {sources[source]}")
        return venv / "bin"

    return into_a_new_venv


@pytest.fixture(scope="module", params=["wheel", "git"])
def up(request, install, tmp_path_factory):
    """`fitserve up` in an empty folder."""
    program, folder = install("fitserve[all]", request.param) / "fitserve", tmp_path_factory.mktemp("empty")
    http_port, grpc_port = free_port(), free_port()
    command = [program, "up", "--port", http_port, "--grpc-port", grpc_port]
    with Server(command, http_port=http_port, grpc_port=grpc_port, cwd=folder) as server:
        server.folder = folder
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


def test_no_extra_gives_the_client(install, up, tmp_path):
    program = without_tensorflow(install("fitserve"))
    reply = run(program, "predict", "bp", json.dumps(BP_ROW), "--server", up.grpc, cwd=tmp_path)
    assert json.loads(reply)["predictions"] == [BP_ANSWER]


def test_the_serve_extra_gives_the_gateway(install, up):
    program, port = without_tensorflow(install("fitserve[serve]")), free_port()
    with Server([program, "serve", "--port", port, "--backend", up.grpc], http_port=port, cwd=up.folder) as gateway:
        gateway.wait_for_ports()
        eventually(lambda: gateway.get("/readyz").ok)
        assert predict(gateway.url, "bp", BP_ROW).json()["predictions"] == [BP_ANSWER]
