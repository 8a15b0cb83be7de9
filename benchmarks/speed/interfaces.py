"""Every interface of fitserve and of its last release, as a lone caller sees it, on a small and a large input."""

import csv
import io
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from itertools import product
from pathlib import Path
from statistics import median

import grpc
import requests

from benchmarks.speed import contenders, dialects, workloads
from tests.support import servers

_SALES = Path(__file__).parents[2] / "examples/sales.csv"
_SECONDS = 0.25
_EVALUATED_ROWS = 100_000


class _Csv:
    transport = "HTTP"
    content_type = "text/csv"

    def request(self, sample):
        writer = csv.DictWriter(text := io.StringIO(), sample.columns)
        writer.writeheader()
        writer.writerows(sample.rows)
        return f"/predict/{sample.model}", text.getvalue().encode()


def measure(scratch, tables, stores):
    """Milliseconds by what was timed, and then by the side: "now" or "release"."""
    commands = {"now": servers.FITSERVE, "release": contenders.release_command()}
    sales = "train", _SALES, "--target", "units", "--public", "shop", "--models", stores["now"]
    subprocess.run([*servers.FITSERVE, *sales], check=True, capture_output=True)
    figures = {}
    with ExitStack() as running, contenders.on_server_core():
        ours = running.enter_context(servers.stack("embedded", stores["now"])).gateway
        release = next(contenders.start_release(stores["release"], running)).server
        for (what, dialect, rows), model in product(_cases(), workloads.TABLES):
            call = dialect.request(workloads.samples(stores["now"], model, rows)[0])
            figures[f"{what}, `{model}`, {rows:,} row{'s' * (rows > 1)}"] = {
                side: _latency(server, dialect, *call) for side, server in (("now", ours), ("release", release))
            }
        figures["`/forecast`, 8 series"] = {"now": _latency(ours, dialects.Instances(""), "/forecast/sales", b"[]")}
        header, *lines = tables["houses"].read_text().splitlines(keepends=True)
        (large := scratch / "large.csv").write_text(header + "".join((lines * 100)[:_EVALUATED_ROWS]))
        figures[f"`evaluate`, `houses`, {_EVALUATED_ROWS:,} rows"] = {
            side: _duration([*command, "evaluate", "houses", large, "--models", stores[side]])
            for side, command in commands.items()
        }
    return figures


def _cases():
    predicting = {
        "`/predict`": dialects.Instances("/predict/{}"),
        "`/v1`": dialects.Instances("/v1/models/{}:predict"),
        "`/v2`": dialects.OpenInferenceJson(),
        "CSV": _Csv(),
        "TF Serving's gRPC": dialects.TfServingGrpc(),
        "Open Inference gRPC": dialects.OpenInferenceGrpc(),
    }
    yield from ((what, dialect, rows) for what, dialect in predicting.items() for rows in (1, 1000))
    yield "`/explain`", dialects.Instances("/explain/{}"), 1


def _latency(server, dialect, path, body):
    """The median over at least five calls, after one that warms the server up."""
    with requests.Session() as session, grpc.insecure_channel(server.grpc) as channel:
        if dialect.transport == "gRPC":
            send = partial(channel.unary_unary(path), body)
        else:
            session.trust_env = False
            session.hooks["response"].append(lambda response, **_: response.raise_for_status())
            headers = {"Content-Type": getattr(dialect, "content_type", "application/json")}
            send = partial(session.post, server.url + path, body, headers=headers)
        send()
        times = []
        while len(times) < 5 or sum(times) < _SECONDS:
            began = time.perf_counter()
            send()
            times.append(time.perf_counter() - began)
    return 1000 * median(times)


def _duration(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env=servers.environment())
    return 1000 * (time.perf_counter() - began)
