import shutil

import pytest
from playwright.sync_api import expect

from tests.console.actions import panel, refresh, run, slow_link
from tests.support import servers

KEY = "a-key-for-the-console-tests"


@pytest.fixture(scope="module")
def locked(store, tmp_path_factory):
    root = tmp_path_factory.mktemp("locked")
    for name in ("bp", "sales"):
        shutil.copytree(store / name, root / name)
    with servers.stack("embedded", root, env={"FITSERVE_API_KEY": KEY}) as stack:
        yield stack.gateway


def enter(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")


def test_the_key_is_asked_for_once_before_any_model_data(page, locked, refused):
    asked = []
    page.on("request", lambda request: asked.append(request.url.removeprefix(locked.url)))
    page.goto(f"{locked.url}/#/models/bp")
    expect(page.get_by_label("API key")).to_be_focused()
    assert [path for path in asked if not path.startswith("/console/")] == ["/"]

    enter(page, "wrong")
    expect(page.get_by_role("alert")).to_have_text("That is not this gateway's key.")
    refused(401)
    enter(page, KEY)
    expect(page.locator(".answer")).to_contain_text("0.891089")
    page.reload()
    expect(page.locator(".command")).to_contain_text("Bearer $FITSERVE_API_KEY")
    assert KEY not in page.content()
    page.get_by_role("link", name="API").click()
    expect(page.get_by_text("Predict with bp")).to_be_visible()


def test_swagger_ui_predicts_with_the_key_and_never_prints_it(page, locked, tmp_path):
    page.goto(f"{locked.url}/docs")
    enter(page, KEY)
    page.get_by_text("Predict with bp").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("0.891089")
    assert KEY not in page.content()
    assert "0.891089" in run(page.locator("pre.curl").inner_text(), tmp_path, FITSERVE_API_KEY=KEY)


def test_swagger_uis_logout_forgets_the_key(page, locked):
    page.goto(f"{locked.url}/docs")
    enter(page, KEY)
    page.get_by_role("button", name="Authorize").click()
    page.get_by_text("Logout").click()
    expect(page.get_by_role("heading", name="This gateway has a key")).to_be_visible()
    assert page.evaluate("sessionStorage.length") == 0


def test_the_key_form_says_when_the_gateway_hangs(page, locked):
    page.clock.install()
    page.goto(locked.url)
    with slow_link(page, "**/models"):
        enter(page, KEY)
        expect(page.get_by_role("button", name="Checking")).to_be_disabled()
        page.clock.run_for(4000)
        expect(page.get_by_role("alert")).to_have_text("The gateway does not answer.")
    expect(page.locator(".models")).to_be_visible()


def test_the_banner_goes_when_the_gateway_comes_back_with_another_key(page, locked, refused):
    page.goto(locked.url)
    enter(page, KEY)
    expect(page.locator(".models")).to_be_visible()
    page.route("**/*", lambda route: route.abort())
    refresh(page)
    expect(page.locator("#outage")).to_contain_text("does not answer")
    page.evaluate("sessionStorage.setItem('fitserve.key', 'the key before')")
    page.unroute("**/*")
    refresh(page)
    expect(page.get_by_label("API key")).to_be_visible()
    expect(page.locator("#outage")).to_be_empty()
    enter(page, KEY)
    expect(page.locator(".models")).to_be_visible()
    refused()
    refused(401)


def test_a_gateway_without_records_says_how_to_start(page, locked):
    page.goto(f"{locked.url}/#/models/sales/live")
    enter(page, KEY)
    steps = ["fitserve serve --record records --models /", "fitserve outcomes sales OUTCOMES.csv --record records"]
    expect(panel(page, "No live error yet").locator("code")).to_contain_text(steps)


def test_only_the_pages_and_their_files_need_no_key(locked):
    for path in ("/", "/docs", "/console/main.js", "/console/swagger-ui/swagger-ui.css"):
        answer = locked.get(path)
        assert answer.status_code == 200
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
    for path in ("/models", "/models/bp", "/models/bp/versions/1", "/openapi.json", "/paths.json", "/v1/models/bp"):
        assert locked.get(path).status_code == 401
    for path in ("/console/..%2Fmodels", "/console/..%2F__init__.py", "/console/swagger-ui/VERSION"):
        assert locked.get(path).status_code == 404
