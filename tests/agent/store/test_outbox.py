import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdgate.config import Config, StoreSettings
from herdgate.core.features.tracks import FIX_PERIOD_S
from herdgate.files.load import load_pipeline
from herdgate.messages import Topics
from herdgate.simulation import Simulator
from herdgate.store import outbox
from herdgate.store.store import Store
from herdgate_bridge.wire.frames import FrameDecoder
from herdgate_bridge.wire.source import Source
from support import messages

TOPICS = Topics("hill", "barn")


def opened(folder, **settings):
    return Store(Config(state_dir=folder, store=StoreSettings(**settings)))


def message(leaf, time, animal="daisy"):
    return messages.message(animal, leaf, time, {"n": time, "kind": "heat", "status": "raised"})


def drained(store):
    """The leaf, number and retain flag of each message, as a broker that takes everything would get them."""
    sent = []
    while queued := store.outbox.next():
        sent.append((queued.topic.split("/")[-1], json.loads(queued.payload)["n"], queued.retain))
        store.outbox.settle(queued)
    assert len(store.outbox) == 0
    return sent


def fill_disk(store, pages):
    with store.state.transaction() as connection:
        connection.execute(f"PRAGMA max_page_count = {pages}")


def test_a_message_that_is_acknowledged_in_time_never_touches_the_disk(tmp_path):
    with opened(tmp_path) as store:
        before = (tmp_path / "state.db-wal").read_bytes()
        store.add([message("state", 1), message("state", 2)])
        assert drained(store) == [("state", 1, True), ("state", 2, True)]
        store.spool(everything=True)
        assert (tmp_path / "state.db-wal").read_bytes() == before


def test_one_that_is_not_is_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "GRACE_S", 0)
    with opened(tmp_path) as store:
        store.add([message("movement", 1)])
        assert store.outbox.next()
        store.add([message("movement", 2)])
        store.spool()
    with opened(tmp_path) as store:
        assert drained(store) == [("movement", 1, False), ("movement", 2, False)]
    with opened(tmp_path) as store:
        assert drained(store) == []


def test_a_fresh_alert_overtakes_the_backlog(tmp_path):
    with opened(tmp_path) as store:
        store.add([message("state", n) for n in range(5000)] + [message("activity", 0), message("alerts", 0)])
        store.spool(everything=True)
        assert store.add([message("alert", 9)])
        assert [leaf for leaf, _, _ in drained(store)[:4]] == ["alert", "alerts", "activity", "state"]


def test_past_the_budget_the_oldest_routine_messages_go_and_are_counted(tmp_path):
    with opened(tmp_path, outbox_mb=0.03) as store:
        store.add([message("alert", 0), message("activity", 0), message("position", 0, "quiet")])
        for start in range(1, 8000, 40):
            store.add([message("state", n) for n in range(start, start + 40)])
            store.spool(everything=True)
            assert store.outbox.stored_mb <= 0.03
        sent, dropped = drained(store), store.outbox.counts["dropped_routine_messages"]
    assert [each[:2] for each in sent[:3]] == [("alert", 0), ("activity", 0), ("position", 0)]
    assert dropped > 4000
    assert [n for _, n, _ in sent[3:]] == list(range(dropped + 1, 8001))


@pytest.mark.parametrize("rate_hz", [10, 0], ids=["imu", "gnss alone"])
def test_the_default_budget_holds_a_week_for_200_collars(tmp_path, rate_hz):
    simulator = Simulator(200, rate_hz=rate_hz, axes=3, fix_period_s=10)
    pipeline, decoder = load_pipeline(Config()), FrameDecoder(Source("port"), FIX_PERIOD_S)

    def messages(seconds):
        return pipeline.feed(decoder.feed(simulator.frames(seconds), simulator.time), simulator.time)

    messages(690 if rate_hz else 1590)
    with opened(tmp_path) as store:
        for _ in range(120):  # past the end of an interval
            store.add(messages(2))
            store.spool(everything=True)
        counted_mb = store.outbox.stored_mb
    assert (tmp_path / "state.db").stat().st_size / 1e6 < counted_mb + 0.03
    assert 0 < counted_mb * 7 * 86400 / 240 < StoreSettings().outbox_mb


def test_alerts_go_last(tmp_path):
    with opened(tmp_path, outbox_mb=0.01) as store:
        for n in range(200):
            store.add([message(leaf, n) for leaf in ("state", "activity", "alert")])
            counts, before = store.outbox.counts, store.outbox.counts["dropped_alerts"]
            store.spool(everything=True)
            if counts["dropped_alerts"] > before:
                assert counts["dropped_routine_messages"] == counts["dropped_totals"] == n
        assert counts["dropped_alerts"]
        assert drained(store)[-3:] == [("alert", 199, False), ("activity", 199, True), ("state", 199, True)]


def test_on_a_full_disk_messages_wait_in_bounded_memory_until_there_is_room(tmp_path, monkeypatch):
    monkeypatch.setattr(outbox, "MAX_IN_MEMORY", 4000)
    with opened(tmp_path) as store:
        fill_disk(store, 1)
        for start in range(0, 20_000, 2000):
            store.add([message("movement", n) for n in range(start, start + 2000)])
            store.spool(everything=True)
            assert len(store.outbox) <= 4000
        assert "full" in store.failure
        fill_disk(store, 10_000)
        store.spool(everything=True)
        assert store.failure is None
        dropped = store.outbox.counts["dropped_routine_messages"]
    with opened(tmp_path) as store:
        assert [n for _, n, _ in drained(store)] == list(range(dropped, 20_000))


def test_damage_that_is_found_while_draining_stops_nothing(tmp_path):
    with opened(tmp_path) as store:
        store.add([message("movement", 1)])
        store.spool(everything=True)
        with store.state.transaction() as connection:
            connection.execute("UPDATE outbox SET parcels = substr(parcels, 1, 20)")
        store.add([message("movement", 2)])
        assert drained(store) == [("movement", 2, False)]
        assert store.outbox.counts["dropped_routine_messages"] == 1
        assert "set aside" in store.state.troubles[0]


@given(
    st.lists(
        st.sampled_from(["add", "add", "send", "send", "ack", "ack", "store", "cut", "crash"]), min_size=40
    )
)
def test_whatever_happens_all_that_was_stored_arrives_in_order_and_retained_never_goes_back(steps):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setattr(outbox, "PAGE", 3)
        store = opened(Path(folder))
        made, owed, unstored, in_flight, received, retained = 0, set(), set(), [], [], [0]
        for step in steps + ["send", "ack"] * 2 * len(steps):
            if step == "add":
                made += 2
                store.add([message("state", made - 1), message("state", made)])
                unstored |= {made - 1, made}
            elif step == "send" and (queued := store.outbox.next()):
                in_flight.append(queued)
                received.append(json.loads(queued.payload)["n"])
                retained += received[-1:] * queued.retain
            elif step == "ack" and in_flight:
                store.outbox.settle(in_flight.pop(0))
            elif step == "store":
                store.spool(everything=True)
                owed |= unstored
            elif step == "cut":
                store.outbox.rewind()
                in_flight = []
            elif step == "crash":
                store.__exit__(None, None, None)
                store, in_flight, unstored = opened(Path(folder)), [], set()
        store.__exit__(None, None, None)
    assert owed | unstored <= set(received)
    assert list(dict.fromkeys(received)) == sorted(set(received))
    assert retained == sorted(retained)
    assert retained[-1] >= max(owed | unstored, default=0)


@pytest.mark.parametrize("stored_first", [True, False])
def test_an_unanswered_alert_holds_up_no_later_one_and_outlasts_a_restart(tmp_path, stored_first):
    with opened(tmp_path) as store:
        for number in range(3):
            store.add([message("alert", number, f"cow {number}")])
            if stored_first:
                store.spool(everything=True)
            queued = store.outbox.next()
            assert json.loads(queued.payload)["n"] == number
            if number:
                assert store.outbox.settle(queued)
            store.spool(everything=True)
        assert len(store.outbox) == 1
    with opened(tmp_path) as store:
        assert drained(store)[0] == ("alert", 0, False)
