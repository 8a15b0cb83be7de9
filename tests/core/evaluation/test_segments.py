"""Dividing rows into segments, and each one's figures."""

import numpy as np
import pytest

from fitserve_core.evaluation.losses import Losses
from fitserve_core.evaluation.segments import Errors, divide


def sizes(kind, values, most=12, **options):
    values = np.array(values, float if kind == "number" else object)
    segments = divide(kind, values, most, **options)
    assert sorted(np.concatenate([each.indices for each in segments])) == list(range(len(values)))
    return [(each.value, len(each.indices)) for each in segments]


def test_numbers_go_by_value_or_by_quintile_and_equal_ones_stay_together():
    assert sizes("number", [2, 1, np.nan, 2]) == [("1", 1), ("2", 2), ("missing", 1)]
    assert sizes("number", range(100)) == [(f"{low} to {low + 19}", 20) for low in range(0, 100, 20)]
    assert sizes("number", [*range(20), *[500] * 180]) == [("0 to 19", 20), ("500", 180)]
    assert sizes("number", 1013 + np.arange(100) / 10_000)[1] == ("1013.002 to 1013.004", 20)
    assert sizes("number", [np.nan] * 3) == [("missing", 3)]


def test_dates_go_by_the_shortest_period_that_gives_few_enough():
    days = (np.datetime64("2024-01-01") + np.arange(91)).astype(str).tolist()
    assert sizes("date", days) == [("2024-01", 31), ("2024-02", 29), ("2024-03", 31)]
    assert sizes("date", days, 13)[1] == ("week of 2024-01-08", 7)
    assert sizes("date", days, length="year") == [("2024", 91)]
    assert sizes("date", [f"{year}-05-01T08:00:00" for year in range(1950, 2000)])[0] == (
        "1950-05-01 to 1959-05-01",
        10,
    )
    assert sizes("date", ["", ""]) == [("missing", 2)]


def test_a_small_segment_has_no_standard_error_and_rows_of_one_subject_count_once():
    random = np.random.default_rng(0)
    subjects = np.arange(405) // 40
    residuals = random.normal(size=11)[subjects] + random.normal(0, 0.1, 405)
    losses, segments = Losses(abs(residuals), "mae"), divide("category", np.array(["a"] * 400 + ["b"] * 5, object), 12)
    large, small = Errors(losses, [subjects], residuals, None).by("x", segments).segments
    by_subject = abs(residuals[:400]).reshape(10, 40).mean(axis=1)
    assert 1 < large.standard_error / (by_subject.std(ddof=1) / np.sqrt(10)) < 1.1  # A jackknife errs on the wide side.
    assert (small.rows, small.standard_error, small.bias) == (5, None, pytest.approx(residuals[400:].mean()))
