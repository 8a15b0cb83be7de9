"""Models of several targets, and networks that were imported with labelled rows."""

import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from fitserve_core.store import Store, release
from fitserve_core.store.writer import Writer
from tests.console.actions import bars, number, open_page, panel, predict, refresh, run, texts
from tests.console.store import parcels_numbered, write_table
from tests.support import servers


def test_each_target_has_its_prediction_and_reasons_and_each_number_its_unit(page, site):
    open_page(page, site, "parcels")
    expect(page.locator(".top")).to_contain_text("Predicts cost and arrival")
    page.get_by_label("weight (kg)").fill("28")
    page.get_by_label("discount (1 is 100%)").fill("0.25")
    wanted = site.post("/explain/parcels", predict(page)).json()
    [prediction], [explanation] = wanted["predictions"], wanted["explanations"]
    expect(page.locator(".result dt")).to_have_text(["cost ($)", "arrival"])
    cost, arrival = texts(page.locator(".result dd"))
    assert (number(cost), arrival) == (pytest.approx(prediction["cost"]["value"], rel=1e-4), "late")
    assert number(cost) == pytest.approx(33 * 0.75, rel=0.1)
    for at, (target, scale) in enumerate({"cost": 1, "arrival": 100}.items()):
        reasons = page.locator(".reasons .target").nth(at)
        expect(reasons.locator("h3")).to_have_text(target)
        shares = {name: scale * each for name, each in explanation[target]["contributions"].items()}
        assert bars(reasons) == pytest.approx(shares, abs=0.06)


def test_each_target_has_its_live_error_shadow_and_drift(page, site, store, own_copy, tmp_path):
    name = own_copy("parcels")
    shutil.copytree(store / name / "1", tmp_path / "2").rename(store / name / "2")
    Writer(Store(store)).change(name, partial(release.shadow, version=2), check=lambda version: None)
    servers.eventually(lambda: site.get(f"/models/{name}").json()["shadow_state"] == "ready")
    table = parcels_numbered(np.random.default_rng(1), range(1000, 1100))
    truths = {column: table.pop(column) for column in ("cost", "arrival")}
    body = write_table(tmp_path / "rows.csv", table).read_bytes()
    answers = site.post(f"/predict/{name}", body, headers={"Content-Type": "text/csv"}).json()["predictions"]
    pairs = list(zip(answers, *truths.values(), strict=True))
    rmse = np.sqrt(np.mean([(each["cost"]["value"] - float(cost[1:])) ** 2 for each, cost, _ in pairs]))
    log_loss = -np.mean([np.log(each["arrival"]["probabilities"][label]) for each, _, label in pairs])
    servers.eventually(lambda: site.get(f"/models/{name}").json()["records"]["written"] >= 200)

    open_page(page, site, name, "live")
    write_table(tmp_path / "OUTCOMES.csv", {"id": table["id"], **truths})
    expect(panel(page, "No live error yet")).to_contain_text("the true cost and arrival")
    run(panel(page, "No live error yet").locator("code").inner_text(), tmp_path)
    refresh(page)
    expect(page.locator("h2.of-target")).to_have_text(["cost", "arrival"])
    shown = texts(page.locator(".figures > div", has_text="Live error").locator("dd:not(.muted)"))
    assert list(map(number, shown)) == pytest.approx([rmse, log_loss], rel=1e-3)
    expect(panel(page, "Error over time")).to_have_count(0)  # all the rows came on one day
    beside = panel(page, "Shadow v2 beside v1").locator(".target")
    expect(beside).to_contain_text(["a value outside the served interval for 0%", "another label for 0%"])
    expect(page.locator(".tiles h3")).to_contain_text(["Predictions of cost", "Predictions of arrival"])

    open_page(page, site, name, "versions")
    expect(page.locator("tbody tr").first.locator("td b")).to_have_text(["cost", "arrival"])
    expect(page.locator("tbody tr").first.locator("td p")).to_contain_text(["arrival", "In validation", "Live"])
    page.goto(site.url)
    live = page.locator(".models > li", has_text=name).locator(".bars li", has_text="Live").locator(".number")
    assert list(map(number, texts(live))) == pytest.approx([rmse, log_loss], rel=1e-3)


def test_an_imported_network_of_columns_has_a_table_models_form_answer_and_reasons(page, site):
    open_page(page, site, "keras-churn")
    expect(page.locator(".top")).to_contain_text("Predicts y, one of 2 classes, with a network made elsewhere")
    page.get_by_label("age", exact=True).fill("55")
    [wanted] = site.post("/predict/keras-churn", predict(page)).json()["predictions"]
    expect(page.locator(".result dd")).to_have_text(wanted["label"])
    assert set(bars(page.locator(".reasons"))) == {"age", "Home City", "plan"}
    open_page(page, site, "keras-churn", "network")
    expect(page.locator("tbody th")).to_have_text(["Home City", "age", "plan", "label", "probabilities"])
    open_page(page, site, "keras-churn", "live")
    assert set(texts(page.locator(".tiles h3"))) == {"Predictions", "age", "Home City", "plan"}


def test_an_imported_network_of_images_takes_a_picture_at_its_own_size_and_scale(page, site, tmp_path):
    """Its inputs are 4 by 4 pixels from 0 to 1, and it takes what is green for a dog."""
    Image.new("RGB", (30, 20), (0, 204, 51)).save(tmp_path / "green.png")
    (tmp_path / "notes.png").write_text("no image")
    open_page(page, site, "keras-pets")
    for name, caption in (("notes.png", "notes.png cannot be read"), ("green.png", "green.png, ")):
        page.locator(".attach input").set_input_files(tmp_path / name)
        expect(page.locator(".attach")).to_contain_text(caption)
    assert predict(page) == {"inputs": [[[0, 0.8, 0.2]] * 4] * 4}
    expect(page.locator(".result dd")).to_have_text("dog")
