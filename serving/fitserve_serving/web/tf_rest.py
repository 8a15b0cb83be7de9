"""TF Serving's REST API, over any backend."""

import re
import time
from typing import Any

from flask import Blueprint, Response, request
from google.protobuf.json_format import MessageToDict

from fitserve_core.backend import Backend, ModelSpec, status_message
from fitserve_core.errors import InputError, NotFoundError, UnsupportedError
from fitserve_core.wire.jsontext import write_with_nan
from fitserve_core.wire.protocol import Message
from fitserve_core.wire.signatures import Signature
from fitserve_serving.web.edge import JSON
from fitserve_serving.web.exchange import Exchange, exchange_of
from fitserve_serving.web.tf_json import PredictBody

_PATH = re.compile(
    r"models/(?P<name>[^/:]{1,256})(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]{1,256}))?"
    r"(?P<call>:predict|:classify|:regress|/metadata|)",
    re.IGNORECASE,
)
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
_SWAP_SECONDS = 2


def tf_rest_api(backend: Backend) -> Blueprint:
    api = Blueprint("tf_rest", __name__)

    @api.route("/v1/", defaults={"path": ""}, methods=_METHODS)
    @api.route("/v1/<path:path>", methods=_METHODS)
    def dispatch(path: str) -> Response:
        match = _PATH.fullmatch(path)
        call = match["call"].lower() if match else ""
        if not match or request.method != ("POST" if call.startswith(":") else "GET") or request.query_string:
            raise InputError(
                "expected POST /v1/models/MODEL:predict, GET /v1/models/MODEL or GET /v1/models/MODEL/metadata, "
                "with /versions/N or /labels/LABEL after MODEL if you like, and no query string"
            )
        spec = ModelSpec(match["name"], int(match["version"]) if match["version"] else None, match["label"])
        answer = {":predict": _predict, "/metadata": _metadata, "": _status}.get(call)
        if answer is None:
            raise UnsupportedError(f"fitserve has no {call}; TF Serving's own REST port has it. Use :predict.")
        return Response(write_with_nan(answer(backend, spec, exchange_of(request.environ))), content_type=JSON)

    return api


def _predict(backend: Backend, spec: ModelSpec, exchange: Exchange) -> dict[str, Any]:
    body = PredictBody.parse(exchange.body)
    give_up = min(exchange.deadline, time.monotonic() + _SWAP_SECONDS)
    while True:
        version, signatures = backend.signatures(spec, exchange.deadline)
        exchange.model, exchange.version = spec.name, version
        inputs = body.tensors(Signature.find(signatures, body.signature))
        try:
            _, outputs = backend.predict(ModelSpec(spec.name, version, None, body.signature), inputs, exchange.deadline)
        except NotFoundError:  # the version was replaced between the two calls
            if time.monotonic() > give_up:
                raise
            time.sleep(0.005)
        else:
            exchange.rows = max((len(array) for array in inputs.values() if array.ndim), default=1)
            return body.reply(outputs)


def _metadata(backend: Backend, spec: ModelSpec, exchange: Exchange) -> dict[str, Any]:
    version, signatures = backend.signatures(spec, exchange.deadline)
    return {
        "model_spec": {"name": spec.name, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": {name: _plain(signatures[name]) for name in signatures}}},
    }


def _status(backend: Backend, spec: ModelSpec, exchange: Exchange) -> dict[str, Any]:
    return _plain(status_message(backend.status(spec, exchange.deadline)))


def _plain(message: Message) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
