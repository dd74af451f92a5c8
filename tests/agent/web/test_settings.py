"""People, notifications, imports and the backup."""

import json
import re

import pytest
from playwright.sync_api import expect

from herdgate.core.herd.drawings import Drawing
from herdgate.simulation.farm.land import paddocks_geojson
from herdgate.store.records import RecordStore
from support.command import herdgate
from support.page import LAPTOP, PHONE, check_page
from support.planted_farm import MARKUP, NOW

WIDTHS = pytest.mark.parametrize("width", [PHONE, LAPTOP])


def upload(tab, kind, name, text):
    tab.goto("/settings")
    form = tab.locator(f"#import-{kind}")
    form.locator("[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    )
    with tab.expect_navigation():
        form.get_by_role("button", name="Preview").click()


def confirm(tab, toast):
    tab.get_by_role("button", name="Import").click()
    expect(tab.locator(".toast")).to_contain_text(toast)


@WIDTHS
def test_a_milker_is_invited_and_her_phone_is_revoked(planted, browse, width):
    tab = browse(planted, width=width, dark=width == PHONE)
    tab.goto("/settings")
    expect(tab.locator("#notifications")).to_contain_text(
        re.compile(r"Failing.*does not answer.*2 waiting", re.S)
    )
    assert "secret-topic" not in tab.content()
    check_page(tab)
    tab.get_by_label("Their name").fill("Ana")
    tab.get_by_role("button", name="Make an invitation").click()
    expect(tab.locator("svg.qr")).to_be_visible()
    check_page(tab)
    phone = planted.client()
    phone.post(tab.locator("#invitation").inner_text())
    assert "signed in as Ana, a worker" in (text := phone.get("/settings").text) and "Revoke" not in text
    tab.get_by_role("link", name="Done").click()
    tab.get_by_role("button", name="Revoke").click()
    expect(tab.locator(".toast")).to_contain_text("signed out")
    assert phone.get("/settings").status_code == 401


@WIDTHS
def test_an_empty_farm_is_filled_from_three_files_each_with_a_preview(site, browse, width):
    tab = browse(site, width=width)
    for path in "/map", "/breeding", "/paddocks", "/collars", "/reports":
        assert tab.goto(path).ok
    upload(
        tab, "register", "my herd.csv", f"Name;Collar;Group;Status\nDaisy;1;milkers;\n{MARKUP};2;dry;lamb\n"
    )
    expect(tab.locator("main li", has_text="Daisy")).to_contain_text("New, in milkers; collar 1")
    expect(tab.locator(".note.warning")).to_contain_text("“my herd.csv”, line 3: 'lamb'")
    check_page(tab)
    assert site.standing() == []
    confirm(tab, "Imported 2 animals")

    upload(tab, "records", "events.csv", "cow,date,event\ndaisy,2026-03-14,AI\nDasy,2026-03-15,heat\n")
    expect(tab.locator(".stat b")).to_have_text(["1", "0", "1"])
    confirm(tab, "Imported 1 record")
    assert (site.standing()[-1].animal, site.standing()[-1].made_by) == ("Daisy", "Manager")

    upload(tab, "map", "farm.geojson", json.dumps(paddocks_geojson()))
    expect(tab.locator("main li", has_text="Long Acre").first).to_contain_text("New paddock, 3.1 ha")
    confirm(tab, "Imported 28 places")
    expect(tab.locator(".map-water")).to_have_count(14)


def test_a_bad_upload_or_an_old_preview_changes_nothing(planted):
    client, before = planted.client("manager"), planted.standing()

    def send(kind, text, **fields):
        return client.post(
            "/settings/import", data={"kind": kind, **fields}, files={"file": ("mine.csv", text)}
        )

    unclear = "animal,date,event\nDaisy,03/04/2026,calved\n"
    refused = send("records", unclear).text
    assert "“mine.csv”" in refused and "choose the order" in refused and "/tmp" not in refused
    assert "not GeoJSON" in send("map", "animal\nDaisy\n").text
    assert send("register", "x" * 2_000_001).status_code == 413
    first = send("records", unclear, date_order="mdy").text
    assert "4 Mar 2026 · Calved" in first and "3 Apr 2026" in send("records", unclear, date_order="dmy").text
    token = re.search(r'name="token" value="(.*?)"', first)[1]
    assert "replaced" in client.post("/settings/import/confirm", data={"token": token}).text
    assert planted.standing() == before


def test_a_downloaded_backup_restores_the_book_with_its_drawings(planted, browse, tmp_path):
    planted.add([Drawing("water", "Well", wkt="POINT (8 47)").as_record(NOW)])
    tab = browse(planted)
    tab.goto("/settings")
    with tab.expect_download() as download:
        tab.get_by_role("button", name="Download a backup").click()
    herdgate("restore", download.value.path(), "--config", tmp_path / "new" / "farm.toml")
    assert RecordStore(tmp_path / "new" / "state").read().standing() == planted.standing()
    assert not (planted.config.state_dir / "web" / "backup").exists()
