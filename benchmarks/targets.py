"""One model of several targets beside a model of each, and whole-number weights beside repeated rows.

    python -m benchmarks.targets five
    python -m benchmarks.targets weights
    python -m benchmarks.targets ENB2012_data.xlsx Y1 Y2

A generated table's errors are measured on fresh rows, and a file's are the cross-validated ones that training states.
Time is the CPU time of `fitserve train`, from its start to its end.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fitserve
from fitserve_core.store import Store
from tests.support import servers

ROWS, FRESH_ROWS = 3000, 20_000


def five_targets(random: np.random.Generator, rows: int) -> pd.DataFrame:
    """Three numbers and two classes. They share two hidden factors, and each has an effect and a noise of its own."""
    x, plant = random.uniform(-1, 1, (10, rows)).round(3), random.integers(4, size=rows)
    heat, wear = np.sin(3 * x[0]) + x[1] * x[2], x[3] ** 2 + 0.5 * x[4] + 0.3 * plant
    grades = 3 * np.array([heat, wear - 1, x[8], x[9] * x[0]]) + random.gumbel(size=(4, rows))
    targets = {
        "energy": 50 + 10 * heat + 5 * abs(x[5]) + random.normal(0, 1, rows),
        "delay": 3 * wear + 2 * x[6] + random.normal(0, 3, rows),
        "cost": 100 * np.exp(0.4 * heat + 0.4 * wear + 0.3 * x[7] + random.normal(0, 0.15, rows)),
        "failed": np.where(2 * wear - heat + 2 * x[5] * x[6] + random.logistic(size=rows) > 3, "yes", "no"),
        "grade": np.array(["A", "B", "C", "D"])[grades.argmax(axis=0)],
    }
    inputs = {f"x{at}": each for at, each in enumerate(x)} | {"plant": np.array(["N", "E", "S", "W"])[plant]}
    return pd.DataFrame(inputs | targets).round(3)


def train(folder: Path, name: str, table: Path, *options: str) -> float:
    """Train a model into the store in `folder`, and return the CPU seconds that it took."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = servers.fitserve("train", table, "--name", name, "--models", folder / "models", *options)
    assert done.returncode == 0, done.stdout + done.stderr
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def errors(folder: Path, name: str, fresh: pd.DataFrame | None) -> dict[str, float]:
    """Each target's error on the `fresh` rows, or else as its card states it."""
    if fresh is None:
        return {target: card.score.error for target, card in Store(folder / "models").card(name, 1).by_target().items()}
    found = fitserve.evaluate(name, fresh, models=folder / "models")
    return {each.target: each.versions[0].error for each in (found, *found.other_targets)}


def compare_targets(folder: Path, table: Path, targets: list[str], fresh: pd.DataFrame | None) -> None:
    together = train(folder, "all", table, *(f"--target={each}" for each in targets))
    joint, apart = errors(folder, "all", fresh), 0.0
    for at, target in enumerate(targets):
        ignored = (f"--ignore={each}" for each in targets if each != target)
        apart += train(folder, f"own{at}", table, f"--target={target}", *ignored)
        own = errors(folder, f"own{at}", fresh)[target]
        print(f"{target}: {joint[target]:.4g} together, {own:.4g} alone, {joint[target] / own - 1:+.1%}", flush=True)
    print(f"CPU seconds: {together:.1f} together, {apart:.1f} apart, a share of {together / apart:.0%}")


def compare_weights(folder: Path, random: np.random.Generator) -> None:
    """The weights favour the rows of high cost, so a fit that ignored them would be far off."""
    table, fresh = (
        five_targets(random, rows).drop(columns=["energy", "delay", "grade"]) for rows in (1000, FRESH_ROWS)
    )
    for each in (table, fresh):
        each["n"] = 1 + random.poisson(np.where(each["failed"] == "yes", 3, 0) + (each["cost"] / 150) ** 2)
    table.to_csv(folder / "weighted.csv", index=False)
    table, fresh = (each.loc[each.index.repeat(each["n"])] for each in (table, fresh))
    table.drop(columns="n").to_csv(folder / "repeated.csv", index=False)
    for name, options in (("weighted", ["--weight=n"]), ("repeated", [])):
        train(folder, name, folder / f"{name}.csv", "--target=cost", "--target=failed", *options)
        found = fitserve.evaluate(name, fresh.assign(n=1), models=folder / "models")
        cards = Store(folder / "models").card(name, 1).by_target()
        for each in (found, *found.other_targets):
            score, used = cards[each.target].score, each.versions[0]
            print(
                f"{name}, {each.target}: stated {score.error:.4g} ± {score.standard_error:.2g}, constant "
                f"{score.constant:.4g}, linear {score.linear:.4g}; on fresh rows {used.error:.4g}, "
                f"with {used.coverage or used.accuracy:.1%} in the interval or labelled rightly"
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("table", help="five, weights, or a file")
    parser.add_argument("targets", nargs="*", help="a file's targets")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    random = np.random.default_rng(arguments.seed)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.table == "weights":
            compare_weights(folder, random)
        elif arguments.table == "five":
            table = five_targets(random, ROWS)
            table.to_csv(folder / "five.csv", index=False)
            compare_targets(folder, folder / "five.csv", list(table)[-5:], five_targets(random, FRESH_ROWS))
        else:
            compare_targets(folder, Path(arguments.table), arguments.targets, None)


if __name__ == "__main__":
    main()
