"""python -m benchmarks.drills: run every drill over every backend on this machine, and print the counts."""

import json
import shutil
import tempfile
from pathlib import Path

from benchmarks.drills import bad_traffic, commands, kills, outages, releases
from tests.support import servers

HOUSES = Path(__file__).parents[2] / "examples/houses.csv"


def show(title, counts):
    rounded = json.loads(json.dumps(counts), parse_float=lambda text: round(float(text), 2))
    print(f"{title}: {json.dumps(rounded)}", flush=True)


def drill_backend(backend, models):
    with servers.stack(backend, models, "--workers", 2) as stack:
        gateway = stack.gateway
        show(f"{backend}, release changes", releases.change_under_load(gateway, models, changes=20, requests=50_000))
        show(f"{backend}, 10% canary", releases.canary_share(gateway, models, percent=10, requests=5000))
        show(f"{backend}, killed worker", outages.lose_worker(gateway))
    with servers.stack(backend, models) as stack:
        show(f"{backend}, bad traffic", bad_traffic.under_memory_cap(stack.gateway, 10_000))
    with servers.stack(backend, models) as stack:
        show(f"{backend}, slow callers", bad_traffic.slow_callers(stack.gateway, 1000))
    if backend != "embedded":
        show(f"{backend}, killed servers", outages.lose_model_servers(models, 10_000, real=backend == "tf-serving"))


def main():
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        lines = releases.store_of_lines(scratch / "lines")
        for name, arguments in kills.writers(scratch).items():
            show(f"killed {name}", kills.kill_at_each_write(lines, scratch, arguments))
        assert commands.run(lines, "train", "bp") == commands.run(lines, "train", HOUSES, "--target", "price") == 0
        for backend in servers.BACKENDS:
            if backend == "tf-serving" and not servers.TF_SERVING:
                print("tf-serving: not run, since there is no tensorflow_model_server on PATH")
                continue
            models = shutil.copytree(lines, scratch / backend)
            assert commands.run(models, "promote", "line", 3) == 0  # it points the config at the copy
            drill_backend(backend, models)


if __name__ == "__main__":
    main()
