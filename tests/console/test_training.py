import re
import shutil
from contextlib import contextmanager

import msgspec
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from fitserve_core.model import documents
from fitserve_core.model.card import Card
from fitserve_core.model.privacy import public_card
from fitserve_core.model.report import Comparison, Distillation, Horizon, Report, Trimmed, read_report
from fitserve_training.tables.heads.agreement import agreement_of
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset
from tests.console.actions import bars, number, numbers, open_page, panel, texts
from tests.console.store import CATEGORY, LABEL, ROOT, write_table


def open_report(page, site, model, version=1):
    open_page(page, site, model, "report", version)
    details = site.get(f"/models/{model}/versions/{version}").json()
    return details["card"], details["report"]


def figures(page):
    entries = page.locator(".figures > div")
    return {entry.locator("dt").inner_text(): entry.locator("dd").all_inner_texts() for entry in entries.all()}


@contextmanager
def changed(page, site, model):
    """Gives the card and report of a model's first version to change, and then opens its Training page with them."""
    details = site.get(f"/models/{model}/versions/1").json()
    yield details
    page.route(f"**/{model}/versions/1", lambda route: route.fulfill(json=details))
    open_page(page, site, model, "report", 1)


def open_changed(page, site, model, **fields):
    """Open a model's Training page as if its report had these fields."""
    with changed(page, site, model) as details:
        details["report"] |= msgspec.to_builtins(fields)


def middles(marks):
    boxes = [mark.bounding_box() for mark in marks.all()]
    return np.array([(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) for box in boxes])


def test_a_version_that_was_held_back_says_why(page, site):
    card, _ = open_report(page, site, "houses", 3)
    expect(page.locator(".callout.bad")).to_contain_text("Version 3 was held back")
    for objection in card["objections"]:
        expect(page.locator(".callout.bad")).to_contain_text(objection, ignore_case=True)


def test_the_comparison_behind_an_objection_is_drawn_and_one_with_itself_is_not(page, site):
    with_itself = Comparison(7, "random", 500, 160.0, 160.0, refitted=True)
    objection = Comparison(7, "random", 500, 160.0, 40.0, refitted=False, stated=True, objected=True)
    open_changed(page, site, "houses", comparisons=[with_itself, objection])
    expect(panel(page, "Beside version 7")).to_contain_text("the objection")
    assert texts(panel(page, "Beside version 7").locator(".bars li")) == ["This version160", "Version 7, as stated40"]


def test_errors_that_the_gate_measured_without_outliers_are_drawn_too(page, site):
    with changed(page, site, "houses") as details:
        trimmed = Trimmed(details["card"]["score"]["split"], 2, "a constant guess", 3.5, 0.25)
        details["report"]["trimmed"] = [msgspec.to_builtins(trimmed)]
    drawn = page.locator(".field", has_text="Without 2 outliers")
    expect(drawn.locator(".bars li")).to_have_text(["This model3.5", "A constant guess0.25"])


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


def test_a_standard_error_has_two_digits_as_in_the_terminal(page, site):
    with changed(page, site, "houses") as details:
        score, [segment, *_] = details["card"]["score"], details["report"]["by"][0]["segments"]
        score["standard_error"] = score["uses"][0]["standard_error"] = segment["standard_error"] = 16_511
    for place in (page.locator(".figures"), panel(page, "Error on new rows"), panel(page, "Error by segment")):
        expect(place).to_contain_text("17,000")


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


def test_forty_classes_show_every_mistake_and_the_worst_first(page, site):
    page.set_viewport_size({"width": 390, "height": 800})
    card, report = open_report(page, site, "tickets")
    counts, classes = np.array(report["agreement"]["counts"]), card["target"]["classes"]
    mistakes = counts.sum() - counts.trace()
    assert len(classes) == 40 and mistakes > 100

    listed = panel(page, "Classes, worst first")
    expect(listed).to_contain_text(f"{mistakes} mistakes in 1,200 held-out rows")
    recalls = dict(zip(classes, counts.diagonal() / counts.sum(1), strict=True))
    assert [recalls[name] for name in texts(listed.locator("tbody th"))] == sorted(recalls.values())
    assert sum(numbers(listed.locator("tbody td:nth-child(3)"))) == mistakes
    assert sum(numbers(page.locator(".matrix .negative"))) == mistakes

    page.get_by_role("group", name="Confusion matrix").evaluate(
        "box => { box.scrollIntoView(); box.scrollLeft = 9999 }"
    )
    for cell in ("th", "td:last-child"):
        expect(page.locator(".matrix tbody tr").first.locator(cell)).to_be_in_viewport(ratio=0.9)


def test_found_and_missed_lead_for_a_rare_class(page, site):
    card, _ = open_report(page, site, "odd")
    [rare] = [each for each in card["score"]["classes"] if each["label"] == LABEL]
    shown = figures(page)
    wanted = {"Found": rare["found"], "Missed": rare["rows"] - rare["found"], "False alarms": rare["false_alarms"]}
    assert [(name, number(value)) for name, (value, _) in shown.items()][:3] == list(wanted.items())


@pytest.mark.parametrize("model", ["odd", "tickets", "old-churn", "old-visits"])
def test_accuracy_stands_beside_that_of_the_commonest_label(page, site, model):
    _, report = open_report(page, site, model)
    counts = np.array(report["agreement"]["counts"])
    own, baseline = figures(page)["Accuracy"]
    assert number(own) == pytest.approx(100 * counts.trace() / counts.sum(), abs=0.051)
    assert number(baseline.split()[1]) == pytest.approx(100 * counts.sum(1).max() / counts.sum(), abs=0.051)


def test_the_threshold_slider_shows_what_is_found_and_missed(page, site):
    _, report = open_report(page, site, "odd")
    place, thresholds = panel(page, "Threshold"), report["thresholds"]
    in_use = [each["probability"] for each in thresholds].index(0.5)
    expect(place).to_contain_text("0.5, in use")
    for key, each in (("ArrowLeft", thresholds[in_use - 1]), ("Home", thresholds[0])):
        page.get_by_label("Threshold").press(key)
        expect(place).to_contain_text(f"--threshold {each['probability']:g}")
        assert bars(place) == {"Found": each["found"], "Missed": each["missed"], "False alarms": each["false_alarms"]}


def test_a_forecast_names_its_column_its_cut_offs_and_the_rows_left_out(page, site):
    card, report = open_report(page, site, "sales")
    tested = panel(page, "How it was tested")
    for text in (card["score"]["held_out"], "trained up to day", *report["origins"]):
        expect(tested).to_contain_text(text)
    expect(panel(page, "What is served")).to_contain_text(report["future"])
    expect(tested).to_contain_text(re.compile(r"\b7 rows"))
    [use] = card["score"]["uses"]
    wanted = [use["error"], *sorted(use["baselines"].values())]
    assert list(bars(panel(page, "Error on later rows")).values()) == pytest.approx(wanted, rel=1e-3)
    horizons = panel(page, "Error by horizon")
    expect(horizons).to_contain_text(re.compile(r"\d to \d+ days"))
    assert list(bars(horizons).values()) == pytest.approx([each["error"] for each in report["horizons"]], rel=1e-3)


def test_new_subjects_have_an_error_of_their_own(page, site):
    card, _ = open_report(page, site, "gauge")
    [use] = [each for each in card["score"]["uses"] if each["split"] == "group"]
    expect(panel(page, "Error on new subjects")).to_contain_text("by tank")
    assert bars(panel(page, "Error on new subjects"))["This model"] == pytest.approx(use["error"], rel=1e-3)


def test_a_column_that_gives_the_target_away_is_named(page, site):
    open_report(page, site, "gauge")
    expect(page.locator(".callout.warning", has_text="level_mm")).to_be_visible()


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


def test_each_class_has_the_figures_that_the_terminal_prints(page, site):
    card, _ = open_report(page, site, "odd")
    for each in card["score"]["classes"]:
        row = panel(page, "Classes, worst first").locator("tbody tr", has_text=each["label"])
        counts = [each["rows"], each["rows"] - each["found"], each["false_alarms"]]
        shares = [100 * each["recall"], 100 * each["precision"]]
        shown = numbers(row.locator("td"))
        assert shown[:5] == pytest.approx([*counts, *shares], abs=0.051)
        assert shown[5:] == pytest.approx([each["roc_auc"], each["average_precision"]], abs=0.00051)


def test_long_names_that_begin_alike_can_be_told_apart(page, site):
    names = [f"Customer support, second line, {topic} and other matters" for topic in ("billing", "delivery")]
    page.set_viewport_size({"width": 390, "height": 800})
    with changed(page, site, "odd") as details:
        details["card"]["target"]["classes"] = names
    expect(page.locator(".matrix tbody th")).to_have_text([f"1. {names[0]}", f"2. {names[1]}"])
    expect(page.locator(".matrix [scope=col]")).to_have_text(["1", "2"])
    assert page.get_by_role("group", name="Confusion matrix").evaluate("box => box.scrollWidth <= box.clientWidth")

    model = site.get("/models/odd").json()
    [column] = [each for each in model["drift"]["columns"] if each["name"] == "__proto__"]
    column["labels"][:2] = names
    page.route("**/models/odd", lambda route: route.fulfill(json=model))
    open_page(page, site, "odd", "live")
    first, second = texts(page.locator(".tiles .panel", has_text="__proto__").locator(".tick.end"))[:2]
    assert "billing" in first and "delivery" in second


def test_the_loss_chart_has_the_first_steps_of_the_replay(page, site):
    _, report = open_report(page, site, "quadratic")
    losses = dict(zip(report["loss"]["at"], report["loss"]["training"], strict=True))
    losses |= {frame["step"]: frame["loss"] for frame in report["curve"]["frames"]}
    assert {1, 2, 3} <= losses.keys()
    heights = [
        float(point.split(",")[1]) for point in panel(page, "Loss").locator(".curve").get_attribute("points").split()
    ]
    assert np.corrcoef(heights, np.log([losses[step] for step in sorted(losses)]))[0, 1] < -0.9999


def test_with_dates_and_subjects_each_panel_says_which_rows_it_is_about(page, site, tmp_path):
    shutil.unpack_archive(ROOT / "tests/formats/format-2.tar.xz", tmp_path, filter="data")
    card, report = Card.read(folder := tmp_path / "models/visits/1"), read_report(folder)
    with changed(page, site, "sales") as details:
        details |= msgspec.to_builtins({"card": public_card(card), "report": report})
    rows = {use.split: use.rows for use in card.score.uses}
    assert (
        sum(each.rows for each in report.horizons) == rows["time"] != rows["group"] == np.sum(report.agreement.counts)
    )
    for title in ("Error on new subjects", "Predicted against actual", "Feature importance"):
        expect(panel(page, title)).to_contain_text(f"{rows['group']} later rows of new subjects")
    for title in ("Error on later rows", "Error by horizon"):
        expect(panel(page, title)).to_contain_text(f"{rows['time']} later rows, by")


def test_the_segments_of_a_column_add_up_to_the_whole(page, site, store):
    card, _ = open_report(page, site, "houses")
    lines = page.get_by_role("group", name="By district").locator("tbody tr")
    rows = np.array(numbers(lines.locator("td:nth-child(2)")))
    errors = np.array([number(text.split()[0]) for text in texts(lines.locator("td:nth-child(4)"))])
    assert "Riverside" in texts(lines.locator("th"))
    assert rows.sum() == 500
    assert np.sqrt(np.average(errors**2, weights=rows)) == pytest.approx(card["score"]["error"], rel=1e-4)


def test_a_forecast_says_what_it_keeps_and_names_only_public_series(page, site):
    open_report(page, site, "demand")
    expect(panel(page, "What is served")).to_contain_text(re.compile("steps of 1 day.*weighted mean: .*each shop"))
    expect(panel(page, "Error by segment")).to_contain_text(CATEGORY)
    expect(panel(page, "Error by segment").locator("thead").first).to_contain_text("Forecasts")
    open_report(page, site, "private-demand")
    expect(panel(page, "Error by segment")).not_to_contain_text("plain")


def test_each_of_several_targets_has_its_figures(page, site):
    card, _ = open_report(page, site, "parcels")
    errors = [each["score"]["error"] for each in (card, *card["other_targets"])]
    assert numbers(panel(page, "2 targets").locator("td b")) == pytest.approx(errors, rel=1e-3)
    expect(panel(page, "Predicted against actual")).to_be_visible()
    page.get_by_role("combobox", name="Target").select_option("arrival")
    expect(panel(page, "Confusion matrix")).to_contain_text("on time")
    expect(panel(page, "Predicted against actual")).to_have_count(0)
    assert bars(panel(page, "Error on new rows"))["This model"] == pytest.approx(errors[1], rel=1e-3)


@pytest.mark.parametrize(
    ("served", "words"),
    [(True, "A distilled student: one network"), (False, "An ensemble of .* expected loss was 8% above")],
)
def test_it_says_whether_the_student_or_the_ensemble_is_served_and_why(page, site, served, words):
    shares = {"networks": 0.7, "linear": 0, "trees": 0.3}
    errors = {"student_error": 2, "teacher_error": 1, "ensemble_error": 3}
    open_changed(page, site, "houses", distillation=Distillation(served, 5, shares, **errors, shortfall=0.08))
    place = panel(page, "What is served")
    for text in (re.compile(words), "A linear model is blended in", "5 networks (70%) and decision trees (30%)"):
        expect(place).to_contain_text(text)
    assert [error for name, error in bars(place).items() if name.endswith("served")] == [2 if served else 3]
    assert ("part of the teacher" in panel(page, "Loss").inner_text()) == served


def test_the_way_of_testing_has_its_usual_name(page, site):
    for model, name in {"houses": "is cross-validation", "demand": "rolling-origin backtest"}.items():
        open_report(page, site, model)
        expect(panel(page, "How it was tested")).to_contain_text(name)
    for model in ("sales", "keras-churn"):
        open_report(page, site, model)
        expect(panel(page, "How it was tested")).not_to_contain_text("cross-validation")


def test_an_imported_classifier_is_not_said_to_be_calibrated_or_trained_here(page, site):
    open_report(page, site, "keras-churn")
    expect(panel(page, "What is served")).to_contain_text("were not recalibrated")
    page.get_by_label("Threshold").press("Home")
    expect(panel(page, "Threshold")).to_contain_text("add it again with --threshold")


def test_an_imported_network_with_too_many_classes_for_a_matrix_still_lists_them(page, site):
    with changed(page, site, "keras-pets") as details:
        del details["report"]["agreement"]
    missed = {each["label"]: each["rows"] - each["found"] for each in details["card"]["score"]["classes"]}
    lines = panel(page, "Classes, worst first").locator("tbody tr")
    assert dict(zip(texts(lines.locator("th")), numbers(lines.locator("td:nth-child(3)")), strict=True)) == missed


def test_sums_of_weights_are_not_passed_off_as_rows(page, site):
    with changed(page, site, "odd") as details:
        details["card"]["weight"] = "visits"
        for each in details["card"]["score"]["classes"]:
            each |= {count: 3 * each[count] for count in ("rows", "found", "false_alarms")}
    expect(page.locator("main")).to_contain_text("the classes add up to 1,800")
    expect(panel(page, "Classes, worst first")).to_contain_text("in 1,800, from 600 held-out rows (weighted by visits)")

    with changed(page, site, "houses") as details:
        details["card"]["weight"] = "visits"
    expect(panel(page, "Error on new rows")).to_contain_text("weighted by visits")
    expect(panel(page, "Predicted against actual")).to_contain_text("rows, counted in bins without their weights")


def test_unreadable_cells_are_counted_and_placed_but_not_quoted(page, site, tmp_path):
    area, price = np.random.default_rng(0).uniform(50, 200, (2, 100)).round(1).tolist()
    area[10], area[40], price[70] = "ask Ann", "ask Bob", "ask Cy"
    table = write_table(tmp_path / "flats.csv", {"area": area, "price": price})
    open_changed(page, site, "houses", columns=load_dataset(TableSpec(table=str(table), target="price")).notes)
    first, second = texts(panel(page, "How each column was read").locator("tbody tr"))
    assert "2 unreadable cells taken as missing, from line 12" in first
    assert "1 unreadable cell taken as missing, from line 72" in second
    assert "ask" not in first + second
