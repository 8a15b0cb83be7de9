"""The embedded gRPC port: TF Serving's services, health and reflection."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection, reflection_pb2

from fitserve_core.backend import Backend
from fitserve_core.errors import AuthError
from fitserve_core.limits import MAX_MESSAGE_BYTES
from fitserve_core.wire import protocol
from fitserve_serving.access import KeyCheck
from fitserve_serving.backends.embedded.grpc_handlers import abort, service_handlers
from fitserve_serving.settings import Settings

_THREADS = 16
_SERVICES = (protocol.PREDICTION_SERVICE, protocol.MODEL_SERVICE)

for _module in (health_pb2, reflection_pb2):
    protocol.POOL.AddSerializedFile(_module.DESCRIPTOR.serialized_pb)


@contextmanager
def grpc_port(backend: Backend, settings: Settings) -> Iterator[None]:
    """Serve for the length of the block, then let running calls finish. Several workers can share the port."""
    server = grpc.server(
        ThreadPoolExecutor(_THREADS),
        handlers=service_handlers(backend, settings.timeout),
        interceptors=[_KeyInterceptor(settings.api_key)] if settings.api_key else None,
        options=[("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)],
        maximum_concurrent_rpcs=settings.max_queue,
    )
    checks = health.HealthServicer()
    for name in (*_SERVICES, "PredictionService", "ModelService"):
        checks.set(name, health_pb2.HealthCheckResponse.SERVING)
    health_pb2_grpc.add_HealthServicer_to_server(checks, server)
    reflection.enable_server_reflection(
        (*_SERVICES, health.SERVICE_NAME, reflection.SERVICE_NAME), server, protocol.POOL
    )

    address = settings.address(settings.grpc_port)
    if tls := settings.tls:
        server.add_secure_port(
            address, grpc.ssl_server_credentials([(tls.key.read_bytes(), tls.certificate.read_bytes())])
        )
    else:
        server.add_insecure_port(address)
    server.start()
    try:
        yield
    finally:
        checks.enter_graceful_shutdown()
        server.stop(settings.timeout).wait()


class _KeyInterceptor(grpc.ServerInterceptor):
    def __init__(self, api_key: str) -> None:
        self._check = KeyCheck(api_key)

    def intercept_service(self, continuation: Callable[[Any], Any], details: grpc.HandlerCallDetails) -> Any:
        if details.method != f"/{health.SERVICE_NAME}/Check":
            try:
                self._check(str(dict(details.invocation_metadata).get("authorization", "")))
            except AuthError as error:
                refusal = error
                # A streaming handler fits any method, and answers before the request has been read.
                return grpc.stream_stream_rpc_method_handler(lambda requests, context: abort(context, refusal))
        return continuation(details)
