"""POST /predict/MODEL as plain WSGI, because Flask's request cycle costs three times a small model."""

from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from werkzeug.datastructures import MIMEAccept
from werkzeug.http import parse_accept_header

from fitserve_core.errors import InputError
from fitserve_core.rows import Batch, read_rows
from fitserve_core.rows.csv import CsvRows, read_csv
from fitserve_core.rows.reply import reply_json
from fitserve_core.wire.jsontext import parse_strict
from fitserve_serving.gateway.catalog import Catalog
from fitserve_serving.gateway.prediction import predict
from fitserve_serving.gateway.route import Route
from fitserve_serving.monitoring.drift import DriftWatch
from fitserve_serving.web.edge import JSON
from fitserve_serving.web.exchange import exchange_of

PREFIX = "/predict/"
CSV = "text/csv"


class PredictRoute:
    """WSGI middleware. Every other request goes on to `app`."""

    def __init__(self, app: WSGIApplication, catalog: Catalog, drift: DriftWatch) -> None:
        self._app, self._catalog, self._drift = app, catalog, drift

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        path = environ["PATH_INFO"]
        if environ["REQUEST_METHOD"] != "POST" or not path.startswith(PREFIX):
            return self._app(environ, start_response)
        exchange = exchange_of(environ)
        model = self._catalog.model(path.removeprefix(PREFIX).removesuffix("/"))
        exchange.model = model.name
        is_csv = environ.get("CONTENT_TYPE", "").lower().startswith(CSV)
        table: CsvRows | None = None

        def read(route: Route) -> Batch:
            nonlocal table
            exchange.version = route.version
            if is_csv:
                table = read_csv(route.card, route.schema, exchange.body)
                return table.batch
            return read_rows(route.card, route.schema, _parse(exchange.body))

        route, batch, predictions = predict(model, read, exchange.deadline)
        exchange.rows = batch.rows
        self._drift.observe(model.name, route, batch)
        if table and _prefers_csv(environ):
            body, content_type = table.scored(predictions), f"{CSV}; charset=utf-8"
        else:
            body, content_type = reply_json(model.name, route.version, predictions, batch.notices), JSON
        start_response("200 OK", [("Content-Type", content_type), ("X-Model-Version", str(route.version))])
        return [body]


def _parse(body: bytes) -> object:
    try:
        return parse_strict(body)
    except InputError as error:
        hint = "" if body.lstrip()[:1] in (b"[", b"{") else f". A CSV file needs `Content-Type: {CSV}`."
        raise InputError(f"{error}{hint}") from None


def _prefers_csv(environ: WSGIEnvironment) -> bool:
    return parse_accept_header(environ.get("HTTP_ACCEPT"), MIMEAccept).best_match([JSON, CSV]) == CSV
