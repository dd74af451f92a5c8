"""Totals that come late, twice and in any order."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.payloads import frame, receive
from support.totals import DAY, HOUR, START, at, during, feed, gateway, heat, herd_totals, raised, said

ZONE = "Europe/Zurich"


def as_a_subscriber_has_it(messages):
    """The last word on each interval and day, less what is of the moment, and what the broker retains."""
    told, retained, ids = {}, {}, []
    for message in messages:
        if message.leaf in ("activity", "daily"):
            [payload] = said([message], message.leaf)
            ids.append(payload["id"])
            fields = payload | dict.fromkeys(("id", "activity_index", "level", "alerts"))
            told[message.topic, payload["time"]] = fields
            if message.retain:
                retained[message.topic] = fields
    assert len(ids) == len(set(ids)), "a subscriber would drop one as a repeat"
    return told, retained


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([1800, 5400, 7200]), st.integers(1, 60))
def test_any_order_and_batching_with_repeats_and_restarts_give_the_same(seed, interval_s, batches):
    random, totals = np.random.default_rng(seed), herd_totals(cows=2, days=3.5, interval_s=interval_s)
    totals = totals.take(random.random(len(totals)) < 0.9)
    totals.columns["coverage"] = random.choice([1, 0.8], len(totals))
    poor = totals.take(random.random(len(totals)) < 0.2)
    poor.columns |= {name: poor[name] / 2 for name in poor.columns.keys() - {"interval_s"}}
    rows = totals.concat([totals, poor, totals.take(random.random(len(totals)) < 0.3)])
    sent = replace(totals, who=rows.who, time=rows.time, columns=rows.columns)

    pipeline, messages = gateway(timezone=ZONE), []
    for part in np.array_split(random.permutation(len(sent)), batches):
        messages += pipeline.feed([sent.take(part)], START + 4 * DAY)
        if random.random() < 0.2:
            pipeline = gateway(pipeline.snapshot(everything=random.random() < 0.5), timezone=ZONE)
    expected = feed(gateway(timezone=ZONE), totals)
    assert as_a_subscriber_has_it(messages) == as_a_subscriber_has_it(expected)


def test_a_backlog_of_three_weeks_newest_first_loses_nothing_and_replaces_nothing():
    now, starts = START + 21 * DAY, range(START, START + 21 * DAY, 7200)
    frames = [frame(1, start, 50, now, 120, place=(47 + n / 1e4, 8)) for n, start in enumerate(starts)]
    pipeline = gateway()
    messages = [each for one in reversed(frames) for each in receive(pipeline, [one, one], now)]
    told, retained = as_a_subscriber_has_it(messages)
    assert len(said(messages, "activity")) == len(starts)
    assert [day["resting_min"] for (topic, _), day in told.items() if "daily" in topic] == [720] * 21
    assert [each["time"] for each in retained.values()] == [at(21 * 24 - 2), at(20 * 24)]
    assert [len(said(messages, leaf)) for leaf in ("position", "device")] == [1, 1]
    assert len({time for rows in pipeline.take_history().positions for time in rows.time}) == len(starts)


def test_a_total_too_old_to_look_up_is_published_and_kept_but_changes_no_day():
    totals, pipeline = herd_totals(cows=1, days=30, interval_s=7200), gateway()
    feed(pipeline, totals)
    pipeline.take_history()
    messages = pipeline.feed([totals.take(slice(1))], START + 30 * DAY)
    assert [(each.leaf, each.retain) for each in messages] == [("activity", False)]
    assert len(pipeline.take_history().totals) == pipeline.herd.counts["totals_too_late_for_days"] == 1


def test_a_lone_total_from_the_future_moves_nothing():
    totals, pipeline = herd_totals(cows=1, days=2), gateway()
    messages = feed(pipeline, totals.take(slice(50)))
    wild = totals.take(np.array([50]))
    wild.time += 200 * DAY
    messages += pipeline.feed([wild], START + 13 * HOUR) + feed(pipeline, totals.take(slice(50, None)))
    assert as_a_subscriber_has_it(messages) == as_a_subscriber_has_it(feed(gateway(), totals))
    assert pipeline.herd.counts["mistimed_readings"] == 1


def test_a_clock_that_was_ahead_and_has_been_set_does_not_shut_her_out():
    pipeline = gateway()
    for start in START, START + 900:
        receive(pipeline, [frame(1, start + 90 * DAY, 50)], start + 900)
    messages = receive(pipeline, [frame(1, START + 1800, 50)], START + 2700)
    assert [each.retain for each in messages if each.leaf == "activity"] == [True]


def test_a_backlog_fills_the_gap_that_would_have_hidden_a_heat():
    totals, pipeline = heat(herd_totals(days=8), 1, start_h=150), gateway()
    gap = during(totals, 1, 140, 9)
    messages = feed(pipeline, totals.take(~gap & (totals.time < START + 150 * HOUR)))
    for row in np.flatnonzero(gap)[::-1]:
        messages += pipeline.feed([totals.take(slice(row, row + 1))], START + 150 * HOUR)
    messages += feed(pipeline, totals.take(totals.time >= START + 150 * HOUR))
    heats = [
        [each["time"] for each in said(told, "alert") if each["kind"] == "heat"]
        for told in (messages, feed(gateway(), totals))
    ]
    assert heats[0][0] == heats[1][0]


@pytest.mark.parametrize(("date", "hours"), [("2026-03-29", 23), ("2026-10-25", 25)])
@pytest.mark.parametrize("interval_s", [900, 7200])
def test_the_days_of_a_clock_change_have_their_own_length(date, hours, interval_s):
    midnight = datetime.fromisoformat(date).replace(tzinfo=ZoneInfo("UTC")).timestamp()
    totals = herd_totals(cows=1, days=5, interval_s=interval_s, start=midnight - 2 * DAY)
    totals.columns["lying_min"] = totals["interval_s"] / 60
    days = said(feed(gateway(timezone=ZONE), totals), "daily")[1:4]
    assert [(day["lying_min"] / 60, day["coverage"]) for day in days] == [(24, 1), (hours, 1), (24, 1)]
    assert days[1]["date"] == date


def test_a_whole_days_total_is_not_shared_between_two_days():
    totals = herd_totals(cows=1, days=3, interval_s=DAY)
    days = said(feed(gateway(timezone=ZONE), totals), "daily")
    assert [day["lying_min"] for day in days] == totals["lying_min"].round(2).tolist()


@pytest.mark.parametrize("resting_share", [250, 238])
def test_a_dropped_collar_that_sends_its_own_totals_is_no_sick_cow(resting_share):
    random, pipeline, messages = np.random.default_rng(0), gateway(), []
    for start in range(START, START + 8 * DAY, 900):
        activity = random.gamma(8, 10, 8)
        if start >= START + 150 * HOUR:
            activity[0] = random.uniform(2, 6)
        resting = [resting_share if each < 8 else 125 for each in activity]
        frames = [frame(cow + 1, start, activity[cow], resting=resting[cow]) for cow in range(8)]
        messages += receive(pipeline, frames, start + 900)
    assert raised(messages) == [("1", "fallen_off")]
    assert said(messages, "activity", "1")[-1]["resting_min"] is None


@pytest.mark.parametrize("hour", [0, 1, 20, 100])
def test_one_absurd_value_does_not_leave_her_unwatched(hour):
    totals = heat(herd_totals(days=9, interval_s=HOUR, signals=["activity"]), 1, start_h=180)
    totals.columns["activity"][during(totals, 1, hour, 1)] = 16_777_215
    assert raised(feed(gateway(), totals)) == [("1", "heat")]
