"""TF Serving's gRPC calls, translated to a backend's."""

import time
from collections.abc import Callable
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from fitserve_core.backend import Backend, ModelSpec, status_message
from fitserve_core.errors import FitserveError, InputError, UnsupportedError
from fitserve_core.wire import proto, protocol
from fitserve_core.wire.protocol import Message
from fitserve_serving.logs import log_bug

Call = Callable[[Backend, bytes, float], Message]

_LONGEST_ERROR = 1000
"""An error travels in a header, which clients cap."""


def service_handlers(backend: Backend, timeout: float) -> list[grpc.GenericRpcHandler]:
    def handler(call: Call) -> Any:
        def handle(payload: bytes, context: grpc.ServicerContext) -> bytes:
            try:
                deadline = time.monotonic() + min(timeout, context.time_remaining())
                return bytes(call(backend, payload, deadline).SerializeToString())
            except FitserveError as error:
                abort(context, error)
            except Exception:
                log_bug("a gRPC call")
                abort(context, FitserveError("a fault in fitserve; its log has more"))

        return grpc.unary_unary_rpc_method_handler(handle)

    services: dict[str, dict[str, Call]] = {
        protocol.PREDICTION_SERVICE: {"Predict": _predict, "GetModelMetadata": _metadata}
        | {name: _unsupported(name) for name in ("Classify", "Regress", "MultiInference")},
        protocol.MODEL_SERVICE: {
            "GetModelStatus": _status,
            "HandleReloadConfigRequest": _unsupported("HandleReloadConfigRequest"),
        },
    }
    return [
        grpc.method_handlers_generic_handler(service, {name: handler(call) for name, call in calls.items()})
        for service, calls in services.items()
    ]


def abort(context: grpc.ServicerContext, error: FitserveError) -> NoReturn:
    context.abort(grpc.StatusCode[error.code], str(error)[:_LONGEST_ERROR])


def _predict(backend: Backend, payload: bytes, deadline: float) -> Message:
    request, spec = _parse(protocol.PredictRequest, payload)
    version, outputs = backend.predict(spec, proto.decode(request.inputs), deadline, request.output_filter)
    reply = protocol.PredictResponse()
    ModelSpec(spec.name, version, signature=spec.signature).write(reply.model_spec)
    proto.encode(outputs, reply.outputs, typed=True)
    return reply


def _metadata(backend: Backend, payload: bytes, deadline: float) -> Message:
    request, spec = _parse(protocol.GetModelMetadataRequest, payload)
    if set(request.metadata_field) != {"signature_def"}:
        raise InputError('metadata_field must be ["signature_def"]')
    version, signatures = backend.signatures(spec, deadline)
    reply = protocol.GetModelMetadataResponse()
    ModelSpec(spec.name, version, signature="").write(reply.model_spec)
    reply.metadata["signature_def"].Pack(protocol.SignatureDefMap(signature_def=dict(signatures)))
    return reply


def _status(backend: Backend, payload: bytes, deadline: float) -> Message:
    _, spec = _parse(protocol.GetModelStatusRequest, payload)
    return status_message(backend.status(spec, deadline))


def _unsupported(name: str) -> Call:
    def refuse(backend: Backend, payload: bytes, deadline: float) -> NoReturn:
        raise UnsupportedError(f"the embedded model server has no {name}; TF Serving has it")

    return refuse


def _parse(kind: Any, payload: bytes) -> tuple[Message, ModelSpec]:
    try:
        request = kind.FromString(payload)
    except DecodeError:
        raise InputError(f"the request is not a {kind.DESCRIPTOR.name}") from None
    return request, ModelSpec.from_message(request.model_spec)
