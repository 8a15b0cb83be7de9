"""What is typed stays as it was typed, however late a reply comes."""

import pytest
from playwright.sync_api import expect

from tests.console.actions import open_page, pretend_release, refresh, slow_link, wait_for_page


def test_the_page_that_is_being_left_takes_no_input(page, site):
    open_page(page, site, "bp", "network")
    with slow_link(page, "**/models/bp"):
        page.get_by_role("link", name="Playground").click()
        expect(page.get_by_label("inputs[0]")).to_be_disabled()
    wait_for_page(page, "bp", "playground")
    expect(page.get_by_label("inputs[0]")).to_be_enabled()


@pytest.mark.parametrize("tab", ["playground", "network"])
def test_a_new_release_leaves_the_selection_in_a_field_where_it_was(page, site, tab):
    open_page(page, site, "bp", tab)
    field = page.get_by_label("inputs[0]")
    field.fill("123")
    field.press("ArrowLeft")
    field.press("Shift+ArrowLeft")
    with slow_link(page, "**/versions/1"):
        pretend_release(page, site, "bp")
        page.keyboard.type("98")
    expect(field).to_have_value("1983")


def test_typing_goes_on_in_the_same_column_when_a_release_has_other_columns(page, site):
    open_page(page, site, "houses")
    page.get_by_label("bedrooms").fill("1")
    pretend_release(page, site, "houses", lambda card: card["columns"].append(card["columns"].pop(0)))
    page.keyboard.type("2")
    expect(page.get_by_label("bedrooms")).to_have_value("12")


def test_a_late_answer_does_not_scroll_away_from_the_field_being_typed_in(page, site):
    page.set_viewport_size({"width": 360, "height": 300})
    open_page(page, site, "houses")
    field = page.get_by_label("area_m2")
    with page.expect_response("**/predict/*") as late, slow_link(page, "**/predict/*"):
        field.press("Enter")
        field.press("7")
    late.value.finished()
    with page.expect_response("**/models/houses"):  # by then the page has dealt with the answer
        refresh(page)
    expect(field).to_be_in_viewport()
