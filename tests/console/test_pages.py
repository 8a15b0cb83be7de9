"""What holds for every page."""

import pytest
from playwright.sync_api import expect

from tests.console.actions import TABS, assert_is_whole, bars, open_page, refresh
from tests.console.store import COLUMN, LABEL, TARGET

NETWORKS = ("bp", "pair", "trio", "keras-churn", "keras-pets")
TABLES = ("houses", "sales", "odd", "tickets", "old-visits", "parcels", "demand")


def test_the_overview_shows_errors_and_trials_and_what_was_held_back(page, site):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(site.url)

    def entry(name):
        return page.locator(".models > li", has=page.get_by_role("link", name=name, exact=True))

    expect(entry("houses").locator(".badge")).to_contain_text(["ready", "v3 held back"])
    score = site.get("/models/houses").json()["card"]["score"]
    assert list(bars(entry("houses")).values()) == [round(score["error"]), round(score["constant"])]
    expect(entry("old-houses")).to_contain_text("Canary v3 takes 10%")
    expect(entry("sales")).to_contain_text("RMSE on later rows")
    expect(entry("gauge")).to_contain_text("warning")
    expect(entry("odd")).to_contain_text(f"rows of {LABEL}, with")
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_traffic_leaves_the_focus_and_the_selection_alone(page, site):
    page.goto(site.url)
    link = page.get_by_role("link", name="single")
    entry = page.locator(".models > li", has=link)
    link.focus()
    entry.locator(".identity p").select_text()
    before = site.get("/models/single").json()["traffic"]["requests"]
    site.post("/predict/single", [1])
    refresh(page)
    expect(entry).to_contain_text(f"Requests{before + 1}0 errors")
    assert page.evaluate("getSelection().toString()") == "Network with given weights"
    expect(link).to_be_focused()


@pytest.mark.parametrize("model", NETWORKS + TABLES)
def test_every_page_has_content_and_fits_a_phone(page, site, model):
    page.set_viewport_size({"width": 360, "height": 740})
    for tab in TABS:
        open_page(page, site, model, tab)
        assert_is_whole(page)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, tab
    expect(page.locator("#tab-versions")).to_be_in_viewport(ratio=1)
    assert page.locator(".versions .scrolling").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_markup_in_names_stays_text(page, site):
    for tab, names in {"report": (COLUMN, LABEL), "live": (COLUMN, "<b>it's", TARGET), "versions": (LABEL,)}.items():
        open_page(page, site, "odd", tab)
        for text in names:
            expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main :is(img, script)")).to_have_count(0)


def test_the_theme_follows_the_system_until_it_is_chosen(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(site.url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 20, 23)")
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 243)")


def test_an_unknown_model_gets_the_gateways_hint(page, site, refused):
    page.goto(f"{site.url}/#/models/gauges")
    expect(page.locator(".empty")).to_contain_text("did you mean 'gauge'?")
    page.goto("about:blank")
    refused(404)
