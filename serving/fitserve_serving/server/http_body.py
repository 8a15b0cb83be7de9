"""Taking a request's body in, within the limits on size and time."""

import gzip
import io
import zlib

from aiohttp import web
from aiohttp.http import HttpProcessingError, HttpVersion11

from fitserve_core.errors import InputError, LimitError
from fitserve_core.limits import MIB
from fitserve_serving.server.transfers import Transfers


async def read_body(request: web.BaseRequest, limit: int, transfers: Transfers) -> bytes:
    content = request.content
    try:
        if content.is_eof():  # a short body comes with its headers
            body = content.read_nowait()
        elif (request.content_length or 0) > limit:
            raise too_large(limit)
        else:
            body = await _receive(request, limit, transfers)
    except (HttpProcessingError, web.RequestPayloadError, ConnectionError):
        raise InputError("the body is cut short or badly framed") from None
    if len(body) > limit:
        raise too_large(limit)
    return body


async def _receive(request: web.BaseRequest, limit: int, transfers: Transfers) -> bytes:
    body = io.BytesIO()
    async with transfers.open() as transfer:
        if request.version == HttpVersion11 and request.headers.get("expect", "").lower() == "100-continue":
            await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        while body.tell() <= limit and (chunk := await request.content.readany()):
            transfers.add(transfer, body.write(chunk))
    return body.getvalue()


def gunzip(body: bytes, most: int) -> bytes:
    """At most one byte more than `most`, however much the body holds."""
    try:
        return gzip.GzipFile(fileobj=io.BytesIO(body)).read(most + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"the body is not whole gzip: {error}") from None


def too_large(limit: int) -> LimitError:
    return LimitError(f"the body is larger than the limit of {limit / MIB:g} MiB; send fewer rows at a time")
