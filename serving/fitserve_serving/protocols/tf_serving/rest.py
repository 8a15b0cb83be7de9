"""TF Serving's REST API."""

import re
from functools import partial
from typing import Any

from flask import Blueprint, Response, request
from google.protobuf.json_format import MessageToDict

from fitserve_core.backend import ModelSpec, status_message
from fitserve_core.errors import InputError, UnsupportedError
from fitserve_core.wire.jsontext import write_with_nan
from fitserve_core.wire.protocol import Message
from fitserve_serving.inference.call import Call
from fitserve_serving.inference.models import Models
from fitserve_serving.inference.observer import Result
from fitserve_serving.inference.pipeline import Decoded
from fitserve_serving.inference.tensor_request import TensorRequest
from fitserve_serving.protocols.endpoints import JSON, HttpReply, current_call
from fitserve_serving.protocols.tf_serving.bodies import PredictBody

MODEL_PATH = (
    r"/v1/(?i:models/(?P<name>[^/:]{1,256})(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]{1,256}))?)"
)
_READING_PATH = re.compile(rf"{MODEL_PATH}(?P<metadata>(?i:/metadata))?")
_METHODS = ["GET", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
_USAGE = (
    "expected POST /v1/models/MODEL:predict, GET /v1/models/MODEL or GET /v1/models/MODEL/metadata, "
    "with /versions/N or /labels/LABEL after MODEL if you like, and no query string"
)


def decode_predict(call: Call, name: str, version: str | None, label: str | None) -> Decoded[HttpReply]:
    if call.query:
        raise InputError(_USAGE)
    body = PredictBody.parse(call.body)
    spec = ModelSpec(name, int(version) if version else None, label, body.signature)
    return TensorRequest(spec, body.inputs), partial(_encode, body)


def _encode(body: PredictBody, result: Result) -> HttpReply:
    headers = {"Content-Type": JSON, "X-Model-Version": str(result.version.number)}
    return HttpReply(write_with_nan(body.reply(result.outputs)), headers)


def pages(models: Models) -> Blueprint:
    routes = Blueprint("tf_serving", __name__)

    @routes.route("/v1/", defaults={"path": ""}, methods=_METHODS)
    @routes.route("/v1/<path:path>", methods=_METHODS)
    def status_or_metadata(path: str) -> Response:
        if request.method == "POST" and path.endswith((":classify", ":regress")):
            raise UnsupportedError("fitserve lacks this call; TF Serving has it. Use :predict.")
        match = _READING_PATH.fullmatch(f"/v1/{path}")
        if not match or request.method != "GET" or request.query_string:
            raise InputError(_USAGE)
        spec = ModelSpec(match["name"], int(match["version"]) if match["version"] else None, match["label"])
        if match["metadata"]:
            document = _metadata(models, spec)
        else:
            document = _plain(status_message(models.status(spec, current_call().deadline)))
        return Response(write_with_nan(document), content_type=JSON)

    return routes


def _metadata(models: Models, spec: ModelSpec) -> dict[str, Any]:
    version = models.find(spec)
    signatures = {name: _plain(definition) for name, definition in version.signature_defs.items()}
    return {
        "model_spec": {"name": spec.name, "signature_name": "", "version": str(version.number)},
        "metadata": {"signature_def": {"signature_def": signatures}},
    }


def _plain(message: Message) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
