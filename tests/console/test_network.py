import math

import pytest
from playwright.sync_api import expect

from tests.console.actions import number, numbers, open_page, slow_link, wait_for_page


def sigmoid(total):
    return 1 / (1 + math.exp(-total))


def test_bp_can_be_followed_by_hand_for_the_playgrounds_input(page, site):
    open_page(page, site, "bp", "network")
    expect(page.locator(".pass").first).to_contain_text("5 × 0.1 + 10 × 0.15 + 0.35")
    expect(page.locator(".neuron")).to_have_count(2 + 3 + 2)
    assert sorted(numbers(page.locator(".weight-label"))) == [n / 100 for n in range(10, 70, 5)]

    page.get_by_role("link", name="Playground").click()
    wait_for_page(page, "bp", "playground")
    page.get_by_label("inputs[0]").fill("-8")
    page.get_by_role("link", name="Network").click()
    wait_for_page(page, "bp", "network")
    expect(page.locator(".pass").first).to_contain_text("(−8) × 0.1")
    hidden = [sigmoid(-8 * one + 10 * other + 0.35) for one, other in ((0.1, 0.15), (0.2, 0.25), (0.3, 0.35))]
    outputs = [
        sigmoid(sum(value * (first + at / 10) for at, value in enumerate(hidden)) + 0.65) for first in (0.4, 0.45)
    ]
    assert numbers(page.locator(".pass b")) == pytest.approx(hidden + outputs, abs=1e-6)
    assert numbers(page.locator(".neuron .value")) == pytest.approx([-8, 10, *hidden, *outputs], abs=1e-4)


def test_a_network_of_one_layer_and_one_too_broad_to_draw_show_their_activations(page, site):
    open_page(page, site, "single", "network")
    expect(page.locator(".neuron .value")).to_have_text(["2", "3"])
    open_page(page, site, "broad", "network")
    expect(page.locator(".squares i[title='3']")).to_have_count(40)
    expect(page.locator(".squares i").last).to_have_attribute("title", "121")


def test_no_activation_of_an_earlier_input_shows_while_the_next_is_awaited(page, site):
    open_page(page, site, "single", "network")
    with slow_link(page, "**/*:predict"):
        page.get_by_label("inputs[0]").fill("7")
        expect(page.locator(".neuron .value:visible, .pass td:visible")).to_have_count(0)
    expect(page.locator(".neuron .value:visible")).to_have_text(["7", "8"])


def test_the_replay_shows_the_learning_with_its_loss_and_stays_on_its_axis(page, site):
    report = site.get("/models/quadratic/versions/1").json()["report"]
    losses = report["loss"]["training"]
    open_page(page, site, "quadratic", "report")
    curve, slider, caption = page.locator(".curve.bold"), page.get_by_label("Training step"), page.locator(".step")
    fitted = curve.get_attribute("points")

    slider.press("Home")
    shown = []
    for step in range(3):
        expect(caption).to_contain_text(f"step {step}, loss")
        shown.append(number(caption.inner_text().split()[-1]))
        heights = [float(point.split(",")[1]) for point in curve.get_attribute("points").split()]
        grid = (
            page.locator(".chart").first.locator(".grid").evaluate_all("all => all.map(line => line.y1.baseVal.value)")
        )
        assert min(grid) <= min(heights) and max(heights) <= max(grid)
        slider.press("ArrowRight")
    assert shown[0] == pytest.approx(losses[0], rel=1e-3)
    assert min(shown) > 10 * losses[-1]

    slider.press("End")
    slider.press("ArrowLeft")
    expect(curve).not_to_have_attribute("points", fitted)
    page.get_by_role("button", name="Replay").click()
    expect(curve).to_have_attribute("points", fitted)
    expect(caption).to_have_text(f"step 1,000, loss {losses[-1]:.4g}")


def test_each_output_has_its_curve(page, site):
    open_page(page, site, "pair", "report")
    charts = page.locator(".chart", has=page.locator(".curve.bold"))
    expect(charts.locator(".axis-title.start")).to_have_text(["outputs[0]", "outputs[1]"])
    ticks = numbers(charts.last.locator(".tick.end"))
    assert 2 <= min(ticks) <= 3 and 7 <= max(ticks) <= 8  # 5 - 2x, for x from -1 to 1


def test_a_report_that_lacks_some_outputs_says_so(page, site):
    details = site.get("/models/pair/versions/1").json()
    del details["report"]["other_curves"]  # as format 1 wrote it
    page.route("**/versions/1", lambda route: route.fulfill(json=details))
    open_page(page, site, "pair", "report")
    expect(page.locator("main")).to_contain_text("the first 1 of its 2 outputs")
