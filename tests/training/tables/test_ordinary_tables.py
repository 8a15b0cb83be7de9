"""Tables that must train with only the target given: mixed columns, codes, periods, zones and several files."""

import csv
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas
import pytest

from fitserve_core.errors import InputError, LimitError
from fitserve_core.tables.reading.chunks import Table
from fitserve_core.tables.reading.frames import frame_source
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset
from tests.training.tables.served import Served

ROWS = 600
RANDOM = np.random.default_rng(3)
X, Y = RANDOM.normal(size=(2, ROWS)).round(3)
MONTHS = [date(2015 + row // 12 % 5, row % 12 + 1, 1) for row in range(ROWS)]
QUARTERS = [date(day.year, (day.month - 1) // 3 * 3 + 1, 1) for day in MONTHS]
WEEKS = [date(2020, 12, 28) + timedelta(weeks=row % 70) for row in range(ROWS)]


def write(path, columns, delimiter=","):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.fixture
def load(tmp_path):
    def run(target="y", **columns):
        path = write(tmp_path / "t.csv", {"x": X, target: Y} | columns)
        return load_dataset(TableSpec(table=str(path), target=target, split="random"))

    return run


def kind_of(dataset, name="a"):
    return next(note.role for note in dataset.notes if note.name == name)


def quarter(day):
    return (day.month + 2) // 3


@pytest.mark.parametrize(
    ("days", "spell"),
    [
        *[
            (MONTHS, form.format)
            for form in "{:%b-%y} {:%m.%Y} {:%m-%Y} {:%Y%m} {:%Y.%m} {:%YM%m} {:%Y-%b} {:%d/%m/%Y} {:%m/%d/%y}".split()  # noqa: SIM905
        ],
        (QUARTERS, lambda day: f"{day.year}Q{quarter(day)}"),
        (QUARTERS, lambda day: f"Q{quarter(day)} {day.year}"),
        (QUARTERS, lambda day: f"{quarter(day)}Q{day:%y}"),
        (MONTHS, "{:%y-%b}".format),
        (MONTHS, "{:%m/%y}".format),
        (WEEKS, "{:%y-%m-%d}".format),
        (WEEKS, "{:%G-W%V}".format),
        (WEEKS, lambda day: f"{day}/{day + timedelta(6)}"),
    ],
)
def test_a_period_is_its_first_day_in_training_and_in_a_file_to_score(load, tmp_path, days, spell):
    served = Served(load(a=list(map(spell, days))))
    assert served.dataset.inputs["a"].tolist() == list(map(str, days))
    served.model.score_file(write(tmp_path / "new.csv", {"a": [spell(days[4])], "x": [1]}), tmp_path / "out.csv")
    assert served.values() == [str(days[4])]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ([f"1.20{row % 90 + 10}" for row in range(ROWS)], "number"),
        ([1990 + row % 30 for row in range(ROWS)], "number"),
        ([f"Set {row % 20 + 10}" for row in range(ROWS)], "category"),
        ([f"{date(2023, 1, 1) + timedelta(row % 150):%b-%d}" for row in range(ROWS)], "category"),
    ],
)
def test_what_only_looks_like_a_period(load, cells, kind):
    assert kind_of(load(a=cells)) == kind


def test_a_day_that_has_lost_its_year_is_no_month(load, tmp_path):
    new = write(tmp_path / "new.csv", {"a": ["2021-01-04", "15-Jan"], "x": [1, 1]})
    assert Served(load(a=WEEKS)).model.score_file(new, tmp_path / "out.csv").unscored == 1


@pytest.mark.parametrize("years", [range(1938, 2006), range(1940, 1966), range(1995, 2025), range(2026, 2037)])
def test_two_digit_years_get_the_century_that_fits(load, tmp_path, years):
    days = [date(years[row % len(years)], 3, 25) for row in range(ROWS)]
    served = Served(load(a=[f"{day:%m/%d/%y}" for day in days]))
    assert served.dataset.inputs["a"].tolist() == list(map(str, days))
    new = write(tmp_path / "new.csv", {"a": [f"03/25/{(years[0] - 2) % 100:02}"], "x": [1]})
    served.model.score_file(new, tmp_path / "out.csv")
    assert served.values() == [f"{years[0] - 2}-03-25"]


@pytest.mark.parametrize(
    ("zone", "sent", "hour"),
    [
        ("America/New_York", "2024-07-01T09:00:00-04:00", 9),
        ("America/New_York", "2024-02-01T14:00:00Z", 9),
        ("America/New_York", "2024-02-01T09:00:00", 9),
        ("UTC", "2024-07-01T10:00:00+01:00", 9),
        (None, "2024-07-01T09:00:00+02:00", 9),
    ],
)
def test_hours_follow_the_local_clock(load, tmp_path, zone, sent, hour):
    hours = [datetime(2024, 1, 1, 0, 30) + timedelta(hours=row) for row in range(ROWS)]
    served = Served(load(a=[each.replace(tzinfo=zone and ZoneInfo(zone)) for each in hours]))
    assert served.dataset.inputs["a"].tolist() == [each.isoformat() for each in hours]
    served.model.predict({"a": sent, "x": 1})
    served.model.score_file(write(tmp_path / "new.csv", {"a": [sent], "x": [1]}), tmp_path / "out.csv")
    assert [inputs["a"][0].decode() for inputs in served.seen] == [f"{sent[:10]}T{hour:02}:00:00"] * 2


@pytest.mark.parametrize("zone", ["Europe/Berlin", "Europe/London", "America/Los_Angeles", "Australia/Sydney"])
def test_a_time_from_elsewhere_gets_the_daylight_saving_of_its_day(load, tmp_path, zone):
    def times(start):
        return pandas.date_range(start, periods=ROWS, freq="29h", tz=zone)

    served, later = Served(load(a=list(times("2011-01-01 00:30")))), times("2025-01-01 00:30")
    for sent in (later, later.tz_convert("UTC"), later.tz_convert("Asia/Tokyo")):
        served.model.predict([{"a": each.isoformat(), "x": 1} for each in sent])
        assert served.values() == list(later.strftime("%FT%T"))
        path = write(tmp_path / "new.csv", {"a": sent.strftime("%d %b %Y %H:%M %z"), "x": X})
        served.model.score_file(path, tmp_path / "out.csv")
        assert served.values() == list(later.strftime("%FT%T"))


@pytest.mark.parametrize("form", [(" ${:,.2f} ", " $-   "), ("{:.2f} €", " -   € "), (" {:,.2f} ", " -   ")])
def test_a_dash_of_the_accounting_format_is_zero(load, form):
    amounts = np.where(X > 0, 1000 * X, 0).round(2)
    cells = [form[0].format(amount) if amount else form[1] for amount in amounts]
    assert load(a=cells).inputs["a"].tolist() == amounts.tolist()


@pytest.mark.parametrize(
    ("cells", "kind", "remark"),
    [
        ([f"{60 + row % 71} min" if row % 3 else f"{row % 7 + 1} Seasons" for row in range(ROWS)], "category", True),
        ([f"{row % 70 + 700}{'C' * (row % 70 < 2)}" for row in range(ROWS)], "category", False),
        ([f"{row * 7}{'C' * (row % 9 < 2)}" for row in range(ROWS)], "left out", False),
        ([f"{x} kg" if row % 3 else f"{row} g" for row, x in enumerate(X)], "number", True),
        ([x if row % 3 else "<0.5" for row, x in enumerate(X)], "number", True),
        ([row % 4 if row % 5 else "many" for row in range(ROWS)], "category", True),
        ([str(day) if row % 4 else "ongoing" for row, day in enumerate(WEEKS)], "date", True),
    ],
)
def test_a_mixed_column_gets_a_safe_reading_and_its_file_scores(load, tmp_path, cells, kind, remark):
    dataset = load(a=cells)
    assert (kind_of(dataset), any("Column 'a'" in line for line in dataset.remarks)) == (kind, remark)
    assert Served(dataset).model.score_file(tmp_path / "t.csv", tmp_path / "out.csv").rows == ROWS


def test_a_unit_may_be_singular_and_a_target_may_be_a_race_time(load):
    times = [f"{2 + row % 7}:{row % 59:02}:00" for row in range(ROWS)]
    dataset = load(a=[f"{row % 30 + 1} year{'s' * (row % 30 > 0)}" for row in range(ROWS)], y=times)
    assert (dataset.inputs["a"][:2].tolist(), dataset.targets[1]) == ([1, 2], 3 * 3600 + 60)


@pytest.mark.parametrize(("form", "least"), [("{:,}", 500), ("${:,}", 1000)])
def test_grouped_thousands_need_no_option(tmp_path, form, least):
    amounts = [least + 37 * row % 9000 for row in range(ROWS)]
    path = write(tmp_path / "t.csv", {"a": list(map(form.format, amounts)), "y": range(ROWS)})
    served = Served(load_dataset(TableSpec(table=str(path), target="y", split="random")))
    assert served.dataset.inputs["a"].tolist() == amounts
    served.model.score_file(write(tmp_path / "new.csv", {"a": [form.format(1234)], "b": [1]}), tmp_path / "out.csv")
    assert served.values() == [1234]


def test_one_ambiguous_date_among_clear_ones_is_missing(load):
    dataset = load(a=["01/02/2024", *WEEKS[1:]])
    assert (dataset.inputs["a"][0], "'01/02/2024' on line 2" in dataset.remarks[1]) == ("", True)


def test_a_target_may_be_pending_but_not_censored(load):
    assert len(load(y=["pending"] * 100 + list(Y[100:])).targets) == ROWS - 100
    with pytest.raises(InputError, match=r"'<0.5' on line 2"):
        load(y=["<0.5"] * 100 + list(Y[100:]))


@pytest.mark.parametrize("name", ["a", "store_id"])
def test_whole_numbers_are_codes_if_their_size_says_nothing_whatever_they_are_called(load, name, random):
    numbers, effects = random.integers(40, size=ROWS), random.normal(size=40)
    assert kind_of(load(**{name: numbers + 1000}, y=effects[numbers] + Y), name) == "category"
    for smooth in (numbers / 10, (numbers / 10 - 2) ** 2, 0):
        assert kind_of(load(**{name: numbers + 1000}, y=smooth + Y), name) == "number"


@pytest.mark.parametrize("name", ["a", "order_id"])
def test_long_or_rising_numbers_that_say_nothing_are_ids(load, name, random):
    for ids in (random.integers(10**7, 10**8, ROWS), random.integers(1, 99, ROWS).cumsum()):
        assert load(**{name: ids}).key == name


@pytest.mark.parametrize("name", ["y", "genus", "campus", "c14"])
@pytest.mark.parametrize("count", [5, 13])
def test_the_task_is_measured(load, name, count, random):
    codes = random.binomial(count - 1, 0.45, ROWS)
    centres = random.normal(size=(4, count)) * 2
    clusters = {f"f{at}": (each[codes] + random.normal(size=ROWS)).round(2) for at, each in enumerate(centres)}
    assert load(name, **clusters, **{name: codes + 1}).target.task == "classification"
    if name != "genus":
        assert load(name, a=(codes + X).round(2), **{name: codes + 1}).target.task == "regression"


def test_uneven_codes_under_class_are_classes(load, random):
    codes = random.choice([1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 14, 15, 16], ROWS, p=[0.4, *[0.05] * 12])
    assert len(load("class", **{"class": codes}).target.classes) == 13


def test_tags_in_any_order_are_one_class_and_a_class_of_one_row_is_left_out(load):
    dataset = load(y=["12 Elm Street", *["news, sport", "sport,news", "news, sport", "news"] * 150][:ROWS])
    assert dataset.target.classes == ("news", "news, sport")
    assert dataset.left_out == ["Left out: 1 row whose class no other row has, from line 2."]
    assert "Elm" not in str([dataset.notes, dataset.warnings])


def test_a_table_that_is_too_wide_is_refused_from_its_first_rows(tmp_path, monkeypatch):
    path = write(tmp_path / "t.csv", {f"c{at}": range(at, at + 200) for at in range(2000)})
    chunks, read = Table.chunks, []
    monkeypatch.setattr(Table, "chunks", lambda table: (read.append(chunk) or chunk for chunk in chunks(table)))
    with pytest.raises(LimitError, match="up to 1,000 inputs"):
        load_dataset(TableSpec(table=str(path), target="c0"))
    assert len(read) == 1


def stack(tmp_path, old, new):
    spec = TableSpec(table="old.csv", target="y", split="random")
    paths = write(tmp_path / "old.csv", old, ";"), write(tmp_path / "new.csv", new)
    return load_dataset(spec, paths)


def test_old_and_new_rows_are_one_table_though_each_file_has_its_own_spellings(tmp_path):
    old = {
        "id": range(ROWS),
        "weight": [f"{x:.1f} kg".replace(".", ",") for x in X],
        "share": ["45%", "5%"] * (ROWS // 2),
        "day": [f"{day:%d.%m.%Y}" for day in WEEKS],
        "size": ["-small", "big"] * (ROWS // 2),
        "y": [str(y).replace(".", ",") for y in Y],
    }
    new = {"y": 1.234, "prediction": 1, "day": "2024-03-09", "size": "'-small", "share": 0.3, "Weight": 1.125, "id": 0}
    dataset = stack(tmp_path, old, {name: [cell] * 2000 for name, cell in new.items()})
    assert {name: values[[0, -1]].tolist() for name, values in dataset.inputs.items()} == {
        "weight": [round(X[0], 1), 1.125],
        "share": [0.45, 0.3],
        "day": ["2020-12-28", "2024-03-09"],
        "size": ["-small", "-small"],
    }
    assert (dataset.targets[-1], dataset.key, dataset.reading.decimal) == (1.234, "id", ",")
    assert dataset.place(dataset.lines[-1]) == "line 2001 of new.csv"


@pytest.mark.parametrize(("old", "new"), [("{} kg", "{} lb"), ("{}%", "{}")])
def test_files_in_different_units_are_refused(tmp_path, old, new):
    with pytest.raises(InputError, match="Give it one unit"):
        stack(tmp_path, *({"a": [form.format(row % 90) for row in range(ROWS)], "y": Y} for form in (old, new)))


@pytest.mark.parametrize("name", [None, "day"])
def test_dates_in_a_frames_index_are_an_input(name):
    frame = pandas.DataFrame({"x": X, "y": Y}, index=pandas.date_range("2024-01-01", periods=ROWS, name=name))
    served = Served(load_dataset(TableSpec(table="", target="y", time=name or "date"), frame_source(frame)))
    served.model.predict(frame[:1])
    assert served.values(name or "date") == ["2024-01-01"]
