from datetime import date

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitserve_core.tables.reading.dates import from_days, parse_date


@pytest.mark.parametrize(
    ("cell", "iso"),
    [
        ("2024-03-09", "2024-03-09"),
        ("2024/3/9", "2024-03-09"),
        ("20240309", "2024-03-09"),
        ("9 Mar 2024", "2024-03-09"),
        ("09-MAR-24", "2024-03-09"),
        ("Saturday, March 9th, 2024", "2024-03-09"),
        ("2024年3月9日", "2024-03-09"),
        ("2024-03", "2024-03-01"),
        ("45360", "2024-03-09"),
        (45360.75, "2024-03-09T18:00:00"),
        ("2024-03-09 00:00:00", "2024-03-09"),
        ("2024-03-09 7:05", "2024-03-09T07:05:00"),
        ("2024-03-09 12:05:01 AM", "2024-03-09T00:05:01"),
        ("2024-03-09T01:30:00.250+02:00", "2024-03-09T01:30:00"),
        ("Sat Mar  9 14:00:00 EST 2024", "2024-03-09T14:00:00"),
        ("March 9, 2024 at 3 PM", "2024-03-09T15:00:00"),
        ("09MAR2024:14:00:00", "2024-03-09T14:00:00"),
        ("2024-03-09 24:00", "2024-03-10"),
        ("9. März 2024", "2024-03-09"),
        ("9 de marzo de 2024", "2024-03-09"),
        ("Sat Mar 09 2024 14:00:00 GMT-0800 (Pacific Standard Time)", "2024-03-09T14:00:00"),
        ("2024-03-09 14:00:00 America/New_York", "2024-03-09T14:00:00"),
        ("20240309140000", "2024-03-09T14:00:00"),
        ("2024. 3. 9.", "2024-03-09"),
        ("2024 H2", "2024-07-01"),
        ("2024-03-09 01:30:00 UTC", "2024-03-09T01:30:00"),
    ],
)
def test_spellings_with_one_reading(cell, iso):
    assert parse_date(cell) == (iso, iso)


def test_slashes_may_have_two_readings():
    assert parse_date("01/02/2024") == ("2024-02-01", "2024-01-02")
    assert parse_date("13/02/99") == ("1999-02-13", None)
    assert parse_date("2/13/2024 3:00 pm") == (None, "2024-02-13T15:00:00")


@pytest.mark.parametrize("cell", ["2023-02-29", "18.00.00", "may", "5 foo 2024", "0001-01-01T00:00+05:00"])
def test_what_is_no_date(cell):
    assert parse_date(cell, zone=0) is None


@settings(derandomize=True, deadline=None, database=None)
@given(st.dates(date(1000, 1, 1)))
def test_formatted_dates_come_back(day):
    iso = day.isoformat()
    assert parse_date(day.strftime("%d/%m/%Y")).day_first == iso
    assert parse_date(day.strftime("%m/%d/%Y")).month_first == iso
    assert from_days((day - date(1970, 1, 1)).days) == iso
