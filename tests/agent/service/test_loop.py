"""The service in this process, where a test can hold its clock."""

import threading
from contextlib import ExitStack, contextmanager

import pytest

from herdgate.files.config_file import load_config
from herdgate.plugins.configured import configured_plugins
from herdgate.service.clock import GatewayClock
from herdgate.service.loop import Service
from herdgate.simulation import Event, Simulator
from herdgate.store import database
from herdgate.store.history import read_history
from herdgate_bridge.wire.frames import GNSS, encode_frame
from support.broker import Subscriber, wait_for
from support.collar import imu_frame, rmc
from support.command import payloads
from support.disk import files_of_at_most
from support.gateway import Gateway

TRUE = 1_800_000_000
DAY_S = 86400


class Barn:
    def __init__(self, gateway, subscriber):
        self.gateway, self.subscriber = gateway, subscriber
        self.uptime_s = self.error_s = 0
        self.synchronized = True
        self._between_turns = threading.Lock()

    @contextmanager
    def running(self):
        clock = GatewayClock(
            lambda: TRUE + self.uptime_s + self.error_s, lambda: self.uptime_s, lambda: self.synchronized
        )
        self.service = Service(load_config(self.gateway.config), configured_plugins, clock=clock, turn_s=0.02)
        turn = self.service._turn

        def turn_with_the_clock_still():
            with self._between_turns:
                turn()

        self.service._turn = turn_with_the_clock_still
        thread = threading.Thread(target=self.service.run)
        thread.start()
        try:
            wait_for(lambda: self.heard("status")[-1]["status"] == "online")
            yield
        finally:
            self.service.stop()
            thread.join()
        wait_for(lambda: self.heard("status")[-1]["status"] == "offline")

    def send(self, data, seconds, error_s=None):
        """These bytes arrive once so many seconds have passed, and the system's clock has this error."""
        with self._between_turns:
            self.uptime_s += seconds
            self.error_s = self.error_s if error_s is None else error_s
        (link,) = self.service._intake.links.values()
        total = link.received + len(data)
        self.gateway.write(data)
        wait_for(lambda: link.received == total and not link.waiting)

    def heard(self, leaf):
        return payloads(self.subscriber.messages, leaf)


@pytest.fixture
def barn(tmp_path, broker):
    with Subscriber(broker) as subscriber:
        yield Barn(Gateway(tmp_path, broker), subscriber)


def herd(**options):
    return Simulator(3, start=TRUE, rate_hz=10, axes=3, fix_period_s=10, **options)


@pytest.mark.parametrize("jump_s", [-DAY_S, DAY_S])
def test_a_clock_jump_is_not_silence_and_does_not_hide_it(barn, jump_s):
    simulator = herd(events=[Event.parse("silent:2@0.25")])
    with barn.running():
        for minute in range(0, 55, 5):
            barn.send(simulator.frames(300), 300, error_s=jump_s * (minute >= 20))
            if minute == 35:
                assert barn.heard("alert") == []
    assert [(each.get("animal"), each["fault"]) for each in barn.heard("alert")] == [("2", "silent")]
    assert [each["coverage"] for each in barn.heard("1/activity")] == [1, 1, 1]


def test_the_gateways_own_downtime_is_not_silence_and_an_open_alert_stays_one(barn):
    with barn.running():
        simulator = herd(events=[Event.parse("battery:1@0")])
        for _ in range(12):
            barn.send(simulator.frames(300), 300)
    assert [each["fault"] for each in barn.heard("alert")] == ["low_battery"]
    barn.uptime_s += DAY_S
    with barn.running():
        simulator = Simulator(
            3, start=TRUE + barn.uptime_s, rate_hz=10, axes=3, events=[Event.parse("battery:1@0")]
        )
        for _ in range(12):
            barn.send(simulator.frames(300), 300)
    assert len(barn.heard("alert")) == 1


def test_a_collar_without_utc_is_timed_by_gnss_on_a_gateway_that_booted_in_the_past(barn):
    barn.synchronized, barn.error_s = False, -30 * DAY_S
    with barn.running():
        for second in range(0, 200, 10):
            fix = encode_frame(GNSS, 1, 1000 * (second + 10), rmc(TRUE + second + 10), utc=False)
            samples = [imu_frame(2, second + each, utc=False) for each in range(10)]
            barn.send(b"".join(samples) + fix, 10)
    assert barn.heard("health")[-1]["clock"] == "gnss"
    assert barn.heard("2/state")[-1]["time"].startswith("2027-01-15T08:0")


def test_a_stop_saves_what_a_disk_that_was_full_at_the_start_now_has_room_for(barn, monkeypatch):
    monkeypatch.setattr(database, "RETRY_FACTOR", 1e9)
    with ExitStack() as stack:
        with files_of_at_most(3000):
            stack.enter_context(barn.running())
        barn.send(herd().frames(1000), 1000)
    with read_history(load_config(barn.gateway.config)) as history:
        assert sum(map(len, history.totals())) == 3


def test_doctor_gets_a_fresh_health_when_it_asks(barn):
    with barn.running():
        wait_for(lambda: barn.heard("health"))
        barn.send(herd().frames(10), 10)
        barn.subscriber.client.publish("herdgate/hill/gateway/barn/doctor", "")
        wait_for(lambda: barn.heard("health")[-1]["animals"] == 3, 50)


def test_a_broker_that_has_forgotten_everything_is_told_the_standing_topics_again(barn, broker):
    with barn.running():
        barn.send(herd(events=[Event.parse("battery:1@0")]).frames(3600), 60)
        wait_for(lambda: any(each["count"] for each in barn.heard("1/alerts")))
        broker.kill()
        broker.start()
        with Subscriber(broker) as late:
            assert wait_for(lambda: payloads(late.messages, "1/alerts"))[-1]["count"] == 1
