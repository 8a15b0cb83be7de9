"""Files beyond plain CSV, and the limits that keep a small file from filling the memory."""

import bz2
import gzip
import json
import lzma
import subprocess
import sys
import tempfile
import zipfile
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import partial

import openpyxl
import pandas
import pyarrow
import pyarrow.parquet
import pytest
import xlwt

from fitserve_core.errors import InputError, LimitError
from fitserve_core.tables.reading import packing, xlsx
from fitserve_core.tables.reading.chunks import Table
from fitserve_core.tables.reading.dates import parse_date
from fitserve_core.tables.reading.files import file_source

CSV = b"a,b\nx,1\ny,2\n"
FRAME = pandas.DataFrame({"a": ["x", None], "b": [1, 2]})


@pytest.fixture
def path(tmp_path):
    return tmp_path / "table"


def read(path, wanted=("b",)):
    table = Table(file_source(path, wanted, encoding=None, sheet=None), wanted)
    columns = ([chunk.column(at) for at in range(len(table.names))] for chunk in table.chunks())
    return [table.names, *(list(row) for each in columns for row in zip(*each, strict=True))]


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


def workbook(path, *rows, change=lambda sheet: None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, partial(bz2.compress, compresslevel=1), lzma.compress])
def test_compressed_files_are_read_and_leave_nothing_behind(path, pack, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path.write_bytes(pack(CSV))
    assert read(path) == [["a", "b"], ["x", "1"], ["y", "2"]]
    assert list(tmp_path.iterdir()) == [path]
    path.write_bytes(pack(CSV)[:-9])
    with pytest.raises(InputError, match="no readable compressed file"):
        read(path)


def test_a_zip_file_with_one_table(path):
    write_zip(path, {"data/t.csv": CSV, "__MACOSX/data/._t.csv": b"\0", "README.txt": "Hello", "LICENSE": "MIT"})
    assert read(path)[2] == ["y", "2"]
    write_zip(path, {"train.csv": CSV, "test.csv": CSV})
    with pytest.raises(InputError, match=r"holds 'train.csv', 'test.csv'"):
        read(path)


@pytest.mark.parametrize(
    "text",
    [
        *(
            FRAME.to_json(orient=orient, indent=indent)
            for orient in ("records", "split", "columns")
            for indent in (0, 2)
        ),
        FRAME.to_json(orient="records", lines=True),
        '\ufeff{"a": "x", "b": 1}\r\n\r\n{"b": 2}',
        '{"a": "x", "b": 1}\n{"b": 2, "a": NaN}\n',
        '```json\r{"a": "x", "b": 1}\r{"b": 2}\r```',
        '// exported today\n[{"a": "x", "b": 1},\n{"b": 2}]',
        '{"a": ["x", null], "b": [1, 2]}',
        *(json.dumps({"count": 2, "rows": [{"a": "x", "b": 1}, {"b": 2}]}, indent=each) + "\n" for each in (None, 1)),
    ],
)
def test_json(path, text):
    path.write_text(text, "utf-8")
    assert read(path) == [["a", "b"], ["x", 1], ["", 2]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"b": 1}\n{"b": \n', "line 2: not valid JSON"),
        ('{"b": 1}\n[2]\n', "line 2: expected an object"),
        ('[{"b": 1},\n{"b": 2},\n]', "line [23]: not valid JSON"),
        ('[{"b": "\\ud800"}]', "not valid JSON"),
        pytest.param('{"b": ' + "1" * 5000 + '}\n{"b": 1}', "not valid JSON", id="5000 digits"),
        ('{"a": [1], "b": [1, 2]}', "'b' should have the same 1 row as 'a'"),
    ],
)
def test_broken_json(path, text, message):
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        read(path)


@pytest.mark.parametrize(
    ("text", "wanted", "rows"),
    [
        ("a   b\n x  1.5 \ny 2\n", "b", [["a", "b"], ["x", "1.5"], ["y", "2"]]),
        ("x,1\ny,2\n", "column 2", [["column 1", "column 2"], ["x", "1"], ["y", "2"]]),
        ("p;q\nr;s\n", "column 1", [["column 1", "column 2"], ["p", "q"], ["r", "s"]]),
        ("  1.5  2\n 10    3\n", "column 2", [["column 1", "column 2"], ["1.5", "2"], ["10", "3"]]),
        (
            '1 8 3.\t"a b"\n2 4 5.\t"c"\n',
            "column 1",
            [[f"column {n}" for n in "1234"], ["1", "8", "3.", "a b"], ["2", "4", "5.", "c"]],
        ),
        ("a,\n1,2\n", "column 2", [["a", "column 2"], ["1", "2"]]),
        ("the b\nno way\nwell done\n", "the b", [["the b"], ["no way"], ["well done"]]),
        ("a b,b\nx y,1\nz w,2\n", "b", [["a b", "b"], ["x y", "1"], ["z w", "2"]]),
    ],
)
def test_spaces_and_files_without_a_header(path, text, wanted, rows):
    path.write_text(text)
    assert read(path, [wanted]) == rows


def test_a_total_is_found_above_any_number_of_empty_rows(path):
    path.write_text("a,b\nx,1\nTotal,1\n" + ",\n" * 5000)
    assert read(path) == [["a", "b"], ["x", "1"]]


def test_parquet_keeps_far_dates_nanoseconds_and_long_decimals(path):
    columns = {
        "a": pyarrow.array([datetime(9999, 12, 31)], pyarrow.timestamp("us")),
        "b": pyarrow.array([5400 * 10**9 + 1], pyarrow.duration("ns")),
        "c": pyarrow.array([8 * 3600 * 10**9 + 1], pyarrow.time64("ns")),
        "d": [Decimal("0.12345678901234567891")],
        "e": [9007199254740993001],
        "f": [[1, 2]],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), path, use_deprecated_int96_timestamps=True)
    wanted = ["9999-12-31", "0 days 1:30:00", "08:00:00", "0.12345678901234567891", 9007199254740993001, "[1, 2]"]
    assert read(path)[1] == wanted


@pytest.mark.parametrize("store_schema", [True, False])
def test_a_long_cell_that_parquet_stores_once_is_held_once(path, store_schema):
    rows = 5000
    long = pyarrow.DictionaryArray.from_arrays(pyarrow.array([0] * rows), ["x" * 1_000_000])
    pyarrow.parquet.write_table(pyarrow.table({"a": long, "b": range(rows)}), path, store_schema=store_schema)
    pool = pyarrow.default_memory_pool()
    before = pool.total_bytes_allocated()
    cells = [row[0] for row in read(path)[1:]]
    assert (len(cells), len(set(map(id, cells))), len(cells[0])) == (rows, 1, 1_000_000)
    assert pool.total_bytes_allocated() - before < 100e6


def test_workbook_cells_of_every_type(path):
    cells = [date(2024, 3, 9), datetime(2024, 3, 9, 7, 30), time(8, 15), timedelta(hours=26), False, 7, "a_x000D_b"]
    workbook(path, list("abcdefg"), cells)
    assert read(path)[1] == ["2024-03-09", "2024-03-09 07:30:00", "08:15:00", "26:00:00", "false", 7, "a\rb"]


def test_a_merged_cell_stands_in_each_of_its_rows(path):
    def merge(sheet):
        sheet.merge_cells("A1:B1")
        sheet.merge_cells("A3:A5")

    workbook(path, ["Title"], ["a", "b"], ["x", 1], [None, 2], [None, 3], [None, 4], change=merge)
    assert read(path) == [["a", "b"], ["x", 1], ["x", 2], ["x", 3], ["", 4]]


def test_strict_open_xml(path):
    parts = workbook(path, ["a", "b"], [date(2024, 3, 9), 1])
    for usual, strict in {
        b"schemas.openxmlformats.org/spreadsheetml/2006/main": b"purl.oclc.org/ooxml/spreadsheetml/main",
        b"schemas.openxmlformats.org/officeDocument/2006/relationships": b"purl.oclc.org/ooxml/relationships",
        b't="n"><v>45360': b't="d"><v>2024-03-09',
    }.items():
        assert any(usual in data for data in parts.values())
        parts = {name: data.replace(usual, strict) for name, data in parts.items()}
    write_zip(path, parts)
    assert read(path) == [["a", "b"], ["2024-03-09", 1]]


@pytest.mark.parametrize("value", [None, "end"])
def test_a_cell_in_a_sheets_last_row_costs_one_row(path, value):
    def touch(sheet):
        sheet.cell(1_048_576, 1, value).number_format = "0.0"

    workbook(path, ["a", "b"], ["x", 1], change=touch)
    lines = [line for line, _ in file_source(path, ["b"], encoding=None, sheet=None).rows()]
    assert lines == [1, 2] + [1_048_576] * bool(value)


def test_what_unpacks_too_far_is_refused(path, monkeypatch):
    monkeypatch.setattr(packing, "ANY_GROWTH_BYTES", 1 << 20)
    large = b"a,b\n" + b"x" * (8 << 20)
    parts = workbook(path, ["a", "b"], ["x", 1])
    for write in (
        lambda: path.write_bytes(gzip.compress(large)),
        lambda: write_zip(path, {"t.csv": large}),
        lambda: write_zip(path, parts | {"xl/sharedStrings.xml": large}),
        lambda: pyarrow.parquet.write_table(pyarrow.table({"b": [large]}), path, compression="zstd"),
    ):
        write()
        with pytest.raises(LimitError, match="100 times its size"):
            read(path)


def test_a_workbooks_shared_text_is_limited(path, monkeypatch):
    parts = workbook(path, ["a", "b"], ["x", 1])
    strings = "<sst><si><r><t>Kö</t></r><r><t>ln</t></r><rPh><t>aid</t></rPh></si></sst>"
    link = b'<Relationship Id="s" Type="x/sharedStrings" Target="strings.xml"/></Relationships>'
    parts["xl/_rels/workbook.xml.rels"] = parts["xl/_rels/workbook.xml.rels"].replace(b"</Relationships>", link)
    parts["xl/worksheets/sheet1.xml"] = (
        '<worksheet><row><c t="inlineStr"><is><t>b</t></is></c></row><row><c t="s"><v>0</v></c></row></worksheet>'
    )
    write_zip(path, parts | {"xl/strings.xml": strings})
    assert read(path) == [["b"], ["Köln"]]
    monkeypatch.setattr(xlsx, "MAX_STRINGS_BYTES", 50)
    with pytest.raises(LimitError, match="MiB of text"):
        read(path)


def test_an_endless_cell_of_a_workbook_is_not_collected(path):
    parts = workbook(path, ["a", "b"], ["x", 1])
    sheet = parts["xl/worksheets/sheet1.xml"].replace(b">x<", b">" + b"x" * (5 << 20) + b"<")
    write_zip(path, parts | {"xl/worksheets/sheet1.xml": sheet})
    with pytest.raises(InputError, match="too long"):
        read(path)


def test_a_workbooks_codes_and_durations_are_read_as_shown(path):
    def show(sheet):
        for cell, code in zip(sheet[2], ["00000", r"000\-0000", "00000", "0.00", "[h]:mm:ss"], strict=True):
            cell.number_format = code

    workbook(path, list("abcde"), [1234, 120034, 123456, 1.234, (42 * 3600 + 29 * 60 + 19) / 86400], change=show)
    assert read(path)[1] == ["01234", "012-0034", "123456", 1.234, "42:29:19"]


def test_open_document(path):
    def cell(kind, value):
        return f'<table:table-cell office:value-type="{kind}" office:{value}/>'

    a, b, x = (cell("string", f'string-value="{text}"') for text in "abx")
    rows = "<table:table-cell/>", a + b, x + cell("float", 'value="1"'), cell("date", 'date-value="2024-03-09"') + x
    sheet = "".join(f"<table:table-row><table:table-cell/>{row}</table:table-row>" for row in rows)
    content = f'<office:spreadsheet><table:table table:name="S">{sheet}</table:table></office:spreadsheet>'
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    write_zip(path, {"mimetype": kind, "META-INF/manifest.xml": "<manifest:manifest/>", "content.xml": content})
    assert read(path) == [["column 1", "a", "b"], ["", "x", 1], ["", "2024-03-09", "x"]]
    assert [line for line, cells in file_source(path, ["b"], encoding=None, sheet=None).rows() if any(cells)] == [
        2,
        3,
        4,
    ]


def test_xls(path):
    book = xlwt.Workbook()
    sheet = book.add_sheet("S")
    for place, name in enumerate("ab"):
        sheet.write(0, place, name)
    sheet.write_merge(1, 2, 0, 0, "x")
    sheet.write(1, 1, 1.5)
    sheet.write(2, 1, date(2024, 3, 9), xlwt.easyxf(num_format_str="dd.mm.yy"))
    book.save(str(path))
    assert read(path) == [["a", "b"], ["x", 1.5], ["x", "2024-03-09"]]


def test_feather_and_arrow_streams(path):
    FRAME.to_feather(path)
    assert read(path) == [["a", "b"], ["x", 1], ["", 2]]
    table = pyarrow.table(FRAME)
    with pyarrow.ipc.new_stream(path, table.schema) as stream:
        stream.write(table)
    assert read(path) == [["a", "b"], ["x", 1], ["", 2]]
    path.write_bytes(b"ARROW1\0\0 and no more")
    with pytest.raises(InputError, match="no readable Feather file"):
        read(path)


def test_periods_in_parquet_are_read_as_in_their_frame_with_or_without_pandas(path):
    frequencies = "M", "Q", "Q-MAR", "Y", "W", "W-WED", "D", "h", "min"
    frame = pandas.DataFrame({each: pandas.period_range("1969-11-20", periods=9, freq=each) for each in frequencies})
    frame.set_axis(frame["M"].rename(None)).to_parquet(path)
    names, *rows = read(path)
    assert names == [*frequencies, "date"]
    for name, cells in zip([*frequencies, "M"], zip(*rows, strict=True), strict=True):
        assert list(map(parse_date, cells)) == [parse_date(str(period)) for period in frame[name]], name
        assert all(map(parse_date, cells))
    script = f"""
from pathlib import Path
from fitserve_core.tables.reading.files import file_source
print(list(file_source(Path({str(path)!r}), [], encoding=None, sheet=None).rows())[1][1])"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == str(rows[0])


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("N,x,1\nN,y,2\nSubtotal,,3\nS,x,4\nS,y,5\nSubtotal,,9\nGrand total,,12\n", [1, 2, 4, 5]),
        ("N,x,1\nN,y,2\nN,Sub-total,3\nS,x,4\nS,y,5\nS,Sub-total,9\n", [1, 2, 4, 5]),
        ("N,x,1\nN,y,2\nN Total,,1.5\nS,x,4\n", [1, 2, 4]),
        ("Total,x,1\nSubtotal,y,2\nSubtotal,x,7\nTotal,,4\nSubtotal,y,5\n", [1, 2, 7, 4, 5]),
    ],
)
def test_subtotals_are_told_from_a_category_of_that_name(path, text, kept):
    path.write_text("a,c,b\n" + text)
    assert [int(row[-1]) for row in read(path)[1:]] == kept
