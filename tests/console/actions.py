"""What the tests do in the browser, and with what it shows."""

import os
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import expect

from tests.support import servers

TABS = ("playground", "network", "report", "live", "versions")


def open_page(page, site, model, tab="playground", version=""):
    page.goto(f"{site.url}/#/models/{model}/{tab}/{version}".removesuffix("/"))
    expect(page.locator(f"#tab-{tab}[aria-current][href*='/{model}/']")).to_be_visible()
    expect(page.locator("main h2").first).to_be_visible()
    expect(page.locator("[aria-busy], .chart:empty")).to_have_count(0)


def visit(page, site, model):
    """The playground, once it has answered the example."""
    page.goto(f"{site.url}/#/models/{model}")
    expect(page.locator(".answer")).to_contain_text("Answered by version")


def predict(page):
    """Press the button, and return the request that it made."""
    with page.expect_response("**/predict/*") as answered:
        page.get_by_role("button", name="Predict").click()
    return answered.value.request.post_data_json


def refresh(page):
    """A tab that comes back into view does not wait for its next turn."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def panel(page, title):
    return page.locator(".panel", has=page.get_by_role("heading", name=title, level=2))


def number(text):
    return float(text.replace("−", "-").replace(",", "").removesuffix("%").removesuffix(" points"))


def numbers(locator):
    return list(map(number, locator.all_text_contents()))


def bars(place):
    return dict(
        zip(place.locator(".bars .name").all_text_contents(), numbers(place.locator(".bars .number")), strict=True)
    )


def run(code, folder, program="sh", **variables):
    """What a command from a page prints, when a user pastes it in `folder`."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = servers.environment(PATH=path, **variables)
    return subprocess.check_output([program, "-c", code], cwd=folder, env=environment, text=True)
