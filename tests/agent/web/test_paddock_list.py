import pytest
from playwright.sync_api import expect

from support.page import LAPTOP, PHONE, check_page


@pytest.mark.parametrize("width", [PHONE, LAPTOP])
def test_a_group_is_moved_to_the_longest_rested_paddock_and_freed_again(planted, browse, width):
    tab = browse(planted, role="worker", width=width)
    tab.goto("/paddocks")
    expect(tab.locator("tbody tr").nth(0)).to_contain_text("18 animals")
    expect(tab.locator("tbody tr").nth(1)).to_contain_text("Brook 3.1 ha Rested 23 days 10")
    expect(tab.locator("#groups")).to_contain_text("17 in Mill, 1 in Ridge")
    check_page(tab)
    for paddock, said in ("Brook", "moved to Brook"), ("Any paddock", "may be in any paddock"):
        tab.locator("[name=group]").select_option("milkers")
        tab.locator("[name=paddock]").select_option(label=paddock)
        tab.get_by_role("button", name="Move").click()
        expect(tab.locator(".toast")).to_contain_text(said)
    assert [(each.group, each.value) for each in planted.standing()[-2:]] == [
        ("milkers", "Brook"),
        ("milkers", ""),
    ]
