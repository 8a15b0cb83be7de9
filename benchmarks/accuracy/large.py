"""The time and memory of training on a large table: made-up orders, and the hours until each was delivered.

python -m benchmarks.accuracy.large [ROWS]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

CATEGORIES = {"region": 12, "product": 400, "channel": 4, "carrier": 7, "payment": 5, "warehouse": 25}
AMOUNTS = "weight_kg", "distance_km", "price", "discount", "volume_l", "rating", "temperature"
COUNTS = "items", "age", "stock"


def orders(rows: int) -> pd.DataFrame:
    """An id, a date, eight categories, ten skewed numbers with gaps, and a target whose noise is 3.2 hours."""
    random = np.random.default_rng(0)
    day = np.sort(random.integers(3 * 365, size=rows))
    table = {"order_id": [f"A{row:07}" for row in range(rows)], "ordered": np.datetime64("2022-01-01") + day}
    delay = 0.3 * np.sin(2 * np.pi * day / 365) + day / 2000 + random.normal(0, 0.4, rows)
    for name, count in CATEGORIES.items():
        shares = 1 / np.arange(1, count + 1)
        codes = random.choice(count, rows, p=shares / shares.sum())
        table[name] = np.char.add(f"{name} ", codes.astype(str))
        delay += random.normal(0, 0.3, count)[codes]
    is_gift, is_member = random.random((2, rows)) < 0.3
    table |= {"gift": np.where(is_gift, "yes", "no"), "member": np.where(is_member, "yes", "no")}
    x = random.normal(size=(len(AMOUNTS + COUNTS), rows))
    for name, values in zip(AMOUNTS + COUNTS, np.exp(3 + 0.6 * x), strict=True):
        table[name] = np.where(random.random(rows) < 0.02, np.nan, values.round(2 * (name in AMOUNTS)))
    delay += 0.5 * x[0] + 0.4 * np.tanh(x[1] * x[2]) + 0.3 * np.abs(x[3]) + 0.2 * (is_gift + x[4] * is_member)
    return pd.DataFrame(table | {"hours": (48 + 8 * delay).round(1)})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", type=int, nargs="?", default=300_000)
    with tempfile.TemporaryDirectory() as scratch:
        orders(parser.parse_args().rows).to_csv(Path(scratch, "orders.csv"), index=False)
        start = time.monotonic()
        command = [sys.executable, "-m", "fitserve", "train", "orders.csv", "--target", "hours", "--models", "models"]
        subprocess.run(command, cwd=scratch, check=True)
        seconds, used = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    gigabytes = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    print(f"{seconds:.0f} s, {used.ru_utime + used.ru_stime:.0f} CPU seconds, {gigabytes:.1f} GB at the peak")


if __name__ == "__main__":
    main()
