"""What users stored with a release must open whole in every later one.

Each archive was written by the release that its name gives (format 1 by commit 2988087), and is never written again.
It holds a network, a regression with a canary and its spec, two classifiers and an imported model, with the tables
that they were trained on and the answers that they gave.
"""

import json
import shutil
from pathlib import Path

import pytest

import fitserve
from fitserve_core.store import Store
from fitserve_training.specs import read_spec
from tests.support import servers
from tests.support.servers import eventually

ARCHIVES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name.partition(".")[0])
def frozen(request, tmp_path):
    shutil.unpack_archive(request.param, tmp_path, filter="data")
    return tmp_path


def numbers_roughly(value):
    if isinstance(value, dict):
        return {key: numbers_roughly(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(numbers_roughly, value))
    return pytest.approx(value, rel=1e-4) if isinstance(value, float) else value


def test_it_answers_the_same_and_rolls_back(frozen, backend):
    models, answers = frozen / "models", json.loads((frozen / "answers.json").read_text())
    assert servers.fitserve("prune", "--keep", 9, "--models", models).returncode == 0  # it writes this path's config

    with servers.stack(backend, models) as stack:

        def answers_as(name, version):
            reply = stack.gateway.post(f"/predict/{name}", answers[name]["rows"]).json()
            assert reply["predictions"] == numbers_roughly(answers[name]["predictions"][str(reply["version"])])
            return reply["version"] == version

        for name, version in (("bp", 1), ("line", 1), ("churn", 1), ("visits", 1), ("houses", 2), ("houses", 3)):
            eventually(lambda name=name, version=version: answers_as(name, version))
            assert stack.gateway.get(f"/models/{name}/versions/{version}").ok
        assert servers.fitserve("rollback", "houses", "--models", models).returncode == 0
        eventually(lambda: answers_as("houses", 1))


def test_every_version_is_listed_with_its_error(frozen):
    listed = json.loads(servers.fitserve("models", "houses", "--json", "--models", frozen / "models").stdout)
    (houses,) = listed["models"]
    assert (houses["released"], houses["rollback_target"], houses["canary"]) == (2, 1, {"version": 3, "percent": 10})
    for each in houses["versions"]:
        stored = json.loads((frozen / f"models/houses/{each['version']}/assets.extra/card.json").read_text())
        assert each["score"]["error"] == stored["score"]["error"]


def test_its_spec_counts_as_trained_and_can_be_trained_over(frozen):
    spec, store = frozen / "specs/houses.toml", Store(frozen / "models")
    assert read_spec(spec).fingerprint == store.release("houses").trained
    trained = fitserve.train(spec, models=store.root, quiet=True)
    assert (trained.version, trained.objections) == (4, ())
    assert trained.card.inputs == store.card("houses", 2).inputs


@pytest.mark.parametrize(("name", "target"), [("churn", "left"), ("visits", "visits")])
def test_a_nightly_job_keeps_releasing_what_its_callers_know(frozen, name, target):
    before = Store(frozen / "models").card(name, 1)
    trained = fitserve.train(frozen / f"{name}.csv", target=target, layers=[16], models=frozen / "models", quiet=True)
    assert trained.objections == ()
    assert (trained.card.inputs, trained.card.outputs) == (before.inputs, before.outputs)
    assert trained.card.target.classes == before.target.classes
