"""The charts of the Training page: their axes, labels and outliers."""

import re

import msgspec
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from fitserve_core.model import documents
from fitserve_core.model.report import Horizon, Report
from fitserve_training.tables.heads.agreement import agreement_of
from tests.console.actions import bars, number, numbers, open_changed, open_page, open_report, panel, texts
from tests.console.store import ROOT


def middles(marks):
    boxes = [mark.bounding_box() for mark in marks.all()]
    return np.array([(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes])


@pytest.mark.parametrize("rows", [150, 3000])
def test_far_outliers_stand_apart_with_their_own_values_and_off_the_diagonal(page, site, rows):
    random = np.random.default_rng(0)
    predicted = random.uniform(200_000, 900_000, rows)
    actual = predicted + random.normal(0, 30_000, rows)
    actual[:2], predicted[1] = (9_500_000, 42_000_000), 4_000_000
    open_changed(page, site, "houses", agreement=agreement_of(actual, predicted))
    chart = panel(page, "Predicted against actual")
    assert texts(chart.locator(".legend li")) == [
        "2 actual values far above the rest: 9,500,000 and 42,000,000",
        "1 predicted value far above the rest: 4,000,000",
        "Far out on both axes, 1 row: actual 42,000,000, predicted 4,000,000",
    ]
    expect(chart.locator(".break")).to_have_count(2)
    assert sum(int(title.split()[0]) for title in texts(chart.locator("rect title"))) == rows
    lesser, greater = middles(chart.locator(".outlier"))
    diagonal = chart.locator(".ideal").bounding_box()
    assert greater[0] > lesser[0] + 20 > middles(chart.locator(".density"))[:, 0].max() + 40
    assert greater[1] > diagonal["y"] + 25


@pytest.mark.parametrize("rows", [150, 500, 2000])
def test_the_dearest_ordinary_house_is_not_named_among_mistyped_prices(page, site, rows):
    actual = pd.read_csv(ROOT / "examples/houses.csv").price.to_numpy(float, copy=True)[:rows]
    actual[[20, 90]] = 9_500_000, 42_000_000
    predicted = np.random.default_rng(0).uniform(400_000, 900_000, len(actual))
    open_changed(page, site, "houses", agreement=agreement_of(actual, predicted))
    legend = panel(page, "Predicted against actual").locator(".legend li")
    expect(legend).to_have_text(["2 actual values far above the rest: 9,500,000 and 42,000,000"])


@pytest.mark.parametrize("zeros", [0, 0.6])
def test_a_skewed_target_gets_log_axes(page, site, zeros):
    random = np.random.default_rng(0)
    predicted = random.lognormal(7, 2, 2000)
    actual = predicted * random.lognormal(0, 0.3, 2000) * (random.random(2000) >= zeros)
    open_changed(page, site, "houses", agreement=agreement_of(actual, predicted))
    chart = panel(page, "Predicted against actual")
    expect(chart.locator(".axis-title")).to_have_text(["actual price, log scale", "predicted, log scale"])
    ticks = chart.locator(".tick.end").filter(has_text=re.compile("^(100|1000|10K)$"))
    first, second = np.diff(middles(ticks)[:, 1])
    assert first == pytest.approx(second, abs=1)
    counts = [int(title.split()[0]) for title in texts(chart.locator(".density title"))]
    assert max(counts) < 0.1 * sum(counts)


def test_a_report_of_format_2_names_only_the_furthest_of_its_outliers(page, site):
    stored = {
        "agreement": {"edges": [1, 2, 3, 4, 900], "counts": [[5, 0, 0, 0], [0, 5, 0, 0], [0, 0, 5, 0], [0, 1, 0, 1]]}
    }
    report = documents.decode(msgspec.json.encode(stored), Report, "a test")
    open_changed(page, site, "houses", agreement=report.agreement)
    chart = panel(page, "Predicted against actual")
    expect(chart.locator(".legend li").first).to_have_text("2 actual values far above the rest: up to 900")
    expect(chart.locator(".outlier.vague")).to_have_count(2)
    expect(chart.locator(".density")).to_have_count(3)


def test_a_report_of_format_1_admits_that_its_edges_hold_the_outliers(page, site):
    open_report(page, site, "old-houses")
    expect(panel(page, "Predicted against actual")).to_contain_text("also hold the rows beyond them")
    assert len(bars(panel(page, "Error on new rows"))) == 3


def test_close_numbers_are_told_apart(page, site):
    open_report(page, site, "gauge")
    chart = panel(page, "Predicted against actual")
    for axis in (".tick.end", ".tick:not(.end)"):
        ticks = numbers(chart.locator(axis))
        assert len(ticks) > 1 and ticks == sorted(set(ticks))
    for title in texts(chart.locator(".density title")):
        assert all(number(low) < number(high) for low, high in re.findall(r"([\d.]+) to ([\d.]+)", title))

    open_page(page, site, "gauge")
    lower, upper = numbers(page.locator(".answer p b"))
    assert lower < number(page.locator(".result dd").inner_text()) < upper

    open_page(page, site, "gauge", "live")

    def bins(column):
        return texts(page.locator(".tiles .panel", has_text=column).locator(".tick.end"))

    assert len(set(bins("pressure"))) == 10
    assert all(low != high for low, high in re.findall(r"(\S+) to (\S+)", " ".join(bins("pressure"))))
    assert bins("open") == ["0", "1"]


def test_horizons_of_under_a_day_are_in_hours_and_minutes(page, site):
    hours = [(0.25, 0.25), (0.5, 1), (1, 6), (7, 36), (37, 48), (72, 120)]
    open_changed(page, site, "sales", horizons=[Horizon(start / 24, end / 24, 50, 1.0) for start, end in hours])
    assert list(bars(panel(page, "Error by horizon"))) == [
        "15 minutes",
        "30 minutes to 1 hour",
        "1 to 6 hours",
        "7 to 36 hours",
        "37 hours to 2 days",
        "3 to 5 days",
    ]


def test_the_loss_chart_has_the_first_steps_of_the_replay(page, site):
    _, report = open_report(page, site, "quadratic")
    losses = dict(zip(report["loss"]["at"], report["loss"]["training"], strict=True))
    losses |= {frame["step"]: frame["loss"] for frame in report["curve"]["frames"]}
    assert {1, 2, 3} <= losses.keys()
    heights = [
        float(point.split(",")[1]) for point in panel(page, "Loss").locator(".curve").get_attribute("points").split()
    ]
    assert np.corrcoef(heights, np.log([losses[step] for step in sorted(losses)]))[0, 1] < -0.9999
