"""A model server behind gRPC, as a Backend. gRPC's errors become ours here and nowhere else."""

import random
import re
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import grpc
import msgspec
import orjson

from fitserve_client.api_key import bearer
from fitserve_client.channel import Channel
from fitserve_core import errors
from fitserve_core.limits import MAX_DOCUMENT_BYTES
from fitserve_core.runtime.backend import ModelSpec, VersionStatus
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

_PREDICT = f"/{protocol.PREDICTION_SERVICE}/Predict"
_METADATA = f"/{protocol.PREDICTION_SERVICE}/GetModelMetadata"
_STATUS = f"/{protocol.MODEL_SERVICE}/GetModelStatus"
_pack = msgspec.msgpack.Encoder(decimal_format="number").encode
_OUR_TRAILER = "x-request-id"
"""An error that has it is the answer of a fitserve server, and no lost connection."""
_LOST_CONNECTION_TRIES = 4
"""Enough to reach another address, and few enough that a server that is down is reported at once."""


class NoServerError(errors.UnavailableError):
    """Nothing at the address speaks gRPC."""


class _UndetailedError(errors.InputError):
    """A gateway refused rows for more reasons than fit in gRPC's trailers."""


class Connection:
    """Calls the model server or gateway at `server`, and retries a lost connection or a busy server with backoff."""

    is_local = False

    def __init__(
        self,
        server: str,
        *,
        api_key: str | None = None,
        tls: bool = False,
        ca_file: Path | None = None,
        keepalive: bool = False,
    ) -> None:
        self.server = server
        self._channel = Channel(server, tls=tls, ca_file=ca_file, keepalive=keepalive)
        self._metadata = [("authorization", bearer(api_key))] if api_key else []
        self.may_be_gateway = True

    def has_bounded_latency(self, spec: ModelSpec) -> bool:
        return False

    def predict_rows(
        self, model: str, document: Any, deadline: float, version: int | None = None
    ) -> dict[str, Any] | None:
        """A gateway's `/predict` reply to rows that nobody has checked yet.

        None leaves the checks to the caller: the server is no gateway, the rows are too many or too odd to send, or
        they have more faults than the gateway can list.
        """
        try:
            payload = _pack((model, version, document)) if self.may_be_gateway else b""
        except (TypeError, ValueError, OverflowError):
            return None
        if not 0 < len(payload) <= MAX_DOCUMENT_BYTES:
            return None
        try:
            reply: dict[str, Any] = orjson.loads(self._send(protocol.PREDICT_ROWS, payload, deadline))
        except _UndetailedError:
            return None
        except errors.UnsupportedError:
            self.may_be_gateway = False
            return None
        return reply | {"notices": msgspec.convert(reply.get("notices", []), list[errors.Detail])}

    def predict(
        self, spec: ModelSpec, inputs: Tensors, deadline: float, outputs: Sequence[str] = (), *, made_up: bool = False
    ) -> tuple[int, Tensors]:
        """As `Backend.predict`. A gateway keeps rows that are `made_up` out of its records, drift and shadow."""
        request = protocol.PredictRequest(output_filter=outputs)
        proto.encode(inputs, request.inputs)
        reply = protocol.PredictResponse.FromString(self._call(_PREDICT, request, spec, deadline, made_up))
        return reply.model_spec.version.value, proto.decode(reply.outputs, limit=float("inf"))

    def signatures(self, spec: ModelSpec, deadline: float) -> tuple[int, Message]:
        request = protocol.GetModelMetadataRequest(metadata_field=["signature_def"])
        reply = protocol.GetModelMetadataResponse.FromString(self._call(_METADATA, request, spec, deadline))
        signatures = protocol.SignatureDefMap.FromString(reply.metadata["signature_def"].value)
        return reply.model_spec.version.value, signatures.signature_def

    def status(self, spec: ModelSpec, deadline: float) -> list[VersionStatus]:
        reply = protocol.GetModelStatusResponse.FromString(
            self._call(_STATUS, protocol.GetModelStatusRequest(), spec, deadline)
        )
        return sorted(map(VersionStatus.from_message, reply.model_version_status), reverse=True)

    def close(self) -> None:
        """Close the channel."""
        self._channel.close()

    def _call(self, path: str, request: Message, spec: ModelSpec, deadline: float, made_up: bool = False) -> bytes:
        spec.write(request.model_spec)
        return self._send(path, request.SerializeToString(), deadline, made_up)

    def _send(self, path: str, payload: bytes, deadline: float, made_up: bool = False) -> bytes:
        metadata, tries = [*self._metadata, (protocol.MADE_UP_HEADER, "1")] if made_up else self._metadata, 0
        while True:
            try:
                return bytes(
                    self._channel.method(path)(payload, timeout=deadline - time.monotonic(), metadata=metadata)
                )
            except grpc.RpcError as error:
                code, details = error.code().name, error.details() or ""
                trailers: dict[str, Any] = dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
            tries += 1
            pause = min(0.005 * 2**tries, 0.1) * random.uniform(0.5, 1)
            in_time = time.monotonic() + pause < deadline
            is_lost = _is_lost(code) and _OUR_TRAILER not in trailers
            if is_lost and tries == _LOST_CONNECTION_TRIES - 1:
                self._channel.renew()
            if not (in_time and (tries < _LOST_CONNECTION_TRIES if is_lost else _is_busy(code, details, trailers))):
                raise self._translate(code, details, trailers)
            time.sleep(pause)

    def _translate(self, code: str, details: str, trailers: dict[str, Any]) -> errors.FitserveError:
        if _is_busy(code, details, trailers):
            return errors.UnavailableError(f"the model server at {self.server} is too busy")
        if code == "UNAVAILABLE" and _OUR_TRAILER in trailers:
            return errors.UnavailableError(details)
        if _is_lost(code):
            cause = details.rpartition("last error: ")[2]
            return NoServerError(f"no model server answers at {self.server} ({cause})")
        if code == "DEADLINE_EXCEEDED":
            return errors.DeadlineError(f"the model server at {self.server} did not answer in time")
        # TF Serving puts a kernel's message between the functions and the graph nodes that it passed through.
        message = re.sub(r"^(\{\{.*?\}\} *)+", "", details).partition("\n\t [[")[0] or code
        if protocol.NO_DETAILS_KEY in trailers:
            return _UndetailedError(message)
        places = msgspec.json.decode(trailers.get(protocol.DETAILS_KEY, b"[]"), type=list[errors.Detail])
        return _ERRORS.get(code, errors.ModelError)(message, places)


def _is_busy(code: str, details: str, trailers: dict[str, Any]) -> bool:
    """Whether the server refused the call for lack of capacity, so that it is worth retrying.

    TF Serving uses one status for a full thread pool and for a message that is too large. Only its text tells which.
    """
    return "retry-after" in trailers or (code == "RESOURCE_EXHAUSTED" and "Threadpool Exhausted" in details)


def _is_lost(code: str) -> bool:
    """Whether the status may mean a lost connection. A server that is shutting down cancels the calls not yet begun."""
    return code in ("UNAVAILABLE", "CANCELLED")
