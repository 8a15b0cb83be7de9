"""TF Serving's REST API: predict, classify and regress, and a model's status and metadata."""

import re
from typing import Any

from flask import Blueprint, Response, request
from google.protobuf.json_format import MessageToDict

from fitserve_core.errors import InputError
from fitserve_core.runtime.backend import ModelSpec, status_message
from fitserve_core.wire.jsontext import parse_with_nan, write_with_nan
from fitserve_core.wire.protocol import Message
from fitserve_serving.pipeline.call import Call
from fitserve_serving.pipeline.models import Models
from fitserve_serving.pipeline.observer import Result
from fitserve_serving.pipeline.pipeline import Decoded
from fitserve_serving.protocols.endpoints import JSON, HttpReply, current_call
from fitserve_serving.protocols.tf_serving import examples
from fitserve_serving.protocols.tf_serving.bodies import PredictRequest
from fitserve_serving.protocols.tf_serving.notices import notices_header

_MODEL_PATH = (
    r"(?i:models/(?P<name>[^/:]{1,256})(?:/versions/(?P<version>[0-9]{1,18})|/labels/(?P<label>[^/:]{1,256}))?)"
)
_POSTING_PATH = re.compile(rf"{_MODEL_PATH}:(?P<verb>(?i:predict|classify|regress))/?")
_READING_PATH = re.compile(rf"{_MODEL_PATH}(?P<metadata>(?i:/metadata))?")
_METHODS = ["GET", "PUT", "PATCH", "DELETE", "OPTIONS"]
_USAGE = (
    "expected POST /v1/models/MODEL:predict, GET /v1/models/MODEL or GET /v1/models/MODEL/metadata, "
    "with /versions/N or /labels/LABEL after MODEL if you like, and no query string"
)


def decode_post(call: Call, path: str) -> Decoded[HttpReply]:
    """Decode any POST under /v1/. TF Serving ignores the case of its paths, which Flask's rules cannot express."""
    if not (match := _POSTING_PATH.fullmatch(path)):
        raise InputError(_USAGE)
    spec, verb = _spec(call, match), match["verb"].lower()
    return _decode_predict(call, spec) if verb == "predict" else _decode_examples(call, spec, verb)


def _decode_predict(call: Call, spec: ModelSpec) -> Decoded[HttpReply]:
    request = PredictRequest(spec, call.body)
    return request, lambda result: _reply(result, request.reply(result.outputs))


def _decode_examples(call: Call, spec: ModelSpec, verb: str) -> Decoded[HttpReply]:
    body = parse_with_nan(call.body)
    if (
        type(body) is not dict
        or type(body.get("examples")) is not list
        or type(body.get("signature_name", "")) is not str
    ):
        raise InputError('expected an object with "examples", and if you like "context" and "signature_name"')
    spec = spec._replace(signature=body.get("signature_name", ""))
    listed, context = list(map(examples.example_from_json, body["examples"])), body.get("context", {})
    results = examples.classifications if verb == "classify" else examples.regressions
    request = examples.ExamplesRequest(spec, listed, examples.example_from_json(context))
    return request, lambda result: _reply(result, {"results": results(result.outputs, result.batch.rows)})


def _spec(call: Call, path: re.Match[str]) -> ModelSpec:
    if call.query:
        raise InputError(_USAGE)
    return ModelSpec(path["name"], int(path["version"]) if path["version"] else None, path["label"])


def _reply(result: Result, document: dict[str, Any]) -> HttpReply:
    headers = {"Content-Type": JSON, "X-Model-Version": str(result.version.number), **notices_header(result)}
    return HttpReply(write_with_nan(document), headers)


def pages(models: Models) -> Blueprint:
    """The blueprint for a model's status and metadata."""
    routes = Blueprint("tf_serving", __name__)

    @routes.route("/v1/", defaults={"path": ""}, methods=["POST", *_METHODS])
    @routes.route("/v1/<path:path>", methods=_METHODS)
    def status_or_metadata(path: str) -> Response:
        match = _READING_PATH.fullmatch(path)
        if not match or request.method != "GET":
            raise InputError(_USAGE)
        spec = _spec(current_call(), match)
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
