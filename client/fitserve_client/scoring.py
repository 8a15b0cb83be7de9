"""Batch scoring of a file or a DataFrame of any length, one chunk of rows at a time.

One thread reads the chunks, since what a cell means can depend on those above it. The model runs on every core.
"""

import gzip
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import pyarrow
from msgspec.structs import replace

from fitserve_client.prediction import FrameInfo, Prediction
from fitserve_client.predictor import Predictor
from fitserve_core.errors import Detail, InputError
from fitserve_core.evaluation.explaining import reason_columns
from fitserve_core.files import exit_on_sigterm, output_file
from fitserve_core.limits import MAX_DETAILS
from fitserve_core.model.card import Reading
from fitserve_core.parallel import in_order, usable_cores
from fitserve_core.rows import read_rows
from fitserve_core.rows.added import Added, added_columns, as_lists, prediction_columns
from fitserve_core.rows.batches import Checked, ChunkReader, wanted_names
from fitserve_core.rows.example import example_row
from fitserve_core.rows.notices import NoticeSummary, in_words
from fitserve_core.rows.table_schema import TableSchema
from fitserve_core.tables.reading.advice import without_options
from fitserve_core.tables.reading.cells import quote, quote_all
from fitserve_core.tables.reading.chunks import Chunk, SkipSummary, Table
from fitserve_core.tables.reading.files import file_source
from fitserve_core.tables.reading.folders import is_among, is_several
from fitserve_core.tables.reading.frames import FrameSource
from fitserve_core.tables.reading.source import CHUNK_ROWS, Source
from fitserve_core.tables.reading.text import is_unicode
from fitserve_core.tables.writing.csv import CsvWriter
from fitserve_core.tables.writing.writer import Writer, beside, field_for, without_rows
from fitserve_core.wire import Tensors

_FEW_ROWS = 2048
"""The rows in a call to a server, or to a model whose cost for a row is not known to be small."""
_MOST_OUTPUTS = 500_000
_CALLS_TO_A_SERVER = 2
_MOST_THREADS = 32
_TOLERATED_IN_A_PARTITION = 100
_MOST_NOTICES = 10
_OTHER_FORMATS = {".xlsm", ".xls", ".ods", ".json", ".jsonl", ".ndjson", ".zip", ".bz2", ".xz", ".feather", ".arrow"}


class Scored(NamedTuple):
    """What scoring a file did."""

    rows: int
    """How many rows got a prediction."""
    notices: list[str]
    """Sentences about the file, as the command prints them."""
    unscored: int = 0
    """How many rows got none, because of a bad cell or a wrong number of cells."""


class _Predicted(NamedTuple):
    """A chunk, with what the model made of its data. Without data, `checked` is None and the rest is empty."""

    chunk: Chunk
    checked: Checked | None
    outputs: Tensors
    explanations: list[Any]


class _Scoring:
    """One pass of a model over a table. With `strict`, a bad row is an error. If not, it is skipped with a notice."""

    def __init__(self, model: Predictor, source: Source, options: Reading, *, strict: bool, explain: bool) -> None:
        self._model, self._explain = model, explain
        self.reader = ChunkReader(model.card, model.schema, source, options, strict=strict)
        self.reader.table.skips_ragged_rows = not strict
        self.progress: Callable[[float], None] = lambda done: None
        self._done = 0.0
        self.tolerated = 0
        """So many bad rows never stop the scoring, even if they are most."""
        # An explanation takes long, and a thread could not be interrupted in it.
        self.threads = 1 if explain else _CALLS_TO_A_SERVER if model.is_remote else min(usable_cores(), _MOST_THREADS)

    def chunks(self) -> Generator[_Predicted]:
        """Yield the table's chunks in order."""
        with closing(in_order(self._predict, self._read(), self.threads)) as chunks:
            for each in chunks:
                self.progress(self._done)
                yield each

    def added(self, predicted: _Predicted) -> Added:
        """The columns that a chunk's data gain. Raises InputError if a prediction is not finite."""
        chunk, checked, outputs, explanations = predicted
        if checked is None:
            return {}
        with self.naming_rows(chunk):
            return _added(self._model, checked, outputs, explanations)

    @contextmanager
    def naming_rows(self, chunk: Chunk) -> Iterator[None]:
        """A context that makes an InputError about rows of `chunk` say where they are in the table."""
        with self._counting_rows(chunk), self.reader.naming_lines(chunk):
            yield

    def _read(self) -> Iterator[tuple[Chunk, Checked | None, float]]:
        """Yield each chunk with its checked rows, and the share of the table that has been read."""
        card, table = self._model.card, self.reader.table
        most_rows = _FEW_ROWS
        if card.kind == "table" and not (self._explain or self._model.is_remote):
            most_rows = min(CHUNK_ROWS, _MOST_OUTPUTS // sum(len(each.classes) or 3 for each in card.targets))
        for chunk in table.chunks(most_rows):
            if table.is_strict:
                with self._counting_rows(chunk):
                    checked = self.reader.read(chunk) if chunk else None
            else:
                chunk, checked = self.reader.read_sound_rows(chunk, self.tolerated)
            yield chunk, checked, table.source.done

    def _predict(self, read: tuple[Chunk, Checked | None, float]) -> _Predicted:
        chunk, checked, done = read
        if checked is None:
            return _Predicted(chunk, None, {}, [])
        model, explanations = self._model, []
        keys = self.reader.cells_under(model.key, chunk) if model.key else None
        before, self._done = self._done, max(self._done, done)
        with self.naming_rows(chunk):
            outputs = model.outputs(checked.batch, keys)
            for explanation in model.explanations(checked.batch, outputs) if self._explain else ():
                explanations.append(explanation)
                self.progress(before + (self._done - before) * len(explanations) / len(chunk))
        return _Predicted(chunk, checked, outputs, explanations)

    @contextmanager
    def _counting_rows(self, chunk: Chunk) -> Iterator[None]:
        """In an error about a frame, the details count rows from the frame's first, and not from the chunk's."""
        try:
            yield
        except InputError as error:
            if self.reader.table.is_strict:
                error.details = tuple(_shifted(list(error.details), int(chunk.lines[0])))
            raise


@without_options()
def predict_frame(model: Predictor, frame: FrameSource, *, explain: bool) -> Prediction:
    """Every row gets a prediction. Its cells are read as a file's are, so a frame that trained a model fits it."""
    scoring = _Scoring(model, frame, Reading(), strict=True, explain=explain)
    predictions: list[Any] = []
    explanations: list[Any] = []
    details: list[Detail] = []
    words: list[str] = []
    with closing(scoring.chunks()) as chunks:
        for chunk, checked, outputs, explained in chunks:
            assert checked is not None
            details += _shifted(checked.batch.notices[: MAX_DETAILS - len(details)], len(predictions))
            with scoring.naming_rows(chunk):
                predictions += as_lists(model.schema.predictions(outputs, len(chunk)))
            explanations += explained
            words += in_words(checked.notices, len(chunk)).tolist()
    notices = [*scoring.reader.dropped_units(), *details][:MAX_DETAILS]
    return Prediction(model.name, model.version, predictions, notices).with_extras(
        explanations, FrameInfo(frame.labels, words if model.card.columns else None, model.card.targets)
    )


@without_options()
def added_table(model: Predictor, frame: FrameSource, reading: Reading, *, explain: bool = False) -> Any:
    """The columns that scoring adds to a frame, as a `pyarrow.Table` with a row for each of its rows.

    It suits one partition of a larger table. A row with a bad cell has nulls and a notice, as in a file, and the schema
    depends only on the model, even if the frame has no rows. Raises InputError.
    """
    scoring = _Scoring(model, frame, reading, strict=False, explain=explain)
    scoring.tolerated = _TOLERATED_IN_A_PARTITION
    with closing(scoring.chunks()) as chunks:
        parts = [(each.chunk, scoring.added(each)) for each in chunks]
    if frame.is_partition:
        scoring.reader.check_trained_formats()
    no_rows = without_rows(next((added for _, added in parts if added), {}) or _example_columns(model, explain))
    schema = pyarrow.schema([field_for(name, values) for name, values in no_rows.items()])
    batches = (
        pyarrow.RecordBatch.from_arrays(beside(chunk, added or no_rows), schema=schema) for chunk, added in parts
    )
    return pyarrow.Table.from_batches(batches, schema)


@exit_on_sigterm()  # An unpacked copy of the table is a temporary file too.
def score_file(
    model: Predictor,
    source: Path | Source,
    out: Path,
    reading: Reading,
    sheet: str | None,
    progress: Callable[[float], None],
    *,
    explain: bool,
) -> Scored:
    """Write the scored table to `out`. `progress` gets the share that is done."""
    check_name(out, source if isinstance(source, Path) else None)
    if isinstance(source, Path):
        card = model.card
        source = file_source(source, wanted_names(card), encoding=reading.encoding, sheet=sheet, trained=card.reading)
    scoring = _Scoring(model, source, reading, strict=False, explain=explain)
    reader, scoring.progress = scoring.reader, progress
    rows, skipped, summary = 0, SkipSummary(), NoticeSummary()
    with ExitStack() as stack:
        chunks = stack.enter_context(closing(scoring.chunks()))
        leading = _up_to_first_data(chunks, source)
        writer = stack.enter_context(_writing(out, reader.table, reader.decimal_mark(leading[-1].chunk)))
        writer.begin(scoring.added(leading[-1]))
        encoded = in_order(
            lambda each: (each, writer.encode(each.chunk, scoring.added(each))), chain(leading, chunks), scoring.threads
        )
        for (chunk, checked, _, _), piece in stack.enter_context(closing(encoded)):
            writer.append(piece)
            rows += len(chunk)
            skipped.add(chunk.skipped)
            summary.add(checked.notices if checked else (), source, chunk.lines)
    progress(1.0)
    return Scored(rows, _notices(reader, writer, skipped, summary), skipped.bad_rows)


def _up_to_first_data(chunks: Iterator[_Predicted], source: Source) -> list[_Predicted]:
    """Only a prediction shows which columns a table gains, so the chunks above the first must wait for it."""
    leading = []
    for each in chunks:
        leading.append(each)
        if each.checked:
            return leading
    phrases = SkipSummary(row for each in leading for row in each.chunk.skipped).phrases(source)
    raise InputError(f"{source.name} has a header but no rows" + "".join(f"; {phrase}" for phrase in phrases))


def _added(model: Predictor, checked: Checked, outputs: Tensors, explanations: list[Any]) -> Added:
    card, schema, rows = model.card, model.schema, checked.batch.rows
    if isinstance(schema, TableSchema):
        predicted: Added = schema.prediction_columns(outputs)
    else:
        predicted = prediction_columns(schema.predictions(outputs, rows), card.targets)
    reasons = reason_columns(explanations, card.targets) if explanations else {}
    return added_columns(card, predicted, checked.notices, rows) | reasons


def _example_columns(model: Predictor, explain: bool) -> Added:
    """The added columns of an example, which show their names and types where a table has no rows."""
    card = model.card
    if (example := dict.fromkeys(wanted_names(card)) if card.kind == "table" else example_row(card)) is None:
        raise InputError(f"{model.name} has no example, so its columns are not known until a row is predicted")
    batch = read_rows(card, model.schema, example)
    outputs = model.outputs(batch)
    return _added(model, Checked(batch, []), outputs, list(model.explanations(batch, outputs)) if explain else [])


def _shifted(details: list[Detail], rows: int) -> list[Detail]:
    return [detail if detail.row is None else replace(detail, row=detail.row + rows) for detail in details]


def check_name(out: Path, source: Path | None) -> None:
    """Raise InputError unless a scored table can be written under this name, without replacing its `source`."""
    plain = Path(out.name.lower().removesuffix(".gz"))
    if plain.suffix in _OTHER_FORMATS or (out.suffix.lower() == ".gz" and plain.suffix in (".xlsx", ".parquet")):
        raise InputError(f"Give {out.name} a name that ends in .csv, .tsv, .csv.gz, .parquet or .xlsx.")
    if source and is_among(out, source):
        if is_several(source):
            raise InputError(f"{out} would be among the files of {source}. Write the scored table to another folder.")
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
    table, notices = reader.table, list(reader.table.remarks)
    if not is_unicode(table.source.encoding):
        notices.append(f"Read as {table.source.encoding}. If letters look wrong, name the encoding with --encoding.")
    if table.has_title:
        notices.append(f"The header is on line {table.header_line}; the lines above it are not copied.")
    if any(name != used for name, used in writer.names.items()):
        notices.append(f"The usual names were taken, so the new columns are {quote_all(list(writer.names.values()))}.")
    notices += [f"Copied without a prediction: {phrase}." for phrase in skipped.phrases(table.source)]
    if skipped.bad_rows:
        lines, first = [row.line for row in skipped.first_bad_rows], skipped.first_bad_rows[0].notice.rstrip(".")
        notices.append(f"A bad cell on {table.source.places(lines, skipped.bad_rows)}. The first such row is {first}.")
    notices += [f"In {quote(str(unit.field))}, {unit.message}." for unit in reader.dropped_units()]
    unusual = summary.sentences()
    rest = [f"{len(unusual) - _MOST_NOTICES} more columns have such values."] if unusual[_MOST_NOTICES:] else []
    return notices + unusual[:_MOST_NOTICES] + rest
