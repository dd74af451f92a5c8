"""What the saved state has lost is learned again from the history."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from msgspec import msgpack

from herdgate.config import Config
from herdgate.core.snapshot import pack, unpack
from herdgate.files.config_file import load_config
from herdgate.store.relearn import RELEARNED_DAYS, relearn_if_needed
from herdgate.store.store import Store
from support.broker import Subscriber, wait_for
from support.command import payloads
from support.gateway import Gateway
from support.history import read, totals_row
from support.messages import message
from support.payloads import frame
from support.totals import DAY, HOUR, START, feed, gateway, heat, herd_totals, raised

TOTALS = heat(herd_totals(days=9, interval_s=HOUR), 1, start_h=175)
CUT = START + 7 * DAY


def learn_a_week(store):
    feed(pipeline := gateway(), TOTALS.take(TOTALS.time < CUT))
    store.add_history(pipeline.take_history())
    store.checkpoint(snapshot := pipeline.snapshot(), CUT)
    return snapshot


def raised_afterwards(pipeline):
    return raised(feed(pipeline, TOTALS.take(TOTALS.time >= CUT)))


def with_another_shape(snapshot):
    """As if the release before had kept an axis more in each of the baselines' columns."""
    layouts = msgpack.decode(snapshot["layouts"])
    for name in (name for name in layouts if name.startswith("scores.")):
        layouts[name]["axes"].append(1)
        layouts[name]["blank"] = pack(unpack(layouts[name]["blank"])[..., np.newaxis])
        snapshot[f"column/{name}"] = pack(unpack(snapshot[f"column/{name}"])[..., np.newaxis])
    return snapshot | {"layouts": msgpack.encode(layouts)}


def test_baselines_that_no_longer_fit_are_relearned_and_others_are_left_alone(tmp_path, caplog):
    with Store(Config(state_dir=tmp_path)) as store:
        snapshot = learn_a_week(store)
        days = read(store.history.days())
        relearn_if_needed(store.history, gateway(snapshot), CUT, had_state=True)
        assert not caplog.text
        snapshot = with_another_shape(snapshot)
        assert raised_afterwards(gateway(snapshot)) == []
        relearn_if_needed(store.history, pipeline := gateway(snapshot), CUT, had_state=True)
        assert "Relearning from the last 7 days" in caplog.text and "scores.tag" in caplog.text
        assert raised_afterwards(pipeline) == [("1", "heat")]
        assert read(store.history.days()) == days


@pytest.mark.parametrize("now", [START + 100 * DAY, START + 900 * DAY, 0])
def test_only_the_last_weeks_are_read_whatever_the_clock_says(tmp_path, now):
    with Store(Config(state_dir=tmp_path)) as store:
        store.history.add_past(totals_row(START + day * DAY, f"cow {day}", activity=1) for day in range(100))
        if now:
            store.history.add_past([totals_row(START + 9000 * DAY, "wrong clock", activity=1)])
        relearn_if_needed(store.history, pipeline := gateway(), now, had_state=False)
    assert pipeline.herd.names == [f"cow {day}" for day in range(100 - RELEARNED_DAYS, 100)]


def test_a_stranger_who_is_known_only_from_the_history_gives_way_and_an_animal_does_not(tmp_path):
    with Store(Config(state_dir=tmp_path)) as store:
        store.history.add_past(totals_row(START + 900 * n, "daisy", activity=1) for n in range(2))
        store.history.add_past([totals_row(START, "noise", activity=1)])
        relearn_if_needed(store.history, pipeline := gateway(max_collars=2), START, had_state=False)
    feed(pipeline, herd_totals(cows=2, days=1))
    assert sorted(pipeline.herd.slots) == ["1", "daisy"]


@pytest.mark.parametrize("loss", ["the file", "the snapshot"])
def test_the_service_says_what_it_has_lost_and_relearns_it(tmp_path, broker, loss):
    register = tmp_path / "herd.csv"
    service = Gateway(tmp_path, broker, f'timezone = "UTC"\nregister = "{register}"\nhome_assistant = true')
    config = load_config(service.config)
    with Store(config) as store:
        store.add([message("daisy", "alert", CUT, {"kind": "heat", "status": "raised"})])
        snapshot = learn_a_week(store)
        if loss == "the snapshot":
            store.save(snapshot | {"layouts": b"not as it was saved"})
    if loss == "the file":
        (service.state_dir / "state.db").unlink()
    register.write_text("name;;\0")  # it is no first start, so a bad file does not keep the gateway down
    with Subscriber(broker) as farm, service:
        (alert,) = wait_for(
            lambda: [each for each in payloads(farm.messages, "barn/alert") if each["fault"] == "storage"]
        )
        assert "state.db" in alert["reason"]
        service.write(frame(1, CUT, 50))
        wait_for(lambda: payloads(farm.messages, "1/activity"))
        assert len(payloads(farm.messages, "daisy/alert")) == (loss == "the snapshot")
    assert "Relearning from the last 7 days" in service.log
    with closing(sqlite3.connect(service.state_dir / "history.db")) as connection:
        assert ("storage",) in connection.execute("SELECT fault FROM episodes").fetchall()
    with Store(config) as store:
        pipeline = gateway(store.load())
    assert ("1", "heat") in raised_afterwards(pipeline)
