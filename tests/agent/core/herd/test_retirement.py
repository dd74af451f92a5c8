"""A collar is heard under its number, and is then fitted to a cow."""

import time
from dataclasses import replace

import pytest

from herdgate.commands.watch_view import WatchView, _take
from herdgate.config import Config
from herdgate.core.herd.collars import Wearing
from herdgate.core.herd.records import Record
from herdgate.core.herd.register import Animal, Register
from herdgate.plugins.home_assistant.discovery import Discovery
from herdgate.plugins.retired_topics import RetiredTopics
from herdgate.store.records import RecordStore, Withdrawal
from herdgate_bridge.readings import Provenance
from support.broker import Broker, Subscriber, retained_by, wait_for
from support.collar import low_battery, readings
from support.gateway import Gateway
from support.totals import DAY, HOUR, START, feed, gateway, herd_totals, raised, said


class Farm:
    """A pipeline with its plugins, and what a broker would retain of them."""

    def __init__(self):
        self.now, self.retained = START, {}
        self.start()

    def start(self, snapshot=None):
        self.pipeline = gateway(snapshot)
        config = Config("hill", "barn", home_assistant=True)
        self.plugins = [RetiredTopics(self.pipeline), Discovery(config, self.pipeline)]

    def publish(self, messages):
        for plugin in self.plugins:
            messages = plugin.observe(messages, self.now)
        self.retained |= {each.topic: each for each in messages if each.retain}
        return messages

    def hear(self, minutes, collars="1", battery_mv=3900):
        messages = []
        for _ in range(minutes):
            self.now += 60
            batch = [readings("status", [self.now], each, battery_mv=battery_mv) for each in collars]
            batch += [readings("fix", [self.now], each, lat=47, lon=8) for each in collars]
            messages += self.publish(self.pipeline.feed(batch, self.now))
        return messages

    def fit(self, animal="Rösli", in_s=0):
        self.pipeline.use_records([Record(time=self.now + in_s, event="collar", animal=animal, value="1")])

    def shown(self):
        """The animals on the broker, who must be the same as in Home Assistant."""
        kept = [each for each in self.retained.values() if each.payload]
        devices = {each.payload["device"]["name"] for each in kept if each.leaf == "config"}
        animals = {each.animal for each in kept if each.animal}
        assert devices - {"barn gateway"} == animals
        return animals


@pytest.fixture
def farm():
    farm = Farm()
    assert raised(farm.hear(20, battery_mv=3000)) == [("1", "low_battery")]
    assert farm.shown() == {"1"}
    return farm


@pytest.mark.parametrize("how", ["record", "back-dated", "register"])
def test_a_fitted_number_is_gone_and_stays_gone(farm, how):
    def fit():
        if how == "register":
            worn = Wearing(-float("inf"), float("inf"), "1", "Rösli")
            farm.pipeline.use_register(Register({"Rösli": Animal()}, [worn]), None)
        else:
            farm.fit(in_s=-DAY * (how == "back-dated"))

    fit()
    assert [each["status"] for each in said(farm.hear(120), "alert")] == ["cleared"]
    assert farm.shown() == {"Rösli"}
    farm.start(farm.pipeline.snapshot())
    fit()
    again = farm.publish(farm.pipeline.standing_messages() + farm.pipeline.latest_messages()) + farm.hear(2)
    assert [each for each in again if each.animal == "1" and each.payload] == []
    assert farm.shown() == {"Rösli"}


def test_a_future_fitting_waits_for_its_time(farm):
    farm.fit(in_s=HOUR)
    farm.hear(59)
    assert farm.shown() == {"1"}
    farm.hear(2)
    assert farm.shown() == {"Rösli"}


def test_a_total_from_before_the_fitting_is_published_and_not_retained(farm):
    farm.fit()
    farm.hear(2)
    late = readings("totals", [START], "1", interval_s=900, activity=50)
    messages = farm.publish(farm.pipeline.feed([late], farm.now))
    assert [each.payload.activity for each in messages if each.leaf == "activity" and each.payload] == [50]
    assert farm.shown() == {"Rösli"}


def test_an_undone_fitting_brings_the_number_back_and_leaves_no_cow_and_no_alert(farm):
    farm.fit("Rösil")
    farm.hear(120)
    farm.pipeline.use_records([])
    assert raised(farm.hear(2, "")) == []
    assert farm.shown() == {"1"}
    assert raised(farm.hear(120)) == []
    farm.fit("Rösil")
    farm.hear(1, "")
    assert farm.shown() == {"Rösil"}


def test_a_cow_who_was_named_after_her_collar_keeps_her_alert_through_an_undo(farm):
    farm.fit("1")
    messages = farm.hear(2, "")
    farm.pipeline.use_records([])
    assert said(messages + farm.hear(2, ""), "alert") == []
    assert farm.shown() == {"1"}


def test_what_was_learned_under_a_number_outlasts_a_mistaken_fitting():
    pipeline, now = gateway(), START + 7 * DAY
    feed(pipeline, herd_totals(days=7))
    learned = pipeline.usuals(now)["tag"].animals["1"]
    pipeline.use_records([Record(time=START, event="collar", animal="Rösli", value="1")])
    pipeline.feed([], now)
    assert pipeline.retired(now) == {"1"}
    pipeline.use_records([])
    pipeline.feed([], now)
    assert (pipeline.retired(now), pipeline.usuals(now)["tag"].animals["1"]) == (set(), learned)


def test_a_collar_that_is_taken_off_comes_back_only_when_it_is_heard(farm):
    farm.fit()
    farm.hear(5)
    off = Record(time=farm.now, event="collar", animal="Rösli")
    farm.pipeline.use_records([*farm.pipeline.book.records, off])
    farm.hear(5, "")
    assert farm.shown() == {"Rösli"}
    farm.hear(1)
    assert farm.shown() == {"Rösli", "1"}


@pytest.mark.parametrize("known_by", ["book", "table"])
def test_a_cow_who_is_named_like_a_collar_is_not_retired(farm, known_by):
    farm.fit()
    if known_by == "book":
        hers = Record(time=START, event="collar", animal="1", value="2")
        farm.pipeline.use_records([*farm.pipeline.book.records, hers])
    else:
        hers = readings("totals", [START], "1", interval_s=900, activity=50)
        farm.publish(farm.pipeline.feed([replace(hers, provenance=Provenance(names="animals"))], farm.now))
    farm.hear(5)
    assert farm.shown() == {"1", "Rösli"}


def test_a_running_watch_drops_an_animal_whose_topics_are_cleared():
    view, topic = WatchView("hill"), "herdgate/hill/animal/collar%201/position"
    _take(view, topic, b'{"animal": "collar 1", "time": "2026-06-01T00:00:00Z", "paddock": "Top"}')
    assert view.render(40).renderables[0].row_count == 1
    _take(view, topic, b"")
    assert view.render(40).renderables[0].row_count == 0


def test_a_real_broker_forgets_the_number_even_after_a_power_cut(tmp_path):
    def animals():
        return {topic.split("/")[3] for topic in retained_by(broker) if "/animal/" in topic}

    def devices():
        with Subscriber(broker, "homeassistant/#") as late:
            late.client.publish("homeassistant/marker", qos=1)
            wait_for(lambda: any(each["topic"] == "homeassistant/marker" for each in late.messages))
        return {each["payload"]["device"]["name"] for each in late.messages if each["retained"]}

    with Broker(tmp_path / "broker") as broker, Gateway(tmp_path, broker, "home_assistant = true") as barn:
        barn.write(low_battery(1))
        wait_for(lambda: animals() == {"1"} and "1" in devices())
        broker.save()
        book = RecordStore(barn.state_dir)
        (fitting,) = book.add([Record(time=time.time() - HOUR, event="collar", animal="Rösli", value="1")])
        wait_for(lambda: not animals() and devices() == {"barn gateway"})
        barn.stop()
        broker.kill()
        broker.start()
        assert animals() == {"1"}
        barn.start()
        wait_for(lambda: not animals() and devices() == {"barn gateway"})
        book.withdraw(fitting.number, Withdrawal("page", time.time()))
        wait_for(lambda: animals() == {"1"} and "1" in devices())
