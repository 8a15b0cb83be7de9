"""What the tests do in the browser, and with what it shows."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import msgspec
from playwright.sync_api import expect

from tests.support import servers

TABS = ("playground", "network", "report", "live", "versions")
# What a page shows while a reply, or the drawing of a chart, is still to come.
_UNFINISHED = """
    [aria-busy], .chart:empty, .stale, .answer:has-text('Fill in the form'), .playground:has(.result) .reasons:empty
"""


def open_page(page, site, model, tab="playground", version=""):
    """Go to a page, and wait until all of it has arrived. A playground has then answered its example."""
    page.goto(f"{site.url}/#/models/{model}/{tab}/{version}".removesuffix("/"))
    wait_for_page(page, model, tab)


def wait_for_page(page, model, tab):
    expect(page.locator(f"#tab-{tab}[aria-current][href*='/{model}/']")).to_be_visible()
    expect(page.locator("main h2").first).to_be_visible()
    expect(page.locator(_UNFINISHED)).to_have_count(0)


def open_report(page, site, model, version=1):
    open_page(page, site, model, "report", version)
    details = site.get(f"/models/{model}/versions/{version}").json()
    return details["card"], details["report"]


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


def assert_is_whole(page):
    text = page.locator("main").inner_text()
    assert [leak for leak in ("undefined", "NaN", "[object") if leak in text] == []
    expect(page.locator(".callout.bad:not(:has-text('held back'))")).to_have_count(0)


def predict(page):
    """Press the button, wait until the answer is shown, and return the request that it made."""
    with page.expect_response("**/predict/*") as answered:
        page.get_by_role("button", name="Predict").click()
    expect(page.locator(_UNFINISHED)).to_have_count(0)
    return answered.value.request.post_data_json


@contextmanager
def slow_link(page, address):
    """No request to this address is answered before the block ends."""
    held, is_slow = [], True
    page.route(address, lambda route: held.append(route) if is_slow else route.fallback())
    yield
    is_slow = False
    for route in held:
        route.fallback()


def drop(page, files):
    """Drop files on the playground at once. `files` has the text of each, by its name."""
    dropped = page.evaluate_handle(
        """files => {
          const drop = new DataTransfer();
          for (const [name, text] of files) drop.items.add(new File([text], name));
          return drop;
        }""",
        list(files.items()),
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})


def refresh(page):
    """A tab that comes back into view does not wait for its next turn."""
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")


def pretend_release(page, site, model, change=lambda card: None):
    """Have the page draw the model anew, as it does for a new release."""
    shown = site.get(f"/models/{model}").json()
    shown["card"]["created"] = "2030-01-01T00:00:00Z"
    change(shown["card"])
    form = page.locator("form.inputs").element_handle()
    page.route(f"**/models/{model}", lambda route: route.fulfill(json=shown))
    refresh(page)
    form.wait_for_element_state("hidden")


def panel(page, title):
    return page.locator(".panel", has=page.get_by_role("heading", name=title, level=2))


def number(text):
    return float(text.replace("−", "-").replace(",", "").removesuffix("%").removesuffix(" points"))


def texts(locator):
    """The text of each match, once there is one."""
    while not (found := locator.all_text_contents()):
        expect(locator.first).to_be_attached()
    return found


def numbers(locator):
    return list(map(number, texts(locator)))


def bars(place):
    return dict(zip(texts(place.locator(".bars .name")), numbers(place.locator(".bars .number")), strict=True))


def run(code, folder, program="sh", **variables):
    """What a command from a page prints, when a user pastes it in `folder`."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = servers.environment(PATH=path, **variables)
    return subprocess.check_output([program, "-c", code], cwd=folder, env=environment, text=True)
