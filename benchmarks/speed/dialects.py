"""How each kind of server is asked: a sample's path and bytes, and the numbers in the reply."""

import json
import struct
import subprocess

import numpy as np
from google.protobuf import descriptor_pool, message_factory

from benchmarks.speed.environments import programs
from fitserve_core.wire import proto, protocol

_DATATYPES = {"float32": "FP32", "float64": "FP64", "object": "BYTES"}


def _compact(document):
    return json.dumps(document, separators=(",", ":")).encode()


def _as_bytes(array):
    return np.array([text.encode() for text in array], object) if array.dtype == object else array


class Instances:
    """Rows under "instances": fitserve, TF Serving's REST API, KServe's V1 protocol and the tutorial."""

    transport = "HTTP"

    def __init__(self, path):
        self._path = path

    def request(self, sample):
        return self._path.format(sample.model), _compact({"instances": sample.rows})

    def answer(self, sample, reply):
        predictions = json.loads(reply)["predictions"]
        if isinstance(predictions, dict):
            return predictions[sample.output]
        answers = [row[sample.output] if isinstance(row, dict) else row for row in predictions]
        return [list(each.values()) if isinstance(each, dict) else each for each in answers]  # ours name the classes


class OpenInferenceJson:
    transport = "HTTP"

    def request(self, sample):
        inputs = [
            {
                "name": name,
                "shape": array.shape,
                "datatype": _DATATYPES[array.dtype.name],
                "data": array.ravel().tolist(),
            }
            for name, array in sample.columns.items()
        ]
        if "inputs" in sample.columns:
            inputs[0]["data"] = np.ravel(sample.rows).tolist()  # as short as the others get them
        return f"/v2/models/{sample.model}/infer", _compact({"inputs": inputs})

    def answer(self, sample, reply):
        return next(output["data"] for output in json.loads(reply)["outputs"] if output["name"] == sample.output)


class TfServingGrpc:
    transport = "gRPC"

    def request(self, sample):
        request = protocol.PredictRequest(model_spec={"name": sample.model})
        proto.encode({name: _as_bytes(array) for name, array in sample.columns.items()}, request.inputs)
        return f"/{protocol.PREDICTION_SERVICE}/Predict", request.SerializeToString()

    def answer(self, sample, reply):
        return proto.decode(protocol.PredictResponse.FromString(reply).outputs)[sample.output]


class OpenInferenceGrpc:
    transport = "gRPC"

    def __init__(self):
        module = "kserve.protocol.grpc.grpc_predict_v2_pb2"
        script = f"import sys, {module}; sys.stdout.buffer.write({module}.DESCRIPTOR.serialized_pb)"
        messages = descriptor_pool.DescriptorPool().AddSerializedFile(
            subprocess.check_output([programs("kserve") / "python", "-c", script])
        )
        self._request, self._reply = (
            message_factory.GetMessageClass(messages.message_types_by_name[f"ModelInfer{side}"])
            for side in ("Request", "Response")
        )

    def request(self, sample):
        request = self._request(model_name=sample.model)
        for name, array in sample.columns.items():
            request.inputs.add(name=name, shape=array.shape, datatype=_DATATYPES[array.dtype.name])
            if array.dtype == object:
                request.raw_input_contents.append(
                    b"".join(struct.pack("<I", len(each)) + each for each in _as_bytes(array))
                )
            else:
                request.raw_input_contents.append(array.tobytes())
        return "/inference.GRPCInferenceService/ModelInfer", request.SerializeToString()

    def answer(self, sample, reply):
        message = self._reply.FromString(reply)
        at = [output.name for output in message.outputs].index(sample.output)
        if message.raw_output_contents:
            return np.frombuffer(message.raw_output_contents[at], sample.answer.dtype)
        return message.outputs[at].contents.fp32_contents or message.outputs[at].contents.fp64_contents
