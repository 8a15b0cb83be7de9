"""The Training page: how a version was tested, what is served, and its errors."""

import re
import shutil

import msgspec
import numpy as np
import pytest
from playwright.sync_api import expect

from fitserve_core.model.card import Card
from fitserve_core.model.privacy import public_card
from fitserve_core.model.report import Comparison, Distillation, Trimmed, read_report
from fitserve_training.tables.spec import TableSpec
from fitserve_training.tables.understand import load_dataset
from tests.console.actions import bars, changed, number, numbers, open_changed, open_report, panel, texts
from tests.console.store import CATEGORY, ROOT, write_table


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
    expect(drawn).to_contain_text("a scale of their own")


def test_a_standard_error_has_two_digits_as_in_the_terminal(page, site):
    with changed(page, site, "houses") as details:
        score, [segment, *_] = details["card"]["score"], details["report"]["by"][0]["segments"]
        score["standard_error"] = score["uses"][0]["standard_error"] = segment["standard_error"] = 16_511
    for place in (page.locator(".figures"), panel(page, "Error on new rows"), panel(page, "Error by segment")):
        expect(place).to_contain_text("17,000")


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
    errors = np.array([number(text.split()[0]) for text in texts(lines.locator("td:nth-child(3)"))])
    assert "Riverside" in texts(lines.locator("th"))
    assert rows.sum() == 500
    assert np.sqrt(np.average(errors**2, weights=rows)) == pytest.approx(card["score"]["error"], rel=1e-4)


def test_the_bar_of_a_segment_starts_at_its_error_and_one_past_the_scale_is_owned_up_to(page, site):
    with changed(page, site, "houses") as details:
        details["report"]["by"][0]["segments"][0] |= {"error": 1e7, "standard_error": None}
    expect(page.locator(".breakdowns td:has(+ td > .gauge)").first).to_have_text("10,000,000")
    expect(panel(page, "Error by segment")).to_contain_text("Its bar may be cut short")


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
    [(True, "A distilled student: one network"), (False, "An ensemble of .* error was expected to be 3.9% above")],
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


def test_a_refused_student_is_measured_like_the_bars_and_a_teacher_of_one_part_is_no_blend(page, site):
    shares = {"networks": 1.0, "linear": 0, "trees": 0}
    errors = {"student_error": 1.1, "teacher_error": 1, "ensemble_error": 1}
    for model, shortfall in {"houses": 1.1**2 - 1, "odd": 0.1}.items():
        open_changed(page, site, model, distillation=Distillation(False, 5, shares, **errors, shortfall=shortfall))
        expect(panel(page, "What is served")).to_contain_text(re.compile("10% above.*is 5 networks alone"))


def test_fewer_rows_learnt_than_tested_are_explained(page, site):
    with changed(page, site, "houses") as details:
        details["card"]["score"]["learnt_rows"] = 196
    expect(panel(page, "What is served")).to_contain_text("196 different rows. Rows with the same inputs")
    open_report(page, site, "demand")
    expect(page.locator("main")).not_to_contain_text("the same inputs")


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


def test_unreadable_cells_are_counted_and_placed_but_not_quoted(page, site, tmp_path):
    area, price = np.random.default_rng(0).uniform(50, 200, (2, 100)).round(1).tolist()
    area[10], area[40], price[70] = "ask Ann", "ask Bob", "ask Cy"
    table = write_table(tmp_path / "flats.csv", {"area": area, "price": price})
    open_changed(page, site, "houses", columns=load_dataset(TableSpec(table=str(table), target="price")).notes)
    first, second = texts(panel(page, "How each column was read").locator("tbody tr"))
    assert "2 unreadable cells taken as missing, from line 12" in first
    assert "1 unreadable cell taken as missing, from line 72" in second
    assert "ask" not in first + second
