import shutil

import pytest
from playwright.sync_api import expect

from tests.support import servers

KEY = "a-key-for-the-console-tests"


@pytest.fixture(scope="module")
def locked(models, tmp_path_factory):
    root = tmp_path_factory.mktemp("locked")
    shutil.copytree(models / "bp", root / "bp")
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


def test_swagger_ui_predicts_with_the_key(page, locked):
    page.goto(f"{locked.url}/docs")
    enter(page, KEY)
    page.get_by_text("Predict with bp").click()
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text("0.891089")


def test_only_the_pages_and_their_files_need_no_key(locked):
    for path in ("/", "/docs", "/console/main.js", "/console/swagger-ui/swagger-ui.css"):
        answer = locked.get(path)
        assert answer.status_code == 200
        assert answer.headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
    for path in ("/models", "/models/bp", "/models/bp/versions/1", "/openapi.json", "/metrics", "/v1/models/bp"):
        assert locked.get(path).status_code == 401
    for path in ("/console/..%2Fmodels", "/console/..%2F__init__.py", "/console/swagger-ui/VERSION"):
        assert locked.get(path).status_code == 404
