"""Bad requests, the limits, and callers who hold connections open."""

import gzip
import http.client
import json
import random
import resource
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import grpc

from fitserve_core.limits import MAX_MESSAGE_BYTES, MAX_ROWS, MIB
from fitserve_core.wire import protocol
from fitserve_serving.settings import Settings

_BODY = Settings().max_body_bytes
_CAP = 1024 * MIB
_ODD_VALUES = (
    *("null", "true", "NaN", "-Infinity", "1e39", "1e999", "-0", "1" * 30, "9" * 400, "0.5", "7", "[]", "{}"),
    *('""', '"five"', '"\\ud83d"', '"\\u0000"', '"2024-02-30"', '"é"', '{"b64": "!"}', '{"b64": 1}', "[[[[1]]]]"),
)
_HEADERS = ({}, {}, {}, {"Content-Type": "text/csv"}, {"Content-Type": "text/csv", "Accept": "text/csv"})
_HEADERS += ({"Content-Encoding": "gzip"},)


def bad_requests(gateway, count, seed=0):
    """Statuses of each model's own example, spoilt at random, until `count` were refused. Some stay valid."""
    chance = random.Random(seed)
    examples = []
    for name in (model["name"] for model in gateway.get("/models").json()["models"]):
        model = gateway.get(f"/models/{name}").json()
        if model["example"] is not None and name != "counting":
            examples.append((f"/predict/{name}", model["example"]))
            examples.append((model["tf_serving_call"]["path"], model["tf_serving_call"]["body"]))
    statuses = Counter()
    with closing(http.client.HTTPConnection("127.0.0.1", gateway.http_port, timeout=20)) as connection:
        while statuses.total() - statuses[200] < count:
            path, example = chance.choice(examples)
            if chance.random() < 0.05:
                path = path[: chance.randrange(1, len(path))] + chance.choice(["", "%00", "/..", "%ff", "?a", "//"])
            connection.request("POST", path, _spoil(example, chance), chance.choice(_HEADERS))
            response = connection.getresponse()
            body = response.read()
            well_formed = response.status == 200 or _is_error_form(body)
            statuses[response.status if well_formed else "malformed error"] += 1
    return dict(statuses)


def _is_error_form(body):
    try:
        return isinstance(json.loads(body)["error"], str)
    except (ValueError, KeyError, TypeError):
        return False


def _spoil(example, chance):
    def text(value):
        if chance.random() < 0.15:
            return chance.choice(_ODD_VALUES)
        if isinstance(value, list):
            items = value[: chance.randrange(3)] if chance.random() < 0.2 else value * chance.choice([1, 1, 2])
            return f"[{','.join(map(text, items))}]"
        if isinstance(value, dict):
            kept = [key for key in value if chance.random() > 0.05]
            return "{" + ",".join(f"{json.dumps(key)}:{text(value[key])}" for key in kept) + "}"
        return json.dumps(value)

    body = bytearray(text(example).encode())
    if chance.random() < 0.3:
        at = chance.randrange(len(body))
        body[at : at + chance.randrange(4)] = chance.randbytes(chance.randrange(4))
    return bytes(body)


def past_limits(gateway):
    """The status that each limit gives a request that is past it."""
    rows = json.dumps([[1]] * (MAX_ROWS + 1))
    zipped = {"Content-Encoding": "gzip"}
    return {
        "body": _status(gateway, "/predict/line", b" " * (_BODY + 1)),
        "chunked body": _status(gateway, "/predict/line", (b" " * MIB for _ in range(_BODY // MIB + 1))),
        "body after gunzip": _status(gateway, "/predict/line", gzip.compress(b" " * _BODY) * 64, zipped),
        "rows": _status(gateway, "/predict/line", rows),
        "rows of CSV": _status(gateway, "/predict/line", "1\n" * (MAX_ROWS + 1), {"Content-Type": "text/csv"}),
        "rows on /v1": _status(gateway, "/v1/models/line:predict", f'{{"instances": {rows}}}'),
        "a body of empty lists": send_empty_lists(gateway),
        "nesting": _status(gateway, "/predict/line", "[" * 100_000 + "]" * 100_000),
        "nesting on /v1": _status(
            gateway, "/v1/models/line:predict", '{"inputs":' + "[" * 100_000 + "]" * 100_000 + "}"
        ),
    }


def send_empty_lists(gateway):
    """The status of the largest body, in a form that takes much memory once it is parsed."""
    return _status(gateway, "/predict/line", b"[" + b"[]," * (_BODY // 3 - 2) + b"[]]")


def _status(gateway, path, body, headers=None):
    with closing(http.client.HTTPConnection("127.0.0.1", gateway.http_port, timeout=60)) as connection:
        with suppress(ConnectionError):  # the refusal may come before the body has been sent
            connection.request("POST", path, body, headers or {})
        return connection.getresponse().status


def past_grpc_limits(server):
    def code(rows, content):
        tensor = {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": rows}, {"size": 1}]}, **content}
        request = protocol.PredictRequest(model_spec={"name": "line"}, inputs={"inputs": tensor})
        with grpc.insecure_channel(server.grpc) as channel:
            try:
                channel.unary_unary(f"/{protocol.PREDICTION_SERVICE}/Predict")(request.SerializeToString(), timeout=60)
            except grpc.RpcError as error:
                return error.code().name
        return "OK"

    return {
        "message": code(MAX_MESSAGE_BYTES // 4, {"tensor_content": bytes(MAX_MESSAGE_BYTES)}),
        "declared tensor": code(10**12, {"float_val": [1]}),
    }


def cap_memory(gateway):
    """Hold each worker to 1 GiB more than it has now."""
    for worker in gateway.workers():
        worker.rlimit(resource.RLIMIT_DATA, (worker.memory_info().data + _CAP, resource.RLIM_INFINITY))


def under_memory_cap(gateway, count):
    workers = gateway.workers()

    def resident():
        return round(sum(worker.memory_info().rss for worker in workers) / MIB)

    bad_requests(gateway, 200, seed=1)
    before = resident()
    cap_memory(gateway)
    result = {"statuses": bad_requests(gateway, count), "limits": past_limits(gateway)}
    with ThreadPoolExecutor(8) as callers:
        result["8 callers past each limit at once"] = dict(
            Counter(status for each in callers.map(past_limits, [gateway] * 8) for status in each.values())
        )
    if gateway.grpc_port:
        result["grpc_limits"] = past_grpc_limits(gateway)
    time.sleep(10)
    same = [worker.pid for worker in gateway.workers()] == [worker.pid for worker in workers]
    return result | {"same_workers": same, "mib_before": before, "mib_after": resident()}


def slow_callers(gateway, connections):
    """Answers beside `connections` each that are idle, stuck in their headers, and stuck in their body."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (3 * connections + 1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    head = b"POST /predict/line HTTP/1.1\r\nHost: localhost\r\n"
    with ExitStack() as held:
        dribbling = []
        for opening in (b"", head + b"X-Slow: ", head + b"Content-Length: 1000\r\n\r\n[") * connections:
            connection = held.enter_context(socket.create_connection(("127.0.0.1", gateway.http_port)))
            connection.sendall(opening)
            dribbling += [connection] if opening else []
        statuses, slowest = Counter(), 0.0
        for turn in range(100):
            for connection in dribbling[turn % 10 :: 10]:
                connection.sendall(b"1")
            began = time.monotonic()
            statuses[gateway.post("/predict/line", [1]).status_code] += 1
            slowest = max(slowest, time.monotonic() - began)
    return {"held": 3 * connections, "statuses": dict(statuses), "slowest_s": slowest}
