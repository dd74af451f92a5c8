from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdgate_bridge.readings import BEHAVIORS
from support.collar import T0, leaf, new_pipeline, readings, through
from support.features import windows


def bursts(starts_s, length_s, rate_hz=10.54):
    times = np.add.outer(np.asarray(starts_s, float), np.arange(round(length_s * rate_hz)) / rate_hz).ravel()
    ax, ay, az = np.random.default_rng(0).normal(0, 0.02, (3, len(times)))
    return readings("imu", T0 + times, ax=ax, ay=ay + 1, az=az)


def minutes(total):
    return sum(total[f"{name}_min"] for name in BEHAVIORS)


@pytest.mark.parametrize(("length_s", "states_each"), [(4, 1), (7, 1), (10, 2), (13, 3), (60, 12)])
def test_every_burst_gets_its_states_and_stands_for_its_period(length_s, states_each):
    messages = through(bursts(np.arange(40) * 121.3, length_s))
    states = [state for state in leaf(messages, "state") if state["time"] > "2026-06-01T00:04"]
    assert [state["behavior"] for state in states] == ["resting"] * 38 * states_each
    for total in leaf(messages, "activity")[1:5]:
        assert total["coverage"] == pytest.approx(1, abs=0.03)
        assert minutes(total) == pytest.approx(15, abs=0.5)
        assert total["activity"] == pytest.approx(20 * np.sqrt(8 / np.pi), rel=0.05)


def test_bursts_that_were_lost_are_not_stood_for():
    totals = leaf(through(bursts(np.delete(np.arange(30), [11, 12]) * 180, 10)), "activity")
    assert [total["coverage"] for total in totals[1:5]] == pytest.approx([1, 0.6, 1, 1], abs=0.03)


def test_bursts_at_uneven_times_are_known_by_their_length():
    starts_s = np.random.default_rng(0).uniform(100, 200, 30).cumsum()
    assert windows(bursts(starts_s, 4))["usable"][-27:].all()


def test_a_link_that_drops_out_makes_no_bursts():
    dense = bursts([0], 1800, 10)
    edges = np.random.default_rng(1).uniform(6, 60, 100).cumsum()
    heard = dense.take(np.searchsorted(edges, dense.time - T0) % 2 == 0)
    rows = windows(heard)
    assert (rows["weight"] == 1).all()
    assert rows.time.tolist() == np.unique((heard.time // 5 + 1) * 5).tolist()


def test_a_collar_that_goes_over_to_sampling_all_the_time_is_counted_as_it_is():
    messages = through(bursts(np.arange(7) * 121.3, 10), bursts([849.1], 3000))
    assert [minutes(total) for total in leaf(messages, "activity")[2:4]] == pytest.approx([15, 15])


def test_a_recipe_may_leave_windows_where_they_are():
    given = bursts(np.arange(10) * 120 + 3, 4)
    assert windows(given, align_bursts=False)["samples"].tolist() == [22, 20] * 10


@settings(max_examples=15)
@given(st.sets(st.integers(1, 2200), max_size=30))
def test_how_bursts_are_batched_changes_nothing(cuts):
    samples = bursts(np.arange(30) * 98.7, 7)
    pieces = [samples.take(slice(start, stop)) for start, stop in pairwise([0, *sorted(cuts), len(samples)])]
    whole, pieced = through(samples), through(*pieces)
    for kind in ("state", "activity"):
        assert leaf(pieced, kind) == leaf(whole, kind)


def test_a_restart_between_two_samples_of_a_burst_changes_nothing():
    samples = bursts(np.arange(30) * 98.7, 7)
    pipeline = new_pipeline()
    pipeline.feed([samples.take(slice(1000))], samples.time[999])
    restarted = new_pipeline(snapshot=pipeline.snapshot(everything=True))
    rest = samples.take(slice(1000, None))
    assert leaf(through(rest, pipeline=restarted), "activity") == leaf(through(samples), "activity")[1:]
