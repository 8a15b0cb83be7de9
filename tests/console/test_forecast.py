from playwright.sync_api import expect

from tests.console.actions import open_page, panel, run, texts
from tests.console.store import CATEGORY


def test_a_public_series_is_drawn_with_its_history_forecast_and_interval(page, site, tmp_path):
    open_page(page, site, "demand")
    chart = panel(page, "Forecast")
    assert texts(chart.locator("option")) == [CATEGORY, "plain"]
    chart.locator("select").select_option("plain")
    reply = site.post("/forecast/demand", [{"shop": "plain"}], headers={"X-Fitserve-Made-Up": "1"}).json()
    first = reply["predictions"][0]
    expect(chart.locator("circle title").first).to_contain_text(f"2024-04-30: {first['value']:.4g}, from")
    assert len(texts(chart.locator("circle title"))) == len(reply["rows"])
    history = site.get("/models/demand/series/1").json()["values"]
    assert len(chart.locator(".curve.past").get_attribute("points").split()) == len(history)
    expect(chart.locator("polygon.interval")).to_be_visible()
    expect(page.locator(".top")).to_contain_text("Forecasts units")
    run(chart.locator(".command code").first.inner_text(), tmp_path)
    assert len((tmp_path / "FORECAST.csv").read_text().splitlines()) == 1 + 2 * len(reply["rows"])


def test_a_private_series_is_typed_and_has_no_history(page, site):
    open_page(page, site, "private-demand")
    chart = panel(page, "Forecast")
    expect(chart).to_contain_text("--public shop --public units")
    chart.get_by_label("shop").fill("plain")
    chart.get_by_role("button", name="Draw").click()
    expect(chart.locator("polygon.interval")).to_be_visible()
    assert chart.locator(".curve.past").get_attribute("points") == ""
    assert 80 < float(texts(chart.locator("circle title"))[0].split(": ")[1].split(",")[0]) < 120
