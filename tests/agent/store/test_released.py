"""What the first release stored opens whole. tests/released/README.md says what is in each file."""

import csv
import io
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from herdgate.files.bundle_file import load_bundle
from herdgate.simulation import Simulator
from herdgate_bridge.wire.frames import encode_frame
from support.broker import Subscriber, wait_for
from support.clock import clock_at
from support.command import herdgate, payloads, replay
from support.gateway import Gateway
from support.payloads import TOTALS_FRAME, frame, payload, receive
from support.totals import DAY, HOUR, gateway, said

RELEASED = Path(__file__).parents[2] / "released"
END = 1_798_916_400  # of the last totals, 2027-01-02T19:00Z
HEAT = "heat/2027-01-02T08:00:00Z"
SETTINGS = f'timezone = "UTC"\nhome_assistant = true\n[models]\ntrusted_keys = ["{RELEASED / "farm.pub"}"]'


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text())))


def hour_of_totals(start):
    """The frames of eight cows who are as they usually were."""
    usual = bytearray(payload(start, 80 * (1 + 0.6 * np.sin(2 * np.pi * start / HOUR / 12)), interval_min=60))
    usual[7:11] = 83, 80, 87, 0  # grazing, ruminating, resting and walking
    return b"".join(
        encode_frame(TOTALS_FRAME, cow, 1000 * (start + HOUR), bytes(usual)) for cow in range(1, 9)
    )


def assert_same_totals(rows, released):
    ours = {(row["time"], row["animal"]): row for row in rows}
    for theirs in released:
        row = ours[theirs["time"], theirs["animal"]]
        assert {name: row[name] for name in theirs} == theirs


def test_a_state_folder_carries_on_under_the_service(tmp_path, broker):
    service = Gateway(tmp_path, broker, SETTINGS, env=clock_at(END + 5 * HOUR, tmp_path))
    shutil.copytree(RELEASED / "state", service.state_dir)
    with Subscriber(broker, "#") as seen, service:
        wait_for(lambda: len(payloads(seen.messages, "activity")) >= 16)
        wait_for(lambda: all(payloads(seen.messages, f"{cow}/alerts") for cow in range(1, 9)))
        standing = {cow: payloads(seen.messages, f"{cow}/alerts")[-1] for cow in range(1, 9)}
        for start in range(END - HOUR, END + 5 * HOUR, HOUR):  # the first is a repeat
            service.write(hour_of_totals(start))
        wait_for(lambda: len(payloads(seen.messages, "daily")) >= 8)
        wait_for(lambda: len(payloads(seen.messages, "4/alert")) >= 2)

    assert "set aside" not in service.log
    assert [(each["episode"], each["verdict"]) for each in standing[1]["open"]] == [(HEAT, True)]
    assert standing[2]["paused"]
    assert standing[3]["snoozed_until"].startswith("2027-01-04T19:45")
    assert standing[5]["rules"]["heat"]["status"] == standing[5]["rules"]["health"]["status"] == "active"
    assert payloads(seen.messages, "model")[-1]["model"] == "walking-10af0d23"
    assert len({each["device"]["name"] for each in payloads(seen.messages, "config")}) == 9

    alerts = [
        (each.get("animal"), each["fault"], each["status"]) for each in payloads(seen.messages, "alert")
    ]
    assert alerts == [("4", "low_battery", "raised"), ("4", "low_battery", "cleared")]
    intervals = {each["id"]: each for each in payloads(seen.messages, "activity")}.values()
    assert len(intervals) == 8 * (2 + 5)
    assert all(each["level"] for each in intervals)
    assert {(each["date"], each["coverage"]) for each in payloads(seen.messages, "daily")} == {
        ("2027-01-02", 1)
    }

    herdgate("export", "--config", service.config, "--out", tmp_path / "export")
    totals = rows_of(tmp_path / "export" / "totals.csv")
    assert len(totals) == 8 * (7 * 24 + 5)
    assert_same_totals(totals, rows_of(RELEASED / "export" / "totals.csv"))
    heat, battery = rows_of(tmp_path / "export" / "alerts.csv")
    assert heat == rows_of(RELEASED / "export" / "alerts.csv")[0]
    assert battery["cleared"]


def test_an_export_is_restored(tmp_path):
    config, environment = tmp_path / "herdgate.toml", os.environ | clock_at(END + HOUR, tmp_path)
    config.write_text('timezone = "UTC"\nstate_dir = "state"')
    done = herdgate("restore", RELEASED / "export", "--config", config, env=environment)
    assert "8 animals from 1344 intervals" in done.stdout
    herdgate("export", "--config", config, "--out", tmp_path / "again")
    assert_same_totals(
        rows_of(tmp_path / "again" / "totals.csv"), rows_of(RELEASED / "export" / "totals.csv")
    )
    assert rows_of(tmp_path / "again" / "alerts.csv") == rows_of(RELEASED / "export" / "alerts.csv")


def test_a_capture_replays_to_the_totals_that_the_release_stored():
    totals = payloads(replay(RELEASED / "barn.capture"), "activity")
    stored = rows_of(RELEASED / "export" / "totals.csv")
    assert {(each["time"], each["animal"]): each["activity"] for each in totals} == {
        (row["time"], row["animal"]): pytest.approx(float(row["activity"])) for row in stored
    }


def test_saved_fits_give_an_index_from_the_first_interval():
    pipeline = gateway(activity={"fit": str(RELEASED / "fits.json")})
    frames = [
        frame(cow, END + DAY, activity, interval_min=60) for cow, activity in enumerate([20, 80, 200], 1)
    ]
    messages = receive(pipeline, frames, END + DAY + HOUR)
    assert [each["level"] for each in said(messages, "activity")] == ["idle", "normal", "active"]


def test_a_bundle_passes_its_own_samples_and_classifies():
    path = RELEASED / "simulated.bundle"
    simulator = Simulator(6, rate_hz=10, axes=3, fix_period_s=0)
    messages = receive(gateway(models={"bundle": str(path)}), [simulator.frames(120)], simulator.time)
    states = said(messages, "state")
    assert {each["model"] for each in states} == {load_bundle(path).id}
    assert {each["animal"] for each in states if each["behavior"]} == set("123456")
