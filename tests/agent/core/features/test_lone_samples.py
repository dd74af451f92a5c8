from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support.collar import METER_DEG, T0, leaf, new_pipeline, readings, through
from support.command import payloads, replay


def sparse(times_s, noise_g=0.1):
    ax, ay, az = np.random.default_rng(0).normal(0, noise_g, (3, len(times_s)))
    return readings("imu", T0 + np.asarray(times_s, float), ax=ax, ay=ay + 1, az=az)


@pytest.mark.parametrize("period_s", [3, 4, 5, 7, 60, 300])
def test_single_samples_give_the_activity_that_dense_ones_would(period_s):
    totals = leaf(through(sparse(np.arange(900) * period_s + 1)), "activity")[1:-1]
    assert {total["coverage"] for total in totals} == {1}
    assert np.mean([total["activity"] for total in totals]) == pytest.approx(
        100 * np.sqrt(8 / np.pi), rel=0.06
    )


def test_an_outage_is_not_stood_for():
    totals = leaf(through(sparse(60 * np.r_[0:20, 30:50])), "activity")
    assert [total["coverage"] for total in totals[1:3]] == [0.267, 1]


def test_the_last_sample_of_a_dense_stream_stands_for_nothing():
    totals = leaf(through(sparse(np.r_[np.arange(3001) / 10, 345])), "activity")
    assert [total["coverage"] for total in totals] == [0.333]


def test_samples_that_repeat_are_not_a_frozen_sensor():
    assert not leaf(through(sparse(np.arange(60) * 60, noise_g=0)), "alert")


def test_her_position_gives_the_states_that_the_model_cannot_give_of_such_samples():
    times = np.arange(0, 3 * 3600, 60)
    fixes = readings("fix", T0 + times, lat=47 + times * METER_DEG, lon=8)
    pipeline = new_pipeline()
    total = leaf(pipeline.feed([sparse(times), fixes], T0 + times[-1]) + pipeline.finish(), "activity")[-2]
    assert (total["walking_min"], total["activity"] > 100) == (15, True)


@settings(max_examples=15)
@given(st.sets(st.integers(1, 199), max_size=30))
def test_how_they_are_batched_changes_nothing(cuts):
    samples = sparse(np.random.default_rng(0).choice([1, 4, 30, 30, 60, 400], 200).cumsum())
    pieces = [samples.take(slice(start, stop)) for start, stop in pairwise([0, *sorted(cuts), 200])]
    whole, pieced = through(samples), through(*pieces)
    for kind in ("state", "activity"):
        assert leaf(pieced, kind) == leaf(whole, kind)


def test_a_hobo_logger_with_a_sample_a_minute_has_activity(tmp_path):
    header = '"#","Date Time, GMT-05:00",' + ",".join(f'"{axis} Accel, g (LGR S/N: 1)"' for axis in "XYZ")
    rows = [f"{minute + 1},05/14/26 09:{minute:02}:00 AM,{minute % 2 / 10},0,1" for minute in range(60)]
    (tmp_path / "leg.csv").write_text("\n".join(['"Plot Title: leg_12"', header, *rows]))
    totals = payloads(replay(tmp_path / "leg.csv"), "activity")
    assert [total["activity"] for total in totals] == pytest.approx([100 / np.sqrt(2)] * 4, rel=1e-3)
