"""Writing the recorded rows that have outcomes, as a table to train on."""

import codecs
import csv
import gzip
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, cast

from fitserve_core.errors import InputError
from fitserve_core.files import output_file
from fitserve_core.records.database import identifier, input_text, json_lines, write_parquet
from fitserve_core.records.join import Join
from fitserve_core.tables.reading.cells import clean
from fitserve_core.tables.writing.csv import as_text

_ENDINGS = ".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet"
_TYPES = {"number": "DOUBLE", "boolean": "BOOLEAN"}


def check_name(out: Path) -> None:
    """Raise InputError unless `write_joined` can write a file of this name."""
    if not out.name.lower().endswith(_ENDINGS) or out.is_dir():
        raise InputError(f"Give {out.name} a name that ends in .csv, .tsv, .csv.gz or .parquet.")


def write_joined(joins: Sequence[Join], out: Path) -> int:
    """Write each row that has an outcome for any target, in the order of the requests, to a private file.

    `joins` has one for each target. Returns the count of the rows.
    """
    join, card = joins[0], joins[0].card
    inputs = {
        column.name: f"TRY_CAST({input_text(column.name)} AS {_TYPES.get(column.kind, 'VARCHAR')})"
        for column in card.columns
    }
    targets = {each.target.name: each.schema for each in joins}
    targets |= {card.weight: "weight"} if card.weight and any(each.is_weighted for each in joins) else {}
    key = card.key or "id"
    cells = ({} if key in (*inputs, *targets) or card.forecast else {key: "key"}) | inputs | targets
    for each in joins:
        _gather(each)
    _side_by_side(joins)
    selected = ", ".join(f"{cell} AS {identifier(name)}" for name, cell in cells.items())
    query = f"SELECT {selected} FROM whole ORDER BY whole.time, whole.request_id, whole.row"
    with output_file(out, private=True) as file:
        if out.suffix.lower() == ".parquet":
            write_parquet(join.database, query, file)
        else:
            _write_text(join, query, list(cells), out.name.lower(), file)
    return int(join.database.execute("SELECT count(*) FROM whole").fetchall()[0][0])


def _gather(join: Join) -> None:
    """Create the table `joined`, of the served records that have outcomes, with their inputs."""
    columns = {"key": "VARCHAR", "time": "TIMESTAMP", "request_id": "VARCHAR", "row": "INTEGER", "inputs": "JSON"}
    named = ", ".join(map(identifier, columns))
    declared = ", ".join(f"{identifier(name)} {kind}" for name, kind in columns.items())
    join.database.execute(f"CREATE TABLE answered (id UBIGINT, {declared})")
    join.read(
        lambda files: (
            f"""INSERT INTO answered SELECT {join.id} AS id, {named}
                FROM {json_lines(files, columns | {"shadow": "BOOLEAN"})} WHERE NOT shadow ORDER BY id"""
        ),
        join.records,
    )
    join.database.execute(f"CREATE TABLE joined AS {join.labelled('answered', 'false')}")
    for each in join.slices(width=len(join.card.columns) // 4):
        join.database.execute(f"INSERT INTO joined {join.labelled('answered', each)}")


def _side_by_side(joins: Sequence[Join]) -> None:
    """Create the view `whole`, with a row for each record and, under its schema's name, each target's true value."""
    parts = (f"SELECT * EXCLUDE (actual), actual AS {each.schema} FROM {each.schema}.joined" for each in joins)
    query = " UNION ALL BY NAME ".join(parts)
    if joins[1:]:
        others = ", ".join(
            f"any_value({name}) AS {name}" for name in ("inputs", "weight", *(each.schema for each in joins))
        )
        query = f'SELECT key, time, request_id, "row", {others} FROM ({query}) GROUP BY ALL'
    joins[0].database.execute(f"CREATE VIEW whole AS {query}")


def _write_text(join: Join, query: str, header: list[str], name: str, file: BinaryIO) -> None:
    """Callers wrote these cells, so none may run as a spreadsheet formula, even one that training has learnt."""

    def spelt(cell: str | float | bool | None) -> str:
        if isinstance(cell, str):
            return as_text(cell)
        return "" if cell is None else clean(cell).lower()

    with ExitStack() as stack:
        if name.endswith(".gz"):
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, file)))
        writer = csv.writer(codecs.getwriter("utf-8")(file), "excel-tab" if ".tsv" in name[-7:] else "excel")
        writer.writerow(map(as_text, header))
        found = join.database.execute(query)
        while rows := found.fetchmany(2048):
            writer.writerows(map(spelt, row) for row in rows)
