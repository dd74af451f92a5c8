import re
import time

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from herdgate.core.herd.records import Record
from herdgate.core.live import RollCall
from herdgate.messages import Notice, iso_time
from herdgate.simulation.demo.farm import DemoFarm
from herdgate.store.access import INVITATION_S
from herdgate.store.history import read_history
from herdgate.store.live_files import LiveReader
from support.broker import wait_for
from support.page import LAPTOP, PHONE, Site, check_page
from support.planted_farm import NOW

each_width = pytest.mark.parametrize("width", [PHONE, LAPTOP])


def card(tab, animal):
    return tab.get_by_role("article").filter(has_text=animal)


def said(herd):
    return [(each.animal, each.event, each.value) for each in herd.standing() if each.made_by == "Milker"]


def renew(tab):
    tab.evaluate("touchedAt = 0, renew()")


@each_width
def test_who_needs_a_look_whom_to_inseminate_and_the_roll_call(herd, browse, width):
    tab = browse(herd, role="viewer", width=width, dark=width == LAPTOP)
    tab.goto("/")
    expect(tab.get_by_role("article").get_by_role("heading")).to_have_text(["Bella", "Daisy", "Clover"])
    for words in "May be unwell", "Rumination 45% below", "Getting worse", "River", "Rumination, 2 days":
        expect(card(tab, "Bella")).to_contain_text(words)
    expect(tab.locator("#inseminate")).to_contain_text("Daisy")
    expect(tab.locator("#roll-call")).to_contain_text("29 of 30 heard Not heard: Dora")
    assert tab.locator("main button").count() == 0
    check_page(tab)


@each_width
def test_each_answer_is_one_tap_and_can_be_undone(herd, browse, width):
    tab = browse(herd, role="worker", width=width)
    tab.goto("/")
    for animal, button, events in [
        ("Bella", "Seen", [("acknowledged", "")]),
        ("Bella", "Right", [("acknowledged", "true")]),
        ("Clover", "False alarm", [("acknowledged", "false")]),
        ("Daisy", "Inseminated", [("inseminated", ""), ("acknowledged", "true")]),
        ("Bella", "Snooze", None),
    ]:
        card(tab, animal).get_by_role("button", name=button).click()
        expect(card(tab, animal)).to_have_count(0)
        if events:
            assert said(herd) == [(animal, *event) for event in events]
        else:
            expect(tab.locator("#answered")).to_contain_text("Snoozed until tomorrow")
        assert ("Daisy" in tab.locator("#inseminate").inner_text()) == (animal != "Daisy")
        tab.get_by_role("button", name="Undo").click()
        expect(card(tab, animal)).to_have_count(1)
        assert said(herd) == []
    # This comes last, since Undo is not offered for as long as a check may take.
    card(tab, "Bella").get_by_role("button", name="Snooze").click()
    expect(card(tab, "Bella")).to_have_count(0)
    check_page(tab)


def test_a_renewal_does_not_swallow_the_answer_to_a_tap(herd, browse):
    def renew_first(route):
        renew(tab)
        route.continue_()

    tab = browse(herd, role="worker")
    tab.goto("/")
    tab.route(f"{herd.url}/", renew_first, times=1)
    card(tab, "Bella").get_by_role("button", name="Seen").click()
    tab.get_by_role("button", name="Undo").click()
    expect(tab.locator(".toast")).to_have_text("Undone")


def test_it_keeps_itself_current_and_says_when_it_cannot(herd, browse):
    tab = browse(herd)
    tab.clock.install()
    tab.goto("/")
    herd.farm.share(alerts=[], all_clear=True, roll_call=RollCall(30))
    tab.clock.run_for(16_000)
    expect(tab.get_by_text("Nobody needs a look")).to_be_visible()

    herd.farm.share(alerts=[], roll_call=RollCall(30, herd.farm.names))
    renew(tab)
    expect(tab.get_by_text("No cow has been heard lately")).to_be_visible()

    herd.farm.share(ahead_s=-7200, alerts=[], all_clear=True)
    renew(tab)
    expect(tab.get_by_text("The gateway is not watching the herd")).to_be_visible()
    expect(tab.get_by_text("Nobody needs a look")).to_have_count(0)
    check_page(tab)

    herd.farm.share(alerts=[])
    renew(tab)
    expect(tab.get_by_text("The gateway is not watching the herd")).to_have_count(0)
    assert tab.problems == []
    herd.stop()
    renew(tab)
    expect(tab.get_by_text("The gateway cannot be reached")).to_be_visible()
    tab.get_by_role("button", name="Inseminated").click()
    expect(tab.get_by_text("may not have been saved")).to_be_visible()
    tab.wait_for_load_state("networkidle")
    tab.problems = [each for each in tab.problems if "net::ERR_" not in each]


def test_no_alert_is_not_all_clear_while_something_is_unknown(herd):
    blind = {"kind": "device", "fault": "unheard", "subject": None, "episode": None, "severity": "info"}
    herd.farm.share(
        alerts=[],
        roll_call=RollCall(30),
        notices=[Notice(**blind, reason="20 collars are unheard", raised=iso_time(0))],
    )
    page = herd.client("viewer").get("/").text
    assert "20 collars are unheard" in page
    assert "Nobody needs a look" not in page


@each_width
def test_an_empty_farm_leads_its_manager_step_by_step(site, browse, width):
    tab = browse(site, width=width)
    tab.goto("/")
    expect(tab.locator(".steps .primary")).to_have_text("Check the receiver")
    check_page(tab)
    site.records.note_heard(["17"])
    renew(tab)
    expect(tab.locator(".steps .primary")).to_have_text("Name a cow")
    site.add([Record(time=time.time(), event="collar", animal="Bella", value="17")])
    renew(tab)
    expect(tab.locator(".steps .primary")).to_have_text("Open the map")
    assert [each["animal"] for each in site.client("viewer").get("/api/animals").json()["animals"]] == [
        "Bella"
    ]
    renew(tab)
    expect(tab.locator(".steps .done")).to_have_count(3)


def test_the_guide_ages_an_invitation_by_the_clock_that_made_it(herd):
    """The gateway's own clock, which may follow the collars' fixes, is months behind the system's here."""
    manager = herd.client("manager")
    herd.access.invite("Milker", "worker", time.time() - 2 * INVITATION_S)
    assert "Invite someone" in manager.get("/").text
    herd.access.invite("Milker", "worker", time.time())
    assert "Invite someone" not in manager.get("/").text


def test_the_guide_comes_first_but_for_alerts_until_it_is_hidden(herd, browse):
    tab = browse(herd)
    tab.goto("/")
    expect(tab.locator("#look > .steps:last-child")).to_be_visible()
    herd.farm.share(alerts=[])
    renew(tab)
    expect(tab.locator("#day > .steps:first-child")).to_be_visible()
    check_page(tab)
    tab.get_by_role("button", name="Hide").click()
    expect(tab.locator(".steps")).to_have_count(0)


@pytest.mark.parametrize(
    ("severity", "verdict", "words"),
    [
        ("critical", None, "1 urgent alert is still open"),
        ("critical", False, "1 answered alert is still open"),
        ("warning", None, "1 answered alert is still open"),
    ],
)
def test_an_answered_alert_is_not_lost_behind_an_all_clear(herd, severity, verdict, words):
    alert = LiveReader(herd.config.state_dir).view().alerts[0]
    seen = replace(alert, severity=severity, acknowledged=True, verdict=verdict)
    herd.farm.share(alerts=[seen], all_clear=True)
    page = herd.client("viewer").get("/").text
    assert words in page
    assert ("Nobody needs a look" in page) == ("urgent" not in words)


def test_a_worker_takes_back_only_her_own(herd):
    theirs = {"number": herd.standing()[0].number}
    assert herd.client("worker").post("/records/withdraw", data=theirs).status_code == 403
    assert herd.client("manager").post("/records/withdraw", data=theirs).status_code == 303
    assert herd.standing()[0].number != theirs["number"]


def test_an_insemination_from_any_list_answers_her_heat(herd):
    worker = herd.client("worker")
    worker.post("/records", data={"animal": ["Daisy", "Bella"], "event": "inseminated"})
    assert [each["animal"] for each in worker.get("/api/lists/attention").json()["animals"]] == [
        "Bella",
        "Clover",
    ]
    assert "2 animals: inseminated" in worker.get("/").text


def test_taking_back_a_record_takes_back_the_answer_that_its_tap_gave(herd):
    worker = herd.client("worker")
    episode = worker.get("/api/animals/Daisy").json()["open"][0]["episode"]
    worker.post("/alerts/answer", data={"animal": "Daisy", "episode": episode, "answer": "inseminated"})
    service, answer = herd.standing()[-2:]
    assert (service.event, answer.event) == ("inseminated", "acknowledged")
    worker.post("/records/withdraw", data={"number": service.number})
    assert said(herd) == []


def test_a_double_tap_is_one_record(herd):
    worker = herd.client("worker")
    episode = worker.get("/api/animals/Daisy").json()["open"][0]["episode"]
    for _ in range(2):
        worker.post("/records", data={"animal": "Bella", "event": "calved"})
        worker.post("/alerts/answer", data={"animal": "Daisy", "episode": episode, "answer": "inseminated"})
    assert [event for _, event, _ in said(herd)] == ["calved", "inseminated", "acknowledged"]


def test_the_real_service_acts_on_a_tap_and_on_its_undoing(tmp_path):
    farm = DemoFarm(tmp_path, cows=10, days=9, now=NOW, zone="Europe/Zurich")
    with farm.running() as config, Site(farm.config_path) as site:
        worker, live = site.client("worker"), LiveReader(config.state_dir)

        def wanting():
            return [each.animal for each in live.view().needing_a_look()]

        alert = next(each for each in live.view().needing_a_look() if each.animal == "Clover")
        worker.post(
            "/alerts/answer", data={"animal": "Clover", "episode": alert.episode, "answer": "treated"}
        )
        wait_for(lambda: "Clover" not in wanting())
        undo = re.search(r'name="number" value="(.*?)"', worker.get("/").text)[1]
        worker.post("/records/withdraw", data={"number": undo})
        wait_for(lambda: "Clover" in wanting())
        assert said(site) == []

        worker.post("/alerts/mute", data={"animal": "Clover", "event": "paused"})
        wait_for(lambda: "Clover" not in wanting())
        worker.post("/records/withdraw", data={"number": site.standing()[-1].number})
        wait_for(lambda: "Clover" in wanting())
    with read_history(config) as history:
        assert [(each.episode, each.cleared) for each in history.episodes("Clover")][-1] == (
            alert.episode,
            None,
        )
