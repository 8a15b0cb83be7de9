"""TF Serving's gRPC API: the methods of PredictionService and ModelService.

Each `decode_` function parses a call's message, and returns the request with a function that encodes its reply.
"""

from collections.abc import Callable
from typing import Any, NoReturn

from fitserve_core.errors import InputError, UnsupportedError
from fitserve_core.runtime.backend import ModelSpec, status_message
from fitserve_core.wire import Tensors, proto, protocol
from fitserve_core.wire.protocol import Message
from fitserve_serving.pipeline.call import Call
from fitserve_serving.pipeline.models import Models
from fitserve_serving.pipeline.observer import Result
from fitserve_serving.pipeline.pipeline import Decoded
from fitserve_serving.pipeline.tensor_request import TensorRequest
from fitserve_serving.protocols.endpoints import parse_message
from fitserve_serving.protocols.tf_serving import examples
from fitserve_serving.protocols.tf_serving.notices import notices_header


def decode_predict(call: Call) -> Decoded[bytes]:
    """Decode a PredictRequest. The columns of a table skip NumPy, which is faster."""
    message = parse_message(protocol.PredictRequest, call)
    spec = ModelSpec.from_message(message.model_spec)
    inputs = message.inputs
    columns = proto.plain_columns(inputs)
    size = 0 if columns else proto.declared_values(inputs)
    request = TensorRequest(spec, lambda *_: proto.decode(inputs), message.output_filter[:], size, columns)

    def encode(result: Result) -> bytes:
        reply = protocol.PredictResponse(model_spec=_answered_by(spec, result))
        proto.encode(request.wanted(result.outputs), reply.outputs, typed=True)
        call.trailers = tuple(notices_header(result).items())
        return bytes(reply.SerializeToString())

    return request, encode


def decode_classify(call: Call) -> Decoded[bytes]:
    """Decode a ClassificationRequest."""
    return _decode_task(parse_message(protocol.ClassificationRequest, call), protocol.ClassificationResponse, _classes)


def decode_regress(call: Call) -> Decoded[bytes]:
    """Decode a RegressionRequest."""
    return _decode_task(parse_message(protocol.RegressionRequest, call), protocol.RegressionResponse, _values)


def decode_multi_inference(call: Call) -> Decoded[bytes]:
    """Decode a MultiInferenceRequest, which runs several signatures on the same examples."""
    message = parse_message(protocol.MultiInferenceRequest, call)
    kinds = {
        "tensorflow/serving/classify": ("classification_result", _classes),
        "tensorflow/serving/regress": ("regression_result", _values),
    }
    if not all(task.method_name in kinds for task in message.tasks):
        raise UnsupportedError(f"a task's method_name must be one of: {', '.join(kinds)}")
    specs = [ModelSpec.from_message(task.model_spec) for task in message.tasks]
    request = examples.MultiRequest(specs, *examples.examples_of(message.input))

    def encode(result: Result) -> bytes:
        reply = protocol.MultiInferenceResponse()
        for task, spec, outputs in zip(message.tasks, specs, request.answers, strict=True):
            field, content = kinds[task.method_name]
            reply.results.add(model_spec=_answered_by(spec, result), **{field: content(outputs, result.batch.rows)})
        return bytes(reply.SerializeToString())

    return request, encode


def _decode_task(message: Message, reply: Any, content: Callable[[Tensors, int], Any]) -> Decoded[bytes]:
    spec = ModelSpec.from_message(message.model_spec)

    def encode(result: Result) -> bytes:
        fields = {"model_spec": _answered_by(spec, result), "result": content(result.outputs, result.batch.rows)}
        return bytes(reply(**fields).SerializeToString())

    return examples.ExamplesRequest(spec, *examples.examples_of(message.input)), encode


def _classes(outputs: Tensors, rows: int) -> dict[str, Any]:
    found = examples.classifications(outputs, rows)
    return {
        "classifications": [{"classes": [{"label": label, "score": score} for label, score in row]} for row in found]
    }


def _values(outputs: Tensors, rows: int) -> dict[str, Any]:
    return {"regressions": [{"value": value} for value in examples.regressions(outputs, rows)]}


def _answered_by(spec: ModelSpec, result: Result) -> dict[str, Any]:
    signature = spec.signature or result.version.card.signature
    return {"name": spec.name, "version": {"value": result.version.number}, "signature_name": signature}


def metadata(models: Models, call: Call) -> Message:
    """Answer GetModelMetadata with a version's signatures."""
    message = parse_message(protocol.GetModelMetadataRequest, call)
    spec = ModelSpec.from_message(message.model_spec)
    if set(message.metadata_field) != {"signature_def"}:
        raise InputError('metadata_field must be ["signature_def"]')
    version, reply = models.find(spec), protocol.GetModelMetadataResponse()
    ModelSpec(spec.name, version.number).write(reply.model_spec)
    reply.metadata["signature_def"].Pack(protocol.SignatureDefMap(signature_def=dict(version.signature_defs)))
    return reply


def status(models: Models, call: Call) -> Message:
    """Answer GetModelStatus with the load state of a model's versions."""
    spec = ModelSpec.from_message(parse_message(protocol.GetModelStatusRequest, call).model_spec)
    return status_message(models.status(spec, call.deadline))


def refuse_reload(call: Call) -> NoReturn:
    """Refuse HandleReloadConfigRequest, since the store or the config file decides what is served."""
    raise UnsupportedError("no caller may replace this server's model config; TF Serving has it on its own port")
