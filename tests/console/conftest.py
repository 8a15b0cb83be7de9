import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.odd_store import odd_store
from tests.support import servers

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH; on Debian, `apt-get install chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="package")
def site(browser, request):
    """A gateway with every kind of model. `models` is asked for late, so that nothing is trained for a skip."""
    with servers.stack("embedded", odd_store(request.getfixturevalue("models"))) as stack:
        yield stack.gateway


@pytest.fixture
def complaints():
    """What the browser logged. A test that provokes a refusal takes Chromium's line about it out of here."""
    return []


@pytest.fixture
def page(browser, complaints):
    """A page that fails its test on any console error, exception, dialog or request to another host."""

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith(("http://127.0.0.1:", "data:")):
            complaints.append(f"a request to {request.url}")

    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append(f"a dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", on_request)
        yield page
    assert complaints == []


@pytest.fixture
def refused(complaints):
    """Excuses the line that Chromium logs by itself for an answer with this status. There must be one."""

    def excuse(status):
        lines = [line for line in complaints if f"the server responded with a status of {status}" in line]
        assert lines
        complaints[:] = [line for line in complaints if line not in lines]

    return excuse
