import shutil
import signal

import pytest
from playwright.sync_api import expect

from tests.console.actions import bars, open_page, refresh, slow_link
from tests.support import servers


def test_a_gateway_that_hangs_gets_a_banner_that_stays_in_view(page, site):
    page.goto(site.url)
    expect(page.locator(".top")).to_contain_text("ready")
    page.locator(".models > li").last.scroll_into_view_if_needed()
    banner = page.locator("#outage")
    site.signal(signal.SIGSTOP)
    try:
        refresh(page)
        expect(banner).to_contain_text("The gateway does not answer. What you see is from")
        expect(banner).to_be_in_viewport(ratio=1)
        expect(page.locator("h1")).not_to_be_in_viewport()
    finally:
        site.signal(signal.SIGCONT)
    expect(banner).to_be_empty()


@pytest.mark.parametrize(
    ("address", "path", "content"),
    [
        ("**/server.json", "#/models/quadratic/versions", ".versions"),
        ("**/versions/1", "#/models/quadratic/report", ".curve.bold"),
        ("**/versions/1", "#/models/quadratic/network", ".pass"),
        ("**/*:predict", "#/models/quadratic/network", ".pass"),
        ("**/forecast/demand?*", "#/models/demand", "polygon.interval"),
        ("**/openapi.json", "docs", ".opblock"),
    ],
)
def test_a_page_recovers_from_a_failed_request(page, site, refused, address, path, content):
    page.clock.install()
    page.route(address, lambda route: route.abort())
    page.goto(f"{site.url}/{path}")
    expect(page.locator("main")).to_contain_text("The gateway does not answer")
    page.unroute(address)
    page.clock.run_for(3000)
    expect(page.locator(content).first).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("does not answer")
    refused()


@pytest.mark.parametrize(
    ("address", "path", "content"),
    [
        ("**/versions/1", "#/models/quadratic/report", ".curve.bold"),
        ("**/forecast/demand?*", "#/models/demand", "polygon.interval"),
        ("**/server.json", "docs", ".opblock"),
    ],
)
def test_a_page_whose_content_hangs_says_so_until_it_comes(page, site, address, path, content):
    page.clock.install()
    with slow_link(page, address):
        with page.expect_request(address):
            page.goto(f"{site.url}/{path}")
        page.clock.run_for(4000)
        expect(page.locator("main")).to_contain_text("The gateway does not answer")
    expect(page.locator(content).first).to_be_visible()
    expect(page.locator("body")).not_to_contain_text("does not answer")


def test_the_overview_says_when_the_store_or_a_release_cannot_be_read(page, store, tmp_path):
    """Version 2 of the houses is released, and version 3 has another error."""
    models = tmp_path / "models"
    shutil.copytree(store / "houses", models / "houses")
    with servers.stack("embedded", models) as stack:
        page.goto(stack.gateway.url)
        entry = page.locator(".models > li")
        expect(entry.locator(".badge.good")).to_have_text("ready")
        errors, release = bars(entry), (models / "houses/release.json").read_bytes()

        def assert_says(text):
            refresh(page)
            expect(page.locator("main")).to_contain_text(text)
            expect(entry.locator(".badge")).to_contain_text(["answers from memory", "release unreadable"])
            expect(entry.locator(".badge.good")).to_have_count(0)
            expect(entry).to_contain_text("Releasedv2")
            assert bars(entry) == errors

        (models / "houses/release.json").write_text("{")
        assert_says("release.json is damaged")
        (models / "houses/release.json").write_bytes(release)
        models.rename(tmp_path / "moved")
        assert_says(f"The store {models} cannot be read")
        open_page(page, stack.gateway, "houses", "versions")
        expect(page.locator("main")).to_contain_text("The release cannot be read")

        (tmp_path / "moved").rename(models)
        page.goto(stack.gateway.url)
        expect(entry.locator(".badge.good")).to_have_text("ready")
        page.goto("about:blank")
