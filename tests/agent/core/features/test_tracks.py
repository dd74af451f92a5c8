import csv
from datetime import UTC, datetime

import numpy as np
import pytest

from support.collar import METER_DEG, T0, leaf, readings, through


def track(times, east_m, north_m, lat=47.0, lon=8.0):
    lons = lon + np.asarray(east_m) * METER_DEG / np.cos(np.radians(lat))
    return readings(
        "fix", T0 + times, lat=lat + np.asarray(north_m) * METER_DEG, lon=(lons + 180) % 360 - 180
    )


def distance_m(fixes):
    return sum(total["distance_m"] for total in leaf(through(fixes), "activity"))


@pytest.mark.parametrize("period_s", [0.2, 1, 20, 60, 600])
def test_a_receiver_that_stands_still_walks_next_to_nothing(period_s):
    times = np.arange(0, 4 * 3600, period_s)
    assert distance_m(track(times, *np.random.default_rng(1).normal(0, 4, (2, len(times))))) < 40


def test_real_collars_that_lie_still_walk_next_to_nothing(data):
    with (data / "lotek/gps/80334.csv").open() as file:
        rows = [row for row in csv.reader(file) if row and row[0].startswith(("3/17/2022", "3/18/2022"))]
    rows = [row for row in rows if float(row[1])]
    times = [
        datetime.strptime(row[0], "%m/%d/%Y %I:%M:%S %p").replace(tzinfo=UTC).timestamp() for row in rows
    ]
    lat, lon, hdop = np.array([(row[1], row[2], row[6]) for row in rows], float).T
    naive_m = np.hypot(np.diff(lat), np.diff(lon) * 0.78).sum() / METER_DEG
    assert len(rows) > 150
    assert distance_m(readings("fix", times, lat=lat, lon=lon, hdop=hdop)) < 0.15 * naive_m


@pytest.mark.parametrize(("lat", "lon"), [(47, 8), (-16, 179.99), (80, -20)])
@pytest.mark.parametrize("period_s", [1, 60, 600])
def test_a_walk_is_measured_anywhere(lat, lon, period_s):
    times = np.arange(0, 3601, period_s)
    assert distance_m(track(times, times, 0 * times, lat, lon)) == pytest.approx(3600, rel=0.02)


def test_an_impossible_jump_is_dropped():
    times = np.arange(0, 600, 20)
    messages = through(track(times, 5000 * (times == 200), 0 * times))
    assert {fix["longitude"] for fix in leaf(messages, "position")} == {8}
    assert leaf(messages, "activity")[0]["distance_m"] == 0


def test_a_move_that_lasts_is_believed_but_not_walked():
    times = np.arange(0, 600, 20)
    messages = through(track(times, 0 * times, 5000 * (times >= 200)))
    assert leaf(messages, "position")[-1]["latitude"] == pytest.approx(47 + 5000 * METER_DEG)
    assert leaf(messages, "activity")[0]["distance_m"] == 0


def test_a_long_gap_is_not_bridged():
    times = np.r_[0:600:20, 3000:3600:20]
    assert distance_m(track(times, 500 * (times > 1000), 0 * times)) == 0
