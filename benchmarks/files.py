"""Peak memory and CPU time of `fitserve predict --local` on large files, and on small ones that unpack to large ones.

    python benchmarks/files.py [--models STORE]

The store needs a released `houses`: fitserve train examples/houses.csv --target price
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
from typing import Any

HOUSES = Path(__file__).parents[1] / "examples/houses.csv"


def houses(rows: int) -> Any:
    """The example table over and over, with a new id and area in each row."""
    import numpy as np
    import pandas

    frame = pandas.read_csv(HOUSES).sample(rows, replace=True, random_state=0, ignore_index=True)
    areas = frame.area_m2 + np.random.default_rng(0).random(rows).round(4)
    return frame.assign(id="H" + frame.index.astype(str), area_m2=areas)


def plain(rows: int, path: Path) -> None:
    frame = houses(rows)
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


def measure(*arguments: object) -> str:
    command = [sys.executable, "-m", "fitserve", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert process.stdout
    outcome = process.stdout.read().splitlines()[-1]
    usage = os.wait4(process.pid, 0)[2]
    return f"{usage.ru_maxrss / 1024:,.0f} MiB | {usage.ru_utime + usage.ru_stime:.1f} s | {outcome}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="models")
    parser.add_argument("only", nargs="?", default="", help="a part of the names of the cases to run")
    options = parser.parse_args()
    for name in (name for name in CASES if options.only in name):
        make, out = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            # A child starts with its parent's peak, so the parent must stay small.
            maker = multiprocessing.Process(target=make, args=[path := Path(folder, name)])
            maker.start()
            maker.join()
            if out:
                files = "--file", path, "--out", Path(folder, f"scored{out}")
                figures = measure("predict", "houses", "--local", "--models", options.models, *files)
            else:
                figures = measure("train", path, "--target", "price", "--models", Path(folder, "models"))
            print(f"| {name} | {path.stat().st_size / 1000:,.0f} kB | {figures} |", flush=True)


if __name__ == "__main__":
    main()
