"""A model server behind gRPC, as a Backend. gRPC's errors become ours here and nowhere else."""

import random
import time
from collections.abc import Sequence
from pathlib import Path

import grpc

from fitserve_core import errors
from fitserve_core.backend import ModelSpec, VersionStatus
from fitserve_core.wire import Tensors, proto, protocol
from fitserve_core.wire.protocol import Message

_ERRORS: dict[str, type[errors.FitserveError]] = {
    error.code: error
    for error in (
        errors.InputError,
        errors.SignatureError,
        errors.LimitError,
        errors.NotFoundError,
        errors.AuthError,
        errors.UnsupportedError,
    )
} | {"OUT_OF_RANGE": errors.InputError}

_CHANNEL_OPTIONS = [
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.enable_retries", 0),
    ("grpc.use_local_subchannel_pool", 1),
    # By default a server that has been down for a while is tried only every two minutes.
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 1000),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
]
_LOST_CONNECTION_TRIES = 4
"""Enough to reach another address, and few enough that a server that is down is reported at once."""


class Connection:
    """Spreads calls over all the addresses of a name, and reconnects by itself."""

    def __init__(
        self, server: str, *, api_key: str | None = None, tls: bool = False, ca_file: Path | None = None
    ) -> None:
        self.server = server
        if tls or ca_file:
            credentials = grpc.ssl_channel_credentials(_read(ca_file) if ca_file else None)
            self._channel = grpc.secure_channel(server, credentials, _CHANNEL_OPTIONS)
        else:
            self._channel = grpc.insecure_channel(server, _CHANNEL_OPTIONS)
        self._metadata = (("authorization", bearer(api_key)),) if api_key else None
        self._predict = self._method(protocol.PREDICTION_SERVICE, "Predict")
        self._get_metadata = self._method(protocol.PREDICTION_SERVICE, "GetModelMetadata")
        self._get_status = self._method(protocol.MODEL_SERVICE, "GetModelStatus")

    def predict(
        self, spec: ModelSpec, inputs: Tensors, deadline: float, outputs: Sequence[str] = ()
    ) -> tuple[int, Tensors]:
        request = protocol.PredictRequest(output_filter=outputs)
        proto.encode(inputs, request.inputs)
        reply = self._call(self._predict, request, spec, deadline)
        return reply.model_spec.version.value, proto.decode(reply.outputs, limit=float("inf"))

    def signatures(self, spec: ModelSpec, deadline: float) -> tuple[int, Message]:
        request = protocol.GetModelMetadataRequest(metadata_field=["signature_def"])
        reply = self._call(self._get_metadata, request, spec, deadline)
        signatures = protocol.SignatureDefMap.FromString(reply.metadata["signature_def"].value)
        return reply.model_spec.version.value, signatures.signature_def

    def status(self, spec: ModelSpec, deadline: float) -> list[VersionStatus]:
        reply = self._call(self._get_status, protocol.GetModelStatusRequest(), spec, deadline)
        return sorted(map(VersionStatus.from_message, reply.model_version_status), reverse=True)

    def close(self) -> None:
        self._channel.close()

    def _method(self, service: str, name: str) -> Message:
        reply = getattr(protocol, f"{name}Response")
        return self._channel.unary_unary(f"/{service}/{name}", response_deserializer=reply.FromString)

    def _call(self, method: Message, request: Message, spec: ModelSpec, deadline: float) -> Message:
        spec.write(request.model_spec)
        payload = request.SerializeToString()
        tries = 0
        while True:
            try:
                return method(payload, timeout=deadline - time.monotonic(), metadata=self._metadata)
            except grpc.RpcError as error:
                code, details = error.code().name, error.details() or ""
            tries += 1
            pause = min(0.005 * 2**tries, 0.1) * random.uniform(0.5, 1)
            in_time = time.monotonic() + pause < deadline
            if not (in_time and (_is_busy(code, details) or (_is_lost(code) and tries < _LOST_CONNECTION_TRIES))):
                raise self._translate(code, details)
            time.sleep(pause)

    def _translate(self, code: str, details: str) -> errors.FitserveError:
        if _is_busy(code, details):
            return errors.UnavailableError(f"the model server at {self.server} is too busy")
        if _is_lost(code):
            cause = details.rpartition("last error: ")[2]
            return errors.UnavailableError(f"no model server answers at {self.server} ({cause})")
        if code == "DEADLINE_EXCEEDED":
            return errors.DeadlineError(f"the model server at {self.server} did not answer in time")
        # TF Serving ends a kernel's message with the graph nodes that it passed through.
        return _ERRORS.get(code, errors.ModelError)(details.partition("\n\t [[")[0] or code)


def bearer(api_key: str) -> str:
    if not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
        raise errors.SetupError("the API key must be printable ASCII, with no space or line break at either end")
    return f"Bearer {api_key}"


def _is_busy(code: str, details: str) -> bool:
    """The refusals of TF Serving's thread pool and of the embedded server's queue."""
    return code == "RESOURCE_EXHAUSTED" and ("Threadpool Exhausted" in details or "Concurrent RPC limit" in details)


def _is_lost(code: str) -> bool:
    """A server that is shutting down cancels the calls that it has not begun."""
    return code in ("UNAVAILABLE", "CANCELLED")


def _read(ca_file: Path) -> bytes:
    try:
        return ca_file.read_bytes()
    except OSError as error:
        raise errors.SetupError(f"{ca_file}: {error.strerror}") from None
