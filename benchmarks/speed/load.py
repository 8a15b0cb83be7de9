"""Loading a contender with varied requests, and checking its answers."""

import itertools
import json
import queue
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import grpc
import numpy as np
import requests

_SCRIPT = Path(__file__).with_name("requests.lua")
_CHECKED = 50


class Run(NamedTuple):
    requests: int
    seconds: float
    p50_ms: float
    p99_ms: float
    failures: int

    @property
    def rate(self):
        return self.requests / self.seconds


def measure(contender, samples, connections, seconds):
    """Answers are checked before the run, which warms the server up, and after it, which drains it."""
    calls = [contender.dialect.request(sample) for sample in samples]
    _check(contender, samples[:_CHECKED], calls)
    load = _wrk if contender.dialect.transport == "HTTP" else _grpc_load
    run = load(contender.server, calls, connections, seconds)
    _check(contender, samples[-3:], calls[-3:])
    assert run.requests and not run.failures, f"{contender.name}: {run}"
    return run


def _check(contender, samples, calls):
    server = contender.server
    with requests.Session() as session, grpc.insecure_channel(server.grpc) as channel:
        for sample, (path, body) in zip(samples, calls, strict=False):
            if contender.dialect.transport == "HTTP":
                response = session.post(server.url + path, body, headers={"Content-Type": "application/json"})
                assert response.ok, f"{contender.name}: {response.text}\n{server.output[-2000:]}"
                reply = response.content
            else:
                reply = channel.unary_unary(path)(body, timeout=60)
            answer = np.ravel(contender.dialect.answer(sample, reply))
            np.testing.assert_allclose(answer, sample.answer, rtol=1e-4, err_msg=contender.name)


def _wrk(server, calls, connections, seconds):
    with tempfile.NamedTemporaryFile() as bodies:
        bodies.write(b"\n".join(body for _, body in calls))
        bodies.flush()
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", f"--script={_SCRIPT}"]
        printed = subprocess.check_output(["wrk", *flags, server.url + calls[0][0], "--", bodies.name])
    return Run(**json.loads(printed.splitlines()[-1]))


def _grpc_load(server, calls, in_flight, seconds):
    """wrk has no gRPC, so this keeps calls with ready-made bytes in flight on one channel."""
    bodies, finished, latencies, failures = itertools.cycle(body for _, body in calls), queue.SimpleQueue(), [], 0
    with grpc.insecure_channel(server.grpc) as channel:
        method = channel.unary_unary(calls[0][0])

        def send():
            sent = time.perf_counter()
            if in_flight == 1:  # a future would start a thread for each call
                method(next(bodies), timeout=60)
                finished.put((time.perf_counter() - sent, None))
            else:
                call = method.future(next(bodies), timeout=60)
                call.add_done_callback(lambda call: finished.put((time.perf_counter() - sent, call.exception())))

        began, waiting = time.perf_counter(), in_flight
        for _ in range(in_flight):
            send()
        while waiting:
            latency, error = finished.get()
            latencies.append(latency * 1000)
            failures += error is not None
            if time.perf_counter() < began + seconds:
                send()
            else:
                waiting -= 1
        return Run(len(latencies), time.perf_counter() - began, *np.percentile(latencies, [50, 99]), failures)
