import time

from playwright.sync_api import expect

from support.page import check_page


def test_an_invitation_signs_a_phone_in_until_it_signs_out(site, browse):
    secret = site.access.invite("Milker", "worker", time.time())
    tab = browse(site, role=None)
    tab.goto(f"/join/{secret}")
    check_page(tab)
    tab.get_by_role("button", name="Sign in on this device").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text("Today")
    check_page(tab)
    assert [(each.name, each.role) for each in site.access.devices()] == [("Milker", "worker")]

    tab.goto(f"/join/{secret}")
    expect(tab.get_by_role("heading", level=1)).to_have_text("Today")

    tab.get_by_text("More", exact=True).click()
    tab.locator(".more .person summary").click()
    tab.get_by_role("button", name="Sign out").click()
    expect(tab.get_by_role("heading", level=1)).to_have_text("Signed out")
    assert site.access.devices() == []
