import pytest
from playwright.sync_api import expect

from support.page import LAPTOP, PHONE, check_page


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ({"q": "bELL"}, ["Bella"]),
        ({"q": "0104"}, ["104"]),
        ({"q": "30"}, ["129"]),  # her collar
        ({"group": "dry"}, ["107", "115", "123"]),
        ({"show": "alerts"}, ["Bella", "Clover", "Daisy"]),
        ({"show": "unheard"}, ["Dora"]),
        ({"show": "alerts", "sort": "calved"}, ["Bella", "Daisy", "Clover"]),
        ({"show": "alerts", "sort": "battery"}, ["Bella", "Daisy", "Clover"]),
    ],
)
def test_search_filter_and_sort(herd, query, names):
    found = herd.client("viewer").get("/api/animals", params=query).json()["animals"]
    assert [each["animal"] for each in found] == names


@pytest.mark.parametrize("path", ["/animals", "/collars"])
@pytest.mark.parametrize("typed", ["rosli", "RÖS"])
def test_a_name_is_found_with_or_without_its_accents(planted, path, typed):
    page = planted.client("viewer").get(path, params={"q": typed}).text
    assert "Rösli" in page and "Daisy" not in page


@pytest.mark.parametrize("width", [PHONE, LAPTOP])
def test_one_event_for_cows_found_by_several_searches(herd, browse, width):
    tab = browse(herd, role="worker", width=width, dark=width == PHONE)
    tab.goto("/animals")
    for name in "Bella", "104":
        tab.get_by_role("searchbox").fill(name)
        expect(tab.locator(".who b")).to_have_text([name])
        tab.get_by_label(f"Choose {name}").check()
    check_page(tab)
    tab.get_by_role("button", name="Record for 2 ticked").click()
    tab.get_by_label("Moved").check()
    tab.get_by_label("Anything to remember").fill("after the vet")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".toast")).to_have_text("Say which group she was moved to")
    check_page(tab)
    tab.get_by_label("To which group").fill("DRY")
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".toast")).to_contain_text("2 animals: moved to dry")
    made = [(each.animal, each.value, each.note) for each in herd.standing() if each.event == "moved"]
    assert made == [("Bella", "dry", "after the vet"), ("104", "dry", "after the vet")]
    tab.get_by_role("button", name="Undo").click()
    expect(tab.locator(".toast")).to_have_text("Undone")
    assert not [each for each in herd.standing() if each.event == "moved"]


def test_all_who_are_found_can_be_recorded_for(herd):
    assert "Record for 3 animals" in herd.client("worker").get("/records/new?all=1&group=dry").text
