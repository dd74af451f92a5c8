"""Every route in the table, for each role and for none."""

import re

import pytest

from herdgate.store.access import ROLES
from herdgate.web.routes import all_routes

ROUTES = all_routes()
CROSS_SITE = [{"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}, {"Origin": "null"}]


def path_of(route):
    value = "breed" if "/lists/" in route.path else "Bella"
    return re.sub(r"\{.*?\}", value, route.path)


def test_only_joining_is_open_and_a_viewer_can_only_sign_out():
    assert {route.path for route in ROUTES if route.role == "anyone"} == {"/join/{secret}"}
    assert [each.path for each in ROUTES if each.method == "POST" and each.role == "viewer"] == ["/sign-out"]
    assert len({route[:2] for route in ROUTES}) == len(ROUTES)


@pytest.mark.parametrize("headers", [{}, {"Authorization": "Bearer wrong"}, {"Cookie": "herdgate=wrong"}])
def test_nobody_is_shown_anything(herd, headers):
    nobody = herd.client()
    for route in ROUTES:
        answer = nobody.request(route.method, path_of(route), headers=headers)
        assert answer.status_code == 401, route
        assert not re.search("Bella|Daisy|hill|River", answer.text, re.IGNORECASE), route


@pytest.mark.parametrize("farm", ["site", "herd"])
@pytest.mark.parametrize("role", ROLES)
def test_each_role_gets_what_it_may_and_no_more(request, farm, role):
    site = request.getfixturevalue(farm)
    client, before = site.client(role), site.standing()
    for route in sorted(ROUTES, key=lambda route: route.path == "/sign-out"):
        answer = client.request(route.method, path_of(route))
        if route.role != "anyone" and ROLES.index(role) < ROLES.index(route.role):
            assert answer.status_code == 403, route
        else:  # it is let in, though with nothing sent it may well be refused
            assert answer.status_code in (200, 303, 400, 404), route
        assert "script-src 'self';" in answer.headers["Content-Security-Policy"], route
        assert answer.headers["Cache-Control"] == "no-store", route
    assert site.standing() == before


def test_no_form_is_taken_from_another_site(site):
    manager = site.client("manager")
    for route in ROUTES:
        for headers in [*CROSS_SITE, {"Origin": "https://elsewhere.example"}] * (route.method == "POST"):
            assert manager.post(path_of(route), headers=headers).status_code == 403, (route, headers)
    own = manager.post("/records", data={"animal": "Bella", "event": "calved"}, headers={"Origin": site.url})
    assert own.status_code == 303


def test_every_body_is_bounded(site):
    manager = site.client("manager")
    for route in ROUTES:
        if route.method == "POST":
            assert manager.post(path_of(route), content=bytes(route.max_bytes + 1)).status_code == 413, route


def test_too_large_a_body_is_refused_in_words_even_if_its_length_is_not_told(site):
    manager = site.client("manager")
    upload = manager.post("/settings/import", data={"kind": "map"}, files={"file": bytes(17_000_000)})
    assert (upload.status_code, "over the limit of 16 MB" in upload.text) == (413, True)
    in_chunks = manager.post("/api/records", content=iter([b" " * 100_000] * 6))
    assert (in_chunks.status_code, "500 kB" in in_chunks.json()["error"]) == (413, True)


def test_a_form_leads_back_only_to_this_site(site):
    answer = site.client("worker").post(
        "/records",
        data={"animal": "Bella", "event": "calved"},
        headers={"Referer": f"{site.url}//elsewhere.example/?a=1"},
    )
    assert answer.headers["Location"] == "/elsewhere.example/?a=1"
