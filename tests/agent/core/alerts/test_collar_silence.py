import numpy as np
import pytest

from herdgate.core.herd.records import Record
from herdgate_bridge.readings import COLUMNS, Readings
from support.totals import HOUR, START, at, gateway, raised, said


def listen(pipeline, minutes, collars, port="a", every_min=1, battery_mv=3900):
    messages = []
    for now in START + 60.0 * np.arange(*minutes, every_min):
        count = len(collars)
        columns = {"battery_mv": np.full(count, float(battery_mv))}
        status = Readings(
            np.arange(count), np.full(count, now), columns, kind="status", collars=collars, port=port
        )
        messages += pipeline.feed([status] if count else [], now)
    return messages


def test_a_silent_collar_raises_and_clears():
    pipeline = gateway()
    messages = (
        listen(pipeline, (0, 31), "123")
        + listen(pipeline, (31, 90), "12")
        + listen(pipeline, (90, 92), "123")
    )
    assert [(each["animal"], each["status"], each["time"]) for each in said(messages, "alert")] == [
        ("3", "raised", at(1)),
        ("3", "cleared", at(1.5)),
    ]
    assert [each["count"] for each in said(messages, "attention")] == [1, 0]


def test_a_quiet_port_is_one_alert_and_a_collar_that_stays_away_gets_her_own():
    pipeline = gateway()
    messages = listen(pipeline, (0, 10), "1234") + listen(pipeline, (10, 15), "123")
    messages += listen(pipeline, (15, 200), "89", port="b")
    assert raised(messages) == [(None, "port_quiet")]
    assert said(messages, "alert")[0]["subject"] == "a"
    messages = listen(pipeline, (200, 240), "12389")
    assert said(messages, "alert")[0]["status"] == "cleared"
    assert raised(messages) == [("4", "silent")]


def test_a_collar_that_reports_hourly_is_not_silent_between_reports():
    pipeline = gateway()
    assert raised(listen(pipeline, (0, 600), "1", every_min=60)) == []
    assert raised(listen(pipeline, (600, 800), "", every_min=10)) == [("1", "silent")]


def test_a_clock_step_and_invented_collars_are_no_silence():
    pipeline = gateway()
    listen(pipeline, (0, 5), "12")
    for _ in range(3):
        listen(pipeline, (5, 6), ["1", "2", *map(str, range(100, 400))])
    pipeline.clock_stepped(10 * HOUR)
    assert raised(listen(pipeline, (606, 700), "12")) == []


def test_a_low_battery_does_not_flap():
    pipeline, messages = gateway(), []
    for turn, battery_mv in enumerate([3600, 3390, 3450, 3380, 3500, 4100]):
        messages += listen(pipeline, (5 * turn, 5 * turn + 5), "1", battery_mv=battery_mv)
    assert [(each["fault"], each["status"]) for each in said(messages, "alert")] == [
        ("low_battery", "raised"),
        ("low_battery", "cleared"),
    ]


def test_a_feeder_tells_only_of_its_port():
    pipeline = gateway(role="feeder")
    messages = listen(pipeline, (0, 10), "123", battery_mv=3000) + listen(pipeline, (10, 60), "12")
    assert raised(messages + listen(pipeline, (60, 100), "")) == [(None, "port_quiet")]


@pytest.mark.parametrize("seed", range(3))
def test_reports_lost_at_random_are_no_silence_and_a_dead_collar_is_still_found(seed):
    pipeline, random, messages = gateway(), np.random.default_rng(seed), []
    died_min = 3 * 24 * 60
    for minute in range(0, died_min + 4 * 60, 15):
        alive = range(1 if minute < died_min else 2, 21)
        heard = [str(collar) for collar in alive if minute < 30 or random.random() > 0.2]
        messages += listen(pipeline, (minute, minute + 1), heard)
    after_learning = [each for each in said(messages, "alert") if each["time"] > at(3)]
    assert [(each["animal"], each["fault"]) for each in after_learning] == [("1", "silent")]
    assert after_learning[0]["time"] <= at(died_min / 60 + 3)


def newly_fitted():
    pipeline = gateway()
    pipeline.use_records(Record(time=START, event="collar", animal=f"cow {n}", value=n) for n in "12")
    return pipeline


@pytest.mark.parametrize("collars", ["1", "12"])
@pytest.mark.parametrize(
    "minutes",
    [(0, 31, 61, 92, 122, 153), (0, 4, 35, 66, 97, 128), (0, 61, 92, 123, 154)],
    ids=["steady", "switched on just before a report", "second report lost"],
)
def test_a_new_slow_collar_is_not_silent_while_its_pace_is_unknown(collars, minutes):
    pipeline, messages = newly_fitted(), []
    for minute in range(minutes[-1] + 40):
        messages += listen(pipeline, (minute, minute + 1), collars if minute in minutes else "")
    assert raised(messages) == []


def test_a_collar_that_reports_once_is_still_found_silent():
    pipeline = newly_fitted()
    (alert,) = said(listen(pipeline, (0, 1), "1") + listen(pipeline, (1, 200), ""), "alert")
    assert (alert["fault"], alert["time"]) == ("silent", at(1.75))


def test_a_new_collar_that_streams_is_silent_after_the_usual_half_hour():
    pipeline = newly_fitted()
    samples = {axis: np.ones(20) for axis in COLUMNS["imu"][0]}
    pipeline.feed(
        [Readings(np.zeros(20, int), START - np.arange(20)[::-1] / 10, samples, kind="imu", collars="1")],
        START,
    )
    (alert,) = said(listen(pipeline, (1, 200), ""), "alert")
    assert (alert["fault"], alert["time"]) == ("silent", at(0.5))
