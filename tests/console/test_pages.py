import math
import shutil

import pytest
from playwright.sync_api import expect

from fitserve_core.model.card import CARD_FILE
from tests.support import servers

TABS = ("playground", "network", "report", "drift", "versions")


def sigmoid(total):
    return 1 / (1 + math.exp(-total))


def numbers(locator):
    return [float(text.replace("−", "-").replace(",", "")) for text in locator.all_text_contents()]


def test_the_overview_shows_errors_the_canary_and_new_traffic(page, site):
    page.goto(site.url)
    score = site.get("/models/houses").json()["card"]["score"]
    houses = page.locator(".models > li", has_text="houses")
    expect(houses.locator(".bars .number")).to_have_text([f"{score['error']:,.0f}", f"{score['constant']:,.0f}"])
    expect(houses.locator(".badge").first).to_have_text("ready")
    expect(page.locator(".models")).to_contain_text("Canary v2 takes 10%")

    link = page.get_by_role("link", name="centring")
    link.focus()
    before = site.get("/models/centring").json()["traffic"]["requests"]
    site.post("/predict/centring", [1, 2])
    expect(page.locator(".models > li", has=link)).to_contain_text(f"Requests{before + 1}0 errors")
    expect(link).to_be_focused()


def test_bp_can_be_followed_by_hand_for_the_playgrounds_input(page, site):
    page.goto(f"{site.url}/#/models/bp/network")
    expect(page.locator(".pass").first).to_contain_text("5 × 0.1 + 10 × 0.15 + 0.35")
    expect(page.locator(".neuron")).to_have_count(2 + 3 + 2)
    assert sorted(numbers(page.locator(".weight-label"))) == [n / 100 for n in range(10, 70, 5)]

    page.get_by_role("link", name="Playground").click()
    page.get_by_label("inputs[0]").fill("-8")
    page.get_by_role("link", name="Network").click()
    expect(page.locator(".pass").first).to_contain_text("(−8) × 0.1")
    expect(page.locator(".neuron")).to_have_count(7)
    hidden = [sigmoid(-8 * one + 10 * other + 0.35) for one, other in ((0.1, 0.15), (0.2, 0.25), (0.3, 0.35))]
    outputs = [
        sigmoid(sum(value * (first + at / 10) for at, value in enumerate(hidden)) + 0.65) for first in (0.4, 0.45)
    ]
    assert numbers(page.locator(".pass b")) == pytest.approx(hidden + outputs, abs=1e-6)
    assert numbers(page.locator(".neuron .value")) == pytest.approx([-8, 10, *hidden, *outputs], abs=1e-4)


def test_a_network_of_one_layer_and_one_too_broad_to_draw_show_their_activations(page, site):
    page.goto(f"{site.url}/#/models/single/network")
    expect(page.locator(".neuron .value")).to_have_text(["2", "3"])
    page.goto(f"{site.url}/#/models/broad/network")
    expect(page.locator(".squares i[title='3']")).to_have_count(40)
    expect(page.locator(".squares i").last).to_have_attribute("title", "121")


def test_the_fit_replays_from_the_first_step_to_the_last(page, site):
    frames = site.get("/models/quadratic/versions/1").json()["report"]["curve"]["frames"]
    page.goto(f"{site.url}/#/models/quadratic/report")
    curve = page.locator(".curve.bold")
    fitted = curve.get_attribute("points")
    page.get_by_label("Training step").press("Home")
    expect(page.locator(".step")).to_have_text(f"step {frames[0]['step']}")
    expect(curve).not_to_have_attribute("points", fitted)
    page.get_by_role("button", name="Replay").click()
    expect(curve).to_have_attribute("points", fitted)
    expect(page.locator(".step")).to_have_text(f"step {frames[-1]['step']:,}")


def test_the_confusion_matrix_holds_the_reports_counts(page, site):
    counts = site.get("/models/odd/versions/1").json()["report"]["agreement"]["counts"]
    page.goto(f"{site.url}/#/models/odd/report")
    expect(page.locator(".matrix tbody td")).to_have_text([str(count) for row in counts for count in row])


def test_drift_waits_for_rows_and_then_flags_the_shifted_column(page, site):
    page.goto(f"{site.url}/#/models/quadratic-wide/drift")
    expect(page.get_by_role("heading", name="Too few requests")).to_be_visible()
    site.post("/predict/quadratic-wide", [0.5] * 300)
    expect(page.locator(".flagged h3")).to_have_text(["inputs[0]"])
    expect(page.locator(".top")).to_contain_text("inputs shifted")


@pytest.mark.parametrize("model", ["bp", "quadratic", "broad", "houses", "odd", "images"])
def test_every_page_has_content_and_fits_a_phone(page, site, model):
    page.set_viewport_size({"width": 360, "height": 740})
    for tab in TABS:
        page.goto(f"{site.url}/#/models/{model}/{tab}")
        expect(page.locator(f"#tab-{tab}")).to_have_attribute("aria-current", "page")
        expect(page.locator("main h2").first).to_be_visible()
        expect(page.locator("[aria-busy], .chart:empty")).to_have_count(0)
        for leak in ("undefined", "NaN", "[object"):
            expect(page.locator("main")).not_to_contain_text(leak)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, tab


def test_the_theme_follows_the_system_until_it_is_chosen(page, site):
    page.emulate_media(color_scheme="dark")
    page.goto(site.url)
    expect(page.locator("body")).to_have_css("background-color", "rgb(18, 20, 23)")
    page.get_by_role("button", name="Light theme").click()
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 246, 243)")


def test_an_unknown_model_gets_the_gateways_hint(page, site, refused):
    page.goto(f"{site.url}/#/models/house")
    expect(page.locator(".empty")).to_contain_text("did you mean 'houses'?")
    page.goto("about:blank")
    refused(404)


def test_each_state_without_an_answer_says_what_to_do(page, models, tmp_path, complaints):
    with servers.gateway(tmp_path, backend=f"127.0.0.1:{servers.free_port()}") as gateway:
        page.goto(gateway.url)
        expect(page.locator(".empty")).to_contain_text("fitserve train TABLE.csv")

        for name in ("unreachable", "unreleased", "failed"):
            draft = shutil.copytree(models / "bp", tmp_path / f".{name}")
            if name == "unreleased":
                (draft / "release.json").unlink()
            if name == "failed":
                (draft / "1" / CARD_FILE).write_text("{")
            draft.rename(tmp_path / name)
        expect(page.locator(".models .badge")).to_have_text(["failed", "unreachable", "unreleased"])
        advice = {"failed": "is damaged", "unreachable": "--backend", "unreleased": "fitserve promote unreleased 1"}
        for name, text in advice.items():
            page.goto(f"{gateway.url}/#/models/{name}")
            expect(page.locator("main")).to_contain_text(text)
        assert complaints == []

    expect(page.locator("#outage")).to_contain_text("The gateway does not answer")
    page.goto("about:blank")
    complaints[:] = [line for line in complaints if "net::ERR_" not in line]
