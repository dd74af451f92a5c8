from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdgate.core.features.gps import GPS_SETS
from herdgate.core.features.recipe import GpsRecipe, ImuRecipe, Recipe
from support.collar import T0
from support.features import extracted, fixes, matrix, restless, samples, steps, wander

LONG = {"sets": tuple(GPS_SETS), "span_s": 600, "past_s": 1800}


@pytest.mark.parametrize(("period_s", "jitter_s"), [(1, 0), (20, 4), (51, 12), (150, 10)])
def test_fixes_at_any_pace_go_onto_the_grid(period_s, jitter_s):
    times = np.arange(7, 1800, period_s)
    times = times + np.random.default_rng(0).uniform(-jitter_s, jitter_s, len(times))
    rows = steps(fixes(np.outer(times, [0.3, 0.4]), times), sets=("paper",))
    assert (np.diff(rows.time) == 60).all()
    assert rows.time[0] % 60 == 0
    assert rows["speed_m_s"][1:] == pytest.approx(0.5, rel=1e-4)
    assert rows["linear_forward_300s"][:-5] == pytest.approx(150, rel=1e-4)


def test_a_long_gap_is_not_bridged():
    minutes = np.r_[0:20, 30:50]
    rows = steps(fixes(wander(40), 60 * minutes), sets=("paper",))
    assert ((rows.time - T0) / 60).tolist() == minutes.tolist()
    assert minutes[np.isfinite(matrix(rows)).all(axis=1)].tolist() == [*range(5, 15), *range(35, 45)]


def test_an_impossible_jump_is_left_out():
    meters = np.outer(np.arange(30.0), [6, 8])
    meters[15] += 5000
    assert steps(fixes(meters, np.arange(30) * 60), sets=("paper",))["speed_m_s"][1:] == pytest.approx(
        1 / 6, rel=1e-4
    )


@settings(max_examples=20)
@given(st.sets(st.integers(1, 199), max_size=40))
def test_how_fixes_are_batched_changes_nothing(cuts):
    times = np.random.default_rng(0).choice([30, 51, 51, 51, 170, 400], 200).cumsum()
    track = fixes(wander(200), times)
    pieces = [track.take(slice(start, stop)) for start, stop in pairwise([0, *sorted(cuts), 200])]
    whole, pieced = steps(track, **LONG), steps(*pieces, **LONG)
    np.testing.assert_array_equal(pieced.time, whole.time)
    np.testing.assert_array_equal(matrix(pieced), matrix(whole))


def test_a_mixed_window_sees_no_later_fix():
    recipe = Recipe(ImuRecipe(sets=("moments",)), GpsRecipe(**LONG), mixed=True)
    meters, times = wander(45), np.arange(45) * 60
    bolted = meters + 100 * (times > 2400)[:, None]
    moving = samples(restless(100), start_s=T0 + 2420)
    calm, other = (extracted(recipe, [fixes(each, times), moving], "windows") for each in (meters, bolted))
    assert np.isfinite([calm["cumulative_backward_300s"], calm["shift_900s"]]).all()
    np.testing.assert_array_equal(matrix(other), matrix(calm))
