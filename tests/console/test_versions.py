import shutil

from playwright.sync_api import expect

from fitserve_core.model.card import CARD_FILE
from tests.console.actions import open_page, panel, refresh, run
from tests.support import servers


def test_what_was_held_back_is_marked_and_never_suggested(page, site, own_copy, tmp_path):
    name = own_copy("houses")
    open_page(page, site, name, "versions")
    row, steps = page.locator("tbody tr", has_text="v3"), panel(page, "Change the release")
    expect(row.locator(".badge")).to_have_text("held back")
    expect(row).to_contain_text(
        site.get(f"/models/{name}/versions/3").json()["card"]["objections"][0], ignore_case=True
    )
    expect(steps.locator("h3")).to_have_text(["Go back to v1"])

    run(steps.locator("code").inner_text(), tmp_path)
    refresh(page)
    expect(steps.locator("h3").first).to_have_text("Release v2")
    expect(steps).not_to_contain_text(f"{name} 3")

    steps.get_by_role("combobox").select_option("3")
    expect(steps.locator(".callout.bad")).to_contain_text("Version 3 was held back")
    run(steps.locator("code").first.inner_text(), tmp_path)
    refresh(page)
    expect(page.locator(".top")).to_contain_text("released despite objections")
    assert list(tmp_path.iterdir()) == []


def test_each_state_without_an_answer_says_what_to_do(page, store, tmp_path):
    with servers.gateway(tmp_path, backend=f"127.0.0.1:{servers.free_port()}") as gateway:
        page.goto(gateway.url)
        expect(page.locator(".empty")).to_contain_text(f"fitserve train TABLE.csv --target COLUMN --models {tmp_path}")

        for name in ("failed", "held", "unreachable", "unreleased"):
            draft = tmp_path / f".{name}"
            shutil.copytree(store / ("houses/3" if name == "held" else "bp/1"), draft / "1")
            if name in ("failed", "unreachable"):
                shutil.copy(store / "bp/release.json", draft)
            if name == "failed":
                (draft / "1" / CARD_FILE).write_text("{")
            draft.rename(tmp_path / name)
        expect(page.locator(".models .badge:first-child")).to_have_text(
            ["failed", "unreleased", "unreachable", "unreleased"]
        )
        expect(page.locator(".models")).to_contain_text(f"fitserve promote unreleased VERSION --models {tmp_path}")
        advice = {
            "failed": "is damaged",
            "unreachable": "--backend",
            "unreleased": f"fitserve promote unreleased 1 --models {tmp_path}",
            "held": "Version 1 was held back",
        }
        for name, text in advice.items():
            open_page(page, gateway, name)
            expect(page.locator("main")).to_contain_text(text)
        expect(page.locator("main")).not_to_contain_text("fitserve promote")
        page.goto("about:blank")
