"""The Open Inference Protocol. tests/serving/test_every_port.py compares its answers with the other ports'."""

import json
import os
import struct
import subprocess
from contextlib import suppress
from pathlib import Path

import grpc
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from open_inference.grpc import protocol
from open_inference.grpc.service import GRPCInferenceServiceStub

from fitserve_core.errors import InputError
from fitserve_serving.protocols.open_inference import tensors

CLIENTS_PYTHON = os.environ.get("FITSERVE_TEST_OIP_PYTHON")
ROW = {"name": "inputs", "datatype": "FP32", "shape": [1, 2], "data": [5, 10]}


@pytest.fixture
def gateway(shared_stack):
    return shared_stack("embedded").gateway


def post_binary(gateway, model, document, raw):
    text = json.dumps(document).encode()
    return gateway.post(
        f"/v2/models/{model}/infer", text + raw, headers={"Inference-Header-Content-Length": str(len(text))}
    )


@pytest.mark.skipif(not CLIENTS_PYTHON, reason="FITSERVE_TEST_OIP_PYTHON names no Python with tritonclient and kserve")
@pytest.mark.parametrize(("maker", "ways"), [("triton", 3), ("kserve", 4)])
def test_tritons_and_kserves_own_clients(gateway, maker, ways):
    record = gateway.get("/models/houses").json()["example"]
    [house] = gateway.post("/predict/houses", record).json()["predictions"]
    script = Path(__file__).with_name("foreign_clients.py")
    command = [CLIENTS_PYTHON, "-I", script, maker, f"127.0.0.1:{gateway.http_port}", gateway.grpc, json.dumps(record)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    answers = json.loads(done.stdout.splitlines()[-1])
    assert answers == [pytest.approx([0.8910897, 0.9043299, house["value"]])] * ways


def test_metadata_and_health(gateway):
    assert gateway.get("/v2/models/bp/versions/1").json() == {
        "name": "bp",
        "versions": ["1"],
        "platform": "tensorflow_savedmodel",
        "inputs": [{"name": "inputs", "datatype": "FP32", "shape": [-1, 2]}],
        "outputs": [{"name": "outputs", "datatype": "FP32", "shape": [-1, 2]}],
    }
    paths = ("", "/health/live", "/health/ready", "/models/bp/ready", "/models/nope/ready", "/models/bp/versions/x")
    assert [gateway.get(f"/v2{path}").status_code for path in paths] == [200, 200, 200, 200, 404, 404]


def test_the_reply_has_the_callers_id_and_the_notices(gateway):
    body = {"id": "order-7", "inputs": [ROW | {"shape": [2, 1], "data": [[0], [3]]}]}
    response = gateway.post("/v2/models/quadratic/infer", body)
    assert response.json()["id"] == response.headers["X-Request-Id"] == "order-7"
    assert response.json()["parameters"] == {"notices": "row 1, inputs[0]: 3 is outside the training range, -1 to 1"}


def test_bytes_go_both_ways_as_binary_data_beside_json(gateway):
    raw = struct.pack("<I", 3) + b"\0\xff\xfe"
    file = {"name": "file", "datatype": "BYTES", "shape": [1], "parameters": {"binary_data_size": len(raw)}}
    outputs = [{"name": "size"}, {"name": "copy_bytes", "parameters": {"binary_data": True}}]
    response = post_binary(gateway, "files", {"inputs": [file], "outputs": outputs}, raw)
    length = int(response.headers["Inference-Header-Content-Length"])
    assert json.loads(response.content[:length])["outputs"] == [
        {"name": "size", "datatype": "INT32", "shape": [1], "data": [3]},
        file | {"name": "copy_bytes"},
    ]
    assert response.content[length:] == raw
    assert "not UTF-8" in post_binary(gateway, "files", {"inputs": [file]}, raw).json()["error"]


@pytest.mark.parametrize(
    ("body", "raw", "words"),
    [
        ({}, b"", "missing required field `inputs`"),
        ({"inputs": [ROW, ROW]}, b"", "same name"),
        ({"inputs": [ROW | {"datatype": "FP64"}]}, b"", "must be float32"),
        ({"inputs": [ROW | {"datatype": "BF16"}]}, b"", "one of these datatypes"),
        ({"inputs": [ROW | {"shape": [2, 2]}]}, b"", "has the shape [2, 2], and its data [2]"),
        ({"inputs": [ROW | {"shape": [-1, 2]}]}, b"", "needs the shape of its data"),
        ({"inputs": [ROW | {"data": [[5], [10]]}]}, b"", "its data [2, 1]"),
        ({"inputs": [ROW | {"data": [5, None]}]}, b"", "expected a list of 2 numbers"),
        ({"inputs": [ROW]}, b"1234", "do not add up"),
        ({"inputs": [ROW | {"parameters": {"binary_data_size": 8}}]}, b"1234", "has 4 bytes, and its shape needs 8"),
        ({"inputs": [ROW], "outputs": [{"name": "nope"}]}, b"", "out of: outputs"),
        (
            {"inputs": [ROW], "outputs": [{"name": "outputs", "parameters": {"classification": 2}}]},
            b"",
            "classification",
        ),
    ],
)
def test_refusals(gateway, body, raw, words):
    response = post_binary(gateway, "bp", body, raw)
    assert response.status_code == 400
    assert words in response.json()["error"]


def test_grpc_answers_raw_bytes_with_raw_bytes(gateway):
    with grpc.insecure_channel(gateway.grpc) as channel:
        stub = GRPCInferenceServiceStub(channel)
        inputs, raw = [{"name": "x", "datatype": "FP32", "shape": [2]}], [struct.pack("<2f", 2, 4)]
        reply = stub.ModelInfer(protocol.ModelInferRequest(model_name="line", inputs=inputs, raw_input_contents=raw))
        assert list(reply.raw_output_contents) == [struct.pack("<2f", 3, 4)]
        assert [stub.ModelReady(protocol.ModelReadyRequest(name=name)).ready for name in ("bp", "no")] == [True, False]


@given(st.lists(st.binary(max_size=9), max_size=5))
def test_strings_survive_the_raw_form(strings):
    assert tensors.from_raw("x", "BYTES", [len(strings)], tensors.to_raw(np.array(strings, object))).tolist() == strings


@given(st.sampled_from(["BYTES", "FP16", "INT32"]), st.lists(st.integers(-1, 3), max_size=3), st.binary(max_size=12))
def test_raw_bytes_are_taken_whole_or_refused(datatype, shape, raw):
    with suppress(InputError):
        array = tensors.from_raw("x", datatype, shape, raw)
        assert (list(array.shape), tensors.to_raw(array)) == (shape, raw)
