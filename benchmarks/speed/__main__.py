"""python -m benchmarks.speed: race the servers, and print the tables of docs/speed.md.

It needs Linux, two cores, wrk and GNU time. It includes tensorflow_model_server if that is on PATH.
"""

import argparse
import itertools
import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import contenders, load, report, singles, workloads
from tests.support import servers

HOUSES = Path(__file__).parents[2] / "examples/houses.csv"


def race(field, models, rounds, seconds):
    """Rounds are interleaved, so that a noisy minute hits every contender."""
    samples = {
        (model, rows): workloads.samples(models, model, rows) for model in ("bp", "houses") for rows in (1, 1000)
    }
    for contender in field:  # a port may be open while its server still imports TensorFlow on the shared core
        load.measure(contender, samples["bp", 1], 32, 1)
    for _, (model, rows), connections, contender in itertools.product(range(rounds), samples, (32, 1), field):
        # The slowest servers need a second just to work through 32 large requests.
        length = 3 * seconds if rows > 1 and connections > 1 else seconds
        run = load.measure(contender, samples[model, rows], connections, length)
        case = [contender.dialect.transport, contender.name, model, rows, connections]
        print(*case, f"{run.rate:,.0f}/s", f"p50 {run.p50_ms:.2f} ms", sep="  ", flush=True)
        yield {"case": case, "rate": run.rate, "p50_ms": run.p50_ms, "p99_ms": run.p99_ms, "mib": contender.mebibytes()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="for each case in each round")
    parser.add_argument("--out", type=Path, default=Path("build/speed"), help="the folder for the figures and the plot")
    options = parser.parse_args()
    if missing := [tool for tool in ("wrk", "time") if not shutil.which(tool)]:
        parser.error(f"install {' and '.join(missing)} first")

    with tempfile.TemporaryDirectory() as scratch, ExitStack() as running:
        models = Path(scratch) / "models"
        for source in (["bp"], [HOUSES, "--target", "price"]):
            servers.fitserve("train", *source, "--models", models).check_returncode()
        with contenders.on_server_core():
            field = [*contenders.start_ours(models, running), *contenders.start_peers(models, running)]
        embedded = field[0]
        results = {
            "runs": list(race(field, models, options.rounds, options.seconds)),
            "client": singles.client_start(embedded.server, options.rounds),
            "training": singles.training(),
            "time_per_row": singles.time_per_row(embedded, models, options.rounds),
            "memory": singles.memory_over_requests(embedded, models),
        }
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "speed.json").write_text(json.dumps(results))
    report.plot(results, options.out / "speed.png")
    print(report.markdown(results))


if __name__ == "__main__":
    main()
