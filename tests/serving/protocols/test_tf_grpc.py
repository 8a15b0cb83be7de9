"""The gRPC port, called with the official stubs. The real server, where it is on PATH, must agree."""

import grpc
import numpy as np
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata_pb2
from tensorflow_serving.apis.get_model_status_pb2 import GetModelStatusRequest
from tensorflow_serving.apis.model_service_pb2_grpc import ModelServiceStub
from tensorflow_serving.apis.predict_pb2 import PredictRequest
from tensorflow_serving.apis.prediction_service_pb2_grpc import PredictionServiceStub

from fitserve_training.framework import tf

ROW = np.array([[5, 10]], np.float32)
ORDER = {"sizes": np.array([[1, 2]], np.float32), "count": np.array([7]), "note": [b"a"], "rush": [False]}


@pytest.fixture(params=["gateway", "model_server"])
def channel(request, stack):
    with grpc.insecure_channel(getattr(stack, request.param).grpc) as channel:
        yield channel


@pytest.fixture
def embedded(shared_stack):
    with grpc.insecure_channel(shared_stack("embedded").gateway.grpc) as channel:
        yield channel


def predict(channel, spec, inputs, only=()):
    tensors = {name: tf.make_tensor_proto(value) for name, value in inputs.items()}
    request = PredictRequest(model_spec=spec, inputs=tensors, output_filter=only)
    return PredictionServiceStub(channel).Predict(request, timeout=60)


def refusal(call, *arguments):
    with pytest.raises(grpc.RpcError) as error:
        call(*arguments)
    return error.value


def test_predict_answers_in_typed_values_and_names_the_version(channel):
    reply = predict(channel, {"name": "bp"}, {"inputs": ROW})
    assert reply.outputs["outputs"].float_val == pytest.approx([0.8910897, 0.9043299], abs=2e-7)
    assert (reply.model_spec.version.value, reply.model_spec.signature_name) == (1, "serving_default")


def test_output_filter(channel):
    outputs = predict(channel, {"name": "varied"}, ORDER, only=["next", "label"]).outputs
    assert {name: tf.make_ndarray(value).tolist() for name, value in outputs.items()} == {"next": [8], "label": [b"#a"]}


@pytest.mark.parametrize(
    ("spec", "inputs", "only", "code"),
    [
        ({"name": "nope"}, {"inputs": ROW}, [], "NOT_FOUND"),
        ({"name": "bp", "version": {"value": 0}}, {"inputs": ROW}, [], "NOT_FOUND"),
        ({"name": "bp", "version_label": "nope"}, {"inputs": ROW}, [], "INVALID_ARGUMENT"),
        ({"name": "bp", "signature_name": "nope"}, {"inputs": ROW}, [], "FAILED_PRECONDITION"),
        ({}, {"inputs": ROW}, [], "INVALID_ARGUMENT"),
        ({"name": "bp"}, {}, [], "INVALID_ARGUMENT"),
        ({"name": "bp"}, {"inputs": ROW, "more": ROW}, [], "INVALID_ARGUMENT"),
        ({"name": "bp"}, {"inputs": ROW.astype(np.float64)}, [], "INVALID_ARGUMENT"),
        ({"name": "bp"}, {"inputs": ROW.T}, [], "INVALID_ARGUMENT"),
        ({"name": "bp"}, {"inputs": ROW}, ["nope"], "INVALID_ARGUMENT"),
        ({"name": "bp"}, {"inputs": ROW}, ["outputs", "outputs"], "INVALID_ARGUMENT"),
    ],
)
def test_refusals(channel, spec, inputs, only, code):
    assert refusal(predict, channel, spec, inputs, only).code().name == code


def test_metadata_and_status(channel):
    request = metadata_pb2.GetModelMetadataRequest(model_spec={"name": "words"}, metadata_field=["signature_def"])
    signatures = metadata_pb2.SignatureDefMap()
    assert PredictionServiceStub(channel).GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    assert signatures.signature_def["serving_default"].inputs["word"].dtype == tf.string.as_datatype_enum

    [status] = (
        ModelServiceStub(channel).GetModelStatus(GetModelStatusRequest(model_spec={"name": "bp"})).model_version_status
    )
    assert (status.version, status.state) == (1, status.AVAILABLE)


def test_no_caller_can_replace_the_config(gateway):
    with grpc.insecure_channel(gateway.grpc) as channel:
        error = refusal(channel.unary_unary("/tensorflow.serving.ModelService/HandleReloadConfigRequest"), b"\n\2\n\0")
    assert error.code().name == "UNIMPLEMENTED"
    assert gateway.post("/predict/bp", [5, 10]).ok


def test_bytes_that_are_no_request(embedded):
    error = refusal(embedded.unary_unary("/tensorflow.serving.PredictionService/Predict"), b"\xff\xff")
    assert error.code().name == "INVALID_ARGUMENT"


def test_health_and_reflection(embedded):
    for service in ("", "PredictionService", "ModelService"):
        reply = health_pb2_grpc.HealthStub(embedded).Check(health_pb2.HealthCheckRequest(service=service))
        assert reply.status == reply.SERVING

    database = ProtoReflectionDescriptorDatabase(embedded)
    services = [DescriptorPool(database).FindServiceByName(name) for name in database.get_services()]
    assert {"Predict", "GetModelStatus", "ModelInfer", "Check"} <= {
        method.name for each in services for method in each.methods
    }
