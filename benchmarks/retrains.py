"""How often the gate releases a worse version, or holds back a good one.

    python -m benchmarks.retrains

Each kind of generated table is trained, and then trained again in each of several ways. The truth about the two
versions comes from the rows that they would meet in use, which neither the training nor the gate sees.
"""

import argparse
import re
import shutil
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import fitserve
from tests.support import generated
from tests.support.generated import take

WORSE, AS_GOOD = 1.25, 1.05
LAYERS = [32]


def retrains(table: dict, first: dict, random: np.random.Generator) -> Iterator[tuple[str, dict, dict]]:
    """What changed, the new table, and its options. The released version learnt from `first`, the start of `table`."""
    rows = len(table["y"])
    yield "more rows", table, {}
    yield "another seed", first, {"seed": 1}
    yield "no hidden layer", table, {"layers": []}
    yield "the same rows, no hidden layer", first, {"layers": []}
    yield "only the last rows", take(table, slice(-rows // 12, None)), {}
    yield (
        "spoilt targets",
        table | {"y": np.where(random.random(rows) < 0.5, random.permutation(table["y"]), table["y"])},
        {},
    )
    if "b" in table:
        yield "a shuffled column", first | {"b": random.permutation(first["b"])}, {}


def verdicts(kind, seed: int, only: str, folder: Path) -> Iterator[tuple[str, float, tuple[str, ...]]]:
    """What changed, the new version's true error over the released one's, and the gate's objections to it."""
    random = np.random.default_rng(seed)
    table, use = kind(random)
    first = take(table, slice(len(table["y"]) * 4 // 5))

    def train(rows: dict, models: Path, **options) -> tuple[float, tuple[str, ...]]:
        path = generated.write(folder / "table.csv", rows)
        trained = fitserve.train(
            path, target="y", models=models, quiet=True, **{"layers": LAYERS, "horizon": 0} | options
        )
        return generated.rmse(generated.answers(models, trained, use), use), trained.objections

    old, objections = train(first, folder / "released")
    for change, rows, options in () if objections else retrains(table, first, random):
        if not re.search(only, change):
            continue
        new, objections = train(rows, shutil.copytree(folder / "released", folder / change), **options)
        yield change, new / old, objections


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--only", default="", help="the changes whose names match this expression")
    parser.add_argument("--kinds", nargs="+", help="only these kinds of table")
    arguments = parser.parse_args()
    counts: Counter[tuple[str, bool]] = Counter()
    for seed in arguments.seeds:
        for kind in [each for each in generated.KINDS if each.__name__ in (arguments.kinds or [each.__name__])]:
            with tempfile.TemporaryDirectory() as scratch:
                for change, ratio, objections in verdicts(kind, seed, arguments.only, Path(scratch)):
                    truth = "25% worse" if ratio >= WORSE else "as good" if ratio <= AS_GOOD else "in between"
                    counts[truth, not objections] += 1
                    verdict = f"held back: {objections[0]}" if objections else "released"
                    print(f"{kind.__name__:18}{change:32}{ratio:5.2f}  {verdict}", flush=True)
    for truth in ("25% worse", "in between", "as good"):
        print(f"Truly {truth}: {counts[truth, True]} released, {counts[truth, False]} held back")


if __name__ == "__main__":
    main()
