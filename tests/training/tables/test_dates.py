from datetime import date, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitserve_training.framework import tf
from fitserve_training.tables.columns.date import date_parts


def parts(*texts):
    return np.array(date_parts("when", tf.constant(texts))).T


@given(st.datetimes())
def test_parts_agree_with_the_calendar(moment):
    moment = moment.replace(microsecond=0)
    timed, plain = parts(moment.isoformat(), moment.date().isoformat())
    days = (moment - datetime(1970, 1, 1)) / timedelta(days=1)
    assert timed[0] == pytest.approx(days, abs=1e-8)
    assert plain[0] == (moment.date() - date(1970, 1, 1)).days
    assert timed[2] == moment.day
    assert (timed[3] + 3) % 7 == moment.weekday()
    assert timed[4] == pytest.approx(moment.hour + moment.minute / 60 + moment.second / 3600)


@given(st.sampled_from([1900, 2000, 2023, 2024, 2100]), st.integers(0, 13), st.sampled_from([0, 1, 28, 29, 30, 31, 32]))
def test_a_day_is_taken_only_if_it_exists(year, month, day):
    text = f"{year}-{month:02}-{day:02}"
    try:
        date.fromisoformat(text)
    except ValueError:
        with pytest.raises(tf.errors.InvalidArgumentError):
            parts(text)
    else:
        assert np.isfinite(parts(text)).all()


@pytest.mark.parametrize(
    "text", ["1900-02-29", "2024-1-5", "05/01/2024", "2024-01-05T24:00:00", "2024-01-05T10:00", "2024-01-05\n", "soon"]
)
def test_one_malformed_date_fails_the_call_and_names_the_column(text):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"expected a date .* in column when"):
        parts("2024-01-05", text)


def test_an_empty_date_is_missing_in_every_part():
    assert np.isnan(parts("", "2000-02-29")).tolist() == [[True] * 5, [False] * 5]
