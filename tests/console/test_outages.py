import signal

import pytest
from playwright.sync_api import expect

from tests.console.actions import refresh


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
    ("address", "tab", "content"),
    [
        ("**/server.json", "versions", ".versions"),
        ("**/versions/1", "report", ".curve.bold"),
        ("**/versions/1", "network", ".pass"),
        ("**/*:predict", "network", ".pass"),
    ],
)
def test_a_page_recovers_from_a_failed_request(page, site, refused, address, tab, content):
    page.clock.install()
    page.route(address, lambda route: route.abort())
    page.goto(f"{site.url}/#/models/quadratic/{tab}")
    expect(page.locator("main")).to_contain_text("The gateway does not answer")
    page.unroute(address)
    page.clock.run_for(3000)
    expect(page.locator(content).first).to_be_visible()
    expect(page.locator("main")).not_to_contain_text("does not answer")
    refused()
