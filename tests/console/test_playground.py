import ast
import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.console.odd_store import CATEGORY, COLUMN, LABEL, TARGET
from tests.support import servers

ROOT = Path(__file__).parents[2]
HEADER = "sold,district,area_m2,bedrooms,built,station_km,garden"


def predict(page):
    """Press the button, and return the request that it made."""
    with page.expect_response("**/predict/*") as answered:
        page.get_by_role("button", name="Predict").click()
    return answered.value.request.post_data_json


def visit(page, site, model):
    page.goto(f"{site.url}/#/models/{model}")
    expect(page.locator(".answer")).to_contain_text("Answered by version")


def test_bp_answers_its_example_and_what_is_typed(page, site):
    visit(page, site, "bp")
    expect(page.locator(".result dd")).to_contain_text(["0.891089", "0.904329"])
    page.get_by_label("inputs[0]").fill("-3")
    page.keyboard.press("Enter")
    [wanted] = site.post("/predict/bp", [-3, 10]).json()["predictions"]
    expect(page.locator(".result dd")).to_have_text(list(map(str, wanted)))


def test_a_table_model_shows_its_interval_and_a_notice_at_its_field(page, site):
    visit(page, site, "houses")
    page.get_by_label("area_m2").fill("9000")
    page.get_by_label("built").fill("")
    page.get_by_label("district").select_option("Riverside")
    page.get_by_label("sold").fill("2023-05-17")
    sent = predict(page)
    assert [sent[name] for name in ("area_m2", "built", "district", "sold")] == [9000, None, "Riverside", "2023-05-17"]
    [wanted] = site.post("/predict/houses", sent).json()["predictions"]
    expect(page.locator(".result dd")).to_have_text(f"{wanted['value']:,.0f}")
    expect(page.locator(".answer")).to_contain_text(f"interval: {wanted['lower']:,.0f} to {wanted['upper']:,.0f}")
    expect(page.locator("form .field", has_text="area_m2")).to_contain_text("9000 is outside the training range")


@pytest.mark.parametrize(("text", "message"), [("big", "Expected a number"), ("1,500", "no thousands separators")])
def test_a_field_that_cannot_be_read_is_marked_and_focused(page, site, text, message):
    visit(page, site, "houses")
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
    visit(page, site, "bp")
    page.get_by_label("inputs[1]").fill("1e60")
    predict(page)
    expect(page.locator("form .field", has_text="inputs[1]")).to_contain_text("does not fit float32")
    refused(400)


def test_an_imported_model_keeps_every_digit_of_a_large_integer(page, site):
    visit(page, site, "varied")
    page.get_by_label("count").fill(str(2**62))
    predict(page)
    expect(page.locator(".result", has_text="next")).to_contain_text(str(2**62 + 1))


def test_markup_in_names_stays_text(page, site):
    visit(page, site, "odd")
    page.get_by_label(COLUMN).fill("9")
    assert predict(page) == {
        COLUMN: 9,
        "__proto__": CATEGORY,
        "member": page.get_by_label("member").input_value() == "true",
    }
    expect(page.locator(".result")).to_have_text(TARGET + LABEL)
    for tab, texts in {"Training": (COLUMN, LABEL), "Drift": (COLUMN, "<b>it's"), "← Models": (TARGET,)}.items():
        page.get_by_role("link", name=tab).click()
        for text in texts:
            expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main :is(img, script)")).to_have_count(0)


@pytest.mark.parametrize("language", ["curl", "Python", "gRPC script"])
def test_the_copied_call_gives_the_same_answer(page, site, language):
    visit(page, site, "odd")
    wanted = site.post("/predict/odd", predict(page)).json()
    assert "notices" not in wanted
    page.get_by_role("radiogroup").get_by_text(language).click()
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    code = page.evaluate("navigator.clipboard.readText()")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    program = sys.executable if language == "Python" else "sh"
    printed = subprocess.check_output([program, "-c", code], cwd=ROOT, env=servers.environment(PATH=path), text=True)
    if language == "Python":
        assert ast.literal_eval(printed) == wanted["predictions"]
    else:
        assert json.loads(printed) == wanted


def test_a_dropped_csv_comes_back_scored(page, site):
    visit(page, site, "houses")
    text = f'note,{HEADER}\n"grün, 5"" up",2023-05-17,Riverside,80,2,1990,1.5,no\nb,2022-01-09,Hillcrest,200,5,,3,yes\n'
    dropped = page.evaluate_handle(
        "text => { const drop = new DataTransfer(); drop.items.add(new File([text], 'new.csv')); return drop; }", text
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    with page.expect_download() as download:
        page.get_by_role("link", name="Download new-scored.csv").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    wanted = site.post("/predict/houses", text, headers={"Content-Type": "text/csv"}).json()["predictions"]
    expect(page.locator(".preview tbody tr").first.locator("th, td")).to_have_text(list(rows[0].values()))
    assert [row["note"] for row in rows] == ['grün, 5" up', "b"]
    assert [float(row["prediction"]) for row in rows] == [each["value"] for each in wanted]


def test_a_faulty_csv_is_explained(page, site, refused):
    visit(page, site, "houses")
    text = f"{HEADER}\n2023-05-17,Riverside,roomy,2,1990,1.5,no\n"
    page.locator("[type=file]").set_input_files({"name": "a.csv", "mimeType": "text/csv", "buffer": text.encode()})
    expect(page.locator(".callout.bad")).to_contain_text("'roomy' on line 2")
    refused(400)
