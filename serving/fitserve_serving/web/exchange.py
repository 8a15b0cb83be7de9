"""One HTTP request, as the routes see it."""

from dataclasses import dataclass
from wsgiref.types import WSGIEnvironment

ENVIRON_KEY = "fitserve.exchange"


@dataclass(slots=True)
class Exchange:
    id: str
    body: bytes = b""
    deadline: float = 0
    status: int = 500
    # A route fills these in for the metrics and the log, and only with names that the server knows.
    model: str = ""
    version: int | None = None
    rows: int = 0


def exchange_of(environ: WSGIEnvironment) -> Exchange:
    exchange: Exchange = environ[ENVIRON_KEY]
    return exchange
