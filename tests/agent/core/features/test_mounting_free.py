import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from support.features import matrix, names, restless, samples, windows

SETS = ("mounting_free",)


def swinging(hz, axis, rate_hz=10, size_g=0.1):
    values = np.tile([0.0, 0.0, 1.0], (round(5 * rate_hz), 1))
    values[:, axis] += size_g * np.sin(2 * np.pi * hz * np.arange(len(values)) / rate_hz)
    return windows(samples(values, rate_hz), sets=SETS)


@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.sampled_from([10, 17.6, 50]), st.sampled_from([1, -1]))
def test_no_turn_or_mirroring_changes_them(seed, rate_hz, hand):
    values = restless(round(13 * rate_hz), seed)
    turned = hand * Rotation.random(random_state=seed).apply(values)
    plain, other = (matrix(windows(samples(each, rate_hz), sets=SETS)) for each in (values, turned))
    assert np.isfinite(plain).all()
    assert other == pytest.approx(plain, abs=2e-3)


@pytest.mark.parametrize("down", [*np.eye(3), *-np.eye(3)], ids=str)
def test_a_motionless_collar_looks_the_same_on_every_side(down):
    lying, upright = (windows(samples(np.tile(each, (50, 1))), sets=SETS) for each in (down, [0.6, 0, 0.8]))
    assert matrix(lying) == pytest.approx(matrix(upright), abs=1e-3)


@pytest.mark.parametrize(("axis", "way", "other"), [(2, "along", "across"), (0, "across", "along")])
@pytest.mark.parametrize("rate_hz", [10, 17.6, 20, 25, 100])
def test_a_swing_shows_its_variance_in_its_band_at_any_rate(axis, way, other, rate_hz):
    rows = swinging(1.2, axis, rate_hz)
    assert np.exp(rows[f"{way}_0.9_1.3hz"]) == pytest.approx(0.1**2 / 2, rel=0.04)
    assert np.exp(rows[way]) == pytest.approx(0.1**2 / 2, rel=0.04)
    assert np.exp(rows[other]) < 2e-5
    assert rows[f"{way}_lag_0.4s"] < -0.9 < 0.9 < rows[f"{way}_rhythm_step"]


def test_a_short_window_has_the_power_of_a_whole_one():
    values = restless(3000)
    whole = windows(samples(values), sets=SETS)
    short = windows(samples(values).take(np.arange(3000) % 50 < 30), sets=SETS)
    assert np.exp(short["across"]).mean() == pytest.approx(np.exp(whole["across"]).mean(), rel=0.05)


def test_a_slow_collar_gets_every_name_and_no_value():
    slow, fast = (windows(samples(restless(50), rate_hz), sets=SETS) for rate_hz in (5, 10))
    assert names(slow) == names(fast)
    assert np.isnan(matrix(slow)).all()


@pytest.mark.parametrize(("rate_hz", "window_s"), [(5, 5), (10, 1), (10, 120), (25, 2.5)])
def test_other_rates_and_lengths_work(rate_hz, window_s):
    given = samples(restless(round(2 * rate_hz * window_s)), rate_hz)
    rows = windows(given, sets=SETS, rate_hz=rate_hz, window_s=window_s, hop_s=window_s)
    assert len(rows) == 2
    assert np.isfinite(matrix(rows)).all()
