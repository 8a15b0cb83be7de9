import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from fitserve_core.store import Store
from fitserve_core.store.writer import Writer
from tests.console.store import SOURCES, console_store
from tests.support import servers
from tests.support.built import copy_of_built

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser(pytestconfig):
    if pytestconfig.option.quick:
        pytest.skip("it needs a browser and a server")
    if not CHROMIUM:
        pytest.skip("there is no chromium on PATH; on Debian, `apt-get install chromium`")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture(scope="package")
def store(browser, pytestconfig, tmp_path_factory):
    """A shell needs quotes for its path. It follows `browser`, so that nothing is trained for a skip."""
    folder = tmp_path_factory.mktemp("console") / "the team's"
    models = copy_of_built(pytestconfig, console_store, SOURCES, folder) / "models"
    Writer(Store(models)).derive_config()
    return models


@pytest.fixture(scope="package")
def site(store):
    with servers.stack("embedded", store, "--record", store.with_name("records")) as stack:
        yield stack.gateway


@pytest.fixture
def own_copy(site, store):
    """Serves a copy of a model for this test to change, and gives its name."""

    def copy(model):
        name = f"{model}-{sum(1 for _ in store.glob(f'{model}-*'))}"
        shutil.copytree(store / model, store.with_name(name)).rename(store / name)
        servers.eventually(lambda: site.get(f"/models/{name}").json().get("state") == "ready")
        return name

    return copy


@pytest.fixture
def complaints():
    """What the browser logged. A test that provokes a refusal takes Chromium's line about it out of here."""
    return []


@pytest.fixture
def page(browser, complaints):
    """A page that fails its test on any console error, exception, dialog or request to another host."""

    def on_request(request):
        if not request.url.removeprefix("blob:").startswith(("http://127.0.0.1:", "https://127.0.0.1:", "data:")):
            complaints.append(f"a request to {request.url}")

    with browser.new_context(permissions=["clipboard-read", "clipboard-write"], ignore_https_errors=True) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(str(error)))
        page.on("dialog", lambda dialog: (complaints.append(f"a dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", on_request)
        yield page
    assert complaints == []


@pytest.fixture
def refused(complaints):
    """Excuses the line that Chromium logs by itself for an answer with this status, or for none. There must be one."""

    def excuse(status=None):
        sign = f"the server responded with a status of {status}" if status else "net::ERR_"
        assert any(sign in line for line in complaints)
        complaints[:] = [line for line in complaints if sign not in line]

    return excuse
