"""Each fast path of the columnar reader, held to the rule that it stands in for."""

import csv
import io
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime
from unittest.mock import patch

import numpy as np
import pyarrow
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fitserve_core.errors import InputError
from fitserve_core.model.card import Column, Reading
from fitserve_core.parallel import in_order
from fitserve_core.tables.buffers import from_texts
from fitserve_core.tables.columns import amounts
from fitserve_core.tables.columns import date as dates
from fitserve_core.tables.columns.reader import CellReader
from fitserve_core.tables.reading import delimited
from fitserve_core.tables.reading.arrow_cells import ArrowCells
from fitserve_core.tables.reading.cells import GAPS, is_gap
from fitserve_core.tables.reading.chunks import Chunk, Table
from fitserve_core.tables.reading.column import Cells, concatenate
from fitserve_core.tables.reading.dates import parse_iso, spell
from fitserve_core.tables.reading.files import body_source
from fitserve_core.tables.reading.source import as_cell
from fitserve_core.tables.writing.csv import CsvWriter

quick = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@pytest.fixture(autouse=True, scope="module")
def no_file_is_too_short_for_arrow():
    with patch.object(delimited, "_FEW_LINES", 0):
        yield


def outcome(work):
    try:
        return work()
    except InputError as error:
        return str(error)


def table_of(text):
    return Table(body_source(text.encode(), ["b"], Reading()), ["b"])


def rows_of(text, most_rows):
    chunks = list(table_of(text).chunks(most_rows))
    return chunks and (Chunk.joined(chunks).block.rows(), Chunk.joined(chunks).skipped)


CELLS = st.sampled_from(["1", "2", "x", "", '"y,\nz"', '"q""q"', '5"', "é", "Total", " ", "NA"])
LINES = st.one_of(
    *[st.tuples(CELLS, CELLS, CELLS).map(",".join)] * 3,
    st.sampled_from(["", ",,", "a,b,c", "Source: the shop", "Subtotal,,2", "```", "1,2,3,", "\ufeff1,2,3"]),
    st.text('",\r\nx', max_size=6),
)


@quick
@given(st.lists(LINES, max_size=14), st.sampled_from(["\n", "\r\n"]), st.integers(1, 12), st.integers(1, 9))
def test_pyarrow_gives_the_rows_and_lines_of_the_csv_module_wherever_a_file_is_cut(lines, ending, size, most_rows):
    text = ending.join(["a,b,c", "x,1,1", *lines])
    with patch.object(delimited, "_CHARACTERS_PER_COLUMN", size):
        fast = outcome(lambda: rows_of(text, most_rows))
    with patch.object(delimited, "parse_clean", return_value=None):
        slow = outcome(lambda: rows_of(text, most_rows))
    # Of two faults in one file, either may be met first.
    assert fast == slow or (type(fast), type(slow)) == (str, str)


def test_a_clean_file_is_not_read_row_by_row():
    source = body_source(b'a,b\r\n"x\r\ny",1\r\n5" nail,2', ["b"], Reading())
    [block] = source.body(1, 2)
    assert block.rows() == [(2, ["x\r\ny", "1"]), (4, ['5" nail', "2"])]
    [block] = body_source(b"a,b\n\nx,1\r\n\r\ny,2\n\n", ["b"], Reading()).body(1, 2)
    assert block.lines.tolist() == [3, 5]


def read(kind, cells, options):
    source = body_source(b"a;b\n", ["b"], Reading())
    reader = CellReader(source, options, Reading(), lambda _: [("b", cells)])
    values, unparsed = reader.read(Column("b", kind), cells, range(2, len(cells) + 2))
    return [None if value != value else value for value in values.tolist()], unparsed


NUMBERS = st.one_of(
    st.from_regex(r"-?[0-9]{1,4}(\.[0-9]{1,4})?", fullmatch=True),
    st.from_regex(r"[-+]?[0-9]{0,4}[.,]?[0-9]{0,4}([eE][-+]?[0-9]{1,3})?", fullmatch=True),
    st.floats().map(repr),
    st.sampled_from(["", "NA", "n.a.", "-", "unknown", "-999", " 5", "5 kg", "1:30", "0x10", "1_0", "٣", "9" * 90]),
)


@quick
@given(st.lists(NUMBERS, min_size=1, max_size=4), st.sampled_from([None, ".", ","]), st.booleans())
@example(["1,5", "1.234"], None, False)
@example(["1e999", "2"], None, False)
def test_arrows_cast_gives_the_numbers_of_the_rule(texts, decimal, has_commas):
    texts = [text.replace(".", ",") if has_commas else text for text in texts]
    options = Reading(decimal=decimal, missing=("-999",))
    fast = outcome(lambda: read("number", ArrowCells(from_texts(["skipped", *texts])[1:]), options))
    with patch.object(amounts, "parse_plain", return_value=None):
        assert fast == outcome(lambda: read("number", Cells.of(texts), options))


@quick
@given(
    st.lists(st.dates().map(str) | st.datetimes().map(str) | st.sampled_from(["", "2024-02-30", "9.3.24"]), min_size=1)
)
def test_iso_dates_alone_are_read_as_they_are_among_others(texts):
    fast = outcome(lambda: read("date", Cells.of(texts), Reading()))
    with patch.object(dates, "_from_iso", return_value=None):
        assert fast == outcome(lambda: read("date", Cells.of(texts), Reading()))


@quick
@given(
    st.lists(st.text("aB1 '=\t\xad\u0301", max_size=3), min_size=1, max_size=3),
    st.sampled_from(["category", "boolean"]),
)
def test_codes_that_are_taken_as_written_have_nothing_to_clean(texts, kind):
    assert read(kind, ArrowCells(from_texts(texts)), Reading()) == read(kind, Cells.of(texts), Reading())


@quick
@given(st.from_regex(r"20[0-9]{2}-[01][0-9]-[0-3][0-9]([T ][0-2][0-9]:[05-6]0:[0Z+]0)?", fullmatch=True))
def test_an_iso_date_is_spelt_as_its_moment_is(text):
    wanted = None
    with suppress(ValueError):
        wanted = spell(datetime.fromisoformat(text))
    assert parse_iso(text) == wanted


STORED = {
    pyarrow.float64(): st.floats(),
    pyarrow.int64(): st.integers(-(2**63), 2**63 - 1),
    pyarrow.uint8(): st.integers(0, 3),
    pyarrow.bool_(): st.booleans(),
    pyarrow.string(): st.text(max_size=3) | st.sampled_from([*sorted(GAPS), " NA\u00a0", "\x1c\x85"]),
    pyarrow.dictionary(pyarrow.int8(), pyarrow.string()): st.sampled_from(["a", "b", "", "-"]),
    pyarrow.date32(): st.dates(),
    pyarrow.timestamp("us"): st.datetimes() | st.just(datetime(2024, 3, 9)),
    pyarrow.timestamp("us", "UTC"): st.datetimes(timezones=st.just(UTC)),
    pyarrow.decimal128(5, 2): st.decimals(-99, 99, places=2),
    pyarrow.list_(pyarrow.date32()): st.lists(st.just(date(2024, 3, 9)), max_size=2),
    pyarrow.null(): st.none(),
}


@quick
@given(st.sampled_from(list(STORED)), st.data())
def test_an_arrow_column_has_the_cells_of_its_values(dtype, data):
    values = data.draw(st.lists(STORED[dtype] | st.none(), min_size=2, max_size=6))
    cells, wanted = ArrowCells(pyarrow.array(values, dtype)[1:]), list(map(as_cell, values[1:]))
    assert (list(cells), cells.distinct) == (wanted, list(dict.fromkeys(wanted)))
    assert cells.gaps().tolist() == list(map(is_gap, wanted))
    if not cells.is_text:
        numbers = [np.nan if isinstance(cell, str) or np.isinf(cell) else float(cell) for cell in wanted]
        np.testing.assert_equal(cells.plain_numbers.array.tolist(), numbers)
    backwards = np.arange(len(wanted))[::-1]
    for first in (cells, Cells.of(wanted)):
        joined = concatenate([first[backwards], cells])
        assert (list(joined), joined.distinct) == (wanted[::-1] + wanted, list(dict.fromkeys(wanted[::-1])))


@quick
@given(
    st.lists(st.text(',;"\r\n xé', max_size=4), min_size=1, max_size=5), st.sampled_from(",;"), st.sampled_from(".,")
)
def test_the_writer_gives_the_bytes_of_the_csv_module(texts, delimiter, decimal):
    def written(rows):
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
        return text.getvalue()

    table = table_of(f"sep={delimiter}\n" + written([["a", "b"], *([f"x{text}", "1"] for text in texts)]))
    chunk, file = Chunk.joined(list(table.chunks())), io.BytesIO()
    added = {"p": np.full(len(texts), 0.5), "q": [f"y{text}" for text in texts]}
    writer = CsvWriter(table, file, decimal)
    writer.begin(added)
    writer.append(writer.encode(chunk, added))
    rows = ([own, "1", f"0{decimal}5", f"y{text}"] for own, text in zip(chunk.column(0), texts, strict=True))
    assert file.getvalue().decode() == written([["a", "b", "p", "q"], *rows])


def test_threads_keep_the_order_and_read_only_a_little_ahead():
    items = iter(range(100))
    results = in_order(lambda item: 10 // (5 - item), items, 3)
    assert [next(results) for _ in range(5)] == [2, 2, 3, 5, 10]
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert next(items) == 9


def test_a_gateway_and_a_client_start_without_pyarrow():
    script = "import sys, fitserve.cli, fitserve_client.client, fitserve_serving.server.assembly; print(*sys.modules)"
    assert "pyarrow" not in subprocess.check_output([sys.executable, "-c", script], text=True).split()
