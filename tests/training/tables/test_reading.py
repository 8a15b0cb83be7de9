"""What training makes of a column, and that scoring makes the same of it."""

import csv
import gzip
import random
from datetime import date, datetime, time, timedelta

import msgspec
import numpy as np
import openpyxl
import pandas
import polars
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitserve_core.errors import InputError, LimitError
from fitserve_core.tables.columns import KINDS
from fitserve_core.tables.columns.text import MAX_CHARACTERS
from fitserve_core.tables.reading.frames import frame_source
from fitserve_core.wire import joined
from fitserve_training.tables import raw_table
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset
from tests.training.tables.served import Served

ROWS = 60
Y = np.random.default_rng(1).uniform(1, 100, ROWS).round(2).tolist()
X = np.random.default_rng(0).uniform(1, 100, ROWS).round(2).tolist()
WORDS = "the a parcel came late broken well packed quick thanks never again good value".split()  # noqa: SIM905
HANZI = "这个商品很好质量不错物流太慢了包装破损服务态度差"


def cycle(*values):
    return [values[row % len(values)] for row in range(ROWS)]


def drawn(make):
    chance = random.Random(0)
    return [make(chance) for _ in range(ROWS)]


@pytest.fixture
def train(tmp_path):
    """Reads a table with this column `a`, and checks that scoring the same file gives the same values."""

    def run(cells, name="a", delimiter=",", encoding=None, **options):
        with (path := tmp_path / "t.csv").open("w", encoding=encoding or "utf-8", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([[name, "x", "y"], *zip(cells, X, Y, strict=True)])
        served = Served(load_dataset(TableSpec(table=str(path), target="y", encoding=encoding, **options)))
        assert served.model.score_file(path, tmp_path / "out.csv").rows == ROWS
        served.check_agreement()
        return served

    return run


@pytest.mark.parametrize(
    ("cells", "kind", "first"),
    [
        (cycle("08:15", "17:40", "5:05:30 pm"), "time", ["08:15", "17:40", "17:05:30"]),
        (cycle("1:30:00", "26:00:00", "0:00:05"), "number", [5400, 93_600, 5]),
        (cycle("59:30", "1:02:10"), "number", [3570, 3730]),
        (cycle("37:30", "8:00"), "number", [135_000, 28_800]),
        (cycle("1h 30m", "45m", "2h"), "number", [5400, 2700, 7200]),
        (cycle("PT90M", "P1D"), "number", [5400, 86_400]),
        (drawn(lambda chance: f"{chance.randrange(99)} min"), "number", [49, 97]),
        (cycle("$1.2M", "$950K", "$800"), "number", [1.2e6, 950e3, 800]),
        (cycle("1.2M", "950K", "800"), "number", [1.2e6, 950e3, 800]),
        (cycle("12A", "12B", "3C", "14D"), "category", ["12A", "12B"]),
        (cycle("001", "010", "100", "002"), "category", ["001", "010", "100"]),
        (
            cycle(*(9007199254740993001 + n for n in range(3))),
            "category",
            ["9007199254740993001", "9007199254740993002"],
        ),
        (
            cycle("0.12345678901234567", "0.12345678901234566"),
            "category",
            ["0.12345678901234567", "0.12345678901234566"],
        ),
        (cycle(0.1 + 0.2, 1 / 3), "number", [0.1 + 0.2, 1 / 3]),
        (["3+"] * 3 + cycle(1, 2)[3:], "category", ["3+", "3+", "3+", "2"]),
        (["11.0.1"] * 2 + cycle("10.2", "11.1")[2:], "category", ["11.0.1", "11.0.1", "10.2"]),
        (["11.0.1", *Y[::-1][1:]], "number", [np.nan, Y[-2]]),
        (["12B", "12A", *Y[::-1][2:]], "number", [np.nan, np.nan]),
        (cycle("03.04.2024", "05.06.2024"), "date", ["2024-04-03"]),
        (cycle("03.04.2024", "05.26.2024"), "date", ["2024-03-04"]),
        (drawn(lambda chance: " ".join(chance.choices(WORDS, k=7))), "text", []),
        (drawn(lambda chance: " ".join(chance.choices(WORDS, k=chance.choice([1, 2, 3]))).title()), "text", []),
        (drawn(lambda chance: "".join(chance.choices(HANZI, k=9))), "text", []),
        (drawn(lambda chance: " ".join(chance.choices(["यह", "बहुत", "अच्छा", "नहीं", "है"], k=6))), "text", []),
        (cycle("not at all happy with it", "very happy with it"), "category", []),
    ],
)
def test_kinds_and_values(train, cells, kind, first):
    served = train(cells)
    assert (served.card.columns[0].name, served.card.columns[0].kind) == ("a", kind)
    np.testing.assert_equal(served.values()[: len(first)], first)


@pytest.mark.parametrize(
    "make",
    [
        lambda chance: f"ann.lee{chance.randrange(10**6)}@example.org",
        lambda chance: f"https://example.org/some-page/{chance.randrange(10**6)}",
        lambda chance: f"{chance.getrandbits(64):x}-{chance.getrandbits(16):x}",
        lambda chance: f"+49 30 {chance.randrange(10**6)}",
        lambda chance: f"INV {chance.randrange(10**6)}",
        lambda chance: chance.randrange(999) if chance.random() < 0.55 else f"ann{chance.random()}@example.org",
    ],
)
def test_ids_are_left_out_and_none_is_quoted(train, make):
    cells = drawn(make)
    served = train(cells)
    assert list(served.dataset.inputs) == ["x"]
    told = msgspec.json.encode([served.dataset.notes, served.card]).decode()
    assert not any(cell[:20] in told for cell in cells if isinstance(cell, str))


def test_a_card_keeps_no_word_of_a_text_and_long_text_is_cut(train):
    served = train(drawn(lambda chance: " ".join(chance.choices(WORDS[2:], k=7))))
    assert not any(word.encode() in served.card.to_json() for word in ("parcel", "broken", "thanks", "never"))
    served.model.predict([{"a": text, "x": 5} for text in ("好" * 100_000, " two\nlines ", None)])
    assert served.values() == ["好" * MAX_CHARACTERS, "two lines", ""]


def test_times_that_all_stay_short_are_durations(train):
    assert train(cycle("0:45:00", "1:30:00")).values()[:2] == [2700, 5400]


def test_month_first_holds_for_dates_with_points(train):
    assert train(cycle("03.04.2024", "05.06.2024"), day_first=False).values()[0] == "2024-03-04"


def test_options_of_training_hold_for_its_own_file(train):
    assert train(cycle("1.234", "1", "5000"), delimiter=";", decimal=".").values()[0] == 1.234
    for encoding, word in {"cp1251": "Москва", "mac_roman": "Köln", "shift_jis": "東京", "cp852": "Łódź"}.items():
        assert train(cycle(word, "x"), encoding=encoding).values()[0] == word


@pytest.mark.parametrize(
    ("cells", "sent", "value"),
    [
        (cycle("001", "010"), "001", "001"),
        (cycle("001", "010"), 10, "010"),
        (cycle(9007199254740993001, 9007199254740993002), 9007199254740993002, "9007199254740993002"),
        (cycle("0.1", "0.7", "3+"), float(np.float32(0.7)), "0.7"),
        (cycle("0.1", "0.7", "3+"), "0.10000000149011612", "0.1"),
        (cycle("0 days 1:00:00", "soon", "never"), np.timedelta64(1, "h"), "0 days 1:00:00"),
        (cycle(0.7, 0.8, 0.9), np.float32(0.7), 0.7),
        (cycle("1h 30m", "45m"), "PT1H", 3600),
        (cycle("26:00:00", "0:30:00"), "1:30", 5400),
        (cycle("1h 30m", "45m"), timedelta(hours=1), 3600),
        (cycle("08:15", "17:40"), time(9, 5), "09:05"),
    ],
)
def test_callers_send_values_as_the_table_had_them(train, cells, sent, value):
    served = train(cells)
    assert served.model.predict({"a": sent, "x": 5}).notices == []
    assert served.values() == [value]


@pytest.mark.parametrize("sound", [Y[::-1], cycle("2024-03-09", "2024-05-01"), cycle("true", "false")])
def test_an_unparsed_value_of_training_is_missing_for_callers_too_but_a_new_one_is_refused(train, sound):
    served = train(["ask Ann", *sound[1:]])
    assert b"Ann" not in served.card.to_json()
    [notice] = served.model.predict([{"a": None, "x": 5}, {"a": "ask Ann", "x": 5}]).notices
    assert (notice.row, notice.field, "counts as missing" in notice.message) == (1, "a", True)
    with pytest.raises(InputError, match="'ask Bob'"):
        served.model.predict({"a": "ask Bob", "x": 5})


def test_unparsed_values_in_rows_without_a_target_can_be_scored(tmp_path):
    (path := tmp_path / "t.csv").write_text(
        "x,z,y\n" + "".join(f"{x},{y},{y * x}\n" for x, y in zip(X, Y, strict=True)) + "tbd,1,\n"
    )
    served = Served(load_dataset(TableSpec(table=str(path), target="y")))
    assert served.model.score_file(path, tmp_path / "out.csv").rows == ROWS + 1


@pytest.mark.parametrize(
    "cells",
    [
        X[::-1],
        cycle("p", "q"),
        cycle("true", "false"),
        cycle("2024-03-09", "2024-05-01"),
        cycle("08:15", "9:00:30"),
        drawn(lambda chance: " ".join(chance.choices(WORDS, k=7))),
    ],
)
def test_each_kind_takes_its_own_example_and_bins_its_own_values_as_training_did(train, cells):
    served = train(["", *cells[1:]])
    column = served.card.columns[0]
    kind = KINDS[column.kind]
    for bins in kind.bins(column, ROWS):
        assert bins.count(served.seen[-1]["a"]) == bins.training
    examples = [{"a": kind.as_json(kind.made_up(column, share)), "x": 50} for share in (0.2, 0.5, 0.8)]
    assert served.model.predict(examples).notices == []


def test_a_saved_index_is_no_input_and_a_categorical_is_a_category(tmp_path):
    frame = pandas.DataFrame({"x": X, "size": pandas.Categorical(cycle(36, 38)), "y": Y}, index=np.array(Y[::-1]))
    for each in (frame, frame.rename_axis("key")):
        each.to_parquet(path := tmp_path / "t.parquet")
        spec = TableSpec(table=str(path), target="y")
        for dataset in (load_dataset(spec), load_dataset(spec, frame_source(each))):
            assert [(column.name, column.kind) for column in dataset.columns] == [("x", "number"), ("size", "category")]


def test_a_parquet_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    pyarrow.parquet.write_table(pyarrow.table({"x": X, "y": Y}), path := tmp_path / "t.parquet")
    data = path.read_bytes()
    path.write_bytes(data[:4] + bytes(200) + data[204:])  # reading its rows would fail
    monkeypatch.setattr(raw_table, "MAX_CELLS", 2 * ROWS - 1)
    with pytest.raises(LimitError, match="cells"):
        load_dataset(TableSpec(table=str(path), target="y"))


def _iso(moment):
    return moment.isoformat().removesuffix("T00:00:00")


def _whole_seconds(value):
    return value.replace(microsecond=0, fold=0)


COLUMNS = {
    # name: the values, and what the model should get for one
    "amount": (st.floats(-1e9, 1e9).map(lambda value: round(value, 4)), float),
    "count": (st.integers(-5, 10**6), float),
    "place": (st.sampled_from(["Köln", "São Paulo", "a,b", 'say "x"', "北京", "Total"]), str),
    "flag": (st.booleans(), lambda value: str(value).lower()),
    "day": (st.dates(date(1950, 1, 1), date(2100, 1, 1)), _iso),
    "moment": (st.datetimes(datetime(1950, 1, 1), datetime(2100, 1, 1)).map(_whole_seconds), _iso),
    "at": (
        st.times(time(6)).map(_whole_seconds),
        lambda value: value.isoformat("seconds" if value.second else "minutes"),
    ),
    "wait": (st.integers(90_000, 10**6).map(lambda seconds: timedelta(0, seconds)), timedelta.total_seconds),
}


def _as_csv(columns, path, delimiter=",", encoding="utf-8", opener=open, ending="\r\n"):
    def spell(value):
        if delimiter == ";" and isinstance(value, float):
            return f"{value:.4f}".replace(".", ",")
        return f"{value:%d.%m.%Y}" if delimiter == ";" and type(value) is date else value

    with opener(path, "wt", encoding=encoding, newline="") as file:
        rows = ([spell(value) for value in row] for row in zip(*columns.values(), strict=True))
        csv.writer(file, delimiter=delimiter, lineterminator=ending).writerows([columns, *rows])


def _as_workbook(columns, path):
    book = openpyxl.Workbook()
    for row in (list(columns), *zip(*columns.values(), strict=True)):
        book.active.append(row)
    book.save(path)


def _as_folder(columns, path):
    path.mkdir()
    for number, rows in enumerate((slice(0, 7), slice(7, None))):
        _as_csv({name: columns[name][rows] for name in list(columns)[:: (1, -1)[number]]}, path / f"{number}.csv")


def _records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


FILES = {
    "csv": _as_csv,
    "german": lambda columns, path: _as_csv(columns, path, ";", "utf-8-sig"),
    "utf-16": lambda columns, path: _as_csv(columns, path, "\t", "utf-16"),
    "row by row": lambda columns, path: _as_csv(columns, path, ending="\r"),  # pyarrow is not given such lines.
    "gzip": lambda columns, path: _as_csv(columns, path, opener=gzip.open),
    "xlsx": _as_workbook,
    "parquet": lambda columns, path: pyarrow.parquet.write_table(pyarrow.table(columns), path, row_group_size=7),
    "folder": _as_folder,
    "json": lambda columns, path: path.write_bytes(msgspec.json.encode(_records(columns))),
    "json lines": lambda columns, path: path.write_bytes(msgspec.json.Encoder().encode_lines(_records(columns))),
}
FRAMES = {
    "pandas": pandas.DataFrame,
    "pandas, nullable": lambda columns: pandas.DataFrame(columns).convert_dtypes(),
    "pandas, objects": lambda columns: pandas.DataFrame(columns, dtype=object),
    "polars": polars.DataFrame,
    "arrow": pyarrow.table,
}


@st.composite
def tables(draw):
    columns = {}
    for name in draw(st.lists(st.sampled_from(list(COLUMNS)), min_size=1, max_size=4, unique=True)):
        values = draw(st.lists(COLUMNS[name][0], min_size=2, max_size=5, unique=True))
        columns[name] = cycle(*values, *[None] * draw(st.booleans()))[:24]
    return columns | {"x": X[:24], "y": Y[:24]}


@settings(max_examples=12)
@given(tables(), st.randoms(use_true_random=False))
def test_training_and_scoring_read_each_cell_alike_in_every_format(tmp_path_factory, columns, chance):
    folder = tmp_path_factory.mktemp("formats")
    for name, write in FILES.items():
        write(columns, folder / name)
    frames = {name: make(columns) for name, make in FRAMES.items()}
    for trained_on in (*FILES, *FRAMES):
        spec = TableSpec(table=str(folder / trained_on), target="y", split="random")
        served = Served(load_dataset(spec, frame_source(frames.get(trained_on))))
        for name in columns.keys() & COLUMNS.keys():
            missing = np.nan if name in ("amount", "count", "wait") else ""
            wanted = [missing if value is None else COLUMNS[name][1](value) for value in columns[name]]
            np.testing.assert_equal(served.dataset.inputs[name].tolist(), wanted, f"{name} from {trained_on}")
        for scored in (trained_on, chance.choice([*FILES, *FRAMES])):
            served.seen.clear()
            if scored in FRAMES:
                served.model.predict(frames[scored])
            else:
                served.model.score_file(folder / scored, folder / "out.csv")
            served.seen = [joined(served.seen)]
            served.check_agreement()
