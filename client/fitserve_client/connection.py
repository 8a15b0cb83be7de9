"""A model server behind gRPC, as a Backend. gRPC's errors become ours here and nowhere else."""

import random
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grpc
import msgspec
import orjson

from fitserve_core import errors
from fitserve_core.backend import ModelSpec, VersionStatus
from fitserve_core.limits import MAX_DOCUMENT_BYTES, MIB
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
    # The details of a refusal come as metadata.
    ("grpc.max_metadata_size", MIB),
    ("grpc.absolute_max_metadata_size", MIB),
]
_WATCHFUL_OPTIONS = [
    ("grpc.keepalive_time_ms", 1000),
    ("grpc.keepalive_timeout_ms", 2000),
    ("grpc.http2.ping_timeout_ms", 2000),
    ("grpc.http2.max_pings_without_data", 0),
]
_pack = msgspec.msgpack.Encoder(decimal_format="number").encode
_OUR_TRAILER = "x-request-id"
"""An error that has it is the answer of a fitserve server, and no lost connection."""
_LOST_CONNECTION_TRIES = 4
"""Enough to reach another address, and few enough that a server that is down is reported at once."""


class Connection:
    """Spreads calls over all the addresses of a name, and reconnects by itself."""

    is_local = False

    def __init__(
        self,
        server: str,
        *,
        api_key: str | None = None,
        tls: bool = False,
        ca_file: Path | None = None,
        watchful: bool = False,
    ) -> None:
        """A `watchful` one pings a server that goes quiet in a call, and turns to another if no answer comes."""
        self.server = server
        self._may_be_gateway = True
        options = _CHANNEL_OPTIONS + (_WATCHFUL_OPTIONS if watchful else [])
        if tls or ca_file:
            credentials = grpc.ssl_channel_credentials(_read(ca_file) if ca_file else None)
            self._channel = grpc.secure_channel(server, credentials, options)
        else:
            self._channel = grpc.insecure_channel(server, options)
        self._metadata = (("authorization", bearer(api_key)),) if api_key else None
        self._predict = self._method(protocol.PREDICTION_SERVICE, "Predict")
        self._get_metadata = self._method(protocol.PREDICTION_SERVICE, "GetModelMetadata")
        self._get_status = self._method(protocol.MODEL_SERVICE, "GetModelStatus")
        self._predict_rows: Message = self._channel.unary_unary(
            protocol.PREDICT_ROWS, response_deserializer=orjson.loads
        )

    def predict_rows(
        self, model: str, document: Any, deadline: float, version: int | None = None
    ) -> dict[str, Any] | None:
        """A gateway's `/predict` reply to rows that nobody has checked yet.

        None leaves the checks to the caller: the server is no gateway, or the rows are too many or too odd to send.
        """
        try:
            payload = _pack((model, version, document)) if self._may_be_gateway else b""
        except (TypeError, ValueError, OverflowError):
            return None
        if not 0 < len(payload) <= MAX_DOCUMENT_BYTES:
            return None
        try:
            reply: dict[str, Any] = self._send(self._predict_rows, payload, deadline)
        except errors.UnsupportedError:
            self._may_be_gateway = False
            return None
        return reply | {"notices": msgspec.convert(reply.get("notices", []), list[errors.Detail])}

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
        return self._send(method, request.SerializeToString(), deadline)

    def _send(self, method: Message, payload: bytes, deadline: float) -> Message:
        tries = 0
        while True:
            try:
                return method(payload, timeout=deadline - time.monotonic(), metadata=self._metadata)
            except grpc.RpcError as error:
                code, details = error.code().name, error.details() or ""
                trailers: dict[str, Any] = dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
            tries += 1
            pause = min(0.005 * 2**tries, 0.1) * random.uniform(0.5, 1)
            in_time = time.monotonic() + pause < deadline
            is_lost = _is_lost(code) and _OUR_TRAILER not in trailers and tries < _LOST_CONNECTION_TRIES
            if not (in_time and (is_lost or _is_busy(code, details, trailers))):
                raise self._translate(code, details, trailers)
            time.sleep(pause)

    def _translate(self, code: str, details: str, trailers: dict[str, Any]) -> errors.FitserveError:
        if _is_busy(code, details, trailers):
            return errors.UnavailableError(f"the model server at {self.server} is too busy")
        if code == "UNAVAILABLE" and _OUR_TRAILER in trailers:
            return errors.UnavailableError(details)
        if _is_lost(code):
            cause = details.rpartition("last error: ")[2]
            return errors.UnavailableError(f"no model server answers at {self.server} ({cause})")
        if code == "DEADLINE_EXCEEDED":
            return errors.DeadlineError(f"the model server at {self.server} did not answer in time")
        # TF Serving ends a kernel's message with the graph nodes that it passed through.
        message = details.partition("\n\t [[")[0] or code
        places = msgspec.json.decode(trailers.get(protocol.DETAILS_KEY, b"[]"), type=list[errors.Detail])
        return _ERRORS.get(code, errors.ModelError)(message, places)


def bearer(api_key: str) -> str:
    if not (api_key.isascii() and api_key.isprintable() and api_key == api_key.strip()):
        raise errors.SetupError("the API key must be printable ASCII, with no space or line break at either end")
    return f"Bearer {api_key}"


def _is_busy(code: str, details: str, trailers: dict[str, Any]) -> bool:
    """Only its text tells the refusal of TF Serving's thread pool from that of a message that is too large."""
    return "retry-after" in trailers or (code == "RESOURCE_EXHAUSTED" and "Threadpool Exhausted" in details)


def _is_lost(code: str) -> bool:
    """A server that is shutting down cancels the calls that it has not begun."""
    return code in ("UNAVAILABLE", "CANCELLED")


def _read(ca_file: Path) -> bytes:
    try:
        return ca_file.read_bytes()
    except OSError as error:
        raise errors.SetupError(f"{ca_file}: {error.strerror}") from None
