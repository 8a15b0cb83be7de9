"""What every HTTP request passes through: an id, access, limits, the error form, metrics and the log."""

import itertools
import re
import secrets
import time
from collections.abc import Callable, Iterable
from http import HTTPStatus
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import msgspec
from flask import Flask, Response
from werkzeug.exceptions import HTTPException

from fitserve_core import errors
from fitserve_serving.access import KeyCheck, check_site
from fitserve_serving.logs import log, log_bug
from fitserve_serving.settings import Settings
from fitserve_serving.web.exchange import ENVIRON_KEY, Exchange
from fitserve_serving.web.intake import Intake

JSON = "application/json"
HEALTH_PATHS = ("/healthz", "/readyz")

_STATUSES = {
    "INVALID_ARGUMENT": HTTPStatus.BAD_REQUEST,
    "FAILED_PRECONDITION": HTTPStatus.BAD_REQUEST,
    "UNAUTHENTICATED": HTTPStatus.UNAUTHORIZED,
    "NOT_FOUND": HTTPStatus.NOT_FOUND,
    "RESOURCE_EXHAUSTED": HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    "INTERNAL": HTTPStatus.INTERNAL_SERVER_ERROR,
    "UNIMPLEMENTED": HTTPStatus.NOT_IMPLEMENTED,
    "UNAVAILABLE": HTTPStatus.SERVICE_UNAVAILABLE,
    "DEADLINE_EXCEEDED": HTTPStatus.GATEWAY_TIMEOUT,
}
_ERROR_HEADERS = {"UNAUTHENTICATED": [("WWW-Authenticate", "Bearer")], "UNAVAILABLE": [("Retry-After", "1")]}
_PLAIN_ID = re.compile(r"[\w.:-]{1,64}", re.ASCII)


class Edge:
    """WSGI middleware. `observe` hears of each finished POST, with its seconds."""

    def __init__(
        self,
        app: WSGIApplication,
        settings: Settings,
        observe: Callable[[Exchange, float], None] = lambda exchange, seconds: None,
        needs_no_key: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self._app = app
        self._settings = settings
        self._observe = observe
        self._needs_no_key = needs_no_key
        self._check_key = KeyCheck(settings.api_key) if settings.api_key else None
        self._intake = Intake(settings)
        self._ids = map(f"{secrets.token_hex(4)}-{{:x}}".format, itertools.count())

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        began = time.perf_counter()
        given = environ.get("HTTP_X_REQUEST_ID")
        exchange = environ[ENVIRON_KEY] = Exchange(given if given and _PLAIN_ID.fullmatch(given) else next(self._ids))
        is_post = environ["REQUEST_METHOD"] == "POST"

        def start(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            exchange.status = int(status[:3])
            return start_response(status, [*headers, ("X-Request-Id", exchange.id)])

        try:
            self._check_access(environ)
            if is_post:
                body = self._intake.admit(environ, exchange, lambda: self._app(environ, start))
            else:
                exchange.deadline = time.monotonic() + self._settings.timeout
                body = self._app(environ, start)
        except errors.FitserveError as error:
            body = _refuse(error, start)
        except Exception:
            log_bug(f"request {exchange.id}")
            body = _refuse(errors.FitserveError(f"a fault in fitserve; see request {exchange.id} in its log"), start)
        seconds = time.perf_counter() - began
        if is_post:
            self._observe(exchange, seconds)
        if self._settings.json_logs and environ["PATH_INFO"] not in HEALTH_PATHS:
            _log_request(environ, exchange, seconds)
        return body

    def _check_access(self, environ: WSGIEnvironment) -> None:
        path = environ["PATH_INFO"]
        if path in HEALTH_PATHS:
            return
        if not self._check_key:
            check_site(environ.get("HTTP_HOST", ""), environ.get("HTTP_ORIGIN"), self._settings.allowed_hosts)
        elif not self._needs_no_key(path):
            self._check_key(environ.get("HTTP_AUTHORIZATION", ""))


def flask_app(name: str) -> Flask:
    """An app that leaves our errors to the Edge, and gives its own in the same form."""
    app = Flask(name, static_folder=None)
    app.config["PROPAGATE_EXCEPTIONS"] = True
    # Flask would redirect a path with a slash too many or too few, in HTML.
    app.url_map.strict_slashes = app.url_map.merge_slashes = False

    @app.errorhandler(HTTPException)
    def in_our_form(error: HTTPException) -> Response:
        headers = [header for header in error.get_headers() if header[0] == "Allow"]
        return json_response({"error": error.description, "details": []}, error.code or 500, headers)

    return app


def json_response(document: object, status: int = 200, headers: Iterable[tuple[str, str]] = ()) -> Response:
    return Response(msgspec.json.encode(document), status, list(headers), content_type=JSON)


def _refuse(error: errors.FitserveError, start: StartResponse) -> list[bytes]:
    status = _STATUSES[error.code]
    start(f"{status.value} {status.phrase}", [("Content-Type", JSON), *_ERROR_HEADERS.get(error.code, ())])
    message = str(error).encode(errors="replace").decode()  # it may quote half a surrogate pair
    return [msgspec.json.encode({"error": message, "details": error.details})]


def _log_request(environ: WSGIEnvironment, exchange: Exchange, seconds: float) -> None:
    # An unknown path could be anything, a pasted key included.
    path = environ["PATH_INFO"][:200] if exchange.model or exchange.status < 400 else None
    fields = {
        "request_id": exchange.id,
        "method": environ["REQUEST_METHOD"],
        "path": path,
        "status": exchange.status,
        "milliseconds": round(seconds * 1000, 3),
        "model": exchange.model or None,
        "version": exchange.version,
        "rows": exchange.rows,
    }
    log.info("request", extra={"fields": fields})
