import json

import pytest

from herdgate.config import Config
from herdgate.core.alerts.availability import unfed
from herdgate.messages import Command
from herdgate.plugins.animal_commands import AnimalCommands
from herdgate.plugins.book_keeper import BookKeeper
from herdgate.store.records import RecordStore
from herdgate_bridge.readings import TOTALS
from support.totals import DAY, HOUR, START, feed, gateway, heat, herd_totals, raised, said, sick

TOTALS_OF_HERD = heat(sick(herd_totals(days=9, interval_s=HOUR), [1, 2], hours=99), 3, start_h=160)


class Farm:
    def __init__(self, state_dir):
        self.pipeline, self.hour, self.config = gateway(), 0, Config(state_dir=state_dir)

    def commands(self):
        self.keeper = BookKeeper(self.config, self.pipeline)
        return AnimalCommands(self.config, self.pipeline, self.keeper)

    def until(self, hour):
        hours, self.hour, since = (TOTALS_OF_HERD.time - START) / HOUR, hour, self.hour
        return feed(self.pipeline, TOTALS_OF_HERD.take((hours >= since) & (hours < hour)), step_s=DAY / 4)

    def send(self, animal, command):
        payload = command if isinstance(command, bytes) else json.dumps(command).encode()
        topic = f"herdgate/farm/animal/{animal}/command"
        now = START + self.hour * HOUR
        messages = self.commands().receive(topic, payload, now)
        messages = self.keeper.observe(messages, now)
        self.pipeline = gateway(self.pipeline.snapshot())  # a command must outlast a restart
        return messages


@pytest.fixture
def farm(tmp_path):
    return Farm(tmp_path)


def test_a_snoozed_cow_raises_her_alert_when_the_snooze_ends(farm):
    farm.until(150)
    assert said(farm.send("1", {"action": "snooze", "hours": 36}), "alerts")[0]["snoozed_until"]
    farm.send("3", {"action": "snooze", "kind": "health"})
    assert sorted(raised(farm.until(185))) == [("2", "health"), ("3", "heat")]
    messages = farm.until(200)
    assert raised(messages) == [("1", "health")]
    assert said(messages, "alerts", "1")[-1]["snoozed_until"] is None


def test_acknowledging_gives_a_verdict_and_takes_her_off_the_list(farm):
    messages = farm.until(180)
    assert [each["kind"] for each in said(messages, "attention")[-1]["animals"]] == [
        "health",
        "health",
        "heat",
    ]
    answer = farm.send("1", {"action": "acknowledge", "verdict": False})
    (verdict,) = said(answer, "verdict")
    assert (verdict["episode"], verdict["verdict"]) == (said(messages, "alert", "1")[0]["episode"], False)
    assert [each["animal"] for each in said(answer, "attention")[0]["animals"]] == ["2", "3"]

    assert [each["status"] for each in said(farm.send("2", b"pause"), "alert")] == ["cleared"]
    assert raised(farm.until(190)) == []
    (reopened,) = said(farm.send("2", b"resume"), "alert")
    assert (reopened["status"], reopened["episode"]) == ("raised", said(messages, "alert", "2")[0]["episode"])
    assert raised(farm.until(200)) == []


@pytest.mark.parametrize(
    "command",
    [b"\xff", b"{", b"nap", b"acknowledge", b" " * 5000 + b"pause", {"action": "snooze", "hours": -1}],
)
def test_a_bad_command_is_counted_and_changes_nothing(farm, command):
    farm.until(1)
    pipeline = farm.pipeline
    assert [each.payload.status for each in farm.send("1", command)] == ["refused"]
    assert pipeline.herd.counts["bad_commands"] == 1


def test_train_is_told_which_rules_go_unfed():
    assert unfed(TOTALS) == []
    assert unfed({"activity", "grazing_min", "lying_min", "lying_bouts"}) == [
        "health: no drop in rumination, without ruminating_min"
    ]


def test_a_command_that_an_earlier_release_left_retained_is_not_obeyed_again(farm):
    farm.until(12)
    topic, now = "herdgate/farm/animal/1/command", START + 12 * HOUR
    for _ in range(2):  # the first start after the upgrade, and the next
        commands = farm.commands()
        commands.connected(now)
        assert commands.receive_retained(topic, b"pause", now) == []
    assert said(commands.receive_retained(topic, b"snooze", now), "alerts")[0]["snoozed_until"]


def test_a_pause_from_before_there_was_a_book_goes_into_it(farm):
    farm.until(12)
    farm.pipeline.obey("1", Command("pause"), START + 12 * HOUR)
    farm.send("2", b"snooze")
    records = RecordStore(farm.config.state_dir).read().records
    assert [(each.animal, each.event) for each in records] == [("1", "paused"), ("2", "snoozed")]
    assert farm.pipeline.mutes()["1"].paused
