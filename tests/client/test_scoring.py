import csv
import gzip
import os
import subprocess
import sys
import tracemalloc
from datetime import datetime
from functools import partial

import numpy as np
import openpyxl
import pandas
import pyarrow.parquet
import pytest
from msgspec.structs import replace

from fitserve_client import scoring
from fitserve_core.errors import InputError, UnavailableError
from fitserve_core.model.card import Column, Reading
from fitserve_core.tables.reading import delimited
from tests.core.tables.cards import AREA, CITY, NEEDED_AREA, SOLD, doubling, model_of, table_card

HOUSES = table_card(AREA, CITY)


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(scoring, "CHUNK_ROWS", 2000)
    monkeypatch.setattr(scoring, "usable_cores", lambda: 2)
    monkeypatch.setattr(delimited, "_MOST_CHARACTERS", 15_000)


@pytest.fixture
def score(tmp_path):
    """Scores `text`, or the file `in.csv` as it is. Gives the result and the output's rows."""

    def run(text=None, card=HOUSES, predict=doubling, out="out.csv", progress=lambda done: None, **options):
        if text is not None:
            (tmp_path / "in.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        scored = model_of(card, predict).score_file(
            tmp_path / "in.csv", tmp_path / out, reading=Reading(**options), progress=progress
        )
        with (tmp_path / out).open(encoding="utf-8-sig", newline="") as file:
            return scored, list(csv.reader(file))

    return run


def many(rows):
    return "area,city\n" + "".join(f"{row + 1},Köln\n" for row in range(rows))


def test_rows_keep_their_order_across_chunks(score):
    done = []
    scored, rows = score(many(7000), progress=done.append)
    assert [float(row[2]) for row in rows[1:]] == list(range(2, 14_002, 2))
    assert scored == (7000, ["In 2,000 rows, from line 5002, 'area' is outside the training range, 1 to 5000."], 0)
    assert done == sorted(done)
    assert 0 < done[0] < done[-1] == 1


def test_original_cells_stay_as_written_and_no_column_is_overwritten(score):
    scored, rows = score('id,Prediction, area,city\n007,"a\rb", 1.50 ,KÖLN\nTotal,,1.5,\n')
    assert rows == [
        ["id", "Prediction", " area", "city", "prediction_2", "lower_2", "upper_2", "notices_2"],
        ["007", "a\rb", " 1.50 ", "KÖLN", "3.0", "-7.0", "13.0", ""],
        ["Total", "", "1.5", "", "", "", "", ""],
    ]
    assert scored.rows == 1
    assert "line 4 is a total" in scored.notices[1]


def test_gaps_that_matter_are_pointed_out(score):
    assert score("area,city\n1,\n,7\n", card=table_card(NEEDED_AREA, CITY))[0].notices == [
        "In 1 row, from line 3, 'area' is missing, so the prediction is less certain."
    ]


def test_a_late_row_settles_the_spelling_of_early_ones(score):
    seen = []
    card = table_card(AREA, SOLD, decimal=".", day_first=True)

    def predict(inputs):
        seen.append((inputs["area"][0], inputs["sold"][0]))
        return doubling(inputs)

    score("area\tsold\n" + "1.234\t01/02/2024\n" * 4500 + "2,5\t01/13/2024\n", card, predict)
    assert set(seen) == {(1234, b"2024-01-02")}


def test_options_settle_what_the_file_does_not(score, tmp_path):
    text = "area;city\n1.234;7\ntbd;7\n"
    with pytest.raises(InputError, match="--decimal"):
        score(text)
    assert score(text, decimal=",")[0].unscored == 1
    score(text, decimal=",", missing=("tbd",))
    assert "1.234;7;2468,0;" in (tmp_path / "out.csv").read_text()


def test_labels_cannot_become_formulas(score):
    classes = ("=cmd()", "-1", "@x", "+")
    card = table_card(AREA, classes=classes)
    answers = {"label": np.array(list(map(str.encode, classes)), object), "probabilities": np.full((4, 4), 0.25)}
    _, rows = score("area\n1\n2\n3\n4\n", card, lambda batch: answers)
    assert rows[0][1:3] == ["prediction", "probability_=cmd()"]
    assert [row[1] for row in rows[1:]] == ["'=cmd()", "-1", "'@x", "+"]


def test_a_workbooks_text_stays_text(score, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["area", "city", "note"])
    book.active.append([-1.234, "Köln", "=1+1"])
    book.active["C2"].data_type = "s"
    book.save(tmp_path / "in.csv")
    assert score()[1][1][:4] == ["-1.234", "Köln", "'=1+1", "-2.468"]


def test_a_windows_file_is_read_and_stays_readable_in_excel(score, tmp_path):
    scored, rows = score("area,city\n1,Köln\n".encode("cp1252"))
    assert rows[1][1] == "Köln"
    assert "cp1252" in scored.notices[0]
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize("fault", [UnavailableError("down"), KeyboardInterrupt()])
def test_a_failure_midway_leaves_the_old_output(score, tmp_path, fault):
    def predict(inputs):
        if inputs["area"][0] > 1:
            raise fault
        return doubling(inputs)

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(type(fault)):
        score(many(5000), predict=predict)
    assert (tmp_path / "out.csv").read_text() == "old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.csv"]


def test_a_private_output_stays_private(score, tmp_path):
    (tmp_path / "out.csv").touch(0o600)
    score(many(1))
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("out", "message"),
    [
        ("in.csv", "is the file to score"),
        ("link.csv", "is the file to score"),
        ("nowhere/../in.csv", "is the file to score"),
        ("out.xls", "ends in .csv"),
        ("nowhere/out.csv", "cannot be written"),
        (".", "not a regular file"),
    ],
)
def test_bad_places_for_the_output(score, tmp_path, out, message):
    (tmp_path / "link.csv").symlink_to("in.csv")
    with pytest.raises(InputError, match=message):
        score(many(2), out=out)
    assert (tmp_path / "in.csv").read_bytes() == many(2).encode()


def test_memory_does_not_grow_with_the_rows(tmp_path):
    def peak(rows):
        (source := tmp_path / "in.csv").write_bytes(many(rows).encode())
        tracemalloc.start()
        try:
            model_of(HOUSES).score_file(source, tmp_path / "out.csv")
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(60_000) < 1.3 * peak(20_000)


def test_headings_notes_and_empty_rows_are_copied_without_a_prediction(score):
    lines = ["id,area,city", "1,5,Köln", "Second floor,,", "South wing", ",,", "NA,NA,NA", ",Annex,", "2,6,", ",,Köln"]
    scored, rows = score("\n".join([*lines, "* in square metres, rounded", ",,", ""]))
    assert [row[3] for row in rows[1:]] == ["10.0", "", "", "", "", "", "12.0", "0.0", "", ""]
    assert [row[0] for row in rows[2:4]] == ["Second floor", "South wing"]
    assert scored.rows == 3
    assert "line 5 is empty, like 2 later lines" in " ".join(scored.notices)


def test_a_last_row_whose_category_is_called_total_is_data(score):
    card = table_card(Column("brand", "category", categories=("Shell", "Total")), AREA)
    assert score("brand,area\nShell,1\nTotal,2\n", card)[0].rows == 2


def test_a_model_of_a_file_without_a_header_scores_such_files(score):
    card = table_card(replace(AREA, name="column 2"), replace(CITY, name="column 3"))
    for text in ("99  5  7\n98  6  7\n", "5,7\n6,7\n"):
        _, rows = score(text, card, lambda inputs: doubling({"area": inputs["column 2"]}))
        assert [row[-4] for row in rows] == ["prediction", "10.0", "12.0"]


GERMAN = "id;area;city;sold\n007;1,5;=A1;2024-03-09\nAnnex;;;\n8;2;Köln;\n"
UNSEEN = "city: '=A1' is a category that training never saw, or saw too rarely to learn"


def test_the_output_may_be_a_workbook(tmp_path):
    (tmp_path / "in.csv").write_text(GERMAN, "utf-8")
    model_of(HOUSES).score_file(tmp_path / "in.csv", tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert list(sheet.values) == [
        ("id", "area", "city", "sold", "prediction", "lower", "upper", "notices"),
        ("007", 1.5, "=A1", datetime(2024, 3, 9), 3, -7, 13, UNSEEN),
        ("Annex", *[None] * 7),
        (8, 2, "Köln", None, 4, -6, 14, None),
    ]
    assert sheet["C2"].data_type == "s"


def test_a_workbook_gets_whole_numbers_that_it_would_round_as_text(tmp_path):
    (tmp_path / "in.json").write_text(f'[{{"area": 1, "long": {10**15 + 1}, "huge": {10**400}}}]')
    model_of(table_card(AREA)).score_file(tmp_path / "in.json", tmp_path / "out.xlsx")
    _, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert row[:3] == (
        1,
        str(10**15 + 1),
        str(10**400),
    )


def test_the_output_may_be_parquet_or_compressed(tmp_path):
    (tmp_path / "in.csv").write_text(GERMAN, "utf-8")
    for name in ("out.parquet", "out.csv", "out.csv.gz"):
        model_of(HOUSES).score_file(tmp_path / "in.csv", tmp_path / name)
    columns = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert [columns[name] for name in ("id", "area", "prediction", "notices")] == [
        ["007", "Annex", "8"],
        [1.5, None, 2],
        [3, None, 4],
        [UNSEEN, None, ""],
    ]
    assert gzip.decompress((tmp_path / "out.csv.gz").read_bytes()) == (tmp_path / "out.csv").read_bytes()


def test_parquet_keeps_its_types_and_its_index(tmp_path):
    rows = 4500
    frame = pandas.DataFrame(
        {
            "area": np.arange(rows, dtype="float32"),
            "city": pandas.Categorical(["Köln"] * rows),
            "at": pandas.date_range("2024", periods=rows, freq="ns", tz="Asia/Tokyo"),
            "tags": [[1, 2]] * rows,
        },
        index=pandas.Index(np.arange(rows) ** 2, name="key"),
    )
    frame.to_parquet(tmp_path / "in.parquet", row_group_size=1700)
    model_of(HOUSES).score_file(tmp_path / "in.parquet", tmp_path / "out.parquet")
    scored = pandas.read_parquet(tmp_path / "out.parquet")
    pandas.testing.assert_frame_equal(scored[frame.columns], pandas.read_parquet(tmp_path / "in.parquet"))
    assert scored["prediction"].tolist() == list(range(0, 2 * rows, 2))


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.csv.gz"])
def test_no_format_leaves_half_a_file(tmp_path, name):
    (tmp_path / "in.csv").write_text(many(2100) + '1,"Köln\n2,Bonn\n', "utf-8")
    with pytest.raises(InputError, match="line 2102"):
        model_of(HOUSES).score_file(tmp_path / "in.csv", tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_a_row_with_a_bad_cell_is_left_unscored_and_counted(tmp_path, name):
    areas = [f"{row + 1} m²" if row not in (0, 2050) else "900 ft²" for row in range(2100)]
    (tmp_path / "in.csv").write_text("area,city\n" + "".join(f"{area},Köln\n" for area in areas), "utf-8")
    model = model_of(table_card(AREA, CITY, units={"area": "m²"}))
    scored = model.score_file(tmp_path / "in.csv", out := tmp_path / name)
    assert (scored.rows, scored.unscored) == (2098, 2)
    assert "lines 2, 2052" in scored.notices[0]
    readers = {".csv": pandas.read_csv, ".xlsx": partial(pandas.read_excel, engine="calamine")}
    table = readers.get(out.suffix, pandas.read_parquet)(out)
    assert table["area"].tolist() == areas
    np.testing.assert_equal(table["prediction"][2049:2052].tolist(), [4100, np.nan, 4104])
    assert table["notices"][2050] == "not scored: area: expected a number in m², got '900 ft²' on line 2052"


def test_a_row_with_too_many_or_too_few_cells_is_left_unscored_and_loses_none(score):
    scored, rows = score("id,area,city\na,1,Köln\nb,2,Köln,NRW\nc,3,Köln\nd,4,Köln\ne,5")
    assert (scored.rows, scored.unscored) == (3, 2)
    assert [row[:4] for row in rows[2::3]] == [["b", "2", "Köln,NRW", ""], ["e", "5", "", ""]]
    assert rows[2][-1].startswith("not scored: expected 3 cells, got 4. Put quotes")
    assert "lines 3, 6" in scored.notices[0]
    with pytest.raises(InputError, match=r"in\.csv, line 2: expected 2 cells, got 3"):
        score("area,city\n1,5,Köln\n2,5,Köln\n3,Köln\n")


def test_a_file_in_which_most_rows_are_bad_is_refused(score):
    with pytest.raises(InputError, match=r"'tbd' on line 2. See also line 4.*--missing"):
        score("area,city\ntbd,7\n1,7\ntbd,7\n")


SCORE = """
import os, resource, signal, sys
from fitserve_client import scoring
from fitserve_core.errors import InputError
from tests.core.tables.cards import AREA, NEEDED_AREA, doubling, model_of, table_card

scoring.CHUNK_ROWS = 2000

def predict(inputs):
    if sys.argv[3] == "terminate" and inputs["area"][0] > 1:
        os.kill(os.getpid(), signal.SIGTERM)
    return doubling(inputs)

if sys.argv[3].isdigit():  # A limit on the size of files stands in for a full disk.
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[3]),) * 2)
try:
    model_of(table_card(AREA), predict).score_file(sys.argv[1], sys.argv[2])
except InputError as error:
    sys.exit(str(error))
"""


@pytest.mark.parametrize(("rows", "fault"), [(2100, "terminate"), (2100, "20000"), (1, "3000")])
def test_a_signal_or_a_full_disk_leaves_no_rows_behind(tmp_path, rows, fault):
    (source := tmp_path / "in.csv.gz").write_bytes(gzip.compress(many(rows).replace("Köln", "").encode()))
    command = [sys.executable, "-B", "-c", SCORE, source, tmp_path / "out.xlsx", fault]
    ended = subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}, capture_output=True, text=True)
    message = "" if fault == "terminate" else f"{tmp_path / 'out.xlsx'} cannot be written: File too large\n"
    assert (ended.returncode, ended.stderr) == (1 if message else 143, message)
    assert list(tmp_path.iterdir()) == [source]
