import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec import json as msgspec_json
from msgspec import to_builtins

from herdgate.config import Config, HubSettings
from herdgate.core.state import HerdState
from herdgate.files.load import load_pipeline
from herdgate.messages import iso_time
from herdgate.plugins.configured import configured_plugins
from herdgate.plugins.hub.best_copy import BestCopies, Copy
from herdgate.simulation import Event, Simulator
from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.frames import FrameDecoder
from herdgate_bridge.wire.source import Source
from support.broker import Subscriber, wait_for
from support.command import payloads, replay
from support.devices import START
from support.gateway import Gateway
from support.sender import USUAL, Sender


class Offers:
    """The copies of one cow's quarter hours, which are numbered from 0."""

    def __init__(self):
        self.copies = BestCopies(HubSettings(), HerdState(10))

    def offer(self, nth, coverage, at_s, feeder="barn", is_open=False):
        copy = Copy(feeder, None, {"coverage": coverage, "interval_s": 900})
        return self.copies.offer("daisy", "imu", START + 900 * nth, copy, is_open, START + at_s)

    def winners(self, at_s):
        return [
            ((start - START) / 900, copy.coverage) for _, start, copy in self.copies.winners(START + at_s)
        ]


@given(st.lists(st.tuples(st.integers(0, 5), st.floats(0, 1))))
def test_the_highest_coverage_wins_in_any_order(copies):
    offers, best = Offers(), {}
    for nth, coverage in copies:
        offers.offer(nth, coverage, 0)
        best[nth] = max(coverage, best.get(nth, 0))
    assert offers.winners(89) == []
    assert offers.winners(90) == sorted(best.items())
    for nth, coverage in copies:
        assert not offers.offer(nth, coverage, 100)  # it is late, and left to the ledger
    assert offers.winners(1000) == []


def test_a_whole_interval_that_follows_the_last_does_not_wait():
    offers = Offers()
    offers.offer(0, 1, 900)
    assert offers.winners(1000) == [(0, 1)]
    offers.offer(1, 1, 1800)
    offers.offer(3, 1, 1800)
    assert offers.winners(1800) == [(1, 1)]


def test_an_open_copy_waits_for_a_closed_one_but_not_for_ever():
    offers = Offers()
    offers.offer(0, 0.7, 680, is_open=True)
    assert offers.winners(900) == []
    offers.offer(0, 0.3, 905, "field")
    offers.offer(1, 0.1, 1000, "field", is_open=True)
    assert offers.winners(3000) == [(0, 0.7)]
    assert offers.winners(6000) == [(1, 0.1)]


@pytest.mark.parametrize("returns", [True, False])
def test_her_gap_waits_for_the_backlog_of_a_feeder_that_is_offline(returns):
    offers = Offers()
    offers.offer(0, 1, 900)
    offers.winners(1000)
    offers.copies.feeder_is("barn", False, START + 1100)
    offers.offer(2, 1, 2700, "field")
    assert offers.winners(9000) == []
    if returns:
        offers.copies.feeder_is("barn", True, START + 9000)
        offers.offer(1, 1, 9001)
    assert offers.winners(9002 if returns else 23_000) == [(1, 1), (2, 1)][1 - returns :]


def test_a_wrong_clock_does_not_shut_her_out():
    offers = Offers()
    offers.offer(100_000, 1, 0)
    offers.winners(100)
    offers.offer(0, 1, 900)
    assert offers.winners(1000) == [(0, 1)]


class Agent:
    def __init__(self, **settings):
        config = Config(farm="hill", **settings)
        self.pipeline, self.decoder = load_pipeline(config), FrameDecoder(Source("radio"), 20)
        self.role = configured_plugins(config, self.pipeline)[0]
        self.role.connected(START)

    def turn(self, now, data=b"", messages=()):
        answers = []
        for each in messages:
            if each.animal:
                answers += self.role.receive(each.topic, msgspec_json.encode(each.payload), now)
        batch = self.decoder.feed(data, now) + self.role.readings(now)
        return self.role.observe(answers + self.pipeline.feed(batch, now), now)


def test_a_cow_who_walks_to_another_gateway_keeps_the_larger_part_of_her_interval(tmp_path):
    (register := tmp_path / "herd.csv").write_text("animal,collar\nDaisy,1\n")
    cow = Simulator(1, start=START, rate_hz=10, axes=3, fix_period_s=10)
    barn, field, hub = (
        Agent(role="feeder", gateway="barn"),
        Agent(role="feeder", gateway="field"),
        Agent(role="hub", register=register),
    )
    fed, published = [], []
    for minute in range(1, 81):
        data, now = cow.frames(60), START + 60 * minute
        news = barn.turn(now, data * (minute <= 27)) + field.turn(now, data * (minute > 25))
        fed += news
        published += hub.turn(now, messages=news)
    assert all(each.topic.startswith("herdgate/hill/gateway/") for each in fed)
    assert [each.payload.fault for each in fed if each.leaf == "alert"] == ["port_quiet"]
    totals = [to_builtins(each.payload) for each in published if each.leaf == "activity"]
    assert [each["coverage"] for each in totals] == pytest.approx([1, 0.8, 1, 1, 1], abs=0.01)
    assert {"state", "position", "device"} < {each.leaf for each in published}
    assert {each.animal for each in published} - {None} == {"Daisy"}
    ids = [each.payload.id for each in published if each.leaf != "alerts"]
    assert len(set(ids)) == len(ids)
    assert not [each for each in published if each.leaf == "alert"]


def test_compact_payloads_that_two_feeders_hear_in_part_reach_the_hub_whole_and_once():
    sender = Sender()
    for start in range(START, START + 86400, 900):
        sender.add(start, **USUAL)
        sender.send(start + 900)
    feeders = [Agent(role="feeder", gateway=name) for name in ("barn", "field")]
    hub, published = Agent(role="hub"), []
    for nth, sent in enumerate(sender.uplinks()):
        hearers = [feeders, feeders[:1], [], feeders[1:], feeders][nth % 5]
        fed = [each for feeder in hearers for each in feeder.turn(sent.time, sent.frame())]
        published += hub.turn(sent.time, messages=fed) + hub.turn(sent.time + 100)
    totals, states = (
        [each.payload for each in published if each.leaf == leaf] for leaf in ("activity", "state")
    )
    assert sorted(each.time for each in totals) == [iso_time(START + 900 * nth) for nth in range(96)]
    assert {(each.model, each.ruminating_min) for each in totals} == {("collar-1a2b", 6)}
    assert [(each.model, each.behavior) for each in states] == [("collar-1a2b", "ruminating")] * 39


def test_what_is_not_a_feeders_message_is_counted():
    hub = Agent(role="hub")
    good = {
        "animal": "1",
        "gateway": "barn",
        "time": "2026-06-01T00:00:00Z",
        "interval_s": 900,
        "coverage": 1,
    }
    for change in ({"coverage": 2}, {"time": "noon"}, {"animal": ""}, {"activity": 10**400}):
        hub.role.receive(
            "herdgate/hill/gateway/barn/animal/1/activity", json.dumps(good | change).encode(), START
        )
    assert (hub.pipeline.herd.counts["bad_uplinks"], hub.role.health()) == (4, {"held_totals": 0})


def test_a_hub_refuses_ports():
    with pytest.raises(InputError, match="feeder"):
        Agent(role="hub", source=(Source("/dev/ttyUSB0"),))


def test_two_gateways_and_a_hub_as_processes_through_a_stop_and_a_kill(tmp_path, broker):
    herd = Simulator(
        3, start=START, rate_hz=10, axes=3, fix_period_s=20, events=[Event.parse("escape:2@2.5")]
    )
    hours = [herd.frames(3600) for _ in range(4)]
    (fence := tmp_path / "fence.json").write_text(json.dumps(herd.paddock()))
    (capture := tmp_path / "herd.frames").write_bytes(b"".join(hours))
    shared = f'alerts.fences = "{fence}"\n'

    def of_animals(leaf):
        return payloads(
            [each for each in farm.messages if each["topic"].startswith("herdgate/hill/animal/")], leaf
        )

    def fed(feeder):
        return payloads(
            [each for each in farm.messages if f"/gateway/{feeder}/" in each["topic"]], "activity"
        )

    with (
        Subscriber(broker) as farm,
        Gateway(tmp_path, broker, shared + 'role = "hub"\nhub.wait_s = 5', None, name="hub") as hub,
        Gateway(tmp_path, broker, shared + 'role = "feeder"', name="barn") as barn,
        Gateway(tmp_path, broker, shared + 'role = "feeder"', name="field") as field,
    ):
        wait_for(lambda: len(payloads(farm.messages, "health")) >= 3)
        hub.settle()
        hub.stop()
        barn.write(hours[0] + hours[1])  # the herd walks out to the field; in the second hour both hear it
        field.write(hours[1])
        wait_for(lambda: len(fed("barn")) >= 21 and len(fed("field")) >= 9)
        hub.start().settle()
        hub.kill()
        hub.start()
        wait_for(lambda: len({each["id"] for each in of_animals("activity")}) >= 21)
        for feeder in (field, barn):
            feeder.write(hours[2] + hours[3] * (feeder is field))
        wait_for(lambda: len({each["id"] for each in of_animals("activity")}) >= 45)
        wait_for(lambda: of_animals("alert"))
        hub.settle()
    names = ("id", "activity", "coverage")
    alone = [each for each in payloads(replay(capture), "activity") if each["time"] < "2026-06-01T03:45"]
    together = {
        (each["id"].replace("hill", "farm"), *(each[name] for name in names[1:]))
        for each in of_animals("activity")
    }
    assert together == {tuple(each[name] for name in names) for each in alone}
    assert [(each["animal"], each["kind"]) for each in of_animals("alert")] == [("2", "geofence")]


def test_a_backlog_from_feeders_with_different_models_loses_no_interval():
    hub, published = Agent(role="hub"), []
    for nth in range(6):
        feeder, model = [("barn", "a"), ("field", "a"), ("barn", "a"), ("lane", "b")][nth % 4]
        totals = {"animal": "1", "gateway": feeder, "model": model, "time": iso_time(START + 900 * nth)}
        totals |= {"interval_s": 900, "coverage": 1, "activity": nth}
        hub.role.receive(
            f"herdgate/hill/gateway/{feeder}/animal/1/activity", json.dumps(totals).encode(), START
        )
    for second in range(100, 105):
        published += hub.turn(START + second)
    assert [each.payload.activity for each in published if each.leaf == "activity"] == [*range(6)]


def test_a_feeder_is_offline_while_its_bridge_is_down():
    config = Config("hill", "hub", role="hub")
    hub, heard = configured_plugins(config, load_pipeline(config))[0], []
    hub._copies.feeder_is = lambda _feeder, online, _now: heard.append(online)
    for leaf, payload in (
        ("bridge", b"0"),
        ("status", b'{"gateway": "far field", "status": "online"}'),
        ("bridge", b"1"),
        ("status", b'{"gateway": "far field", "status": "offline"}'),
        ("bridge", b"1"),
    ):
        hub.receive(f"herdgate/hill/gateway/far%20field/{leaf}", payload, START)
    assert heard == [False, False, True, False, False]


def test_invented_numbers_do_not_keep_a_new_cow_from_being_held():
    offers = Offers()
    for number in range(10):
        copy = Copy("barn", None, {"coverage": 1, "interval_s": 900})
        offers.copies.offer(str(number), "imu", START, copy, False, START)
    assert len(offers.winners(100)) == 10
    assert offers.offer(1, 0.5, 1800)
