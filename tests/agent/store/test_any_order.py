"""Totals in any order and batching, with repeats and restarts, give the same history and days."""

import csv
from dataclasses import replace

import numpy as np
import pytest

from herdgate.config import Config
from herdgate.files.config_file import load_config
from herdgate.files.load import load_pipeline
from herdgate.store.history import read_history
from herdgate.store.store import Store
from herdgate_bridge.readings import Rows
from support.broker import Broker, Subscriber, retained_by, wait_for
from support.command import herdgate, payloads
from support.devices import uplink
from support.gateway import Gateway
from support.history import read
from support.payloads import frame, payload
from support.totals import DAY, HOUR, START, at, herd_totals

CLOCK_CHANGE = 1_792_713_600  # 2026-10-23T00:00Z, two days before Europe's clocks go back


def with_worse_copies(totals, random):
    """Some intervals are only partly observed, and some come a second time with still less of them.

    Each cow has fewer of those than the ledger keeps for a better copy to replace.
    """
    share = 25 * len(totals.collars) / len(totals)
    totals.columns["coverage"] = np.where(random.random(len(totals)) < share, 0.8, 1)
    worse = totals.take(random.random(len(totals)) < share)
    worse.columns |= {name: worse[name] / 2 for name in worse.columns.keys() - {"interval_s"}}
    both = Rows.concat([totals, worse])
    return replace(totals, who=both.who, time=both.time, columns=both.columns)


def stored_after(folder, batches, random=None):
    """With `random`, the gateway stops, crashes or saves after some batches.

    What it had not saved is delivered again after a crash, as a broker or a collar would.
    """
    config, now = Config(state_dir=folder, timezone="Europe/Zurich"), CLOCK_CHANGE + 6 * DAY
    saved = 0
    while saved < len(batches):
        with Store(config) as store:
            pipeline = load_pipeline(config, snapshot=store.load(), keep_history=True)
            for done, batch in enumerate(batches[saved:], saved + 1):
                pipeline.feed([batch], now)
                store.add_history(pipeline.take_history())
                events = ["nothing", "checkpoint", "stop", "crash", "crash between the databases"]
                event = random.choice(events, p=[0.5, 0.3, 0.08, 0.06, 0.06]) if random else "nothing"
                if event in ("checkpoint", "stop") or done == len(batches):
                    everything = event == "stop"
                    assert store.checkpoint(
                        pipeline.snapshot(everything=everything), now, everything=everything
                    )
                    saved = done
                elif event == "crash between the databases":
                    store.checkpoint(store.load(), now)
                if event not in ("nothing", "checkpoint"):
                    break
    with read_history(config) as history:
        # The index is by the fit as it was when the total arrived.
        return [row | {"activity_index": None} for row in read(history.totals())], read(history.days())


@pytest.mark.parametrize("seed", range(8))
def test_the_store_holds_the_same_whatever_the_order_and_the_restarts(tmp_path, seed):
    random, interval_s = np.random.default_rng(seed), [900, HOUR, 2 * HOUR, HOUR][seed % 4]
    totals = herd_totals(cows=3, days=5, interval_s=interval_s, seed=seed, start=CLOCK_CHANGE)
    intervals, totals = len(totals), with_worse_copies(totals, random)
    wanted_totals, wanted_days = stored_after(tmp_path / "in order", [totals])
    assert (len(wanted_totals), len(wanted_days)) == (intervals, 3 * 5)

    order = random.permutation(
        np.r_[np.arange(len(totals)), random.integers(len(totals), size=len(totals) // 2)]
    )
    if seed % 3 == 0:
        order = order[np.argsort(-totals.time[order], kind="stable")]
    cuts = np.sort(random.choice(np.arange(1, len(order)), 30, replace=False))
    found = stored_after(
        tmp_path / "any order", [totals.take(rows) for rows in np.split(order, cuts)], random
    )
    assert found == (wanted_totals, wanted_days)


COLLARS, HOURS = (1, 2), 60
SENT = START + HOURS * HOUR + 60
# Newest first, and each third one again, seven later.
BACKLOG = [hour + late for hour in reversed(range(HOURS)) for late in (0, 7) if hour + late < HOURS]
BACKLOG = [hour for nth, hour in enumerate(BACKLOG) if hour not in BACKLOG[:nth] or hour % 3 == 0]
SETTINGS = 'timezone = "UTC"\n'


def fields(collar, hour):
    return {"activity": 40 + collar + hour % 17, "interval_min": 60, "resting": 50 + hour}


def frames(hours):
    return b"".join(
        frame(collar, START + hour * HOUR, sent=SENT, **fields(collar, hour))
        for hour in hours
        for collar in COLLARS
    )


def through_a_port(folder, broker, hours, wait):
    with Gateway(folder, broker, SETTINGS) as gateway:
        for part in np.array_split(hours, 4):
            gateway.write(frames(part.tolist()))
            gateway.settle(2)
        wait()
    return gateway


def through_uplinks(folder, broker, hours, wait):
    settings = SETTINGS + '[[uplink]]\nformat = "chirpstack"'
    with Subscriber(broker) as network, Gateway(folder, broker, settings, None) as gateway:
        wait_for(lambda: payloads(network.messages, "health"))
        gateway.settle()
        for count, hour in enumerate(hours):
            for collar in COLLARS:
                data = payload(START + hour * HOUR, **fields(collar, hour))
                network.client.publish(
                    *uplink("chirpstack", str(collar), SENT + count, data, f_cnt=count), qos=1
                )
            if count % 20 == 0:
                gateway.settle(2)
        wait()
    return gateway


def through_a_hub(folder, broker, hours, wait):
    with (
        Gateway(folder, broker, SETTINGS + 'role = "hub"\nhub.wait_s = 1', None, name="hub") as hub,
        Gateway(folder, broker, SETTINGS + 'role = "feeder"') as feeder,
    ):
        for part in np.array_split(hours, 4):
            feeder.write(frames(part.tolist()))
            feeder.settle(4)
        wait()
    return hub


def outcome(folder, way, hours):
    """The export, the stored days, the last `daily` of each date, and the time of the retained `activity`."""
    with Broker(folder / "broker") as broker, Subscriber(broker, "herdgate/hill/animal/#") as farm:

        def all_have_come():
            return (
                len({(each["animal"], each["time"]) for each in payloads(farm.messages, "activity")}) == 120
            )

        gateway = way(folder, broker, hours, lambda: wait_for(all_have_come))
        retained = retained_by(broker)
    herdgate("export", "--config", gateway.config, "--out", folder)
    rows = [row | {"activity_index": None} for row in csv.DictReader((folder / "totals.csv").open())]
    with read_history(load_config(gateway.config)) as history:
        days = read(history.days())
    daily = {(each["animal"], each["date"]): each | {"id": None} for each in payloads(farm.messages, "daily")}
    newest = [
        retained[f"herdgate/hill/animal/{collar}/{leaf}"]["time"]
        for collar in COLLARS
        for leaf in ("activity", "daily")
    ]
    return rows, days, daily, newest


@pytest.fixture(scope="module")
def in_order(tmp_path_factory):
    rows, days, daily, newest = found = outcome(
        tmp_path_factory.mktemp("in order"), through_a_port, range(HOURS)
    )
    assert (len(rows), len(days), len(daily), newest) == (120, 4, 4, [at(HOURS - 1), at(24)] * 2)
    return found


@pytest.mark.parametrize("way", [through_a_port, through_uplinks, through_a_hub])
def test_a_backlog_newest_first_with_repeats_ends_as_if_it_had_come_in_order(tmp_path, in_order, way):
    for found, wanted in zip(outcome(tmp_path, way, BACKLOG), in_order, strict=True):
        assert found == wanted
