"""Callers who misbehave. Each does so for about `seconds`, to the models `houses`, `quadratic` or `counting`."""

import asyncio
import json
import resource
import socket
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import grpc
import numpy as np
import psutil
import requests
import uvloop

from fitserve_core.limits import MIB
from fitserve_core.wire import proto, protocol

_PREDICT = f"/{protocol.PREDICTION_SERVICE}/Predict"
_OWN_CONNECTION = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_receive_message_length", -1)]


def silent_calls(stack, seconds):
    """gRPC calls that never send their message."""
    ended = threading.Event()

    def nothing():
        ended.wait()
        yield from ()

    with grpc.insecure_channel(stack.gateway.grpc) as channel:
        calls = [channel.stream_unary(_PREDICT).future(nothing()) for _ in range(200)]
        time.sleep(seconds)
        held = sum(not call.done() for call in calls)
        ended.set()
    return {"held": held}


def large_requests(stack, seconds):
    """Twenty callers of 50,000 rows, half on each port."""
    payload, body = _many_houses(stack.gateway)
    callers = [_over_grpc(stack.gateway, payload), lambda: stack.gateway.post("/predict/houses", body).status_code] * 10
    return _repeat(callers, seconds)


def huge_messages(stack, seconds):
    """Sixteen callers of 40 MiB."""
    payload = _message("quadratic", {"inputs": np.zeros((10 * MIB, 1), np.float32)})
    return _repeat([_over_grpc(stack.gateway, payload)] * 16, seconds)


def impatient_callers(stack, seconds):
    """They give up after a second: by a deadline over gRPC, and by hanging up over HTTP."""
    gateway, (payload, body) = stack.gateway, _many_houses(stack.gateway)

    def hang_up():
        with suppress(requests.RequestException):
            return requests.post(f"{gateway.url}/predict/houses", body, timeout=1).status_code
        return "left"

    endless = _message("counting", {"n": np.array([10**15])})
    outcomes = _repeat([_over_grpc(gateway, payload, 1), hang_up] * 10 + [_over_grpc(gateway, endless, 1)] * 8, seconds)
    roots = [psutil.Process(pid) for pid in {gateway.process.pid, stack.model_server.process.pid}]
    servers = [each for root in roots for each in (root, *root.children())]
    before = _cpu_seconds(servers)
    time.sleep(2)
    return outcomes | {"cpu_s_in_the_2_s_after": _cpu_seconds(servers) - before}


def stalled_uploads(stack, seconds):
    """2,100 uploads stop after a byte, and 100 after 4 MiB."""
    _allow_connections(2200)
    head = b"POST /predict/houses HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9000000\r\n\r\n["
    with ExitStack() as held:
        for opening in [head] * 2100 + [head + b" " * 4 * MIB] * 100:
            held.enter_context(socket.create_connection(("127.0.0.1", stack.gateway.http_port))).sendall(opening)
        time.sleep(seconds)
    return {"stalled": 2200}


def unread_replies(stack, seconds):
    """A hundred callers who never read their 3 MB replies."""
    body = json.dumps([0.5] * 100_000).encode()
    request = b"POST /predict/quadratic HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    with ExitStack() as held:
        for _ in range(100):
            held.enter_context(socket.create_connection(("127.0.0.1", stack.gateway.http_port))).sendall(request)
        time.sleep(seconds)
    return {"unread": 100}


def crowd(stack, seconds, turns=2):
    """Successes a second at 1,500 connections, over those at 32."""
    _allow_connections(1500)
    body = json.dumps(stack.gateway.get("/models/houses").json()["example"]).encode()
    request = b"POST /predict/houses HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
    statuses = {32: Counter(), 1500: Counter()}
    for connections in [*statuses] * turns:
        statuses[connections] += uvloop.run(_flood(stack.gateway.http_port, request, connections, seconds / turns / 2))
    return {"statuses": dict(statuses[1500]), "rate_ratio": statuses[1500][200] / statuses[32][200]}


ALL = (silent_calls, large_requests, huge_messages, impatient_callers, stalled_uploads, unread_replies, crowd)


async def _flood(port, request, connections, seconds):
    statuses = Counter()

    class Caller(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport = transport

        def data_received(self, reply):  # a short reply comes in one piece
            statuses[int(reply[9:12])] += 1
            self.transport.write(request)

    opening = (asyncio.get_running_loop().create_connection(Caller, "127.0.0.1", port) for _ in range(connections))
    transports = [transport for transport, _ in await asyncio.gather(*opening)]
    for transport in transports:
        transport.write(request)
    await asyncio.sleep(0.3)
    before = statuses.copy()
    await asyncio.sleep(seconds)
    for transport in transports:
        transport.close()
    return statuses - before


def _many_houses(gateway):
    """50,000 rows, as a gRPC message and as JSON."""
    model = gateway.get("/models/houses").json()
    row = [model["example"][column["name"]] for column in model["card"]["columns"]]
    inputs = {
        name: np.array([value.encode()] * 50_000, object) if isinstance(value, str) else np.full(50_000, value, float)
        for name, [value] in model["tf_serving_call"]["body"]["inputs"].items()
    }
    return _message("houses", inputs), json.dumps([row] * 50_000).encode()


def _message(model, inputs):
    request = protocol.PredictRequest(model_spec={"name": model})
    proto.encode(inputs, request.inputs)
    return request.SerializeToString()


def _over_grpc(gateway, payload, timeout=60):
    def call():
        with grpc.insecure_channel(gateway.grpc, _OWN_CONNECTION) as channel:
            return channel.unary_unary(_PREDICT).future(payload, timeout=timeout).code().name

    return call


def _repeat(callers, seconds):
    def loop(call):
        outcomes = Counter([call()])
        while time.monotonic() < stop_at:
            outcomes[call()] += 1
        return outcomes

    stop_at = time.monotonic() + seconds
    with ThreadPoolExecutor(len(callers)) as threads:
        return {"outcomes": dict(sum(threads.map(loop, callers), Counter()))}


def _cpu_seconds(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def _allow_connections(count):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count + 1000), hard))
