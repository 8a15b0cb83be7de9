import csv
import io
from datetime import UTC, date, datetime
from decimal import Decimal
from types import SimpleNamespace

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitserve_core.errors import InputError, LimitError
from fitserve_core.model.card import Reading
from fitserve_core.tables.reading.chunks import Chunk, Table
from fitserve_core.tables.reading.files import body_source, file_source

quick = settings(derandomize=True, deadline=None, database=None)


def whole(source, wanted=("b",)):
    table = Table(source, wanted)
    chunk = Chunk.joined(list(table.chunks()))
    rows = [cells for _, cells in chunk.block.take(chunk.is_data).rows()]
    return table.names, SimpleNamespace(rows=rows, lines=chunk.lines.tolist(), skipped=chunk.skipped)


def from_text(text):
    return whole(body_source(text.encode(), ["b"], Reading()))


def from_file(path, encoding=None, sheet=None):
    return whole(file_source(path, ["b"], encoding=encoding, sheet=sheet))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a,b,c\nx,1,2\ny,3,4", [2, 3]),
        ("\ufeffa;b;c\r\nx;1;2\r\ny;3;4\r\n", [2, 3]),
        ("a\tb\tc\rx\t1\t2\ry\t3\t4\r", [2, 3]),
        ("a|b|c\n\nx|1|2\n   \ny|3|4\n||\n", [3, 5]),
        ('a, "b", c\n"x", 1, 2\ny, 3, 4\n', [2, 3]),
        ("sep=;\na;b;c\nx;1;2\ny;3;4\n", [3, 4]),
        ("b,,\n,,\nMade by,me,\n a ,b,c\nx,1,2\ny,3,4\n", [5, 6]),
        ("```csv\na,b,c\nx,1,2\ny,3,4\n```\n", [3, 4]),
        ("a,b,c\n,kg,[m]\nx,1,2\ny,3,4\nTotal,4,6\n,,\nSource: the shop\n", [3, 4]),
        ("a,b,c\nx,1,2\na,b,c\ny,3,4,,\n", [2, 4]),
    ],
)
def test_layouts_give_the_same_rows_with_the_files_own_lines(text, lines):
    names, rows = from_text(text)
    assert (names, rows.rows, rows.lines) == (["a", "b", "c"], [["x", "1", "2"], ["y", "3", "4"]], lines)


def test_decimal_commas_are_not_separators():
    assert from_text("a, in m;b\n1,5;2\n2,5;3\n")[1].rows == [["1,5", "2"], ["2,5", "3"]]
    assert from_text("b\n1,5\n2,5\n")[1].rows == [["1,5"], ["2,5"]]


def test_quotes_inside_cells():
    _, rows = from_text('a,b\n5" nail,1\n"two\nlines",2\n"x" ,3\nz,4\n')
    assert rows.rows == [['5" nail', "1"], ["two\nlines", "2"], ["x ", "3"], ["z", "4"]]
    assert rows.lines == [2, 3, 5, 6]


def test_a_brand_called_total_is_data():
    assert len(from_text("a,b\nTotal,1\nShell,2\nTotal,3\n")[1].rows) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b,c\n1,2,3\n4,5\n", "line 3: expected 3 cells, got 2"),
        ("a,b\n1,2\n1,2\n4,5,6\n", "line 4: expected 2 cells, got 3. Put quotes"),
        ('a,b\n1,"open\n2,x\n3,"y"\n', "line 2: a quote is not closed"),
        ('a,b\n1,2\n1,"open\n2,x\n', "line 3: a quote is not closed"),
    ],
)
def test_broken_files_name_the_line(text, message):
    with pytest.raises(InputError, match=message):
        from_text(text)


def test_limits_on_a_line():
    for line in ("," * 30_000, "x" * 2_000_000):
        with pytest.raises(LimitError, match="line 2"):
            from_text(f"a,b\n{line}\n")


def test_chunks_stay_small_when_cells_are_long():
    table = Table(body_source(b"a,b\n" + (b"x" * 100_000 + b",1\n") * 120, ["b"], Reading()), ["b"])
    sizes = [len(chunk) for chunk in table.chunks()]
    assert sum(sizes) == 120
    assert max(sizes) < 50


@pytest.mark.parametrize(
    ("word", "encoding"),
    [
        ("Köln", "cp1252"),
        ("São Paulo", "cp1252"),
        ("北京", "gb18030"),
        ("Köln 🎨", "utf-8"),
        ("½", "utf-8"),
        ("naïve", "utf-8"),
        ("Köln", "utf-8-sig"),
        ("Köln", "utf-16"),
        ("Köln", "utf-16-le"),
        ("Köln", "utf-16-be"),
    ],
)
@pytest.mark.parametrize("plain_rows", [0, 20_000])
def test_encodings(tmp_path, word, encoding, plain_rows):
    (path := tmp_path / "t.csv").write_bytes(("a,b\n" + "x,1\n" * plain_rows + f"{word},2\n").encode(encoding))
    assert from_file(path)[1].rows[-1] == [word, "2"]


def test_a_named_encoding(tmp_path):
    (path := tmp_path / "t.csv").write_bytes("a,b\nМосква,1\n".encode("cp1251"))
    assert from_file(path, "windows-1251")[1].rows == [["Москва", "1"]]
    with pytest.raises(InputError, match="not valid utf-8"):
        from_file(path, "utf8")
    with pytest.raises(InputError, match="no encoding"):
        from_file(path, "base64")
    path.write_bytes(b"a,b\n+2AA-,1\n")
    with pytest.raises(InputError, match="not valid utf-7"):
        from_file(path, "utf-7")


def test_workbooks(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Data")
    for row in (["Sales"], [], ["a", "b", 2024], [date(2024, 3, 9), 1.234, True], ["x"]):
        sheet.append(row)
    book.save(path := tmp_path / "t.xlsx")
    names, rows = from_file(path)
    assert (names, rows.lines) == (["a", "b", "2024"], [4, 5])
    assert rows.rows == [["2024-03-09", 1.234, "true"], ["x", "", ""]]

    book.copy_worksheet(sheet)
    book.save(path)
    with pytest.raises(InputError, match=r"'Data', 'Data Copy'.*--sheet"):
        from_file(path)
    assert from_file(path, sheet="data copy")[1].lines == [4, 5]
    with pytest.raises(InputError, match="no sheet 'x'"):
        from_file(path, sheet="x")


def test_parquet(tmp_path, monkeypatch):
    columns = {
        "a": pyarrow.array([0.1, None], pyarrow.float32()),
        "b": pyarrow.array([datetime(2024, 3, 9, 5, tzinfo=UTC), None], pyarrow.timestamp("ns", "Asia/Tokyo")),
        "c": pyarrow.array(["x", "y"]).dictionary_encode(),
        "d": [Decimal("1.234"), None],
    }
    pyarrow.parquet.write_table(pyarrow.table(columns), path := tmp_path / "t.parquet")
    assert from_file(path)[1].rows == [[0.1, "2024-03-09 14:00:00+09:00", "x", 1.234], ["", "", "y", ""]]


@pytest.mark.parametrize(
    ("start", "message"),
    [(b"PK\x03\x04", "xlsx"), (b"PAR1", "Parquet"), (b"\xd0\xcf\x11\xe0", "no readable workbook"), (None, "read")],
)
def test_unreadable_files(tmp_path, start, message):
    if start:
        (tmp_path / "t").write_bytes(start + b"rubbish")
    with pytest.raises(InputError, match=message):
        from_file(tmp_path / "t")


@quick
@given(st.lists(st.text(',;\t|"\r\nxé', max_size=6), min_size=1, max_size=8), st.sampled_from(",;\t|"))
def test_what_the_csv_module_writes_comes_back(texts, delimiter):
    rows = [[str(number), text] for number, text in enumerate(texts)]
    csv.writer(file := io.StringIO(), delimiter=delimiter, quoting=csv.QUOTE_ALL).writerows([["a", "b"], *rows])
    assert from_text(file.getvalue())[1].rows == rows
