"""Taking a request's body in, within the limits on size and time."""

import io

from fitserve_serving.server.http_connection import HttpRequest
from fitserve_serving.server.transfers import Transfers
from fitserve_serving.server.unzipping import too_large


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
    with transfers.open() as transfer:
        while True:
            transfers.add(transfer, sum(map(body.write, request.chunks)))
            request.chunks.clear()
            if request.is_whole or body.tell() > limit:
                return body.getvalue()
            await request.connection.more_body()
