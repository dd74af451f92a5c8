"""A value that no cow can have is unknown, and spoils nothing that is made of it."""

from dataclasses import replace

import numpy as np
import pytest

from herdgate_bridge.readings import Provenance
from support.totals import HOUR, at, during, feed, gateway, herd_totals, said


def steady_day(sensor="tag"):
    totals = herd_totals(cows=1, days=1, interval_s=HOUR, signals=["activity", "ruminating_min"])
    totals.columns["activity"][:], totals.columns["ruminating_min"][:] = 80, 20
    return replace(totals, provenance=Provenance(sensor, names="animals"))


@pytest.mark.parametrize("hour", [0, 20])
@pytest.mark.parametrize(
    ("sensor", "name", "value", "of_day"),
    [
        ("tag", "activity", 16_777_215, 80),
        ("tag", "activity", 65_535, 80),
        ("imu", "activity", 6553.4, 80),
        ("tag", "ruminating_min", 9999, 23 * 20),
    ],
)
def test_it_is_left_out_of_her_interval_and_her_day(hour, sensor, name, value, of_day):
    totals = steady_day(sensor)
    totals.columns[name][during(totals, 1, hour, 1)] = value
    messages = feed(pipeline := gateway(), totals)
    assert pipeline.herd.counts["absurd_totals"] == 1
    (interval,) = (each for each in said(messages, "activity") if each["time"] == at(hour))
    assert (interval[name], interval["level"]) == (None, None)
    assert [each[name] for each in said(messages, "daily")] == [of_day]


def test_a_corrupt_temperature_is_unknown():
    totals = steady_day()
    totals.columns["temperature"] = np.where(during(totals, 1, 5, 1), 327.67, 38.5)
    told = [each["temperature"] for each in said(feed(gateway(), totals), "activity")]
    assert told == [38.5] * 5 + [None] + [38.5] * 18


def test_a_vendors_large_scale_is_kept():
    totals = steady_day()
    totals.columns["activity"][:] = 2_000_000
    assert said(feed(gateway(), totals), "daily")[0]["activity"] == 2_000_000


def test_a_better_copy_takes_back_only_what_was_added():
    pipeline, spoiled = gateway(), steady_day()
    spoiled.columns["coverage"] = np.where(during(spoiled, 1, 23, 1), 0.5, 1)
    spoiled.columns["activity"][-1] = 16_777_215
    messages = feed(pipeline, spoiled) + feed(pipeline, steady_day().take(slice(23, 24)))
    assert [each["activity"] for each in said(messages, "daily")] == [80, 80]


@pytest.mark.parametrize("value", [65_535, 16_777_215])
def test_a_collar_that_sends_nothing_else_leaves_the_others_index_alone(value):
    def indexes(spoiled):
        totals = herd_totals(cows=3, days=3, interval_s=HOUR, signals=["activity"])
        totals = replace(totals, provenance=Provenance("tag", names="animals"))
        totals.columns["activity"][totals.who == 0] = spoiled
        return [each["activity_index"] for each in said(feed(gateway(), totals), "activity")]

    without_hers = indexes(np.nan)
    assert any(without_hers)
    assert indexes(value) == without_hers


@pytest.mark.parametrize(("scale", "value", "hours"), [(1, 16_777_215, 6), (1, 65_535, 6), (100, 65_535, 1)])
def test_it_is_no_heat_however_long_it_lasts_and_however_large_the_scale(scale, value, hours):
    totals = herd_totals(interval_s=HOUR, signals=["activity"])
    totals.columns["activity"] *= scale
    totals.columns["activity"][during(totals, 1, 8 * 24 + 2, hours)] = value
    assert said(feed(gateway(), totals), "alert") == []
