"""A file that is dropped on the playground."""

import csv

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.console.actions import drop, open_page, slow_link

HEADER = "sold,district,area_m2,bedrooms,built,station_km,garden"
ROW = "2022-01-09,Hillcrest,200,5,1990,3,yes"


def choose(page, text, name="new.csv"):
    page.locator("[type=file]").set_input_files({"name": name, "mimeType": "text/csv", "buffer": text})


def downloaded(page, name="new"):
    with page.expect_download() as download:
        page.get_by_role("link", name=f"Download {name}-scored.csv").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_it_comes_back_scored_with_its_counts_notices_version_and_first_rows(page, site):
    open_page(page, site, "houses")
    text = f'note,{HEADER}\n"grün, 5"" up",2023-05-17,Hilcrest,80,2,1990,1.5,no\nb,{ROW}\n,,,,,,,\nc,{ROW}\n'
    drop(page, {"new.csv": text})
    rows = downloaded(page)
    for told in (
        "3 rows scored by version 2, 1 skipped",
        "1 row with missing or unusual input",
        "Line 2: district",
        "line 4",
    ):
        expect(page.locator(".scoring")).to_contain_text(told)
    first = page.locator(".preview tbody tr").first.locator("[title]")
    assert [cell.get_attribute("title") for cell in first.all()] == list(rows[0].values())
    assert [row["note"] for row in rows] == ['grün, 5" up', "b", "", "c"]
    wanted = site.post("/predict/houses", text, headers={"Content-Type": "text/csv"}).json()["predictions"]
    assert [float(row["prediction"]) for row in rows if row["note"]] == [each["value"] for each in wanted]


def test_a_workbook_gives_what_its_csv_gives(page, site, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(HEADER.split(","))
    book.active.append([int(cell) if cell.isdigit() else cell for cell in ROW.split(",")])
    book.save(tmp_path / "new.xlsx")
    open_page(page, site, "houses")
    page.locator("[type=file]").set_input_files(tmp_path / "new.xlsx")
    [wanted] = site.post("/predict/houses", f"{HEADER}\n{ROW}", headers={"Content-Type": "text/csv"}).json()[
        "predictions"
    ]
    assert [float(row["prediction"]) for row in downloaded(page)] == [wanted["value"]]
    expect(page.locator(".preview tbody tr")).to_have_count(1)


@pytest.mark.parametrize(
    ("row", "cause"),
    [(ROW.replace("200", "roomy"), "'roomy' on line 2"), (ROW.replace("2022-01-09", "03/04/2022"), "03/04/2022")],
)
def test_a_fault_is_named_with_no_advice_for_the_command_line(page, site, refused, row, cause):
    open_page(page, site, "houses")
    choose(page, f"{HEADER}\n{row}\n".encode())
    expect(page.locator(".scoring .callout.bad")).to_contain_text(cause)
    expect(page.locator(".scoring")).not_to_contain_text("--")
    refused(400)


def test_a_notice_gives_the_files_own_line_and_an_empty_cell_gets_one(page, site):
    open_page(page, site, "houses")
    lines = ["Sales of January", "", f"note,{HEADER}", f'"two\nlines",{ROW}', "", f"b,{ROW.replace('200', '')}"]
    drop(page, {"titled.csv": "\n".join(lines), "gap.csv": f"{HEADER}\n{ROW}\n{ROW.replace('200', '')}\n"})
    titled, gap = (page.locator(".scoring > *").nth(at).locator(".callout.warning") for at in (0, 1))
    expect(titled).to_contain_text("Line 7: area_m2 is missing")
    expect(gap).to_contain_text("1 row with missing or unusual input")
    expect(gap.locator("li")).to_contain_text(["Line 3: area_m2 is missing"])


def test_every_dropped_file_is_scored_and_a_failed_one_takes_no_download_away(page, site, refused):
    open_page(page, site, "houses")
    with slow_link(page, "**/predict/*"):
        drop(page, {"one.csv": f"{HEADER}\n{ROW}\n", "two.csv": f"{HEADER}\n{ROW}\n{ROW}\n"})
        drop(page, {"one.csv": "roomy\n1\n"})
        expect(page.locator(".scoring > *")).to_contain_text(["Scoring one.csv", "Scoring one.csv", "Scoring two.csv"])
    expect(page.locator(".scoring .refused")).to_contain_text("area_m2")
    assert [len(downloaded(page, name)) for name in ("one", "two")] == [1, 2]

    drop(page, {"one.csv": HEADER + f"\n{ROW}" * 3})
    expect(page.locator(".scoring > * > p")).to_contain_text(["3 rows scored", "2 rows scored"])
    expect(page.locator(".scoring h3")).to_have_text(["one.csv", "two.csv"])
    refused(400)
