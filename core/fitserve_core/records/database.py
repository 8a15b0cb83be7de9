"""A DuckDB for one command: on disk in a private folder, and within a fixed amount of memory."""

import glob
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from fitserve_core.errors import SetupError

Database = duckdb.DuckDBPyConnection


@contextmanager
def scratch_database() -> Iterator[Database]:
    settings: dict[str, str | bool | int | float | list[str]] = {
        "memory_limit": "480MiB",
        "threads": min(os.cpu_count() or 1, 4),
        "autoinstall_known_extensions": False,
    }
    with tempfile.TemporaryDirectory(prefix="fitserve-") as folder:
        try:
            with duckdb.connect(Path(folder, "join.duckdb"), config=settings) as database:
                database.execute("SET enable_progress_bar = false")
                yield database
        except duckdb.OperationalError as error:
            raise SetupError(f"the records could not be joined: {str(error).splitlines()[0]}") from None


def json_lines(files: Sequence[Path], columns: dict[str, str]) -> str:
    """SQL for these columns of the files. The half line that a writer is still at has nulls."""
    paths = ", ".join(literal(glob.escape(str(path.absolute()))) for path in files)
    types = ", ".join(f"{literal(name)}: {literal(kind)}" for name, kind in columns.items())
    return f"read_ndjson([{paths}], columns = {{{types}}}, ignore_errors = true, hive_partitioning = false)"


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def identifier(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
