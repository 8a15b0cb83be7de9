"""python -m benchmarks.speed: race the servers, and print the tables of docs/speed.md.

It needs Linux, two cores, wrk, h2load and GNU time. It includes tensorflow_model_server if that is on PATH.
"""

import argparse
import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import contenders, footprint, interfaces, race, ratios, report, singles, workloads
from tests.support import servers

PARTS = ("race", "interfaces", "singles", "footprint")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--short", action="store_true", help="race only the cases of the table of ratios")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=2, help="for each case in each round")
    parser.add_argument("--classes", type=Path, help="a CSV file for `churn`: names in lower case, the class last")
    parser.add_argument("--out", type=Path, default=Path("build/speed"), help="the folder for the figures and the plot")
    options = parser.parse_args()
    if missing := [tool for tool in ("wrk", "h2load", "time") if not shutil.which(tool)]:
        parser.error(f"install {' and '.join(missing)} first")
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")

    with tempfile.TemporaryDirectory() as scratch:
        results = measure(Path(scratch), options)
    options.out.mkdir(parents=True, exist_ok=True)
    (options.out / "speed.json").write_text(json.dumps(results))
    if "runs" in results:
        report.plot(results, options.out / "speed.png")
    print(report.markdown(results))


def measure(scratch, options):
    models, tables, results = scratch / "models", workloads.tables(scratch, options.classes), {}
    stores = {"now": models, "release": scratch / "release"}
    workloads.train(servers.FITSERVE, tables, models)
    workloads.train(contenders.release_command(), tables, stores["release"])
    if "race" in options.parts:
        with ExitStack() as running:
            with contenders.on_server_core():
                field = [*contenders.start_ours(models, running), *contenders.start_peers(models, tables, running)]
                field += contenders.start_release(stores["release"], running)
            wanted = ratios.cases() if options.short else None
            results["runs"] = list(race.run(field, models, options.rounds, options.seconds, wanted))
    if "interfaces" in options.parts:
        results["interfaces"] = interfaces.measure(scratch, tables, stores)
    if "singles" in options.parts:
        results |= singles.measure(models, options.rounds)
    if "footprint" in options.parts:
        results["footprint"] = footprint.compare(scratch, tables, stores, options.rounds)
    return results


if __name__ == "__main__":
    main()
