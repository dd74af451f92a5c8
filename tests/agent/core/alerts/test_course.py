"""An alert follows the cow until she is well."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdgate.messages import Command
from support import herds
from support.totals import (
    DAY,
    HOUR,
    START,
    at,
    during,
    feed,
    gateway,
    heat,
    herd_totals,
    raised,
    said,
    scale,
    sick,
)


def hourly(days, **options):
    return herd_totals(days=days, interval_s=HOUR, **options)


def until(totals, hours):
    before = totals.time < START + hours * HOUR
    return totals.take(before), totals.take(~before)


def goes_down(totals, cow, start_h, hours=20):
    totals.columns["lying_min"][during(totals, cow, start_h, hours)] = 60
    return totals


def test_a_heat_gives_its_breeding_window_everywhere():
    messages = feed(gateway(), sick(heat(hourly(7), 1, start_h=156), 2, start_h=140))
    [alert] = said(messages, "alert", "1")
    hour = next(hour for hour in range(157, 164) if at(hour) == alert["time"])
    [listed] = said(messages, "alerts", "1")[-1]["open"]
    ill, in_heat = said(messages, "attention")[-1]["animals"]
    for each in (alert, listed, in_heat):
        assert (each["breed_from"], each["breed_until"]) == (at(hour + 7), at(hour + 24))
    assert (ill["breed_from"], ill["breed_until"]) == (None, None)


def test_the_reason_the_trend_and_the_ranking_follow_the_cows():
    totals = scale(hourly(11), 1, 140, 60, activity=0.3)
    totals = scale(scale(totals, 2, 140, 999, activity=0.55), 2, 200, 999, activity=0.5)
    pipeline, lists, rest = gateway(), {}, totals
    for hours in (190, 216, 230):
        part, rest = until(rest, hours)
        lists[hours] = said(feed(pipeline, part), "attention")[-1]["animals"]
    trends = {hours: [(each["animal"], each["trend"]) for each in cows] for hours, cows in lists.items()}
    assert trends[190] == [("1", "steady"), ("2", "steady")]
    assert trends[216] == [("2", "worse"), ("1", "better")]
    worse, better = lists[230]
    assert worse["score"] > 1.5 > 0.5 > better["score"]
    assert worse["reason"].startswith("activity 7")
    assert better["reason"].startswith("the signs have eased")


def test_a_cow_who_goes_down_is_raised_again_through_an_acknowledgement_and_a_restart():
    first, then = until(goes_down(sick(hourly(11), 1, hours=60), 1, 190), 185)
    pipeline = gateway()
    messages = feed(pipeline, first)
    answers = pipeline.obey("1", Command("acknowledge", verdict=True), START + 185 * HOUR)
    assert said(answers, "attention")[-1]["count"] == 0
    pipeline = gateway(pipeline.snapshot())
    later = feed(pipeline, then, step_s=6 * HOUR)
    warning, critical, cleared = said(messages + later, "alert")
    assert (warning["severity"], critical["severity"], critical["status"]) == (
        "warning",
        "critical",
        "raised",
    )
    assert warning["episode"] == critical["episode"] == cleared["episode"]
    assert warning["id"] != critical["id"]
    listed = [each["animals"][0]["severity"] for each in said(later, "attention") if each["count"]]
    assert (listed[0], listed[-1]) == ("critical", "warning")
    row = pipeline.take_history().episodes[-1]
    assert (row.severity, row.reason, row.verdict) == ("critical", critical["reason"], True)
    assert at((row.raised - START) / HOUR) == warning["time"]


def test_a_snooze_holds_back_the_second_alert_until_it_ends():
    first, then = until(goes_down(sick(hourly(9), 1, hours=99), 1, 180, 99), 180)
    pipeline = gateway()
    feed(pipeline, first)
    pipeline.obey("1", Command("snooze", hours=20), START + 180 * HOUR)
    assert [each["time"] for each in said(feed(pipeline, then), "alert")] == [at(200)]


def test_a_cow_who_all_but_stops_ruminating_is_critical():
    totals = scale(scale(hourly(9), 1, 150, 999, ruminating_min=0.55), 1, 185, 999, ruminating_min=0.1)
    assert [each["severity"] for each in said(feed(gateway(), totals), "alert")] == ["warning", "critical"]


@pytest.mark.parametrize(
    ("signal", "factor", "cows"), [("activity", 0.58, 8), ("ruminating_min", 0.6, 8), ("grazing_min", 0.3, 1)]
)
def test_a_cow_who_never_recovers_is_never_called_well(signal, factor, cows):
    messages = feed(
        gateway(), scale(hourly(38, cows=cows, signals=[signal]), 1, 150, 9999, **{signal: factor})
    )
    _, end = said(messages, "alert")
    assert end["reason"].startswith("she has not recovered in 30 days")
    last = said(messages, "alerts", "1")[-2]["open"][0]
    assert last["reason"].startswith("not recovered:")
    assert last["score"] > 0.8


def test_a_long_illness_ends_when_she_recovers_and_is_raised_again_if_she_drops_further():
    totals = scale(hourly(27, signals=["ruminating_min"]), [1, 2], 150, 420, ruminating_min=0.55)
    messages = feed(gateway(), scale(totals, 2, 540, 30, ruminating_min=0.3))
    assert [each for each in raised(messages) if each[0] == "2"] == [("2", "health")] * 2
    _, end = said(messages, "alert", "1")
    assert (end["reason"], end["time"] > at(570)) == ("she is back to her usual", True)


@pytest.mark.parametrize("before_h", [20, 30, 45])
def test_a_slight_rise_does_not_hide_the_heat_that_follows(before_h):
    totals = heat(scale(hourly(10), 1, 190 - before_h, 14, activity=1.6), 1, start_h=190)
    slight, ended, true, _ = said(feed(gateway(), totals), "alert")
    assert (ended["episode"], ended["status"]) == (slight["episode"], "cleared")
    assert at(190) < true["time"] <= at(198) < true["breed_from"]


@settings(max_examples=8)
@given(st.integers(0, 9999))
def test_a_higher_sensitivity_never_finds_fewer_heats(seed):
    random = np.random.default_rng(seed)
    totals = hourly(10, cows=40, signals=["activity"], seed=seed)
    onsets = {cow: int(random.integers(190, 215)) for cow in range(1, 15)}
    for cow, onset in onsets.items():
        scale(
            totals,
            cow,
            onset - random.integers(8, 60),
            random.integers(4, 20),
            activity=random.uniform(1.1, 1.7),
        )
        scale(totals, cow, onset, random.integers(8, 18), activity=random.uniform(1.4, 3))
    outcome, found = herds.trial(totals), []
    start = np.array([START + onsets.get(int(name), np.inf) * HOUR for name in outcome.animals])
    for who, time in outcome.alerts["heat"].values():
        # An alert up to 17 h ahead of the onset still gives a breeding window that the heat falls in.
        found.append(set(who[(time > start[who] - 17 * HOUR) & (time < start[who] + DAY)]))
    assert len(found[-1]) >= 10
    assert all(lower <= higher for lower, higher in pairwise(found))
