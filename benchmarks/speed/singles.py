"""The measurements that are not a race between servers."""

import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.speed import load, workloads
from benchmarks.speed.contenders import PEERS
from fitserve_training.framework import keras
from fitserve_training.networks.data import first_parameters, make_points
from fitserve_training.networks.network import Descent
from fitserve_training.specs import BUILT_IN, read_spec
from tests.support import servers

_ROOT = Path(__file__).parents[2]


def client_start(server, rounds):
    """Seconds and peak MiB from the start of a script to its answer."""
    commands = {
        "fitserve": [_ROOT / "client/predict.py", "bp", "[5,10]", "--server", server.grpc],
        "official": [PEERS / "official_client.py", server.grpc],
    }
    # As after an install, both start from compiled bytecode. GNU time reports the script's peak and not ours.
    environment = {name: value for name, value in servers.environment().items() if name != "PYTHONDONTWRITEBYTECODE"}
    runs = {name: [] for name in commands}
    for _ in range(1 + 2 * rounds):
        for name, command in commands.items():
            began = time.perf_counter()
            result = subprocess.run(["time", "-f%M", sys.executable, *command], capture_output=True, env=environment)
            runs[name].append((time.perf_counter() - began, int(result.stderr.split()[-1]) / 1024))
            assert b"0.891089" in result.stdout, result.stderr
    return {
        name: dict(zip(("seconds", "mib"), np.median(each[1:], axis=0), strict=True)) for name, each in runs.items()
    }


def training():
    """Seconds for the 1,000 steps of quadratic-wide from one start, building the graph included."""
    spec = read_spec(BUILT_IN / "quadratic-wide.toml").spec
    points, start = make_points(spec.data, spec.seed), first_parameters(spec, 1)

    began = time.perf_counter()
    descent = Descent(spec, spec.training, points, start)
    ours = [descent.advance(50) for _ in range(20)][-1]
    our_seconds = time.perf_counter() - began

    began = time.perf_counter()
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(10, "relu"), keras.layers.Dense(1)])
    model.set_weights([array for layer in start for array in layer])
    model.compile(keras.optimizers.SGD(0.1), "mse")
    model.fit(*points, batch_size=len(points.rows), epochs=1000, shuffle=False, verbose=0)
    keras_seconds = time.perf_counter() - began

    np.testing.assert_allclose(model.evaluate(*points, batch_size=len(points.rows), verbose=0), ours, rtol=0.1)
    return {"fitserve": our_seconds, "keras": keras_seconds}


def time_per_row(contender, models, rounds):
    """Microseconds for a row, by model and the rows in a request. Many short turns even out the machine's noise."""
    sizes = {
        (model, rows): workloads.samples(models, model, rows) for model in ("bp", "houses") for rows in (1000, 10_000)
    }
    runs = {size: [] for size in sizes}
    for _ in range(5 * rounds):
        for (model, rows), samples in sizes.items():
            runs[model, rows].append(load.measure(contender, samples[:3], 1, 1).p50_ms * 1000 / rows)
    return {f"{model}, {rows:,} rows": median(each) for (model, rows), each in runs.items()}


def memory_over_requests(contender, models, total=500_000):
    """MiB by the requests sent so far, of one row each to both models in turn."""
    both = [workloads.samples(models, model, 1) for model in ("bp", "houses")]
    sent, levels = 0, []
    while sent < total:
        sent += sum(load.measure(contender, samples, 32, 3).requests for samples in both)
        levels.append((sent, contender.mebibytes()))
    return levels
