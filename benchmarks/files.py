"""Peak memory and CPU time of `fitserve predict --local` on large files, and on small ones that unpack to large ones.

    python benchmarks/files.py [--models STORE] [PART OF A CASE'S NAME]
    python benchmarks/files.py --peers PYTHON [--table FILE --target COLUMN --name MODEL --ignore COLUMN]

The store needs a released `houses`: fitserve train examples/houses.csv --target price

With --peers, it scores 1,000,000 rows drawn from the table on one core, as Parquet and as CSV, and so does each of
pandas_scripts.py. PYTHON needs pandas, pyarrow, lightgbm, catboost and scikit-learn. Times include starting up.
"""

import argparse
import gzip
import multiprocessing
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

HOUSES = Path(__file__).parents[1] / "examples/houses.csv"
SCRIPTS = Path(__file__).with_name("pandas_scripts.py")
FITSERVE = sys.executable, "-m", "fitserve"


def drawn(table: Path, rows: int) -> Any:
    """Rows of a table, drawn with replacement. Each gets a new id and new fractions, so that few cells repeat."""
    import numpy as np
    import pandas

    frame = pandas.read_csv(table).sample(rows, replace=True, random_state=0, ignore_index=True)
    random = np.random.default_rng(0)
    for name in frame.select_dtypes(float):
        frame[name] = (frame[name] * random.uniform(0.99, 1.01, rows)).round(4)
    return frame.assign(id="H" + frame.index.astype(str))


def houses(rows: int) -> Any:
    return drawn(HOUSES, rows)


def plain(rows: int, path: Path, table: Path = HOUSES) -> None:
    frame = drawn(table, rows)
    {".csv": frame.to_csv, ".parquet": frame.to_parquet, ".xlsx": frame.to_excel}[path.suffix](path, index=False)


def repeated_cell(path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    table = pyarrow.Table.from_pandas(houses(3000))
    long = pyarrow.DictionaryArray.from_arrays(pyarrow.array([0] * len(table)), ["x" * 1_000_000])
    pyarrow.parquet.write_table(table.append_column("unused", long), path, compression="zstd", store_schema=False)


def shared_strings(path: Path) -> None:
    plain(100, path)
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as book,
        book.open("xl/sharedStrings.xml", "w", force_zip64=True) as part,
    ):
        for _ in range(3000):
            part.write((b"<si><t>" + b"x" * 9984 + b"</t></si>") * 100)


def last_row(path: Path) -> None:
    import openpyxl

    plain(100, path)
    book = openpyxl.load_workbook(path)
    book.active.cell(1_048_576, 1).number_format = "0.0"
    book.save(path)


def packed_zeros(path: Path) -> None:
    path.write_bytes(gzip.compress(b"0" * 10**7) * 300)


def many_cells(path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    group = pyarrow.table({name: pyarrow.nulls(10**7, pyarrow.bool_()) for name in ("a", "b", "price")})
    with pyarrow.parquet.ParquetWriter(path, group.schema) as writer:
        for _ in range(10):
            writer.write_table(group, 10**7)


# The file, how to make it, and the format to score it into. Without one, it is trained on.
CASES: dict[str, tuple[Callable[[Path], None], str | None]] = {
    "100,000 rows.csv": (partial(plain, 100_000), ".csv"),
    "1,000,000 rows.csv": (partial(plain, 1_000_000), ".csv"),
    "100,000 rows.parquet": (partial(plain, 100_000), ".parquet"),
    "1,000,000 rows.parquet": (partial(plain, 1_000_000), ".parquet"),
    "100,000 rows.xlsx": (partial(plain, 100_000), ".csv"),
    "a 1 MB cell in 3,000 rows.parquet": (repeated_cell, ".parquet"),
    "3 GB of shared strings.xlsx": (shared_strings, ".csv"),
    "a format in row 1,048,576.xlsx": (last_row, ".csv"),
    "3 GB of zeros.csv.gz": (packed_zeros, ".csv"),
    "300,000,000 cells.parquet": (many_cells, None),
}


class Usage(NamedTuple):
    mib: float
    seconds: float
    outcome: str
    has_failed: bool


def measure(*command: object) -> Usage:
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout
    outcome = ["", *process.stdout.read().splitlines()][-1]
    _, status, usage = os.wait4(process.pid, 0)
    return Usage(usage.ru_maxrss / 1024, usage.ru_utime + usage.ru_stime, outcome, status != 0)


def make_apart(make: Callable[[Path], None], path: Path) -> None:
    """A child starts with its parent's peak memory, so the parent must stay small."""
    maker = multiprocessing.Process(target=make, args=[path])
    maker.start()
    maker.join()


def run_cases(options: argparse.Namespace) -> None:
    for name in (name for name in CASES if options.only in name):
        make, out = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            make_apart(make, path := Path(folder, name))
            if out:
                files = "--file", path, "--out", Path(folder, f"scored{out}")
                used = measure(*FITSERVE, "predict", "houses", "--local", "--models", options.models, *files)
            else:
                used = measure(*FITSERVE, "train", path, "--target", "price", "--models", Path(folder, "models"))
            size = f"{path.stat().st_size / 1000:,.0f} kB"
            print(f"| {name} | {size} | {used.mib:,.0f} MiB | {used.seconds:.1f} s | {used.outcome} |", flush=True)


def compare_with_peers(options: argparse.Namespace, folder: Path) -> None:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for library in options.libraries:
        fit = "fit", library, options.table, options.target, folder / library, options.ignore
        subprocess.run([options.peers, SCRIPTS, *fit], check=True)
    for suffix in (".parquet", ".csv"):
        path, out = folder / f"rows{suffix}", folder / f"scored{suffix}"
        make_apart(partial(plain, options.rows, table=options.table), path)
        files = "--file", path, "--out", out
        commands = {"fitserve": (*FITSERVE, "predict", options.name, "--local", "--models", options.models, *files)}
        commands |= {each: (options.peers, SCRIPTS, "score", folder / each, path, out) for each in options.libraries}
        runs = [{name: measure(*command) for name, command in commands.items()} for _ in range(options.repeats)]
        best = {name: min((run[name] for run in runs), key=lambda used: used.seconds) for name in commands}
        for name, used in best.items():
            if used.has_failed:
                sys.exit(f"{name} failed: {used.outcome}")
            ratio = used.seconds / best["fitserve"].seconds
            print(f"| {suffix} | {name} | {used.mib:,.0f} MiB | {used.seconds:.1f} s | {ratio:.2f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", default="models")
    parser.add_argument("only", nargs="?", default="", help="a part of the names of the cases to run")
    parser.add_argument("--peers", metavar="PYTHON", help="compare with the pandas scripts, run by this Python")
    parser.add_argument("--libraries", nargs="+", default=["lightgbm", "catboost", "scikit-learn"])
    parser.add_argument("--table", type=Path, default=HOUSES, help="the CSV file that the model was trained on")
    parser.add_argument("--name", default="houses")
    parser.add_argument("--target", default="price")
    parser.add_argument("--ignore", default="id", help="the table's column of ids")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3, help="the best of so many runs counts")
    options = parser.parse_args()
    if options.peers:
        with tempfile.TemporaryDirectory() as folder:
            compare_with_peers(options, Path(folder))
    else:
        run_cases(options)


if __name__ == "__main__":
    main()
