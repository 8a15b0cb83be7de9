"""Batch scoring of a file or a DataFrame of any length, one chunk of rows at a time."""

import gzip
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from msgspec.structs import replace

from fitserve_client.prediction import FrameInfo, Prediction
from fitserve_client.predictor import Predictor, Results
from fitserve_core.errors import Detail, InputError
from fitserve_core.evaluation.explaining import reason_columns
from fitserve_core.files import output_file
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Reading
from fitserve_core.rows.added import added_columns
from fitserve_core.rows.batches import ChunkReader, wanted_names
from fitserve_core.rows.notices import Notice, NoticeSummary, in_words
from fitserve_core.tables.reading.advice import without_options
from fitserve_core.tables.reading.cells import quote, quote_all
from fitserve_core.tables.reading.chunks import Chunk, SkipSummary, Table
from fitserve_core.tables.reading.files import file_source
from fitserve_core.tables.reading.frames import FrameSource
from fitserve_core.tables.reading.source import Source
from fitserve_core.tables.reading.text import is_unicode
from fitserve_core.tables.writing.csv import CsvWriter
from fitserve_core.tables.writing.writer import Writer

_MOST_NOTICES = 10
_OTHER_FORMATS = {".xlsm", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".zip", ".bz2", ".xz", ".feather", ".arrow"}


class Scored(NamedTuple):
    """What scoring a file did."""

    rows: int
    """How many rows got a prediction."""
    notices: list[str]
    """Sentences about the file, as the command prints them."""
    unscored: int = 0
    """How many rows got none, because of a cell that could not be read."""


class _ScoredChunk(NamedTuple):
    chunk: Chunk
    results: Results
    details: list[Detail]
    notices: list[Notice]


@without_options()
def score_frame(model: Predictor, frame: FrameSource, *, explain: bool) -> Prediction:
    """Every row gets a prediction. Its cells are read as a file's are, so a frame that trained a model fits it."""
    reader = ChunkReader(model.card, model.schema, frame, Reading(), strict=True)
    predictions, explanations = Results([], [])
    details: list[Detail] = []
    words: list[str] = []
    try:
        for chunk, results, first, notices in _score_chunks(model, reader, explain, lambda done: None):
            details += _shifted(first[: MAX_DETAILS - len(details)], len(predictions))
            predictions += results.predictions
            explanations += results.explanations
            words += in_words(notices, len(chunk.rows))
    except InputError as error:
        error.details = tuple(_shifted(list(error.details), len(predictions)))
        raise
    reply = Prediction(model.name, model.version, predictions, [*reader.dropped_units(), *details][:MAX_DETAILS])
    return reply.with_extras(
        explanations, FrameInfo(frame.labels, words if model.card.columns else None, model.card.targets)
    )


def score_file(
    model: Predictor,
    source: str | Path | Source,
    out: Path,
    reading: Reading,
    sheet: str | None,
    progress: Callable[[float], None],
    *,
    explain: bool,
) -> Scored:
    """`progress` gets the share that is done."""
    card = model.card
    check_name(out, None if isinstance(source, Source) else Path(source))
    if isinstance(source, Source):
        opened = source
    else:
        names = wanted_names(card)
        opened = file_source(Path(source), names, encoding=reading.encoding, sheet=sheet, trained=card.reading)
    reader = ChunkReader(card, model.schema, opened, reading, strict=False)
    chunks = _score_chunks(model, reader, explain, progress)
    first = next(chunks)
    if not first.chunk.rows:
        phrases = SkipSummary(first.chunk.skipped).phrases()
        raise InputError(f"{opened.name} has a header but no rows" + "".join(f"; {phrase}" for phrase in phrases))

    rows, skipped, summary = 0, SkipSummary(), NoticeSummary()
    with _writing(out, reader.table, reader.decimal_mark(first.chunk)) as writer:
        for chunk, (predictions, explanations), _, notices in chain([first], chunks):
            added = added_columns(card, predictions, notices) if predictions else {}
            writer.write(chunk, added | reason_columns(explanations, card.targets) if explanations else added)
            rows += len(chunk.rows)
            skipped.add(chunk.skipped)
            summary.add(notices, opened, chunk.lines)
    progress(1.0)
    return Scored(rows, _notices(reader, writer, skipped, summary), skipped.bad_rows)


def _score_chunks(
    model: Predictor, reader: ChunkReader, explain: bool, progress: Callable[[float], None]
) -> Iterator[_ScoredChunk]:
    before = after = 0.0

    def within(share: float) -> None:
        progress(before + share * (after - before))

    for chunk in reader.table.chunks():
        if reader.table.is_strict:
            checked = reader.read(chunk) if chunk.rows else None
        else:
            chunk, checked = reader.read_sound_rows(chunk)
        if checked is None:
            yield _ScoredChunk(chunk, Results([], []), [], [])
            continue
        before, after = after, max(after, reader.table.source.done)
        batch, notices = checked
        keys = reader.cells_under(model.key, chunk) if model.key else None
        with reader.naming_lines(chunk):
            results = model.run_batch(batch, keys, explain=explain, progress=within)
        progress(after)
        yield _ScoredChunk(chunk, results, batch.notices, notices)


def _shifted(details: list[Detail], rows: int) -> list[Detail]:
    return [detail if detail.row is None else replace(detail, row=detail.row + rows) for detail in details]


def check_name(out: Path, source: Path | None) -> None:
    """Raise InputError unless a scored table can be written under this name, without replacing its `source`."""
    plain = Path(out.name.lower().removesuffix(".gz"))
    if plain.suffix in _OTHER_FORMATS or (out.suffix.lower() == ".gz" and plain.suffix in (".xlsx", ".parquet")):
        raise InputError(f"Give {out.name} a name that ends in .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    with suppress(OSError):
        if source and Path(os.path.realpath(out)).samefile(source):
            raise InputError(f"{out} is the file to score. Give the scored table another name.")


@contextmanager
def _writing(out: Path, table: Table, decimal: str | None) -> Iterator[Writer]:
    with ExitStack() as stack:
        file = stack.enter_context(output_file(out))
        if out.suffix.lower() == ".gz":
            file = cast(BinaryIO, stack.enter_context(gzip.GzipFile("", "wb", 6, file)))
        writer = _writer(Path(out.name.lower().removesuffix(".gz")).suffix, table, file, decimal)
        stack.callback(writer.release)
        yield writer
        writer.finish()


def _writer(suffix: str, table: Table, file: BinaryIO, decimal: str | None) -> Writer:
    if suffix == ".xlsx":
        from fitserve_core.tables.writing.xlsx import XlsxWriter

        return XlsxWriter(table, file, decimal)
    if suffix in (".parquet", ".pq"):
        from fitserve_core.tables.writing.parquet import ParquetWriter

        return ParquetWriter(table, file, decimal)
    # Excel reads UTF-8 only after a byte-order mark, and files in other encodings mostly come from it.
    marked = table.source.encoding not in ("utf-8", None)
    return CsvWriter(table, file, decimal, "\t" if suffix == ".tsv" else None, marked=marked)


def _notices(reader: ChunkReader, writer: Writer, skipped: SkipSummary, summary: NoticeSummary) -> list[str]:
    table, notices = reader.table, []
    if not is_unicode(table.source.encoding):
        notices.append(f"Read as {table.source.encoding}. If letters look wrong, name the encoding with --encoding.")
    if table.has_title:
        notices.append(f"The header is on line {table.header_line}; the lines above it are not copied.")
    if any(name != used for name, used in writer.names.items()):
        notices.append(f"The usual names were taken, so the new columns are {quote_all(list(writer.names.values()))}.")
    notices += [f"Copied without a prediction: {phrase}." for phrase in skipped.phrases()]
    if skipped.bad_rows:
        lines, first = [row.line for row in skipped.first_bad_rows], skipped.first_bad_rows[0].notice
        notices.append(f"A bad cell on {table.source.places(lines, skipped.bad_rows)}. The first such row is {first}.")
    notices += [f"In {quote(str(unit.field))}, {unit.message}." for unit in reader.dropped_units()]
    unusual = summary.sentences()
    rest = [f"{len(unusual) - _MOST_NOTICES} more columns have such values."] if unusual[_MOST_NOTICES:] else []
    return notices + unusual[:_MOST_NOTICES] + rest
