import time
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

from herdgate.store.access import INVITATION_S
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


def test_a_link_is_spent_by_its_button_alone_and_only_once(site):
    link = f"/join/{site.access.invite('Vet', 'viewer', time.time())}"
    preview, first, second = site.client(), site.client(), site.client()
    assert [preview.get(link).status_code, preview.head(link).status_code] == [200, 200]
    assert preview.get("/").status_code == 401
    cookie = first.post(link).headers["Set-Cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie
    assert first.get("/").status_code == 200
    assert [second.get(link).status_code, second.post(link).status_code] == [401, 401]


def test_a_link_expires(site):
    link = f"/join/{site.access.invite('Vet', 'viewer', time.time() - INVITATION_S - 1)}"
    assert site.client().post(link).status_code == 401
    assert site.access.invitations(time.time()) == []


def test_of_many_at_once_only_one_gets_in(site):
    secret = site.access.invite("Vet", "viewer", time.time())
    with ThreadPoolExecutor(6) as pool:
        clients = [site.client() for _ in range(6)]
        statuses = pool.map(lambda client: client.post(f"/join/{secret}").status_code, clients)
    assert sorted(statuses) == [303, 401, 401, 401, 401, 401]


def test_a_revoked_device_is_out_at_once(site):
    client = site.client("manager")
    assert client.get("/api/animals").status_code == 200
    site.access.revoke(site.access.devices()[0].number)
    assert client.get("/api/animals").status_code == 401


def test_use_keeps_a_device_signed_in(site):
    secret = site.access.issue_token("Vet", "viewer", time.time() - 300 * 86400)
    answer = site.client().get("/", headers={"Cookie": f"herdgate={secret}"})
    assert f"herdgate={secret}; HttpOnly; Max-Age={400 * 86400}" in answer.headers["Set-Cookie"]
    assert time.time() - site.access.devices()[0].seen_at < 600


def test_no_secret_is_stored(site):
    secrets = [site.access.invite("Vet", "viewer", time.time()), site.token("manager")]
    stored = b"".join(path.read_bytes() for path in site.config.state_dir.rglob("*") if path.is_file())
    assert b"Vet" in stored
    assert not any(secret.encode() in stored for secret in secrets)


def test_a_damaged_file_lets_nobody_in_and_new_invitations_work(site):
    old = site.client("manager")
    site.access.path.write_bytes(b"not a database" * 100)
    assert [old.get("/").status_code, old.get("/").status_code] == [503, 401]
    assert site.client("manager").get("/").status_code == 200
