from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdgate.core.state import HerdState, StatePart
from herdgate.core.totals.hours import Hours
from herdgate_bridge.readings import Provenance, Rows
from support.totals import (
    DAY,
    HOUR,
    START,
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


@pytest.fixture(scope="module")
def eventful():
    totals = sick(heat(herd_totals(days=7, interval_s=1800), 1, start_h=130), 2, start_h=135)
    totals = totals.take(np.random.default_rng(0).random(len(totals)) > 0.01)
    return totals, feed(gateway(), totals)


@pytest.mark.parametrize("rows", [5, 61])
def test_batching_changes_nothing(eventful, rows):
    totals, expected = eventful
    pipeline, messages = gateway(), []
    for start in range(0, len(totals), rows):
        messages += feed(pipeline, totals.take(slice(start, start + rows)))
    assert len(raised(expected)) == 2
    for leaf in ("alert", "daily"):
        assert sorted(said(messages, leaf), key=str) == sorted(said(expected, leaf), key=str)


def test_an_episode_is_one_alert_across_restarts(eventful):
    totals, expected = eventful
    snapshot, messages = {}, []
    for rows in np.array_split(np.arange(len(totals)), 23):
        pipeline = gateway(snapshot)
        messages += feed(pipeline, totals.take(rows))
        snapshot = pipeline.snapshot()
    assert said(messages, "alert") == said(expected, "alert")


def test_late_totals_meet_the_stored_norm():
    totals, pipeline = scale(herd_totals(days=8), None, 150, 20, activity=3), gateway()
    late = during(totals, 1, 145, 999)
    messages = feed(pipeline, totals.take(~late))
    messages += pipeline.feed([totals.take(late)], START + 8 * DAY)
    assert sorted(kind for _, kind in raised(messages)) == ["herd", "silent"]


def test_the_rest_are_judged_when_most_of_the_group_falls_silent():
    totals = heat(herd_totals(days=8), 1)
    messages = feed(gateway(), totals.take(~during(totals, [3, 4, 5, 6, 7, 8], 140.5, 999)), step_s=6 * HOUR)
    assert ("1", "heat") in raised(messages)


def test_invented_collars_leave_the_others_alerts_as_they_were(eventful):
    totals, expected = eventful
    pipeline, cut = gateway(), START + 132 * HOUR
    messages = feed(pipeline, totals.take(totals.time < cut))
    flood = herd_totals(cows=300, days=1 / 24, interval_s=HOUR, start=cut - HOUR)
    pipeline.feed([replace(flood, collars=[f"x{name}" for name in flood.collars])], cut)
    messages += feed(pipeline, totals.take(totals.time >= cut), step_s=HOUR)
    assert [each for each in said(messages, "alert") if each["kind"] != "device"] == said(expected, "alert")


def test_an_interval_of_years_is_counted_and_not_judged():
    pipeline = gateway()
    assert raised(feed(pipeline, herd_totals(cows=1, days=1, interval_s=5000 * DAY))) == []
    assert pipeline.herd.counts["intervals_too_long_to_judge"] == 1


@settings(max_examples=30)
@given(st.sampled_from([60, 300, 1000, 3600, 5400, 7200]), st.integers(0, 3599), st.integers(1, 40))
def test_hours_keep_a_steady_rate_however_intervals_fall(interval_s, offset_s, rows):
    totals = herd_totals(cows=1, days=0.4, interval_s=interval_s, start=START + offset_s)
    totals.columns |= {"activity": np.full(len(totals), 7.0), "ruminating_min": totals["interval_s"] / 180}
    herd = HerdState(1)
    hours, _ = Hours(StatePart(herd, "test"), ["activity", "ruminating_min"]), herd.slot("1")
    made = totals.concat(
        hours.add(totals.take(slice(at, at + rows)), Rows(), Provenance())
        for at in range(0, len(totals), rows)
    )
    assert (np.diff(made.time) == HOUR).all()
    assert made["activity"][1:] == pytest.approx(7, rel=1e-3)
    assert made["ruminating_min"][1:] == pytest.approx(20, rel=1e-3)


def test_the_last_hours_of_a_group_that_falls_silent_do_not_wait_for_ever(tmp_path):
    (register := tmp_path / "register.csv").write_text("animal,group\n1,sold\n2,sold\n")
    totals, pipeline = herd_totals(days=9, interval_s=HOUR), gateway(register=str(register))
    feed(pipeline, totals.take(~during(totals, 1, 10, 999) & ~during(totals, 2, 11, 999)), HOUR)
    assert not [name for name in pipeline.snapshot(everything=True) if name.endswith(".waiting|who")]
