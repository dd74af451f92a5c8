"""The map, and drawing on it."""

import json
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from herdgate.files.places import fences_file_of, places_of
from herdgate.web.shapes import hectares
from support.page import LAPTOP, PHONE, check_page
from support.planted_farm import DAY, MARKUP, NOW, middle_of

WIDTHS = pytest.mark.parametrize("width", [PHONE, LAPTOP])
TRIANGLE = json.dumps([[[[47, 8], [47.001, 8], [47, 8.001]]]])


def open_map(tab, path=None):
    if path:
        tab.goto(path)
    tab.wait_for_selector("[data-map=ready]")


def pixel_of(tab, at):
    script = """at => {
        const map = document.querySelector('[data-map]').leaflet;
        const box = map.getContainer().getBoundingClientRect();
        const { x, y } = map.latLngToContainerPoint(at);
        return [box.x + x, box.y + y];
    }"""
    return tab.evaluate(script, at)


def tap(tab, at):
    (tab.touchscreen.tap if tab.viewport_size["width"] == PHONE else tab.mouse.click)(*pixel_of(tab, at))


def places(site):
    return {each.name: each for each in places_of(fences_file_of(site.config), site.standing())}


@WIDTHS
def test_a_cow_is_found_and_followed_and_a_group_is_moved(planted, browse, width):
    tab = browse(planted, role="worker", width=width, dark=width == LAPTOP)
    open_map(tab, "/map")
    expect(tab.locator(".map-name", has_text=MARKUP)).to_have_count(1)
    tap(tab, middle_of("Ridge"))
    expect(tab.locator(".leaflet-popup")).to_contain_text("Grazing · Ridge")
    check_page(tab)
    tab.locator(".leaflet-popup").get_by_role("link", name="Track").click()
    tab.wait_for_url("**/map?animal=Daisy")
    open_map(tab)
    expect(tab.locator("output")).to_have_text("Wed 20 May, 11:55")
    with tab.expect_navigation():
        tab.get_by_label("Over").select_option("3 days")
    open_map(tab)
    tab.get_by_role("slider").fill("0")
    expect(tab.locator("output")).to_have_text("Mon 18 May, 12:01")
    check_page(tab)

    open_map(tab, "/map?view=grazing")
    expect(tab.locator(".map-caption")).to_contain_text("Time spent grazing")
    check_page(tab)
    tap(tab, middle_of("Beech"))
    tab.get_by_label("The group to move").select_option("milkers")
    tab.get_by_role("button", name="Move here").click()
    expect(tab.locator("#groups")).to_contain_text("Sent to Beech")
    assert (planted.standing()[-1].group, planted.standing()[-1].value) == ("milkers", "Beech")


@WIDTHS
def test_a_paddock_is_drawn_changed_and_erased(site, browse, width):
    tab = browse(site, width=width)
    tab.goto("/map/draw")
    tab.get_by_label("Latitude and longitude").fill("47, 8")
    with tab.expect_navigation():
        tab.get_by_role("button", name="Go there").click()
    open_map(tab)
    for corner in [47.0003, 7.9996], [47.0003, 8.0004], [46.9997, 7.9996], [46.9997, 8.0004]:
        tap(tab, corner)
    tab.get_by_label("Name").fill(MARKUP)
    tab.get_by_role("button", name="Save").click()
    expect(tab.locator(".toast")).to_contain_text("crosses itself")
    tab.get_by_title("Corner 3").click()
    tab.get_by_role("button", name="Remove").click()
    tap(tab, [46.9997, 7.9996])
    check_page(tab)
    tab.get_by_role("button", name="Save").click()
    tab.wait_for_url("**/map")
    open_map(tab)
    assert hectares(places(site)[MARKUP]) == pytest.approx(66.7 * 60.7 / 10_000, rel=0.03)

    tap(tab, [47, 8])
    tab.get_by_role("link", name="Edit", exact=True).click()
    tab.wait_for_url("**/map/draw?*")
    open_map(tab)
    tab.mouse.move(*pixel_of(tab, [47.0003, 8.0004]))
    tab.mouse.down()
    tab.mouse.move(*pixel_of(tab, [47.0003, 8]), steps=4)
    tab.mouse.up()
    expect(tab.get_by_role("button", name="Undo")).to_be_enabled()
    tab.get_by_label("Name").fill("River")
    tab.get_by_role("button", name="Save").click()
    tab.wait_for_url("**/map")
    assert {name: hectares(each) for name, each in places(site).items()} == {
        "River": pytest.approx(0.304, rel=0.05)
    }

    open_map(tab, "/map/draw?kind=water")
    tap(tab, [47, 8])
    tab.get_by_label("Name").fill("Trough")
    tab.get_by_role("button", name="Save").click()
    tab.wait_for_url("**/map")
    tab.goto("/map/draw?place=paddock/river")
    tab.get_by_role("button", name="Erase").click()
    tab.wait_for_url("**/map")
    assert [(each.name, each.shape.geom_type) for each in places(site).values()] == [("Trough", "Point")]
    with tab.expect_navigation():
        tab.get_by_role("button", name="Undo").click()
    assert places(site).keys() == {"River", "Trough"}


def test_a_corner_snaps_to_its_neighbor_or_is_put_where_one_stands(planted, browse):
    west, _, east, north = places(planted)["Mill"].shape.bounds
    tab = browse(planted, width=LAPTOP)
    tab.context.grant_permissions(["geolocation"])
    tab.context.set_geolocation({"latitude": north + 0.001, "longitude": west})
    open_map(tab, "/map/draw?kind=keep_out")
    for lon in west, east:
        tap(tab, [north + 0.00003, lon + 0.00003])
    tab.get_by_role("button", name="Where I stand").click()
    expect(tab.get_by_title("Corner 3")).to_be_visible()
    tab.get_by_label("Name").fill("Bog")
    tab.get_by_text("Only for some groups").click()
    tab.get_by_label("Dry").check()
    tab.get_by_role("button", name="Save").click()
    tab.wait_for_url("**/map")
    bog = places(planted)["Bog"]
    assert (bog.kind, bog.groups) == ("keep_out", ("dry",))
    assert bog.shape.bounds == pytest.approx((west, north, east, north + 0.001), abs=1e-6)


def test_a_renamed_paddock_keeps_its_shape_and_its_group(planted):
    client, before = planted.client("manager"), places(planted)["Oak"]
    client.post("/paddocks/move", data={"group": "milkers", "paddock": "Oak"})
    client.post("/map/draw", data={"place": "paddock/oak", "name": "Old Oak"})
    after = places(planted)
    assert "Oak" not in after and after["Old Oak"].shape.equals_exact(before.shape, 1e-7)
    assert "Sent to Old Oak" in client.get("/paddocks").text
    taken = client.post("/map/draw", data={"kind": "paddock", "name": "mill", "shape": TRIANGLE})
    assert "on the map already" in taken.text
    client.post("/map/draw", data={"place": "paddock/mill", "name": "Mill", "shape": TRIANGLE})
    assert "Now outside every paddock: 17 animals" in client.get("/map").text


def test_a_bad_shape_is_refused_with_its_cure(site):
    client = site.client("manager")
    for shape, cure in {
        "": "each corner first",
        "[[[[47, 8], [47.1, 8]]]]": "three corners",
        "[[[[47, 8], [47.1, 8], [47, 8.1]], []]]": "three corners",
        "[[[[0, 0], [50, 0], [0, 50]]]]": "larger than a farm",
        "[[[[91, 8]]]]": "cannot be read",
        "[" * 5000: "cannot be read",
        json.dumps([[[[47, 8]] * 501]]): "500 corners",
    }.items():
        answer = client.post("/map/draw", data={"kind": "paddock", "name": "A", "shape": shape})
        assert (answer.status_code, cure in answer.text) == (400, True), shape
    assert site.standing() == []


@pytest.mark.parametrize("spells", [1000, 40])
def test_grazing_is_shown_where_they_grazed_and_not_where_they_lay(planted, monkeypatch, spells):
    monkeypatch.setattr("herdgate.web.grazing.MAX_SPELLS", spells)
    grid = (
        planted.client("viewer")
        .get("/map/grazing.json", params={"group": "milkers", "since": int(NOW - 7 * DAY)})
        .json()
    )
    (south, west), (north, east) = grid["extent"]
    west_of_oak, south_of_oak, east_of_oak, north_of_oak = places(planted)["Oak"].shape.bounds
    assert south_of_oak < south < north < north_of_oak and west_of_oak < west < east < east_of_oak
    row, column, _ = max(grid["cells"], key=lambda cell: cell[2])
    darkest = [grid["south"] + row * grid["lat_step"], grid["west"] + column * grid["lon_step"]]
    assert darkest == pytest.approx(middle_of("Oak"), abs=0.001)
    assert ("from a sample" in grid["caption"]) == (spells == 40)


def test_each_phone_gets_the_link_that_opens_its_map_app(planted):
    ask = partial(planted.client("viewer").get, "/map?animal=Daisy")
    at = ",".join(str(round(each, 6)) for each in middle_of("Ridge"))
    assert f'href="geo:{at}?q={at}(Daisy)"' in ask(headers={"User-Agent": "Linux; Android 14"}).text
    iphone = ask(headers={"User-Agent": "iPhone; CPU iPhone OS 18_0 like Mac OS X"})
    assert f'href="https://maps.apple.com/?ll={at}&amp;q=Daisy"' in iphone.text


def test_tiles_are_fetched_only_once_a_manager_has_chosen_their_server(planted, browse):
    asked = []

    class TileServer(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(dict(self.headers))
            self.send_response(200)
            self.send_header("Content-Type", "image/svg+xml")
            self.end_headers()
            self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg"/>')

    with ThreadingHTTPServer(("127.0.0.1", 0), TileServer) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin, tab = f"http://127.0.0.1:{server.server_port}", browse(planted)
        tab.route(f"{origin}/**", lambda route: route.continue_())
        tab.goto("/settings")
        expect(tab.locator("#background")).to_contain_text("where your farm is")
        tab.get_by_label("Another server").check()
        tab.get_by_label("Its address").fill(origin + "; script-src *;/{z}/{x}/{y}")
        tab.get_by_role("button", name="Save the background").click()
        expect(tab.locator(".toast")).to_contain_text("must look like")
        tab.get_by_label("Its address").fill(origin + "/{z}/{x}/{y}.png")
        tab.get_by_label("The credit").fill(MARKUP)
        tab.get_by_role("button", name="Save the background").click()
        tab.wait_for_selector(".leaflet-tile-loaded")
        expect(tab.locator(".leaflet-control-attribution")).to_have_text(MARKUP)
        tab.wait_for_load_state("networkidle")
        server.shutdown()
    assert {each["Referer"] for each in asked} == {f"{planted.url}/"}
    client = planted.client("manager")
    client.post("/map/background", data={"source": "none"})
    assert origin not in client.get("/map").headers["Content-Security-Policy"]


def test_no_odd_address_is_a_fault(planted):
    client = planted.client("manager")
    paths = ["/map", "/map/draw", "/map/track.json", "/map/grazing.json", "/reports", "/reports/days.csv"]
    paths += ["/collars", "/collars/fit", "/breeding"]
    odd = {
        "day": ["0001-01-01", "9999-12-31", "x"],
        "month": ["0001-01", "9999-12", "2026-13"],
        "since": ["9" * 30, "0", "-1"],
        "until": ["9" * 30, "0", "²"],
        "animal": ["Nobody", "9001", MARKUP],
        "group": ["nobody", MARKUP],
        "place": [MARKUP],
        "at": ["89.9, 999", "1e9"],
    }
    for path in paths:
        for query in ({name: value} for name, values in odd.items() for value in values):
            answer = client.get(path, params=query | {"view": "grazing"})
            assert answer.status_code in (200, 404), (path, query)
            assert path.endswith(".csv") or MARKUP not in answer.text, (path, query)
