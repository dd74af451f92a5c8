import pytest
from playwright.sync_api import expect

from herdgate.core.herd.records import Record
from support.page import LAPTOP, PHONE, check_page

TITLES = ["Activity", "Rumination", "Eating", "Activity index"]


@pytest.mark.parametrize("width", [PHONE, LAPTOP])
def test_a_cow_over_each_span_and_her_book(herd, browse, width):
    tab = browse(herd, role="worker", width=width, dark=width == LAPTOP)
    tab.goto("/animals/bella")
    for words in (
        "Mostly grazing",
        "River",
        "usually 8 h 00",
        "She is not near a due date",
        "Fresh, calved 12 days ago",
    ):
        expect(tab.locator("main")).to_contain_text(words)
    assert tab.locator(".bands svg").count() == 7
    check_page(tab)
    for span in "2 days", "30 days", "A year":
        tab.get_by_role("link", name=span).click()
        expect(tab.locator(".tabs [aria-current]")).to_have_text(span)
        expect(tab.locator(".chart figcaption b")).to_have_text(TITLES)
        assert all(path.get_attribute("d") for path in tab.locator(".chart .own, .chart .group").all())
        assert tab.locator(".chart .shade").count() >= 4
    expect(tab.locator("#trends .legend")).to_contain_text("Calved")

    tab.get_by_label("Treated").check()
    tab.get_by_label("What with").fill("calcium")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator("#book li").first).to_contain_text("Treated: calcium")
    tab.get_by_role("button", name="Take back").click()
    expect(tab.locator("#book")).not_to_contain_text("calcium")
    tab.get_by_role("button", name="Pause her alerts").click()
    expect(tab.get_by_role("article")).to_have_count(0)
    tab.get_by_role("button", name="Resume her alerts").click()
    expect(tab.get_by_role("article")).to_have_count(1)

    tab.emulate_media(media="print")
    expect(tab.locator("button:visible, nav:visible")).to_have_count(0)
    expect(tab.locator(".chart:visible")).to_have_count(4)


def test_users_text_stays_text(herd, browse):
    name, markup = '<i>7</i>/"B" & ?#%2F é', "</title></svg><script>alert(1)</script>"
    for event in "moved", "treated":
        herd.add(
            [Record(time=herd.farm.now, event=event, animal=name, value=markup, note=markup, made_by=markup)]
        )
    tab = browse(herd)
    tab.goto("/animals")
    tab.get_by_role("link", name=name).click()
    expect(tab.get_by_role("heading", level=1)).to_have_text(name)
    expect(tab.locator("#book")).to_contain_text(f"Treated: {markup}")
    expect(tab.locator("#trends")).to_contain_text("No collar of hers has been heard")
    assert tab.locator("main script, h1 i").count() == 0
    check_page(tab)


def test_an_unknown_name_is_not_found(herd):
    assert herd.client("viewer").get("/animals/Nobody").status_code == 404


def test_a_cow_who_is_not_heard_is_not_called_watched(herd, browse):
    tab = browse(herd, role="viewer", width=PHONE)
    for name, badge in ("Bella", "Watched"), ("Dora", "Not heard"):
        tab.goto(f"/animals/{name}")
        expect(tab.locator("li", has=tab.get_by_text("Health", exact=True)).locator(".badge")).to_have_text(
            badge
        )
