import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.console.actions import bars, number, numbers, open_page, panel, refresh, run, texts
from tests.console.store import sales_on, write_table
from tests.support import servers


def test_drift_waits_for_real_rows_and_then_flags_the_shifted_column(page, site, own_copy):
    name = own_copy("quadratic")
    open_page(page, site, name)
    open_page(page, site, name, "live")
    expect(panel(page, "Too few requests")).to_contain_text("has seen 0 of")
    site.post(f"/predict/{name}", [0.5] * 300)
    refresh(page)
    expect(page.locator(".flagged h3")).to_contain_text(["inputs[0]"])
    expect(page.locator(".top")).to_contain_text("inputs shifted")


def test_live_error_and_coverage_stand_beside_the_stated_ones_and_the_shadows(page, site, store, own_copy, tmp_path):
    name = own_copy("sales")
    shutil.copytree(store / name / "1", tmp_path / "2").rename(store / name / "2")
    open_page(page, site, name, "versions")
    run(page.locator(".field", has_text="unseen").locator("code").inner_text(), tmp_path)
    servers.eventually(lambda: site.get(f"/models/{name}").json()["shadow_state"] == "ready")

    table = sales_on(np.random.default_rng(1), np.arange(300, 360))
    truth = table.pop("sold")
    body = write_table(tmp_path / "rows.csv", table).read_bytes()
    answers = site.post(f"/predict/{name}", body, headers={"Content-Type": "text/csv"}).json()["predictions"]
    value, lower, upper = (np.array([each[key] for each in answers]) for key in ("value", "lower", "upper"))
    error, coverage = np.sqrt(np.mean((value - truth) ** 2)), np.mean((lower <= truth) & (truth <= upper))
    servers.eventually(lambda: site.get(f"/models/{name}").json()["records"]["written"] >= 2 * len(truth))

    open_page(page, site, name, "live")
    expect(panel(page, "Shadow v2 beside v1")).to_contain_text("for 0% of 120 rows")
    write_table(tmp_path / "OUTCOMES.csv", {"id": [*table["id"], "no-such-sale"], "sold": [*truth, 1]})
    run(panel(page, "No live error yet").locator("code").inner_text(), tmp_path)
    refresh(page)

    live, within = (page.locator(".figures > div", has_text=text).locator("dd") for text in ("Live error", "Within"))
    expect(live).to_have_count(2)
    stated = site.get(f"/models/{name}").json()["card"]["score"]["error"]
    assert [number(text.split()[-1]) for text in texts(live)] == pytest.approx([error, stated], rel=1e-3)
    assert [number(text.split()[-1]) for text in texts(within)] == pytest.approx([100 * coverage, 90], abs=0.06)
    expect(page.locator(".callout.warning")).to_contain_text(["1 outcome matched no recorded row"])
    for title in ("Error over time", "Coverage over time"):
        chart = panel(page, title)
        expect(chart.locator(".legend li")).to_have_text(["v1, released", "v2, shadow", "Stated by training"])
        periods = texts(chart.locator(".series.accent title"))
        assert len(periods) > 1 and sum(int(period.split()[-2]) for period in periods) == len(truth)
    beside = panel(page, "Shadow v2 beside v1")
    expect(beside).to_contain_text("no clear difference")
    assert bars(beside) == pytest.approx({"Version 1": error, "Version 2": error}, rel=1e-3)
    assert numbers(page.get_by_role("group", name="Live errors").locator("td:nth-child(2)")) == [120, 120]

    page.goto(site.url)
    entry = page.locator(".models > li", has_text=name)
    expect(entry).to_contain_text("Shadow v2")
    assert bars(entry)["Live"] == pytest.approx(error, rel=1e-3)

    # The gateway has counted nothing for a copy of the model and its records, as after a restart.
    restarted, records = own_copy(name), store.with_name("records")
    shutil.copytree(records / name, records / restarted)
    open_page(page, site, restarted, "live")
    expect(beside).to_contain_text("On 120 rows with outcomes")
    expect(beside).to_contain_text("Since the gateway started, it has answered no row.")


def test_a_canary_stands_beside_the_release_before_there_are_outcomes(page, site):
    open_page(page, site, "old-houses", "live")
    expect(panel(page, "Canary v3 beside v2")).to_contain_text("once both have outcomes")
