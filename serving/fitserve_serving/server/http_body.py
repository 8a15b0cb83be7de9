"""Taking a request's body in, within the limits on size and time."""

import gzip
import io
import zlib

from fitserve_core.errors import InputError, LimitError
from fitserve_core.limits import MIB
from fitserve_serving.server.http_connection import HttpRequest
from fitserve_serving.server.transfers import Transfers


async def read_body(request: HttpRequest, limit: int, transfers: Transfers) -> bytes:
    body = b"".join(request.chunks) if request.is_whole else await _receive(request, limit, transfers)
    request.chunks.clear()
    if len(body) > limit:
        raise too_large(limit)
    return body


async def _receive(request: HttpRequest, limit: int, transfers: Transfers) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large(limit)
    if request.headers.get("expect", "").lower() == "100-continue":
        request.connection.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = io.BytesIO()
    async with transfers.open() as transfer:
        while True:
            transfers.add(transfer, sum(map(body.write, request.chunks)))
            request.chunks.clear()
            if request.is_whole or body.tell() > limit:
                return body.getvalue()
            await request.connection.more_body()


def gunzip(body: bytes, most: int) -> bytes:
    """At most one byte more than `most`, however much the body holds."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is not whole gzip: {error}") from None


def too_large(limit: int) -> LimitError:
    return LimitError(f"the body is larger than the limit of {limit / MIB:g} MiB; send fewer rows at a time")
