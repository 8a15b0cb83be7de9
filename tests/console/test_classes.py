"""What the Training page shows of a classifier."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.console.actions import bars, changed, number, numbers, open_page, open_report, panel, texts
from tests.console.store import LABEL


def figures(page):
    entries = page.locator(".figures > div")
    return {entry.locator("dt").inner_text(): entry.locator("dd").all_inner_texts() for entry in entries.all()}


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
