"""Collars, and the gateway's health."""

import pytest
from playwright.sync_api import expect

from support.page import LAPTOP, PHONE, check_page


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


def test_a_gateway_that_is_not_running_is_never_called_well(site):
    text = site.client("viewer").get("/collars").text
    assert "Not running" in text and "All is well" not in text
