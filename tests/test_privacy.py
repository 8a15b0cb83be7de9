"""Marker strings are planted in a table's id, e-mail, name, text and rare cells, and then searched for everywhere."""

import io
import json
import re
import shutil
from pathlib import Path

import grpc
import numpy as np
import pytest
from open_inference.grpc.protocol import ModelMetadataRequest
from open_inference.grpc.service import GRPCInferenceServiceStub
from rich.console import Console
from tensorflow_serving.apis.get_model_metadata_pb2 import GetModelMetadataRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

import fitserve
from fitserve.review import review_page
from fitserve_core.records.folder import RecordFolder
from fitserve_core.runtime.servable import Servable
from fitserve_core.store import Store
from fitserve_training.specs import Job
from fitserve_training.tables.spec import TableSpec
from fitserve_training.trainer import Trainer
from tests.serving.ports import ports
from tests.support import generated, servers

MARKER = re.compile(rb"zqxjk|PAT-70", re.IGNORECASE)
"""The second is how the frozen store of format 2 names its patients."""
PEOPLE, VISITS = 60, 6


def clinic():
    random = np.random.default_rng(0)
    person = random.permutation(np.arange(PEOPLE).repeat(VISITS))
    rows = len(person)
    pain = random.random(rows) < 0.5
    table = {
        "visit": [f"zqxjk-visit-{row}" for row in range(rows)],
        "paciente": [f"ZQXJK-{each:04}" for each in person],
        "correo": [f"zqxjk{each}@example.org" for each in person],
        "nombre": [f"Zqxjk{each} Zqxjkson" for each in person],
        "card": [f"00{each}" for each in random.integers(10, 40, rows)],
        "district": random.choice(["Old Town", "Riverside", "Hillcrest"], rows).tolist(),
        "notes": [
            f"zqxjkname{each} called on day {row} and {'has strong pain' if hurts else 'feels quite well'}"
            for row, (each, hurts) in enumerate(zip(person, pain, strict=True))
        ],
        "dose": random.normal(size=rows).round(2).tolist(),
    }
    table["y"] = (
        random.normal(0, 5, PEOPLE)[person] + 10 * pain + 3 * np.array(table["dose"]) + random.normal(size=rows)
    )
    table["district"][:7] = ["zqxjk lane"] * 4 + ["zqxjk road"] * 2 + ["zqxjk street"]
    table["dose"][7] = "zqxjk refused"
    table["ward"] = np.where(table["y"] > 5, "high", "low").tolist()
    table["ward"][8] = "12 Zqxjk Avenue"
    return table


TABLE = clinic()
ROWS = [{name: cells[row] for name, cells in TABLE.items()} for row in range(10, PEOPLE * VISITS)]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The frozen store of format 2, with two new models of the marked table."""
    folder, printed = tmp_path_factory.mktemp("privacy"), io.StringIO()
    shutil.unpack_archive(Path(__file__).parent / "formats/format-2.tar.xz", folder, filter="data")
    trainer = Trainer(Store(folder / "models"), Servable, Console(file=printed, width=200, markup=False))
    table = str(generated.write(folder / "clinic.csv", TABLE))
    specs = {
        "clinic": TableSpec(table=table, target="y", ignore=("ward",), layers=(8,)),
        "wards": TableSpec(table=table, target="ward", ignore=("y",), split="random", layers=(8,)),
    }
    for name, spec in specs.items():
        assert trainer.train(Job(name, spec)).released, printed.getvalue()
    return Store(folder / "models")


def test_no_file_of_a_new_version_holds_a_marker(store):
    files = [path for name in ("clinic", "wards") for path in store.folder(name).rglob("*") if path.is_file()]
    assert {"saved_model.pb", "card.json", "report.json", "tf_serving_warmup_requests"} <= {path.name for path in files}
    assert [path for path in files if MARKER.search(path.read_bytes())] == []


def test_no_review_page_holds_a_marker(store):
    records = RecordFolder(store.root.with_name("records"))
    pages = {name: review_page(store, name, 1, records) for name in ("clinic", "wards", "visits")}
    assert '"value":"Riverside"' in pages["clinic"] and '"unmatched"' in pages["visits"]
    assert [name for name, page in pages.items() if MARKER.search(page.encode())] == []


def test_two_models_of_one_table_share_no_hash(store):
    first, second = (
        {each for column in store.card(name, 1).columns for hashes in column.hashes for each in hashes}
        for name in ("clinic", "wards")
    )
    assert len(first) >= PEOPLE
    assert not first & second


def everything_shown(gateway, name, rows):
    """The bodies and headers that both ports give for a model, once it has been sent `rows`."""
    replies = [gateway.post(f"/predict/{name}", rows), gateway.post(f"/explain/{name}", rows[:2])]
    paths = "/models", "/openapi.json", "/metrics", "/readyz", "/paths.json", "/v2", f"/models/{name}"
    paths += f"/models/{name}/versions/1", f"/v1/models/{name}", f"/v1/models/{name}/metadata", f"/v2/models/{name}"
    replies += map(gateway.get, paths)
    card = {"signature_name": "fitserve_card", "inputs": {"unused": [""]}}
    replies.append(gateway.post(f"/v1/models/{name}:predict", card))
    assert [reply.url for reply in replies if not reply.ok] == []
    shown = {reply.url: reply.content + repr(reply.headers).encode() for reply in replies}

    with grpc.insecure_channel(gateway.grpc) as channel, fitserve.Client(gateway.grpc) as client:
        asked = GetModelMetadataRequest(model_spec={"name": name}, metadata_field=["signature_def"])
        shown["GetModelMetadata"] = PredictionServiceStub(channel).GetModelMetadata(asked).SerializeToString()
        metadata = GRPCInferenceServiceStub(channel).ModelMetadata(ModelMetadataRequest(name=name))
        shown["ModelMetadata"], shown["card"] = metadata.SerializeToString(), client.card(name).to_json()
    return shown


def as_inputs(store, name, rows):
    return [{column.name: row[column.name] for column in store.card(name, 1).columns} for row in rows]


@pytest.fixture
def stack(store, backend):
    with servers.stack(backend, store.root) as running:
        yield running


def test_no_route_or_log_shows_a_marker_and_every_port_gives_one_answer(store, stack):
    frozen = json.loads((store.root.parent / "answers.json").read_text())["visits"]["rows"]
    sent = {"clinic": ROWS, "wards": ROWS, "visits": frozen * (200 // len(frozen) + 1)}
    for name, rows in sent.items():
        shown = everything_shown(stack.gateway, name, as_inputs(store, name, rows))
        assert [route for route, content in shown.items() if MARKER.search(content)] == []
        assert stack.gateway.get(f"/models/{name}").json()["drift"]["rows"] >= 200
    assert stack.gateway.post("/predict/clinic", ROWS[0] | {"dose": "zqxjk typo"}).status_code == 400
    assert b"Riverside" in stack.gateway.get("/openapi.json").content

    # Known people in other spellings, a code that lost its zeros, a rare district, and someone new.
    row = as_inputs(store, "wards", ROWS)[0]
    changes = [{}, {"paciente": row["paciente"].lower()}, {"card": row["card"][2:]}, {"district": "ZQXJK Lane"}]
    rows = [row | change for change in (*changes, {"paciente": "someone new"})]
    reply = stack.gateway.post("/predict/wards", rows).json()
    assert [notice["row"] for notice in reply["notices"]] == [4]
    shares = [each["probabilities"]["high"] for each in reply["predictions"]]
    assert shares[1:3] == pytest.approx([shares[0]] * 2)
    assert shares[4] != pytest.approx(shares[0], abs=1e-9)
    bare = Servable(store.folder("wards", 1)).run(
        {name: np.array([str(each[name]).encode() for each in rows], object) for name in row}
        | {"dose": np.array([each["dose"] for each in rows])}
    )
    assert bare["probabilities"][:, 0].tolist() == pytest.approx(shares)
    with ports(stack.gateway) as callers, fitserve.Client(stack.model_server.grpc) as client:
        for port, call in callers.items():
            assert not MARKER.search(repr(call("wards", rows)).encode()), port
        answer = client.predict("wards", rows)
    assert [each["probabilities"]["high"] for each in answer.predictions] == pytest.approx(shares)

    assert "/predict/clinic" in stack.gateway.output
    assert not MARKER.search((stack.gateway.output + stack.model_server.output).encode())


def test_a_stored_class_that_one_row_had_keeps_its_probability_under_another_name(tmp_path):
    shutil.unpack_archive(Path(__file__).parent / "formats/format-2.tar.xz", tmp_path, filter="data")
    frozen = json.loads((tmp_path / "answers.json").read_text())["tickets"]
    path = tmp_path / "models/tickets/1/assets.extra/card.json"
    card = json.loads(path.read_text())
    card["target"]["constant"][1] = 1.5 / 601.5  # As it is when only one of the 600 rows is about a delivery.
    path.write_text(json.dumps(card))
    rows = [*frozen["rows"], {"message": "the parcel box courier is late", "channel": "mail"}]

    with servers.stack("embedded", tmp_path / "models") as running:
        shown = everything_shown(running.gateway, "tickets", rows)
        *predictions, last = running.gateway.post("/predict/tickets", rows).json()["predictions"]
    assert [route for route, content in shown.items() if b"delivery" in content] == []
    assert last["label"] == "(private class 1)"
    for now, before in zip(predictions, frozen["predictions"]["1"], strict=True):
        assert list(now["probabilities"].values()) == pytest.approx(list(before["probabilities"].values()), rel=1e-4)
