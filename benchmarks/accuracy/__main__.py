"""Our stated error, test error and coverage, beside the test errors of other learners.

    python -m benchmarks.accuracy FOLDER... [--only TABLE...] [--peers linear boosting lightgbm catboost realmlp]

Each FOLDER holds a folder for each table, with `train.csv` and `test.csv`, or with `all.csv` and a `splits.json` that
lists each split's test rows from 0. The target is the last column, unless a JSON file in FOLDER says otherwise:
{TABLE: {"target": COLUMN}}. There the peers also learn of an "id", a "group", a list of "text" columns and a list that
is "dropped_for_baselines". A "metric" of "log loss" says that whole numbers are classes, and "peers" holds errors that
were measured earlier. The last three peers need `pip install lightgbm catboost pytabkit`.

"Blanked" and "Unseen" are the lowest coverage with each of the three most important columns in turn left empty, or set
to a new value if it is a category. "Networks" is 1 where a distilled student is served.

To compare with another commit, copy `benchmarks/` into its checkout and run this there with `--keep DIR`. Then run it
here with `--before DIR`.
"""

import argparse
import json
import warnings
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

from benchmarks.accuracy import peers, tables

OURS = "fitserve"
Results = dict[str, dict[str, Any]]
"""For one table, by learner."""


def measure(folder: Path, learner: str, at_random: bool, stores: Path | None) -> dict[str, Any]:
    """The mean over the table's splits."""
    if learner == OURS:
        from benchmarks.accuracy import ours  # the peers can run where fitserve is not installed

        runs = [ours.measure(task, at_random, stores and stores / folder.name) for task in tables.tasks(folder)]
    else:
        runs = [peers.measure(task, learner) for task in tables.tasks(folder)]
    return {key: value if isinstance(value, str) else fmean(run[key] for run in runs) for key, value in runs[0].items()}


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def print_table(measured: dict[str, Results], others: list[str]) -> None:
    shares = "coverage", "blanked", "unseen"
    header = ["Table", "Held out", "Stated", "Test over stated", *map(str.title, shares), "Width", "Networks"]
    print("", *header, OURS, *others, "\n" + "|---" * (len(header) + 1 + len(others)) + "|", sep=" | ")
    for name, results in measured.items():
        ours = results[OURS]
        errors = [f"{figure(results[each]['error'])} ({results[each]['seconds']:.0f} s)" for each in (OURS, *others)]
        stated = ours["held out"], figure(ours["stated"]), f"{ours['error'] / ours['stated']:.2f}"
        intervals = [f"{ours[each]:.0%}" if each in ours else "" for each in shares]
        sizes = [figure(ours[each]) if each in ours else "" for each in ("width", "networks")]
        print("", name, *stated, *intervals, *sizes, *errors, "", sep=" | ")
    print("\nIn brackets: the CPU time of training.")


def print_ratios(what: str, ours: Results, key: str, theirs: dict[str, float]) -> None:
    """Summarise our figure `key` over `theirs`, on the tables that have both."""
    if ratios := {name: each[key] / theirs[name] for name, each in ours.items() if name in theirs}:
        worst = max(ratios, key=ratios.__getitem__)
        print(
            f"{what}, on {len(ratios)} tables: geometric mean {geometric_mean(ratios.values()):.3f}, "
            f"median {median(ratios.values()):.3f}, from {min(ratios.values()):.3f} to {ratios[worst]:.3f} ({worst})"
        )


def print_summary(measured: dict[str, Results], recorded: dict[str, dict[str, float]], before: Results) -> None:
    """`recorded` has each table's errors by peer, and `before` its result at another commit."""
    ours = {name: results[OURS] for name, results in measured.items()}
    print_ratios("Test over stated", ours, "error", {name: each["stated"] for name, each in ours.items()})
    within = sum(0.75 <= each["error"] / each["stated"] <= 1.33 for each in ours.values())
    print(f"Within 0.75 to 1.33: {within} of {len(ours)}")
    print(f"One network is served for {sum(each.get('networks') == 1 for each in ours.values())} of {len(ours)}")

    errors = {
        name: recorded[name] | {peer: each["error"] for peer, each in results.items() if peer != OURS}
        for name, results in measured.items()
    }
    for peer in sorted({peer for each in errors.values() for peer in each}):
        theirs = {name: each[peer] for name, each in errors.items() if peer in each}
        print_ratios(f"Our error over {peer}", ours, "error", theirs)
    best = {name: min(each.values()) for name, each in errors.items() if each}
    print_ratios("Our error over the best peer", ours, "error", best)
    for what, key in ("error", "error"), ("CPU time", "seconds"):
        print_ratios(f"Our {what} over that before", ours, key, {name: each[key] for name, each in before.items()})
    for name in (name for name, each in ours.items() if each["objections"]):
        print(f"The gate held {name} back: {ours[name]['objections']}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--only", nargs="+", metavar="TABLE")
    parser.add_argument("--stores", type=Path, help="a folder that keeps each table's first trained model")
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=["linear", "boosting"])
    parser.add_argument(
        "--random",
        nargs="*",
        default=[],
        metavar="TABLE",
        help="tables whose test rows are random, though they have dates",
    )
    parser.add_argument(
        "--keep", type=Path, help="a folder that keeps each result, so that a long run can be taken up again"
    )
    parser.add_argument("--before", type=Path, help="the folder of --keep from a run at another commit")
    parser.add_argument("--peers-only", action="store_true", help="only fill the folder of --keep")
    arguments = parser.parse_args()
    found = [each for root in arguments.folders for each in tables.find(root)]
    folders = [each for each in found if each.name in (arguments.only or [each.name])]
    if not folders:
        parser.error("there is no such folder with train.csv or splits.json")
    warnings.simplefilter("ignore")

    def result(folder: Path, learner: str) -> Any:
        kept = arguments.keep and arguments.keep / f"{folder.name}.{learner}.json"
        if kept and kept.exists():
            return json.loads(kept.read_text())
        measured = measure(folder, learner, folder.name in arguments.random, arguments.stores)
        if kept:
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(json.dumps(measured))
        return measured

    learners = [OURS] * (not arguments.peers_only) + arguments.peers
    measured = {folder.name: {learner: result(folder, learner) for learner in learners} for folder in folders}
    if not arguments.peers_only:
        recorded = {each.name: tables.facts_of(each).get("peers", {}) for each in folders}
        earlier = arguments.before.glob(f"*.{OURS}.json") if arguments.before else ()
        before = {path.name.removesuffix(f".{OURS}.json"): json.loads(path.read_text()) for path in earlier}
        print_table(measured, arguments.peers)
        print_summary(measured, recorded, before)


if __name__ == "__main__":
    main()
