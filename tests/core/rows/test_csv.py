import csv
import io
from contextlib import suppress

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from fitserve_core.errors import InputError, LimitError
from fitserve_core.model.card import Column, Reading
from fitserve_core.rows import schema_for
from fitserve_core.rows.csv import read_csv
from tests.core.tables.cards import AREA, CITY, GARDEN, NEEDED_AREA, SOLD, model_of, table_card, tensor_card

HOUSES = table_card(AREA, CITY)
PAIRS = tensor_card(("x", "float32", (None, 2)))


def read(card, text):
    return read_csv(card, schema_for(card), text.encode())


def column(card, text):
    return next(iter(read(card, text).batch.tensors.values())).tolist()


def test_columns_are_found_by_name_and_read_by_the_cards_kinds():
    text = "note;Sold;GARDEN;city;area\nx;9.3.2024;ja;1067;1.234,5\n;-;;None;n/a\n"
    tensors = read(table_card(AREA, CITY, GARDEN, SOLD), text).batch.tensors
    np.testing.assert_array_equal(tensors["area"], [1234.5, np.nan])
    assert [tensors[name].tolist() for name in ("city", "garden", "sold")] == [
        [b"01067", b""],
        [b"true", b""],
        [b"2024-03-09", b""],
    ]


def test_names_that_differ_only_in_case_stay_apart():
    card = table_card(Column("Age", "number"), Column("age", "number"))
    assert column(card, "age,Age\n1,2\n") == [2]
    with pytest.raises(InputError, match="no column 'Age'"):
        read(card, "age,x\n1,2\n")


@pytest.mark.parametrize(
    ("text", "decimal", "wanted"),
    [
        ("area,x\n1.234,0\n", None, 1.234),
        ("area;x\n1.234;0\n", ",", 1234),
        ("area;x\n1.234;0\n2,5;0\n", ".", 1234),
        ("area\tx\n1.234\t0\n", ".", 1.234),
        ("area,x\n7.234,0\n", ",", 7.234),  # 7234 is beyond the training range
    ],
)
def test_a_point_before_three_digits(text, decimal, wanted):
    assert column(table_card(AREA, decimal=decimal), text)[0] == wanted


@pytest.mark.parametrize(
    ("text", "decimal"),
    [("area;x\n1.234;0\n", None), ("area;x\n1,234;0\n", "."), ("area\tx\n7,234\t0\n", "."), ("area,x\n1.234,0\n", ",")],
)
def test_an_ambiguous_number_is_refused(text, decimal):
    with pytest.raises(InputError, match=r"line 2, column 'area'.*may be"):
        read(table_card(AREA, decimal=decimal), text)


def test_dates_go_by_the_file_and_then_by_training():
    card = table_card(SOLD, day_first=True)
    assert column(card, "sold\n01/02/2024\n") == [b"2024-02-01"]
    assert column(card, "sold\n01/02/2024\n01/13/2024\n")[0] == b"2024-01-02"
    with pytest.raises(InputError, match=r"may be .* as YYYY-MM-DD\.$"):
        read(table_card(SOLD), "sold\n01/02/2024\n")


def test_trainings_markers_hold():
    assert np.isnan(column(table_card(AREA, missing=("-200", "tbd")), "area;x\n-200,0;1\nTBD;1\n")).all()


def test_an_unparsed_value_has_its_row_and_line():
    with pytest.raises(InputError, match="'five' on line 3") as error:
        read(HOUSES, "area,city\n\nfive,\n1,7\n")
    assert [(detail.row, detail.field) for detail in error.value.details] == [(0, "area")]


def test_units_are_pointed_out_and_never_mixed():
    assert "'m²'" in read(HOUSES, "area,city\n80 m²,7\n").batch.notices[0].message
    with pytest.raises(InputError, match="'900 ft²' on line 4"):
        read(HOUSES, "area,city\n80 m²,7\n90 m²,7\n900 ft²,7\n")


def test_a_unit_other_than_trainings_is_refused():
    card = replace(HOUSES, reading=Reading(units={"area": "m²"}))
    assert column(card, "area,city\n80 m²,7\n") == column(card, "area,city\n80,7\n") == [80]
    with pytest.raises(InputError, match="expected a number in m², got '900 ft²' on line 2"):
        read(card, "area,city\n900 ft²,7\n")


def test_the_reply_keeps_the_cells_the_separator_and_the_decimal_mark():
    rows = read(HOUSES, 'city;area;note\n köln;1,25;"a;b"\n;;\nOslo;20;=1+1\n')
    assert [(notice.row, notice.field) for notice in rows.batch.notices] == [(None, None), (1, "city")]
    assert rows.scored(model_of(HOUSES).run_batch(rows.batch).predictions).decode().splitlines() == [
        "city;area;note;prediction;lower;upper;notices",
        ' köln;1,25;"a;b";2,5;-7,5;12,5;',
        ";;;;;;",
        "Oslo;20;=1+1;40,0;30,0;50,0;city: 'Oslo' is a category that training never saw, or saw too rarely to learn",
    ]


@pytest.mark.parametrize("text", ["5,10\n1,2.5", "a;b\n5;10\n1;2,5\n", "id,x_2,x_1\n0,10,5\n1,2.5,1\n"])
def test_a_network_takes_its_numbers_by_name_or_by_place(text):
    assert column(PAIRS, text) == [[5, 10], [1, 2.5]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("5,10,15\n", "3 columns, and the model takes 2"),
        ("x_2,b\n1,2\n", "no column 'x_1'"),
        ("five,10\n1,2\n", "'five' on line 1"),
        ("a,b\nfive,ten\n1,2\n", "'five' on line 2"),
        ("NaN,NaN\n1,2\n", "got 'NaN' on line 1"),
        ("1,2\n1e39,2\n", r"a number from .* to 3.4e\+38, got '1e39' on line 2"),
        ("1,2\n3,\n4,5\nsix,7\n,8\n", "got an empty cell on line 2. See also lines 4, 5"),
        ("1,2\nthree\n", "line 2: expected 2 cells"),
        ("a,b\n", "no rows"),
    ],
)
def test_a_network_refuses_wrong_rows(text, message):
    with pytest.raises(InputError, match=message):
        read(PAIRS, text)


def test_a_networks_reply_has_a_column_for_each_output():
    scored = read(PAIRS, "5,10\n").scored(np.array([[0.1, -2]], np.float32))
    assert scored == b"column 1,column 2,prediction_1,prediction_2\r\n5,10,0.1,-2.0\r\n"


def test_named_inputs_of_other_types():
    card = tensor_card(("n", "int64", (None,)), ("s", "string", (None, 1)), ("b", "bool", (None,)))
    rows = read(card, "b,s,n\nyes,NA,9007199254740993\n")
    assert [array.tolist() for array in rows.batch.tensors.values()] == [[9007199254740993], [[b"NA"]], [True]]
    assert rows.scored([{"tag": "=1+1", "p": [0.5]}]).endswith(b"prediction_p\r\nyes,NA,9007199254740993,'=1+1,0.5\r\n")


def test_images_do_not_fit_in_a_table():
    with pytest.raises(InputError, match="Send JSON"):
        read(tensor_card(("image", "float32", (None, 8, 8))), "1,2\n")


@pytest.mark.parametrize("text", ["1,2\n" * 100_001, "\n" * 600_000, "1," * 6_000_000], ids=["rows", "lines", "cells"])
def test_limits(text):
    with pytest.raises(LimitError):
        read(PAIRS, text)


@settings(derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from([b"", b"area,city\n"]), st.binary(max_size=40) | st.text('1.,;"\r\n x', max_size=30).map(str.encode)
)
def test_any_body_is_read_or_refused(header, body):
    for card in (HOUSES, PAIRS):
        with suppress(InputError):
            batch = read_csv(card, schema_for(card), header + body).batch
            assert {len(array) for array in batch.tensors.values()} == {batch.rows}


@pytest.mark.parametrize("header", ["x[1],x[0]", "X_2,x_1"])
def test_either_way_of_naming_a_networks_numbers(header):
    assert column(PAIRS, f"{header}\n10,5\n") == [[5, 10]]


def test_no_row_of_a_request_vanishes_without_a_word():
    assert column(table_card(CITY, AREA), "city,area\nKöln,1\nTotal,2\n") == ["Köln".encode(), b"Total"]
    rows = read(HOUSES, "Houses,,\nid,area,city\n1,1,7\nid,area,city\n2,1,7\nTotal,2,\n,,\n")
    assert rows.raw_column("ID") == ["1", "2"]
    assert [notice.message.removeprefix("skipped: ") for notice in rows.batch.notices] == [
        "what stands above the header, which is on line 2",
        "line 4 is the header again",
        "line 6 is a total",
        "line 7 is empty",
    ]


def test_a_declared_charset_decodes_the_body():
    card = table_card(Column("city", "category", categories=("Москва",)))
    batch = read_csv(card, schema_for(card), "city\nМосква\n".encode("cp1251"), "windows-1251").batch
    assert (batch.tensors["city"].tolist(), batch.notices) == (["Москва".encode()], [])
    with pytest.raises(InputError, match="'klingon' is no encoding"):
        read_csv(card, schema_for(card), b"city\nx\n", "klingon")


@pytest.mark.parametrize(
    ("text", "decimal"),
    [("area;x\n120;1,5\n", "."), ('area,x\n"1,5",1\n', "."), ("area;x\n120,500;1\n", "."), ("area;x\n3;1\n", ",")],
)
def test_added_numbers_have_the_files_decimal_comma(text, decimal):
    card = table_card(AREA, decimal=decimal)
    rows = read(card, text)
    assert b"." not in rows.scored(model_of(card).run_batch(rows.batch).predictions)


def test_every_unusual_row_says_why_however_many_there_are():
    rows = read(table_card(NEEDED_AREA, CITY), "area,city\n" + "9000,Kölln\n" * 150 + ",7\n5,7\n")
    reply = rows.scored(model_of(HOUSES).run_batch(rows.batch).predictions).decode()
    notices = [row["notices"] for row in csv.DictReader(reply.splitlines())]
    assert notices[149:] == [
        "area: 9000 is outside the training range, 1 to 5000; "
        "city: 'Kölln' is a category that training never saw, or saw too rarely to learn",
        "area: is missing, so the prediction is less certain",
        "",
    ]


def test_a_request_may_be_a_workbook():
    book = openpyxl.Workbook()
    for row in (["area", "city"], [1.5, "=A1"], [], [2, 7]):
        book.active.append(row)
    book.active["B2"].data_type = "s"
    book.save(body := io.BytesIO())
    rows = read_csv(HOUSES, schema_for(HOUSES), body.getvalue())
    assert rows.scored(model_of(HOUSES).run_batch(rows.batch).predictions).splitlines()[1].startswith(b"1.5,'=A1,3.0,")
    summary = rows.summary()
    assert [summary[key] for key in ("rows", "skipped", "doubted", "delimiter")] == [2, 1, 1, ","]
    assert summary["added"] == ["prediction", "lower", "upper", "notices"]
    with pytest.raises(InputError, match="neither CSV nor"):
        read_csv(HOUSES, schema_for(HOUSES), b"PAR1")


def test_a_summary_gives_the_files_own_line_for_a_notice():
    rows = read(HOUSES, "Houses,\n\narea,city\n1,7\n\n9999,7\n")
    assert [(each["row"], each["line"]) for each in rows.summary()["notices"]] == [(None, None), (1, 6)]
