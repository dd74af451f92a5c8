"""Collars, and the gateway's health."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect

from herdgate.store.live_files import LiveReader
from support.broker import Broker, wait_for
from support.gateway import Gateway
from support.page import LAPTOP, PHONE, Site, check_page


def last(site, count=1):
    return [(each.animal, each.event, each.value or each.group) for each in site.standing()[-count:]]


@pytest.mark.parametrize("width", [PHONE, LAPTOP])
def test_a_new_collar_takes_the_place_of_a_flat_one_in_two_taps(planted, browse, width):
    tab = browse(planted, role="worker", width=width)
    tab.goto("/collars")
    expect(tab.locator("#found tbody tr").first).to_contain_text("Battery low")
    expect(tab.locator("#gateway")).to_contain_text("The connection was refused")
    check_page(tab)
    tab.get_by_role("link", name="Fit to a cow").click()
    tab.wait_for_url("**/collars/fit?*")
    check_page(tab)
    tab.get_by_role("button", name="Swap").click()
    expect(tab.locator(".toast")).to_contain_text("Bella now wears collar 9001, in place of 2")
    expect(tab.get_by_role("link", name="Fit to a cow")).to_have_count(0)
    assert last(planted) == [("Bella", "collar", "9001")]

    tab.get_by_label("Search").fill("rös")
    expect(tab.locator("#found tbody tr")).to_have_count(1)
    tab.get_by_role("link", name="Swap the collar of Rösli").click()
    tab.wait_for_url("**/collars/fit?*")
    check_page(tab)
    tab.get_by_role("button", name="Take her collar off").click()
    expect(tab.locator(".toast")).to_contain_text("Rösli has no collar now")
    assert last(planted) == [("Rösli", "collar", "")]


def test_a_new_cow_is_named_but_a_slip_is_not_taken_for_one(planted):
    client = planted.client("worker")
    fields = {"animal": "Daisey", "collar": "1", "group": "Milkers"}
    assert "nearest: Daisy" in client.post("/collars/fit", data=fields).text
    done = client.post("/collars/fit", data=fields | {"new": "on"}, follow_redirects=True)
    assert "Daisy no longer has it" in done.text
    assert last(planted, 2) == [("Daisey", "collar", "1"), ("Daisey", "registered", "milkers")]


def test_a_cow_who_has_gone_by_her_collars_number_can_keep_it_and_her_usual(tmp_path, browse):
    gateway = Gateway(tmp_path, Broker(tmp_path / "broker"), 'timezone = "UTC"')
    shutil.copytree(Path(__file__).parents[2] / "released" / "state", gateway.state_dir)
    with gateway, Site(gateway.config) as site:
        live, worker = LiveReader(gateway.state_dir), site.client("worker")
        wait_for(lambda: live.view().alerts_of("1"))
        tab = browse(site, role="worker")
        tab.goto("/collars?animal=1")
        check_page(tab)
        tab.get_by_role("button", name="Keep 1 as her number").click()
        wait_for(lambda: live.view().animals["1"].is_in_book)
        assert live.view().animals["1"].rules["heat"].status == "active"

        register = ("herd.csv", b"animal,collar\nHeidi,5\n6,6\nNew,99\n")
        preview = site.client("manager").post(
            "/settings/import", data={"kind": "register"}, files={"file": register}
        )
        assert "1 animal watched by a collar" in preview.text

        worker.post("/records", data={"animal": "5", "event": "calved"})
        done = worker.post("/collars/fit", data={"animal": "Heidi", "collar": "5"}, follow_redirects=True)
        assert "5 no longer has it" in done.text


def test_a_gateway_that_is_not_running_is_never_called_well(site):
    text = site.client("viewer").get("/collars").text
    assert "Not running" in text and "All is well" not in text
