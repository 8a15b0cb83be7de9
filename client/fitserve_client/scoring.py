"""Scoring a file of any length: chunk by chunk, into a new file that appears whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from fitserve_core.errors import InputError
from fitserve_core.model.card import Card, Reading
from fitserve_core.rows import Batch, schema_for
from fitserve_core.rows.batches import Batcher, wanted_columns
from fitserve_core.rows.scored import ScoredWriter
from fitserve_core.tabular.cells import quote, quote_all
from fitserve_core.tabular.chunks import Skipped
from fitserve_core.tabular.files import file_source

_MOST_NOTICES = 10
_OTHER_FORMATS = {".xlsx", ".xlsm", ".xls", ".ods", ".parquet", ".json", ".gz", ".zip"}


class Scored(NamedTuple):
    rows: int
    notices: list[str]


def score_file(
    card: Card,
    predict: Callable[[Batch], Any],
    source: Path,
    out: Path,
    *,
    overrides: Reading,
    sheet: str | None,
    progress: Callable[[float], None],
) -> Scored:
    """`predict` gives the schema's predictions for a batch. `progress` gets the share that is done."""
    names = [column.name for column in wanted_columns(card)]
    opened = file_source(source, names, encoding=overrides.encoding, sheet=sheet, trained=card.reading)
    batcher = Batcher(card, schema_for(card), opened, overrides, strict=False)
    chunks = batcher.table.chunks()
    first = next(chunks)
    if not first.rows:
        raise InputError(f"{opened.name} has a header but no rows")

    delimiter = "\t" if out.suffix.lower() == ".tsv" else opened.delimiter or ","
    decimal = batcher.decimal_mark(first) if opened.delimiter else "."
    # Excel reads UTF-8 only after a byte-order mark, and files in other encodings mostly come from it.
    encoding = "utf-8" if opened.encoding in ("utf-8", None) else "utf-8-sig"
    rows, skipped = 0, Skipped()
    with _new_file(out, source, encoding) as file:
        writer = ScoredWriter(card, batcher.table, file, delimiter, decimal)
        for chunk in chain([first], chunks):
            batch = batcher.read(chunk)
            with batcher.naming_lines(chunk):
                writer.write(chunk, predict(batch))
            rows += len(chunk.rows)
            skipped.add(chunk.asides)
            progress(opened.done)
    progress(1.0)
    return Scored(rows, _notices(batcher, writer, skipped))


def _notices(batcher: Batcher, writer: ScoredWriter, skipped: Skipped) -> list[str]:
    table, notices = batcher.table, []
    if not (table.source.encoding or "utf").startswith("utf"):
        notices.append(f"Read as {table.source.encoding}. If letters look wrong, name the encoding with --encoding.")
    if table.has_title:
        notices.append(f"The header is on line {table.header_line}; the lines above it are not copied.")
    if any(name != used for name, used in writer.added.items()):
        notices.append(f"The usual names were taken, so the new columns are {quote_all(list(writer.added.values()))}.")
    notices += [f"Copied without a prediction: {phrase}." for phrase in skipped.phrases()]
    notices += [f"In {quote(str(unit.field))}, {unit.message}." for unit in batcher.dropped_units()]
    unusual = batcher.summary()
    rest = [f"{len(unusual) - _MOST_NOTICES} more columns have such values."] if unusual[_MOST_NOTICES:] else []
    return notices + unusual[:_MOST_NOTICES] + rest


@contextmanager
def _new_file(out: Path, source: Path, encoding: str) -> Iterator[TextIO]:
    """A hidden draft that takes the place of `out` once it is complete."""
    if out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"The scored table is CSV, so give {out.name} a name that ends in .csv or .tsv.")
    try:
        if out.exists() and not out.is_file():
            raise InputError(f"{out} is not a regular file. Name a file for the scored table.")
        if out.exists() and out.samefile(source):
            raise InputError(f"{out} is the file to score. Give the scored table another name.")
        target = Path(os.path.realpath(out))
        draft = target.with_name(f".scored-{secrets.token_hex(8)}.draft")
        try:
            with draft.open("x", encoding=encoding, newline="") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be written: {error.strerror}") from None
