"""TF Serving's gRPC calls."""

from typing import NoReturn

from fitserve_core.backend import ModelSpec, status_message
from fitserve_core.errors import InputError, UnsupportedError
from fitserve_core.wire import proto, protocol
from fitserve_core.wire.protocol import Message
from fitserve_serving.inference.call import Call
from fitserve_serving.inference.models import Models
from fitserve_serving.inference.observer import Result
from fitserve_serving.inference.pipeline import Decoded
from fitserve_serving.inference.tensor_request import TensorRequest
from fitserve_serving.protocols.endpoints import parse_message


def decode_predict(call: Call) -> Decoded[bytes]:
    message = parse_message(protocol.PredictRequest, call)
    spec = ModelSpec.from_message(message.model_spec)
    inputs = message.inputs
    request = TensorRequest(spec, lambda *_: proto.decode(inputs), message.output_filter, proto.declared_values(inputs))

    def encode(result: Result) -> bytes:
        reply, version = protocol.PredictResponse(), result.version
        ModelSpec(spec.name, version.number, signature=spec.signature or version.card.signature).write(reply.model_spec)
        proto.encode(request.wanted(result.outputs), reply.outputs, typed=True)
        return bytes(reply.SerializeToString())

    return request, encode


def metadata(models: Models, call: Call) -> Message:
    message = parse_message(protocol.GetModelMetadataRequest, call)
    spec = ModelSpec.from_message(message.model_spec)
    if set(message.metadata_field) != {"signature_def"}:
        raise InputError('metadata_field must be ["signature_def"]')
    version, reply = models.find(spec), protocol.GetModelMetadataResponse()
    ModelSpec(spec.name, version.number).write(reply.model_spec)
    reply.metadata["signature_def"].Pack(protocol.SignatureDefMap(signature_def=dict(version.signature_defs)))
    return reply


def status(models: Models, call: Call) -> Message:
    spec = ModelSpec.from_message(parse_message(protocol.GetModelStatusRequest, call).model_spec)
    return status_message(models.status(spec, call.deadline))


def refuse_reload(call: Call) -> NoReturn:
    raise UnsupportedError("no caller may replace this server's model config; TF Serving has it on its own port")


def lacking(call: Call) -> NoReturn:
    raise UnsupportedError("fitserve lacks this call; TF Serving has it")
