"""Which version is suggested, and the commands that change the release."""

import json
import shutil
from functools import partial

import msgspec
import numpy as np
import pytest
from playwright.sync_api import expect

from fitserve_core.model.card import CARD_FILE, Card
from fitserve_core.store import Store, release
from fitserve_core.store.writer import Writer
from tests.console.actions import open_page, panel, refresh, run
from tests.console.store import sales_on, write_table
from tests.support import servers


class Model:
    """A copy of the sales, whose versions and release a test changes."""

    def __init__(self, site, store, name):
        self.site, self.store, self.name = site, store, name
        self.records, self._day = store.with_name("records"), 300

    def add(self, source):
        """Store the first version of the model `source` as the next one."""
        version = max(Store(self.store).versions(self.name)) + 1
        draft = shutil.copytree(self.store / source / "1", self.store.with_name(f"{self.name}.draft"))
        (draft / CARD_FILE).write_bytes(msgspec.structs.replace(Card.read(draft), id=f"{version:x}").to_json())
        return draft.rename(self.store / self.name / str(version))

    def change(self, step, wanted, **arguments):
        """Change the release, and wait until the gateway says what is `wanted` of the model."""
        Writer(Store(self.store)).change(self.name, partial(step, **arguments), check=lambda version: None)
        servers.eventually(lambda: wanted.items() <= self.details().items())

    def details(self):
        return self.site.get(f"/models/{self.name}").json()

    def measure(self, folder, answers_per_row, requests=1):
        """Send 60 real rows in each request, then their outcomes. Returns what `outcomes` printed."""
        written, ids, truths = self.details()["records"]["written"], [], []
        for request in range(requests):
            table = sales_on(np.random.default_rng([self._day, request]), np.arange(self._day, self._day + 30))
            table["id"] = [f"{each}-{request}" for each in table["id"]]
            ids, truths = ids + table["id"], [*truths, *table.pop("sold")]
            body = write_table(folder / "rows.csv", table).read_bytes()
            assert self.site.post(f"/predict/{self.name}", body, headers={"Content-Type": "text/csv"}).ok
        self._day += 30
        servers.eventually(lambda: self.details()["records"]["written"] >= written + answers_per_row * len(ids))
        table = write_table(folder / "outcomes.csv", {"id": ids, "sold": truths})
        return self.run("outcomes", table, "--record", self.records)

    def run(self, command, *arguments):
        return servers.fitserve(command, self.name, *arguments, "--models", self.store, check=True).stdout

    def advice_in_the_terminal(self):
        return json.loads(self.run("models", "--json", "--record", self.records))["models"][0]["advice"]


@pytest.fixture
def sales(site, store, own_copy):
    return Model(site, store, own_copy("sales"))


def offered(page):
    """The headings of the commands on the page."""
    return panel(page, "Change the release").locator("h3")


def test_a_shadow_that_did_worse_is_not_suggested_after_another_release(page, site, sales, tmp_path):
    sales.add("sales")
    sales.add("biased")
    sales.change(release.shadow, {"shadow_state": "ready"}, version=3)
    stated = [each["score"]["error"] for each in sales.details()["versions"]]
    assert stated[2] < min(stated[:2])
    open_page(page, site, sales.name, "versions")
    expect(offered(page).first).to_have_text("Release v3")
    assert "name the records with --record" in sales.run("models")

    assert "Version 2, the newest without an objection, is suggested" in sales.measure(tmp_path, answers_per_row=2)
    refresh(page)
    expect(offered(page)).to_have_text(["End the shadow"])

    sales.change(release.promote, {"serving": 2}, version=2)
    for has_new_outcomes in (False, True):
        if has_new_outcomes:
            sales.change(release.shadow, {"shadow_state": None}, version=None)
            sales.measure(tmp_path, answers_per_row=1)
        page.reload()
        expect(page.locator(".advice")).to_have_text("No version is suggested, since version 3 has an objection.")
        expect(page.locator("tbody tr").first).to_contain_text("On 60 live rows its RMSE is")
        expect(offered(page).filter(has_text="Release")).to_have_count(0)
        assert sales.advice_in_the_terminal() == sales.details()["advice"]


def test_a_canary_that_errs_more_is_marked_and_not_suggested(page, site, sales, tmp_path):
    sales.add("biased")
    sales.change(release.canary, {"canary_state": "ready"}, version=2, percent=50)
    assert "No version is suggested" in sales.measure(tmp_path, answers_per_row=1, requests=24)
    open_page(page, site, sales.name, "versions")
    expect(page.locator(".top")).to_contain_text("canary errs more")
    expect(offered(page)).to_have_text(["End the canary"])


def test_a_canary_that_does_not_load_is_not_suggested_even_once_it_has_ended(page, site, sales):
    (sales.add("sales") / "saved_model.pb").write_bytes(b"cut short")
    sales.change(release.canary, {"canary_state": "failed"}, version=2, percent=10)
    open_page(page, site, sales.name, "versions")
    expect(page.locator("tbody tr").first).to_contain_text("It does not load")
    expect(offered(page)).to_have_text(["End the canary"])
    assert sales.advice_in_the_terminal()["objections"]["2"][0]["message"].startswith("it does not load")

    sales.change(release.canary, {"canary_state": None}, version=2, percent=0)
    page.reload()
    expect(page.locator("tbody tr").first).to_contain_text("taken out of service")
    expect(offered(page)).to_have_count(0)


def test_the_chosen_version_never_changes_by_itself(page, site, sales, tmp_path):
    sales.add("sales")
    open_page(page, site, sales.name, "versions")
    expect(offered(page).first).to_have_text("Release v2")
    sales.add("sales")
    refresh(page)
    expect(page.locator(".advice")).to_contain_text("Version 3")
    expect(offered(page).first).to_have_text("Release v2")

    sales.add("houses")
    refresh(page)
    page.get_by_role("combobox").select_option("4")
    expect(page.locator(".callout.bad")).to_contain_text("It would break callers of version 1: it predicts 'price'")
    sales.add("sales")
    refresh(page)
    expect(page.locator(".advice")).to_contain_text("Version 5")
    run(panel(page, "Change the release").locator(".command code").first.inner_text(), tmp_path)
    refresh(page)
    expect(offered(page)).to_have_text(["Go back to v1"])
    assert sales.details()["released"] == 4


def test_what_was_held_back_is_never_suggested_and_its_objections_stand_by_each_command(page, site, own_copy, tmp_path):
    name = own_copy("houses")
    objection = site.get(f"/models/{name}/versions/3").json()["card"]["objections"][0]
    open_page(page, site, name, "versions")
    row, steps = page.locator("tbody tr").first, panel(page, "Change the release")
    expect(row.locator(".badge")).to_have_text("held back")
    expect(row).to_contain_text(objection, ignore_case=True)
    expect(offered(page)).to_have_text(["Go back to v1"])

    for version, caution in ((3, "Version 3 was held back"), (2, None)):
        steps.get_by_role("combobox").select_option(str(version))
        if caution:
            expect(steps.locator(".callout.bad")).to_contain_text(caution)
        run(steps.locator(".command code").first.inner_text(), tmp_path)
        refresh(page)
        expect(page.locator(".top .badge").first).to_have_text(f"v{version}")
        expect(page.get_by_text("released despite objections")).to_have_count(1 if caution else 0)

    going_back = steps.locator(".field", has_text="Go back to v3")
    expect(going_back.locator(".callout.bad")).to_contain_text(objection, ignore_case=True)
    assert objection in run(going_back.locator(".command code").inner_text(), tmp_path)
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
