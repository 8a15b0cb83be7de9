"""Tables in several files, on standard input, and behind Arrow's stream interface."""

import io
import sys
from pathlib import Path

import duckdb
import numpy as np
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest

from fitserve.training import find_job
from fitserve_client.scoring import added_table
from fitserve_core.errors import InputError
from fitserve_core.model.card import Column, Reading
from fitserve_core.tables.reading.frames import frame_source
from fitserve_core.tables.reading.packing import standard_input
from fitserve_training.specs import read_spec
from fitserve_training.tables.understand import load_dataset
from tests.core.tables.cards import AREA, CITY, model_of, table_card

MODEL = model_of(table_card(AREA, CITY))


@pytest.fixture
def folder(tmp_path):
    def write(files):
        for name, text in files.items():
            (path := tmp_path / "sales" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        return tmp_path / "sales"

    return write


def test_a_folder_is_one_table_whatever_the_order_of_its_columns(folder, tmp_path):
    sales = folder(
        {
            "part-10.csv": "Sales\n\nCity,area,agent\nKöln,3,Ann\n7,tbd,Bo\nKöln,5,Cy\nTotal,8\n",
            "part-2.csv": "area,city\n1,Köln\n2,7\n",
            "part-3.csv": "area,city\n",
            "part-4.csv": "",
            "_SUCCESS": "done",
            ".part-2.csv.crc": "crc",
            "_temporary/0.csv": "area,city\n9,7\n",
            "README.md": "# Sales",
        }
    )
    scored = MODEL.score_file(sales, out := tmp_path / "out.csv")
    table = pandas.read_csv(out, dtype=str, keep_default_na=False)
    assert table[["area", "city", "agent", "prediction"]].to_numpy().tolist() == [
        ["1", "Köln", "", "2.0"],
        ["2", "7", "", "4.0"],
        ["3", "Köln", "Ann", "6.0"],
        ["tbd", "7", "Bo", ""],
        ["5", "Köln", "Cy", "10.0"],
        ["8", "Total", "", ""],
    ]
    assert table["notices"][3].endswith("got 'tbd' on line 5 of part-10.csv")
    assert scored.notices[0].startswith("part-2.csv has no column 'agent'")
    assert "line 7 of part-10.csv is a total" in scored.notices[1]
    assert MODEL.score_file(sales / "part-?.csv", out).rows == 2


def test_hive_partitions_are_columns_and_parquet_keeps_its_types(tmp_path):
    for path, columns in {
        "city=New%20York/0.parquet": {"area": pyarrow.array([1], "int32"), "day": pyarrow.array([0], "date32")},
        "city=__HIVE_DEFAULT_PARTITION__/0.parquet": {"area": [2.5]},
    }.items():
        (file := tmp_path / "sales" / "year=2024" / path).parent.mkdir(parents=True)
        pyarrow.parquet.write_table(pyarrow.table(columns), file)
    MODEL.score_file(tmp_path / "sales", out := tmp_path / "out.parquet")
    table = pyarrow.parquet.read_table(out, columns=["area", "day", "year", "city", "prediction"])
    assert list(map(str, table.schema.types)) == ["double", "date32[day]", "int64", "string", "double"]
    assert table.drop_columns("day").to_pydict() == {
        "area": [1, 2.5],
        "year": [2024, 2024],
        "city": ["New York", None],
        "prediction": [2, 5],
    }


@pytest.mark.parametrize(
    ("other", "pattern", "out", "message"),
    [
        ({"b.csv": "area,town\n1,7\n"}, "", "out.csv", "b.csv has no column 'city'"),
        ({"b.csv": "area;city\n1;7\n"}, "", "out.csv", "b.csv has another format or separator than a.csv"),
        ({"x/b.csv": 'area,city\n1,"7\n2,7\n'}, "", "out.csv", "x/b.csv, line 2: a quote is not closed"),
        ({"_delta_log/0.json": "{}"}, "", "out.csv", "is a Delta table"),
        ({}, "*.parquet", "out.csv", "no table matches"),
        ({}, "", "sales/out.csv", "would be among the files"),
        ({}, "*.csv", "sales/a.csv", "would be among the files"),
        ({}, "**/*.csv", "sales/x/out.csv", "would be among the files"),
    ],
)
def test_files_that_are_not_one_table_are_refused(folder, tmp_path, other, pattern, out, message):
    sales = folder({"a.csv": "area,city\n1,7\n"} | other)
    with pytest.raises(InputError, match=message):
        MODEL.score_file(sales / pattern, tmp_path / out)


def test_the_output_may_lie_beside_files_that_a_pattern_tells_from_it(folder):
    sales = folder({"a[1].csv": "area,city\n1,7\n"})
    for source in ("*.csv", "a[1].csv"):
        assert MODEL.score_file(sales / source, sales / "scored.parquet").rows == 1


def test_training_judges_a_folder_by_all_its_files_and_a_spec_notices_a_new_one(folder, tmp_path):
    rows = "x,y\n" + "".join(f"{row * 0.37 % 5:.2f},{row * 1.5}\n" for row in range(20))
    sales = folder({"shop=north/0.csv": rows, "shop=south/0.csv": rows})
    job = find_job([sales / "*" / "*.csv"], None, tmp_path, {"target": "y", "split": "random"})
    dataset = load_dataset(job.spec, job.source)
    assert (job.name, dataset.inputs["shop"].tolist()) == ("sales", ["north"] * 20 + ["south"] * 20)
    assert dataset.place(dataset.lines[-1]) == "line 21 of shop=south/0.csv"
    (spec := tmp_path / "m.toml").write_text('table = "sales"\ntarget = "y"')
    before = read_spec(spec).fingerprint
    folder({"shop=west/0.csv": rows})
    assert read_spec(spec).fingerprint != before


def test_standard_input_can_be_read_again(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"area,city\n1,7\nx,7\n2,7\n")))
    try:
        assert [MODEL.score_file(Path("-"), tmp_path / "out.parquet").rows for _ in range(2)] == [2, 2]
    finally:
        standard_input.cache_clear()


@pytest.mark.parametrize(
    "make",
    [
        lambda table: table,
        lambda table: table.to_reader(),
        lambda table: duckdb.from_arrow(table),
        lambda table: polars.from_arrow(table).cast({"city": polars.Categorical}),
        lambda table: polars.from_arrow(table).lazy(),
    ],
)
def test_anything_with_arrows_stream_interface_is_a_table(make, tmp_path):
    table = pyarrow.table({"city": ["Köln", None, None], "area": [1, 2, None], "tags": [["a"], [], None]})
    assert [each["value"] for each in MODEL.predict(make(table)).predictions] == [2, 4, 0]
    MODEL.score_file(make(table), out := tmp_path / "out.parquet")
    scored = pyarrow.parquet.read_table(out).to_pydict()
    assert (scored["city"], scored["tags"], scored["prediction"]) == (
        ["Köln", None, None],
        [["a"], [], None],
        [2, 4, None],
    )


def test_a_querys_intervals_are_durations_and_its_failure_is_an_input_error():
    model = model_of(table_card(Column("area", "number", minimum=0.0, maximum=1e6, clock="h:mm")))
    assert model.predict(duckdb.sql("select interval '1 day 90 seconds' as area")).predictions[0]["value"] == 2 * 86_490
    with pytest.raises(InputError, match="Could not convert"):
        model.predict(duckdb.sql("select x::int as area from (values ('1'), ('a')) t(x)"))


def test_a_partition_gets_a_row_for_each_of_its_own_even_if_all_are_bad_or_blank():
    def added(areas):
        table = pyarrow.table({"area": areas, "city": [area and "Köln" for area in areas]})
        return added_table(MODEL, frame_source(table), Reading())

    mixed = added(["tbd", None, "3"])
    assert mixed["prediction"].to_pylist() == [None, None, 6]
    assert mixed["notices"].to_pylist() == ["not scored: area: expected a number, got 'tbd' on row 0", None, ""]
    assert added([]).schema == added([None]).schema == added(["tbd"]).schema == mixed.schema
    with pytest.raises(InputError, match="'tbd' on row 0"):
        added(["tbd"] * 101)


@pytest.mark.parametrize(
    "areas",
    [
        *(pandas.Series(np.array(["0.1", "nan", "2.3"]).astype(dtype)) for dtype in ("f2", ">f4", np.longdouble)),
        pandas.Series([np.float32(0.1), None, np.float16(2.3)], dtype=object),
    ],
)
def test_a_float_of_any_width_is_the_number_that_it_prints_as(areas):
    assert MODEL.score_frame(pandas.DataFrame({"area": areas, "city": "7"}))["prediction"].tolist() == [0.2, 0, 4.6]


def test_parquets_intervals_are_durations(tmp_path):
    model = model_of(table_card(Column("area", "number", minimum=0.0, maximum=1e6, clock="h:mm")))
    duckdb.sql("select interval '1 day 90 seconds' as area").write_parquet(str(path := tmp_path / "in.parquet"))
    model.score_file(path, out := tmp_path / "out.parquet")
    assert pandas.read_parquet(out)[["area", "prediction"]].to_numpy().tolist() == [["1 days 0:01:30", 2 * 86_490]]


def test_consecutive_ids_that_pandas_stored_as_a_range_are_kept(tmp_path):
    frame = pandas.DataFrame({"area": 1.0, "city": "7"}, index=pandas.RangeIndex(10, 20, 2, name="id"))
    frame.to_parquet(path := tmp_path / "in.parquet", row_group_size=2)
    MODEL.score_file(path, csv := tmp_path / "out.csv")
    MODEL.score_file(path, out := tmp_path / "out.parquet")
    for scored in (pandas.read_csv(csv, index_col="id"), pandas.read_parquet(out)):
        assert (scored.index.name, list(scored.index), list(scored)[:3]) == (
            "id",
            [10, 12, 14, 16, 18],
            ["area", "city", "prediction"],
        )
    MODEL.score_file(pyarrow.parquet.read_table(path)[1:], csv)
    assert "id" not in pandas.read_csv(csv)


def test_a_pandas_frame_keeps_its_types_in_parquet(tmp_path):
    days = pandas.date_range("2024-03-09", periods=2, tz="Europe/Berlin")
    columns = {"area": [1.0, 2.0], "city": ["7", "7"], "sold": days, "new": [True, False], "wait": days - days[0]}
    frame = pandas.DataFrame(columns | {"agent": pandas.Categorical(["Ann", None])})
    MODEL.score_file(frame.assign(mixed=[1, "a"]), out := tmp_path / "out.parquet")
    scored = pandas.read_parquet(out)
    pandas.testing.assert_frame_equal(scored[list(frame)], frame)
    assert scored["mixed"].tolist() == ["1", "a"]


def test_a_workbook_stays_readable_whatever_characters_a_cell_has(tmp_path):
    MODEL.score_file(pyarrow.table({"area": [1], "city": ["a\uffff\x01"]}), out := tmp_path / "out.xlsx")
    assert MODEL.score_file(out, tmp_path / "again.csv").rows == 1


def test_a_timestamp_past_the_year_9999_does_not_stop_the_scoring(tmp_path):
    until = pyarrow.array([253_402_300_799 * 10**6, 2**63 - 1, 0], pyarrow.timestamp("us", "Europe/Berlin"))
    table = pyarrow.table({"area": [1, 2, 3], "city": ["7"] * 3, "until": until})
    assert MODEL.score_file(table, out := tmp_path / "out.csv").rows == 3
    assert list(pandas.read_csv(out)["until"][::2]) == ["9999-12-31 23:59:59.000000Z", "1970-01-01 01:00:00+01:00"]
