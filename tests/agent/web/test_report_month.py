"""The month's report, and its tables."""

import csv
import io

import pytest
from playwright.sync_api import expect

from herdgate.web.screens.report_tables import TABLES
from support.page import LAPTOP, PHONE, check_page
from support.planted_farm import FORMULA


def table(site, name, **query):
    text = site.client("viewer").get(f"/reports/{name}.csv", params=query).content.decode("utf-8-sig")
    return list(csv.DictReader(io.StringIO(text)))


@pytest.mark.parametrize("width", [PHONE, LAPTOP])
def test_a_month_has_whole_days_and_the_verdicts_by_kind(planted, browse, width):
    tab = browse(planted, role="viewer", width=width)
    tab.goto("/reports")
    expect(tab.locator(".ruminating_min figcaption")).to_have_text(
        "Rumination 8 h 00 8 h 00 to 8 h 00 7 h 00 in Apr"
    )
    expect(tab.locator(".ruminating_min rect")).to_have_count(19)
    expect(tab.locator("#verdicts tbody tr").first.locator("td")).to_have_text(["Heat", "5", "3", "1", "75%"])
    expect(tab.get_by_role("row", name="Inseminations").locator("td")).to_have_text(
        ["Inseminations", "0", "1"]
    )
    check_page(tab)
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Alerts").click()
    assert download.value.suggested_filename == "alerts-2026-05.csv"
    tab.get_by_label("Group").select_option("dry")
    expect(tab.locator("main")).to_contain_text("From 2 animals")
    expect(tab.locator("#verdicts")).to_contain_text("No alert")
    tab.get_by_role("link", name="Apr").click()
    expect(tab.locator(".ruminating_min rect")).to_have_count(30)
    tab.emulate_media(media="print")
    expect(tab.get_by_role("heading", name="Tables")).to_be_hidden()


def test_no_cell_of_any_table_is_a_formula(planted):
    tables = {name: table(planted, name) for name in TABLES}
    cells = [cell for rows in tables.values() for row in rows for cell in row.values()]
    assert all(tables.values()) and f"'{FORMULA}" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "@", "+"))]
    assert len(tables["days"]) == 19 * 20 and len(table(planted, "days", month="2026-04")) == 30 * 20
    assert (tables["days"][0]["date"], tables["alerts"][-1]["raised"]) == ("2026-05-01", "2026-05-19 12:00")


@pytest.mark.parametrize("name", ["animals", "records"])
def test_a_table_imported_again_changes_nothing(planted, name):
    client = planted.client("manager")
    client.post("/api/records", json={"animal": "Bella", "event": "treated", "time": "2026-05-19 06:30:21.5"})
    file = ("again.csv", client.get(f"/reports/{name}.csv").content)
    kind = "register" if name == "animals" else "records"
    assert (
        "The book has all of it already"
        in client.post("/settings/import", data={"kind": kind}, files={"file": file}).text
    )
