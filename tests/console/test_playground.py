import ast
import json
import random

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.console.actions import bars, numbers, open_page, panel, predict, refresh, run, slow_link
from tests.console.store import CATEGORY, COLUMN, LABEL, ROOT, TARGET
from tests.support import servers


def test_bp_answers_its_example_and_what_is_typed(page, site):
    open_page(page, site, "bp")
    expect(page.locator(".result dd")).to_contain_text(["0.891089", "0.904329"])
    page.get_by_label("inputs[0]").fill("-3")
    page.keyboard.press("Enter")
    [wanted] = site.post("/predict/bp", [-3, 10]).json()["predictions"]
    expect(page.locator(".result dd")).to_have_text(list(map(str, wanted)))


def test_a_table_model_shows_its_interval_and_a_notice_at_its_field(page, site):
    open_page(page, site, "houses")
    page.get_by_label("area_m2").fill("9000")
    page.get_by_label("built").fill("")
    page.get_by_label("district").select_option("Waterside")
    page.get_by_label("sold").fill("2023-05-17")
    sent = predict(page)
    assert [sent[name] for name in ("area_m2", "built", "district", "sold")] == [9000, None, "Waterside", "2023-05-17"]
    [wanted] = site.post("/predict/houses", sent).json()["predictions"]
    expect(page.locator(".result dd")).to_have_text(f"{wanted['value']:,.0f}")
    expect(page.locator(".answer")).to_contain_text(f"interval: {wanted['lower']:,.0f} to {wanted['upper']:,.0f}")
    expect(page.locator("form .field", has_text="area_m2")).to_contain_text("9000 is outside the training range")
    page.get_by_label("area_m2").fill("90")
    expect(page.locator("form")).not_to_contain_text("outside the training range")


@pytest.mark.parametrize(("text", "message"), [("big", "Expected a number"), ("1,500", "no thousands separators")])
def test_a_field_that_cannot_be_read_is_marked_and_focused(page, site, text, message):
    open_page(page, site, "houses")
    field = page.get_by_label("area_m2")
    field.fill(text)
    page.get_by_role("button", name="Predict").click()
    expect(page.locator(".field", has=field)).to_contain_text(message)
    expect(field).to_have_attribute("aria-invalid", "true")
    expect(field).to_be_focused()
    expect(page.locator(".result")).to_have_count(0)
    page.get_by_role("button", name="Back to the example").click()
    expect(page.locator(".result")).to_have_count(1)
    expect(page.locator("[aria-invalid]")).to_have_count(0)


def test_the_gateways_error_stands_at_its_field(page, site, refused):
    open_page(page, site, "bp")
    page.get_by_label("inputs[1]").fill("1e60")
    predict(page)
    expect(page.locator("form .field", has_text="inputs[1]")).to_contain_text("does not fit float32")
    refused(400)


def test_an_imported_model_keeps_every_digit_of_a_large_integer(page, site):
    open_page(page, site, "varied")
    page.get_by_label("count").fill(str(2**62))
    predict(page)
    expect(page.locator(".result", has_text="next")).to_contain_text(str(2**62 + 1))


def test_markup_in_names_stays_text(page, site):
    open_page(page, site, "odd")
    page.get_by_label(COLUMN).fill("9.95")
    assert predict(page) == {
        COLUMN: 9.95,
        "__proto__": CATEGORY,
        "member": page.get_by_label("member").input_value() == "true",
    }
    expect(page.locator(".result")).to_have_text(TARGET + LABEL)
    expect(page.locator(".reasons")).to_contain_text(COLUMN)
    expect(page.locator("main :is(img, script)")).to_have_count(0)


@pytest.mark.parametrize("language", ["curl", "Python", "gRPC script"])
def test_the_copied_call_gives_the_same_answer(page, site, language):
    page.clock.install(time=0)
    page.clock.pause_at(3600)  # or the button would say "Copied" only for a moment
    open_page(page, site, "odd")
    wanted = site.post("/predict/odd", predict(page)).json()
    assert "notices" not in wanted
    page.get_by_role("radiogroup").get_by_text(language).click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    code = page.evaluate("navigator.clipboard.readText()")
    printed = run(code, ROOT, "python" if language == "Python" else "sh")
    if language == "Python":
        assert ast.literal_eval(printed) == wanted["predictions"]
    else:
        assert json.loads(printed) == wanted


def test_text_and_a_time_of_day_have_fields_of_their_own(page, site):
    open_page(page, site, "tickets")
    page.locator("textarea").fill('my "order" is late\nshipab')
    page.locator("[type=time][step='1']").fill("09:15:30")
    assert predict(page) == {"message": 'my "order" is late\nshipab', "sent": "09:15:30"}
    expect(page.locator(".result dd")).to_have_text("team shipab")


@pytest.mark.parametrize(("model", "scale", "tolerance"), [("houses", 1, 0.51), ("tickets", 100, 0.051)])
def test_the_reasons_are_those_of_the_answer(page, site, model, scale, tolerance):
    open_page(page, site, model)
    [wanted] = site.post(f"/explain/{model}", predict(page)).json()["explanations"]
    shown = bars(page.locator(".reasons"))
    assert shown == pytest.approx({name: scale * each for name, each in wanted["contributions"].items()}, abs=tolerance)
    assert list(map(abs, shown.values())) == sorted(map(abs, shown.values()), reverse=True)
    base, total = numbers(page.locator(".reasons b"))
    assert base + sum(shown.values()) == pytest.approx(total, abs=(len(shown) + 2) * tolerance)


def test_an_answer_is_marked_as_old_once_the_input_changes(page, site):
    open_page(page, site, "bp")
    with page.expect_response("**/predict/*") as late, slow_link(page, "**/predict/*"):
        page.get_by_role("button", name="Predict").click()
        page.get_by_label("inputs[0]").fill("77")
    late.value.finished()
    expect(page.locator(".command")).to_contain_text("[77, 10]")
    expect(panel(page, "Prediction")).to_contain_text("The input has changed")
    expect(page.locator(".result dd").first).to_have_css("text-decoration-line", "line-through")
    predict(page)
    expect(page.locator(".stale, .callout")).to_have_count(0)


def test_a_new_release_keeps_the_input_and_the_scored_file(page, site, store, own_copy):
    name = own_copy("houses")
    open_page(page, site, name)
    page.get_by_label("district").select_option("Waterside")
    page.locator("[type=file]").set_input_files(store.with_name("houses.csv"))
    expect(page.locator(".scoring")).to_contain_text("by version 2")
    servers.fitserve("rollback", name, "--models", store, check=True)
    refresh(page)
    expect(page.locator(".answer")).to_contain_text("Answered by version 1")
    expect(page.get_by_label("district")).to_have_value("Waterside")
    expect(page.locator("form .field", has_text="district").locator(".remark")).to_contain_text("Waterside")
    expect(page.locator(".scoring")).to_contain_text("Version 1 answers now")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download houses-scored.csv").click()
    assert len(download.value.path().read_text().splitlines()) == 501


def test_a_model_of_image_bytes_takes_a_file_and_its_call_can_be_repeated(page, site, tmp_path):
    Image.frombytes("RGB", (321, 200), random.Random(0).randbytes(321 * 200 * 3)).save(tmp_path / "noise.png")
    page.goto(f"{site.url}/#/models/pictures")
    page.locator(".attach input").set_input_files(tmp_path / "noise.png")
    expect(page.locator(".attach")).to_contain_text("noise.png")
    predict(page)
    expect(page.locator(".result dd")).to_have_text("321")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download request.json").click()
    download.value.save_as(tmp_path / "request.json")
    assert json.loads(run(page.locator(".command code").inner_text(), tmp_path))["predictions"] == [[321]]
    page.get_by_role("radiogroup").get_by_text("Python").click()
    assert run(page.locator(".command code").inner_text(), tmp_path, "python") == "[[321]]\n"


def test_a_fixed_batch_has_fields_and_an_answer_for_each_row(page, site):
    open_page(page, site, "trio")
    for row, value in enumerate((1, 2, 6), 1):
        page.get_by_label(f"x, row {row}").fill(str(value))
    predict(page)
    expect(page.locator(".result dd")).to_have_text(["-2", "-1", "3"])


def test_a_private_column_is_a_plain_text_field(page, site):
    open_page(page, site, "gauge")
    field = page.locator("form .field", has_text="tank")
    expect(field).to_contain_text("private values")
    expect(field.locator("option")).to_have_count(0)
    page.get_by_label("tank").fill("T17")
    assert predict(page)["tank"] == "T17"
    expect(field.locator(".remark")).to_be_empty()


def test_opening_a_model_adds_nothing_to_its_traffic(page, site):
    for name, tab in (("houses", "playground"), ("demand", "playground"), ("bp", "network")):
        before = site.get(f"/models/{name}").json()["traffic"]
        open_page(page, site, name, tab)
        assert site.get(f"/models/{name}").json()["traffic"] == before


def test_a_phone_offers_digits_and_can_still_type_a_sign_and_a_decimal_comma(browser, site):
    with browser.new_context(has_touch=True, is_mobile=True, viewport={"width": 390, "height": 800}) as phone:
        page = phone.new_page()
        for name, label in (("houses", "area_m2"), ("varied", "count"), ("bp", "inputs[0]")):
            open_page(page, site, name)
            expect(page.get_by_label(label)).to_have_attribute("inputmode", "decimal")
        page.get_by_label("inputs[0]").fill("2,5")
        page.get_by_role("button", name="Change the sign").first.tap()
        assert predict(page) == [-2.5, 10]
