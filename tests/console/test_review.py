"""The page that `fitserve report` writes, opened from its file with the network off."""

import json
import re
import shutil

import pytest
from playwright.sync_api import expect

from fitserve.commands.report import report
from fitserve_core.store import Store
from tests.console import firefox
from tests.console.actions import bars, panel, texts
from tests.console.store import CATEGORY, COLUMN, LABEL, ROOT, TARGET
from tests.support import servers

CHAPTERS = ["Limits", "Data", "Method", "Errors", "What it relies on", "Live figures"]


@pytest.fixture
def review(page, complaints, store, tmp_path):
    """Writes a model's page, opens it, and gives its file."""
    page.context.set_offline(True)

    def open_review(name, models=store, **options):
        path = tmp_path / f"{name}.html"
        report(name, path, models=models, **options)
        page.goto(path.as_uri())
        complaints.remove(f"a request to {path.as_uri()}")
        expect(page.locator("footer")).to_contain_text("by fitserve")
        expect(page.locator(".chart:empty")).to_have_count(0)
        return path

    return open_review


def frozen(number, folder):
    shutil.unpack_archive(ROOT / f"tests/formats/format-{number}.tar.xz", folder, filter="data")
    return folder / "models"


def assert_is_whole_on_a_phone(page):
    text = page.locator("main").inner_text()
    assert [leak for leak in ("undefined", "NaN", "[object", "null") if leak in text] == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_every_kind_of_version_has_a_page(page, review, store, tmp_path):
    page.set_viewport_size({"width": 360, "height": 740})
    wanted = {
        "sales": "It was tested up to",
        "demand": "backtest forecasts",
        "gauge": "of new subjects",
        "parcels": "All targets share the hidden layers",
        "keras-churn": "were not recalibrated",
        "keras-pets": "measured on 300 labelled rows",
        "tickets": "its weakest class",
        "quadratic": "No rows were held out",
        "bp": "Its weights were given",
        "pictures": "Nothing is known here",
        "old-houses": "As a forecast",
        "old-visits": "keeps no errors by segment",
    }
    for name, text in wanted.items():
        review(name)
        expect(page.locator("main")).to_contain_text(text)
        assert_is_whole_on_a_phone(page)
    models = frozen(2, tmp_path)
    for name in Store(models).names():
        review(name, models)
        assert_is_whole_on_a_phone(page)


def test_it_has_the_stored_figures_of_the_release_or_of_the_version_asked_for(page, review, store):
    path = review("houses")
    score = Store(store).card("houses", 2).score
    assert texts(page.locator(".chapter")) == CHAPTERS
    assert texts(page.locator(".top .badge")) == ["v2", "released"]
    assert bars(panel(page, "Error on new rows"))["This model"] == round(score.error)
    assert "area_m2" in bars(panel(page, "Feature importance"))
    assert str(store.parent.parent) not in path.read_text()

    review("houses", version=3)
    expect(page.locator(".callout.bad")).to_contain_text("Version 3 was held back")


def test_each_of_several_targets_has_its_own_limits_errors_and_importances(page, review, store):
    review("parcels")
    for title in ("Limits", "Method", "Errors", "What it relies on"):
        chapter = page.locator("section", has=page.locator(".chapter", has_text=title))
        expect(chapter.locator(".of-target")).to_have_text(["cost", "arrival"])
    errors = [each.score.error for each in Store(store).card("parcels", 1).by_target().values()]
    shown = [bars(each)["This model"] for each in panel(page, "Error on new rows").all()]
    assert shown == pytest.approx(errors, rel=1e-3)
    expect(panel(page, "The table")).to_contain_text(
        re.compile(r"arrival, one of 2 classes, which is in \d+ different")
    )


def test_it_names_no_subject_though_the_stored_card_does(page, review, tmp_path):
    models = frozen(2, tmp_path)
    assert "PAT-70" in (models / "visits/1/assets.extra/card.json").read_text()
    assert "PAT-70" not in review("visits", models, record=tmp_path / "records").read_text()
    expect(panel(page, "The table")).to_contain_text("may identify someone, so this report leaves them out")


def test_markup_stays_text_and_cannot_end_the_embedded_data(page, review):
    review("odd")
    for text in (COLUMN, CATEGORY, LABEL, TARGET):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator("main :is(img, script)")).to_have_count(0)


def test_live_figures_come_from_the_records_and_offer_no_command(page, review, tmp_path, capsys):
    models = frozen(2, tmp_path)
    [live] = json.loads((tmp_path / "records/tickets/live.json").read_text())["versions"]
    review("tickets", models, record=tmp_path / "records")
    expect(page.locator(".figures > div", has_text="Live error")).to_contain_text(f"{live['error']:.4g}")
    expect(page.locator(".command")).to_have_count(0)
    assert "no live figures" not in capsys.readouterr().out

    review("tickets", models, record=tmp_path)
    expect(panel(page, "None in this report")).to_be_visible()
    assert "no live figures" in capsys.readouterr().out


def test_live_errors_stand_beside_the_stated_one_and_another_versions_on_the_same_rows(page, review, tmp_path):
    models = frozen(2, tmp_path)
    live = json.loads((path := tmp_path / "records/visits/live.json").read_text())
    for each in live["versions"]:
        each |= {"error": 46_444, "standard_error": 2_812, "stated": each["stated"] | {"error": 38_633}}
    live["comparisons"][0] |= {"error": 40_772, "against_error": 44_462}
    path.write_text(json.dumps(live))
    page.set_viewport_size({"width": 390, "height": 800})
    for version in (1, 2):
        review("visits", models, version=version, record=tmp_path / "records")
        expect(panel(page, "Before you rely")).to_contain_text("46,444 ± 2,800 (RMSE), against the stated 38,633")
        expect(panel(page, "v2 beside v1")).to_contain_text(re.compile("both answered.*no clear difference"))
        assert bars(panel(page, "v2 beside v1")) == {"Version 1": 44_462, "Version 2": 40_772}
        assert page.get_by_role("group", name="Live errors").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_a_class_that_one_row_had_in_format_1_is_not_named(page, review, tmp_path):
    models = frozen(1, tmp_path)
    extra = models / "visits/1/assets.extra"
    for path in extra.glob("*.json"):
        path.write_text(path.read_text().replace('"4"', '"12 Elm Street"').replace("'4'", "'12 Elm Street'"))
    stored = json.loads((extra / "report.json").read_text())
    stored["agreement"]["counts"][-1] = [1, 0, 0, 0, 0]
    (extra / "report.json").write_text(json.dumps(stored))
    assert "Elm Street" not in review("visits", models).read_text()
    expect(page.locator(".matrix")).to_contain_text("(private class 1)")


def test_on_paper_it_is_light_and_nothing_is_cut_off(page, review):
    for name in ("sales", "tickets"):
        page.emulate_media(media="screen", color_scheme="dark")
        page.set_viewport_size({"width": 1440, "height": 900})
        review(name)
        # Printing lays the page out anew, but runs no script, so the charts stay as they were drawn.
        page.evaluate("document.body.replaceWith(document.body.cloneNode(true))")
        page.emulate_media(media="print")
        page.set_viewport_size({"width": 688, "height": 1000})
        expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")
        expect(page.locator("h1")).to_have_css("color", "rgb(27, 31, 39)")
        is_cut = "box => box.scrollWidth > box.clientWidth + 1 || box.scrollHeight > box.clientHeight + 1"
        cut = page.locator(".panel, .scrolling").evaluate_all(f"all => all.filter({is_cut}).map(box => box.innerText)")
        assert cut == []


@pytest.mark.skipif(not firefox.PROGRAM, reason="there is no firefox on PATH; on Debian, `apt-get install firefox-esr`")
def test_it_opens_in_firefox(store, tmp_path):
    report("houses", tmp_path / "houses.html", models=store)
    assert firefox.complaints({(tmp_path / "houses.html").as_uri(): "actual price"}, tmp_path) == []


def test_the_command_refuses_to_write_over_a_table_or_of_a_version_that_is_not_there(store, tmp_path):
    (tmp_path / "houses.csv").write_text("kept")
    for arguments, cause in {("houses.csv",): "ends in .html", ("a.html", "--version", 9): "no version 9"}.items():
        ended = servers.fitserve("report", "houses", "--models", store, "--out", *arguments, cwd=tmp_path)
        assert (ended.returncode, cause in ended.stderr) == (1, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
