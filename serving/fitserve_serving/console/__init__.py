"""The web console and Swagger UI. Their files hold no model data; the pages fetch that with the API key."""

from importlib.resources import files

from flask import Blueprint, Response, send_from_directory

from fitserve_core.store import Store
from fitserve_serving.protocols.endpoints import json_response
from fitserve_serving.settings import Settings

_STATIC = str(files(__name__) / "static")
_SWAGGER_UI = str(files("flask_swagger_ui") / "dist")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


def is_console_path(path: str) -> bool:
    """Whether `path` is one of the console's own files, which need no API key."""
    return path in ("/", "/docs") or path.startswith("/console/")


def console_routes(settings: Settings, store: Store) -> Blueprint:
    """The blueprint that serves the console and Swagger UI, under a strict Content Security Policy."""
    routes = Blueprint("console", __name__, static_folder=_STATIC, static_url_path="/console")

    @routes.get("/")
    def console() -> Response:
        return routes.send_static_file("index.html")

    @routes.get("/docs")
    def docs() -> Response:
        return routes.send_static_file("docs.html")

    @routes.get("/console/swagger-ui/<any('swagger-ui-bundle.js', 'swagger-ui.css'):name>")
    def swagger_ui(name: str) -> Response:
        return send_from_directory(_SWAGGER_UI, name)

    @routes.get("/console/server.json")
    def server() -> Response:
        facts = {"needs_key": bool(settings.api_key), "grpc_port": settings.grpc_port, "has_tls": bool(settings.tls)}
        return json_response(facts)

    @routes.get("/paths.json")
    def paths() -> Response:
        """For the commands that the console shows. They are absolute, since those may be run from anywhere."""
        folders = {"store": store.root, "records": settings.record}
        return json_response({name: folder and str(folder.absolute()) for name, folder in folders.items()})

    @routes.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    return routes
