"""What the collar's sender gets through a poor link, and what it takes of the air."""

import numpy as np
import pytest

from support.collar import leaf, new_pipeline
from support.devices import START, Decoded
from support.payloads import receive
from support.sender import MODEL, USUAL, Sender, air_s, most_in_a_day

HOUR, DAY = 3600, 86400


def living(days, is_heard=lambda time: True, hears=False, interval_min=15, **rate):
    """The uplinks of a collar with a thermometer, which looks every five minutes whether one is due."""
    sender = Sender(interval_min, **rate)
    for time in range(START + 300, START + days * DAY + 1, 300):
        if time % sender.interval_s == 0:
            sender.add(time - sender.interval_s, **USUAL, temperature=20, gravity_g=1)
        sender.send(time, answered=hears and is_heard(time))
    return sender.uplinks()


def arrived(uplinks, days, interval_min=15):
    """The share of the first days' intervals that these uplinks have."""
    starts = set(Decoded("frames", b"".join(each.frame() for each in uplinks)).totals.time)
    return np.mean([start in starts for start in range(START, START + days * DAY, 60 * interval_min)])


@pytest.mark.parametrize(
    ("spreading_factor", "room", "interval_min", "period_min"),
    [
        (7, 222, 15, 15),
        (8, 222, 15, 15),
        (9, 115, 15, 30),
        (9, 53, 15, 30),
        (10, 11, 60, 20),
        (12, 51, 60, 180),
    ],
)
def test_every_rate_carries_every_interval_within_the_allowance(
    spreading_factor, room, interval_min, period_min
):
    uplinks = living(4, interval_min=interval_min, spreading_factor=spreading_factor, room=room)
    assert arrived(uplinks, 3, interval_min) == 1
    assert set(np.diff([each.time for each in uplinks[-8:]])) == {60 * period_min}
    assert [each.air_s for each in uplinks] == pytest.approx(
        [air_s(spreading_factor, len(each.payload) + (room > 11)) for each in uplinks]
    )
    assert most_in_a_day(uplinks, lambda each: each.air_s) <= 30
    assert most_in_a_day(uplinks, lambda each: each.asks) <= 8


def test_no_way_of_calling_overdraws_the_allowance():
    random, sender = np.random.default_rng(0), Sender()
    for time in range(START, START + 3 * DAY, 60):
        if time % 900 == 0:
            sender.add(time - 900, **USUAL)
            sender.rate(random.integers(7, 13), random.choice([11, 51, 222]))
        sender.send(time, forced=True, answered=random.random() < 0.5)
    assert 26 < most_in_a_day(sender.uplinks(), lambda each: each.air_s) <= 30


@pytest.mark.parametrize(
    ("away_h", "hears", "share"), [(0, False, 0.995), (2, False, 0.99), (6, False, 0.97), (16, True, 0.97)]
)
def test_intervals_arrive_though_a_fifth_of_uplinks_are_lost_and_she_is_away_for_hours(away_h, hears, share):
    lost = np.random.default_rng(away_h).random(22 * DAY // 300) < 0.2
    every_s = DAY if away_h < 12 else 3 * DAY

    def is_heard(time):
        return not lost[(time - START) // 300] and (time - START - 5 * HOUR) % every_s >= away_h * HOUR

    uplinks = living(21, is_heard, hears)
    assert arrived([each for each in uplinks if is_heard(each.time)], 20) >= share
    assert most_in_a_day(uplinks, lambda each: each.air_s) <= 30


def test_a_gap_sends_nothing_stale_and_a_clock_set_back_sends_nothing_from_the_future():
    sender = Sender()
    starts = [START + 900 * nth for nth in (*range(100), 130, 131, 20, 21)]
    for start in starts:
        sender.add(start, activity=1 + (start - START) / 3600)
        sender.send(start + 900, forced=True)
        sender.send(start + 901, forced=True, answered=start > START + DAY)
    totals = Decoded("frames", b"".join(each.frame() for each in sender.uplinks())).totals
    assert set(totals.time) <= set(starts) and (totals.time < totals["sent"]).all()
    assert totals["activity"] == pytest.approx(1 + (totals.time - START) / 3600, rel=0.01)


def test_an_interval_that_is_added_twice_does_not_cost_the_backlog():
    sender = Sender()
    for nth in (0, 1, 2, 2):  # as after a restart in the middle of the third
        sender.add(START + 900 * nth, **USUAL)
    sender.send(START + 2700)
    assert set(Decoded("frames", sender.uplinks()[0].frame()).totals.time) == {
        START,
        START + 900,
        START + 1800,
    }


@pytest.mark.parametrize("room", [11, 115])
def test_without_a_clock_each_copy_of_an_interval_gets_the_same_start(room):
    sender = Sender(room=room, air_s_a_day=864)
    for nth in range(40):
        sender.add(0, activity=nth)
        for late_s in (0, 20):
            sender.send(START + 900 * (nth + 1) + 333 + nth % 5 + late_s, forced=True)
    totals = Decoded("frames", b"".join(each.frame() for each in sender.uplinks())).totals
    assert len(totals) > 40
    assert totals.time.tolist() == (START + 900 * totals["activity"]).tolist()


@pytest.mark.parametrize(("model", "alerts"), [(MODEL, ["health"]), (0x99990000, [])])
def test_less_rumination_is_an_illness_unless_a_new_model_counted_it(model, alerts):
    random, sender = np.random.default_rng(0), Sender()
    for start in range(START, START + 10 * DAY, 900):
        if start == START + 8 * DAY:
            sender.begin(15, model)
        ruminating_min = random.uniform(4, 8) if start < START + 8 * DAY else random.uniform(1, 3)
        sender.add(start, activity=random.uniform(60, 100), ruminating_min=ruminating_min)
        sender.send(start + 900)
    pipeline = new_pipeline(everything=False)
    messages = [each for up in sender.uplinks() for each in receive(pipeline, [up.frame()], up.time)]
    assert [each["kind"] for each in leaf(messages, "alert")] == alerts


def test_an_accelerometer_in_the_wrong_unit_raises_its_alert_which_ends_when_it_is_mended():
    sender = Sender()
    for start in range(START, START + DAY, 900):
        is_wrong = START + 8 * HOUR <= start < START + 12 * HOUR
        sender.add(start, **({"coverage": 0, "gravity_g": 9.8} if is_wrong else USUAL | {"gravity_g": 1}))
        sender.send(start + 900)
    pipeline = new_pipeline(everything=False)
    messages = [each for up in sender.uplinks() for each in receive(pipeline, [up.frame()], up.time)]
    alerts = [(each["fault"], each["status"]) for each in leaf(messages, "alert")]
    assert alerts == [("wrong_unit", "raised"), ("wrong_unit", "cleared")]
