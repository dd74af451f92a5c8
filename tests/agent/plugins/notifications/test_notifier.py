"""The plugin and its sender, with a clock that the test holds."""

import time
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from herdgate.config import Config, NotifySettings
from herdgate.messages import Alert, Position, iso_time
from herdgate.plugins.notifications import target
from herdgate.plugins.notifications.notifier import Notifier
from support.broker import wait_for
from support.collar import new_pipeline
from support.phone import SECRET, Phone

ZONE = "Europe/Zurich"


def at(clock, day=2):
    return datetime.fromisoformat(f"2026-06-{day:02} {clock}").replace(tzinfo=ZoneInfo(ZONE)).timestamp()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(target, "GATHER_S", 0)
    monkeypatch.setattr(target, "FIRST_RETRY_S", 0.2)


@pytest.fixture
def phone():
    with Phone() as running:
        yield running


class Farm:
    def __init__(self, folder, *targets):
        self.folder, self.now = folder, at("12:00")
        self.start(None, *targets)

    def start(self, snapshot, *targets):
        self.targets = targets or self.targets
        config = Config(
            farm="hill", gateway="barn", timezone=ZONE, state_dir=self.folder, notify=self.targets
        )
        self.pipeline = new_pipeline(snapshot=snapshot)
        self.notifier = Notifier(config, self.pipeline)

    def alert(self, animal, cause="health", severity="warning", status="raised", reason="why", **fields):
        kind, _, fault = cause.partition("/")
        alert = Alert(
            kind=kind,
            fault=fault or None,
            status=status,
            episode=cause,
            severity=severity,
            reason=reason,
            onset=iso_time(self.now),
            subject=None,
            figures={},
            **fields,
        )
        return self.pipeline.topics.animal(animal, self.now, alert, cause, status)

    def position(self, animal, **fields):
        self.pipeline.herd.slot(animal)
        details = dict.fromkeys(["hdop", "satellites", "speed_m_s", "altitude_m"]) | fields
        return self.pipeline.topics.animal(
            animal, self.now, Position(latitude=47.1, longitude=-8.2, **details)
        )

    def turn(self, *messages, now=None):
        """Returns when what was due has been tried."""
        self.now = now or self.now
        assert self.notifier.observe(list(messages), self.now)[: len(messages)] == list(messages)
        self.notifier.observe([], self.now)
        while any(each.is_busy for each in self.notifier._targets):
            time.sleep(0.02)
            self.notifier.observe([], self.now)

    def health(self, place=0):
        return self.notifier.health()["notify"][place]


def test_a_message_says_who_what_where_and_what_to_do_in_local_time(tmp_path, phone):
    farm = Farm(tmp_path, NotifySettings(phone.url))
    farm.turn(farm.position("Zoë", paddock="North"))
    farm.now = at("14:05")
    farm.turn(farm.alert("Zoë", "geofence/outside", "critical", reason="62 m outside North, for 2 min"))
    (message,) = phone.messages
    assert (message["title"], message["type"]) == ("Zoë: outside the paddock (urgent)", "failure")
    assert message["message"].splitlines() == [
        "Tue 2 Jun 14:05: 62 m outside North, for 2 min.",
        "Bring her back, and check the fence and the gates.",
        "Last seen in North on Tue 2 Jun 12:00: "
        "https://www.google.com/maps/search/?api=1&query=47.10000%2C-8.20000",
    ]


def test_a_heat_gives_its_breeding_window(tmp_path, phone):
    farm = Farm(tmp_path, NotifySettings(phone.url))
    window = {"breed_from": iso_time(at("19:00")), "breed_until": iso_time(at("12:00", day=3))}
    farm.turn(farm.alert("Zoë", "heat", **window))
    assert "inseminate from Tue 2 Jun 19:00 until Wed 3 Jun 12:00" in phone.messages[0]["message"]


def test_a_target_gets_its_kinds_and_severities_and_an_alert_again_when_it_is_worse(tmp_path, phone):
    farm = Farm(tmp_path, NotifySettings(phone.url, kinds=("health",), min_severity="warning"))
    farm.turn(farm.alert("1", "heat"), farm.alert("2", severity="info"), farm.alert("3"))
    farm.turn(farm.alert("3", severity="critical"))
    farm.turn(farm.alert("3", status="cleared"))
    assert [(each["title"], each["type"]) for each in phone.messages] == [
        ("3: may be unwell", "warning"),
        ("3: may be unwell (urgent)", "failure"),
    ]


def test_only_critical_alerts_pass_quiet_hours_and_the_rest_follow_as_one(tmp_path, phone):
    farm = Farm(tmp_path, NotifySettings(phone.url, quiet_hours="22:00-06:00"))
    farm.now = at("22:00")
    window = {"breed_from": iso_time(at("05:00", day=3)), "breed_until": iso_time(at("22:00", day=3))}
    farm.turn(farm.alert("1", "heat", **window), farm.alert("2"), farm.alert("3"))
    farm.now = at("01:00", day=3)
    farm.turn(farm.alert("2", severity="critical"), farm.alert("3", status="cleared", reason="she is well"))
    farm.start(farm.pipeline.snapshot())
    farm.turn(now=at("05:59", day=3))
    assert (phone.titles, farm.health().waiting) == (["2: may be unwell (urgent)"], 2)
    farm.turn(now=at("06:00", day=3))
    assert phone.titles[1:] == ["1: signs of heat, and 1 more"]
    assert phone.messages[1]["message"].endswith(
        "3: may be unwell (over)\nTue 2 Jun 22:00: why.\nWed 3 Jun 01:00: she is well."
    )


def test_a_cause_that_spreads_makes_few_messages_and_never_delays_a_critical_one(tmp_path, phone):
    farm = Farm(tmp_path, NotifySettings(phone.url))
    for minute in range(25):
        farm.now = at(f"12:{minute:02}")
        farm.turn(farm.alert(f"cow{minute}"))
    assert phone.titles[5:] == ["cow18: may be unwell, and 13 more"]  # at 12:19, 15 min after the fifth
    farm.turn(farm.alert("Daisy", "calving", "critical"))
    assert phone.titles[6:] == ["Daisy: may be calving (urgent), and 6 more"]
    assert farm.health().sent == 26


def test_a_long_outage_is_bounded_and_ends_in_one_message_with_the_worst_first(tmp_path, phone, caplog):
    farm, phone.status = Farm(tmp_path, NotifySettings(phone.url, name="vet")), 503
    farm.turn(farm.alert("Daisy", "calving", "critical"), *(farm.alert(f"cow{n}") for n in range(600)))
    health = farm.health()
    assert (health.waiting, health.dropped, health.failures) == (500, 101, 1)
    assert caplog.messages == ["Cannot notify vet: the server answered with HTTP status 503"]
    phone.status = 200
    time.sleep(0.2)
    farm.turn()
    assert phone.titles == ["Daisy: may be calving (urgent), and 499 more"]
    assert (farm.health().waiting, farm.health().error) == (0, None)


def test_what_was_sent_after_the_last_snapshot_is_not_sent_again(tmp_path, phone):
    farm = Farm(tmp_path, NotifySettings(phone.url))
    farm.notifier.observe([farm.alert("1")], farm.now)
    snapshot = farm.pipeline.snapshot()
    farm.turn()
    farm.start(snapshot)
    farm.notifier.observe([], farm.now)
    farm.turn(farm.alert("2"))
    assert (phone.titles, farm.health().sent) == (["1: may be unwell", "2: may be unwell"], 2)
    assert not any(SECRET.encode() in part for part in snapshot.values())


def test_messages_go_once_while_the_disk_fails(tmp_path, phone):
    (tmp_path / "notifications").write_text("not a folder")
    farm = Farm(tmp_path, NotifySettings(phone.url))
    farm.turn(farm.alert("1"))
    farm.turn()
    assert phone.titles == ["1: may be unwell"]


def test_what_waits_follows_a_mended_url_but_not_a_target_that_moves_up(tmp_path, phone):
    wrong, other = NotifySettings(f"jsno://{SECRET}"), NotifySettings(f"{phone.url}/other")
    farm = Farm(tmp_path, wrong, other)
    farm.turn(farm.alert("1"))
    assert "cannot use its URL" in farm.health().error
    snapshot = farm.pipeline.snapshot()
    farm.start(snapshot, other)
    farm.turn()
    assert (len(phone.messages), farm.pipeline.herd.counts["notifications_for_removed_targets"]) == (1, 1)
    farm.start(snapshot, other, NotifySettings(phone.url))
    farm.turn()
    assert len(phone.messages) == 2


def test_a_wrong_recipient_does_not_make_the_others_hear_it_again(tmp_path, phone):
    phone.refused_topics = {"wrong"}
    farm = Farm(tmp_path, NotifySettings(f"ntfy://{phone.address}/right/wrong"))
    farm.turn(farm.alert("Zoë"))
    assert [(each["topic"], each["title"]) for each in phone.messages] == [("right", "Zoë: may be unwell")]
    assert farm.health().waiting == 0
    assert farm.health().error.startswith("only some of its recipients were reached")


def test_names_stay_text(tmp_path, phone):
    farm = Farm(tmp_path, NotifySettings(f"ntfy://{phone.address}/cows?format=markdown"))
    farm.turn(farm.alert("Daisy\r\nX-Click: here\x1b", reason="outside [North](there) *2*"))
    assert phone.titles == ["Daisy X-Click: here: may be unwell"]
    assert r"outside \[North\]\(there\) \*2\*" in phone.messages[0]["message"]


def test_the_morning_list_goes_once_a_day_and_not_when_it_is_stale(tmp_path, phone):
    farm = Farm(tmp_path, NotifySettings(phone.url, morning_list="5:30", quiet_hours="22:00-06:00"))
    farm.turn(now=at("12:00"))
    farm.turn(now=at("05:29", day=3))
    assert phone.titles == []
    snapshot = farm.pipeline.snapshot()
    farm.turn(now=at("05:30", day=3))
    farm.start(snapshot)
    farm.turn(now=at("05:31", day=3))
    farm.turn(now=at("08:00", day=4))
    assert phone.titles == ["Morning list for hill, Wed 3 Jun", "Morning list for hill, Thu 4 Jun"]
    assert "heard no collar" in phone.messages[0]["message"]


def test_a_target_that_keeps_failing_stands_on_attention_until_a_message_goes(tmp_path, phone):
    def notices():
        farm.notifier.observe([], farm.now)
        standing = [each.payload for each in farm.pipeline.standing_messages() if each.leaf == "attention"]
        return [notice for attention in standing for notice in attention.notices]

    farm, phone.status = Farm(tmp_path, NotifySettings(phone.url, name="the barn phone")), 500
    farm.turn(farm.alert("1"))
    assert not notices()
    (notice,) = wait_for(notices)
    assert (notice.fault, notice.severity, farm.health().failures) == ("notify", "warning", 3)
    assert notice.reason.startswith("notifications do not reach the barn phone: ")
    assert SECRET not in notice.reason
    farm.notifier.close()
    farm.start(farm.pipeline.snapshot())
    assert notices()
    phone.status = 200
    wait_for(lambda: not notices())
