"""The gRPC port: the protocols' services, health and reflection."""

import asyncio
import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial
from time import monotonic
from typing import Any

import grpc
import msgspec
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from fitserve_core.errors import AuthError, BusyError, FitserveError, InputError
from fitserve_core.limits import MAX_MESSAGE_BYTES
from fitserve_core.wire import protocol
from fitserve_serving.inference.call import Call
from fitserve_serving.server.edge import Edge

Context = grpc.aio.ServicerContext[bytes, bytes]

_LONGEST_ERROR = 1000
"""An error travels in a header, which clients cap."""
_SERVERS = 32 if sys.platform == "linux" else 1
"""A server takes up one call at a time, in a few rounds of the event loop, so a busy loop would leave calls queueing.

Linux spreads connections over the servers on one port.
"""
_OPTIONS = [
    ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES),
    # A gateway pings a backend that has gone quiet.
    ("grpc.http2.max_ping_strikes", 0),
]

for _module in (health_pb2, reflection_pb2):
    protocol.POOL.AddSerializedFile(_module.DESCRIPTOR.serialized_pb)


class _Methods(grpc.GenericRpcHandler):
    """Each is declared to take a stream. On the wire that is the same, and lets us time the message's arrival."""

    def __init__(self, edge: Edge) -> None:
        self._edge = edge
        self._rpcs = {path: decode for each in edge.protocols for path, decode in each.rpcs.items()}
        self._queries = {path: query for each in edge.protocols for path, query in each.queries.items()}
        self.handlers: dict[str, Any] = {
            path: grpc.stream_unary_rpc_method_handler(partial(self._handle, path))
            for path in (*self._rpcs, *self._queries)
        }

    def service(self, details: grpc.HandlerCallDetails) -> Any:
        return self.handlers.get(details.method)

    async def _handle(self, path: str, messages: object, context: Context) -> bytes:
        edge = self._edge
        headers: dict[str, Any] = dict(context.invocation_metadata() or ())
        call = edge.begin(headers, is_prediction=path in self._rpcs)
        callers_deadline = call.began + (context.time_remaining() or float("inf"))
        try:
            if edge.check_key and path not in edge.health:
                edge.check_key(call.headers.get("authorization", ""))
            async with edge.transfers.open(sized=False):
                call.body = await context.read()
            if not isinstance(call.body, bytes):
                raise InputError("the call has no message")
            call.deadline = min(callers_deadline, monotonic() + edge.settings.timeout)
            if decode := self._rpcs.get(path):
                reply = await edge.pipeline.answer(call, decode, len(call.body))
            else:
                reply = (await edge.threads_for(path).run(call.deadline, self._queries[path], call)).SerializeToString()
            call.status = 200
            context.set_trailing_metadata((("x-request-id", call.id),))
            return reply
        except (Exception, asyncio.CancelledError) as error:
            status = _status(edge.refusal(call, error), call, path)
        finally:
            call.body = b""
            edge.end(call, "gRPC", path)
        return await context.abort(*status)


def _status(error: FitserveError, call: Call, path: str) -> tuple[grpc.StatusCode, str, Any]:
    metadata: list[tuple[str, str | bytes]] = [("x-request-id", call.id)]
    if isinstance(error, BusyError):
        metadata.append(("retry-after", "1"))
    if path == protocol.PREDICT_ROWS:  # its one client makes room for them
        metadata.append((protocol.DETAILS_KEY, msgspec.json.encode(error.details)))
    return grpc.StatusCode[error.code], str(error)[:_LONGEST_ERROR], tuple(metadata)


class _LibraryGuard(grpc.aio.ServerInterceptor):
    """Asks for the key on the services that gRPC's own packages answer, apart from the health check."""

    def __init__(self, check_key: Callable[[str], None], exempt: set[str]) -> None:
        self._check_key, self._exempt = check_key, exempt

    async def intercept_service(self, continuation: Callable[[Any], Awaitable[Any]], details: Any) -> Any:
        if details.method not in self._exempt:
            try:
                self._check_key(str(dict(details.invocation_metadata).get("authorization", "")))
            except AuthError as error:
                return grpc.stream_stream_rpc_method_handler(partial(_refuse, str(error)))
        return await continuation(details)


async def _refuse(reason: str, messages: object, context: Context) -> None:
    await context.abort(grpc.StatusCode.UNAUTHENTICATED, reason)


@asynccontextmanager
async def serving_grpc(edge: Edge) -> AsyncIterator[None]:
    """Serve for the length of the block, then let running calls finish. Several workers can share the port."""
    methods, checks = _Methods(edge), health.aio.HealthServicer()
    services = sorted({path.split("/")[1] for path in methods.handlers if path != protocol.PREDICT_ROWS})
    for name in (*services, *(service.rpartition(".")[2] for service in services)):
        await checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    servers = [_server(edge, methods, checks, services) for _ in range(_SERVERS)]
    await asyncio.gather(*(server.start() for server in servers))
    try:
        yield
    finally:
        await checks.enter_graceful_shutdown()
        await asyncio.gather(*(server.stop(edge.settings.timeout) for server in servers))


def _server(edge: Edge, methods: _Methods, checks: Any, services: list[str]) -> grpc.aio.Server:
    exempt = {*methods.handlers, f"/{health.SERVICE_NAME}/Check"}
    guards = [_LibraryGuard(edge.check_key, exempt)] if edge.check_key else None
    server = grpc.aio.server(handlers=[methods], interceptors=guards, options=_OPTIONS)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        (*services, health.SERVICE_NAME, reflection.SERVICE_NAME), server, protocol.POOL
    )
    address = edge.settings.address(edge.settings.grpc_port)
    if tls := edge.settings.tls:
        credentials = grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.certificate.read_bytes())])
        server.add_secure_port(address, credentials)
    else:
        server.add_insecure_port(address)
    return server
