"""Loading a contender, and checking its answers."""

import json
import re
import struct
import subprocess
import tempfile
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
    load = wrk if contender.dialect.transport == "HTTP" else h2load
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
            if contender.own_models:
                assert answer.shape == sample.answer.shape and np.isfinite(answer).all(), contender.name
            else:
                np.testing.assert_allclose(answer, sample.answer, rtol=1e-4, err_msg=contender.name)


def wrk(server, calls, connections, seconds):
    with tempfile.NamedTemporaryFile() as bodies:
        bodies.write(b"\n".join(body for _, body in calls))
        bodies.flush()
        flags = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout=60s", f"--script={_SCRIPT}"]
        printed = subprocess.check_output(["wrk", *flags, server.url + calls[0][0], "--", bodies.name])
    return Run(**json.loads(printed.splitlines()[-1]))


def h2load(server, calls, in_flight, seconds):
    """It can send only one body, and sees no gRPC status. A refusal has no reply message, which gives it away."""
    path, message = calls[0]
    with tempfile.NamedTemporaryFile() as body, tempfile.NamedTemporaryFile("r") as log:
        body.write(struct.pack(">?I", False, len(message)) + message)
        body.flush()
        flags = [f"-D{seconds}", "-c1", f"-m{in_flight}", f"-d{body.name}", f"--log-file={log.name}"]
        headers = ["-Hcontent-type: application/grpc", "-Hte: trailers"]
        printed = subprocess.check_output(["h2load", *flags, *headers, f"http://{server.grpc}{path}"], text=True)
        milliseconds = [int(line.split()[2]) / 1000 for line in log]
    with grpc.insecure_channel(server.grpc) as channel:
        reply_bytes = 5 + len(channel.unary_unary(path)(message, timeout=60))
    done, received = (int(re.search(pattern, printed)[1]) for pattern in (r"(\d+) done", r"\((\d+)\) data"))
    answered = min(done, received // reply_bytes)
    failures = max(0, done - answered - in_flight)  # the two counts may differ by the calls that the end cut off
    return Run(answered, seconds, *np.percentile(milliseconds, [50, 99]), failures)
