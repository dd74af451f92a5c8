import pytest
from playwright.sync_api import expect

from support.page import LAPTOP, PHONE, check_page


@pytest.mark.parametrize("width", [PHONE, LAPTOP])
def test_one_tap_takes_a_cow_off_her_list(planted, browse, width):
    tab = browse(planted, role="worker", width=width)
    tab.goto("/breeding")
    expect(tab.locator("#breed")).to_contain_text("By tomorrow 07:12")
    expect(tab.locator("#fresh")).to_contain_text("Calved 5 days ago")
    check_page(tab)
    tab.get_by_role("button", name="Inseminated").click()
    expect(tab.locator("#breed")).to_contain_text("Nobody")
    tab.goto("/breeding?list=pregnancy-check")
    check_page(tab)
    tab.get_by_role("button", name="In calf", exact=True).click()
    expect(tab.locator("#list")).to_contain_text("No check is due")
    made = [(each.animal, each.event) for each in planted.standing()[-2:]]
    assert made == [("Daisy", "inseminated"), ("Bella", "pregnant")]
