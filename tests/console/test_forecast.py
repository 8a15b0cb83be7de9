import numpy as np
import pytest
from playwright.sync_api import expect

from tests.console.actions import bars, open_page, panel, pretend_release, refresh, run, texts
from tests.console.store import CATEGORY, write_table
from tests.support import servers


def first_step(page):
    return float(texts(panel(page, "Forecast").locator("circle title"))[0].split(": ")[1].split(",")[0])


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
    assert 80 < first_step(page) < 120
    pretend_release(page, site, "private-demand")
    expect(chart.get_by_label("shop")).to_have_value("plain")
    assert 80 < first_step(page) < 120


def test_the_chosen_series_outlasts_a_release_and_its_axis_has_the_unit(page, site):
    """The other shop sells about 20 a day."""
    open_page(page, site, "demand")
    panel(page, "Forecast").locator("select").select_option("plain")
    pretend_release(page, site, "demand", lambda card: card["reading"].update(units={"units": "kg"}))
    expect(panel(page, "Forecast").locator("select")).to_have_value("plain")
    assert 80 < first_step(page) < 120
    expect(page.locator(".forecast .axis-title.start")).to_have_text("units (kg)")


def test_the_network_page_says_what_a_forecasts_network_sees(page, site):
    open_page(page, site, "demand", "network")
    expect(page.locator(".layers li").first).to_contain_text("lags")


def test_the_live_error_is_broken_down_by_step(page, site, own_copy, tmp_path):
    name = own_copy("demand")
    reply = site.post(f"/forecast/{name}", [{"shop": "plain"}]).json()
    values = np.array([each["value"] for each in reply["predictions"]])
    servers.eventually(lambda: site.get(f"/models/{name}").json()["records"]["written"] >= len(values))
    table = {column: [row[column] for row in reply["rows"]] for column in ("shop", "day")}
    write_table(tmp_path / "OUTCOMES.csv", table | {"units": values + np.where(np.arange(len(values)), 9, 2)})
    open_page(page, site, name, "live")
    expect(panel(page, "No live error yet")).to_contain_text("a table of shop, day and the true units")
    run(panel(page, "No live error yet").locator("code").inner_text(), tmp_path)
    refresh(page)
    errors = bars(panel(page, "Error by step"))
    assert errors.pop("1") == pytest.approx(2)
    assert errors and list(errors.values()) == pytest.approx([9] * len(errors))
