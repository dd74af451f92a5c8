import numpy as np
import pytest

from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE, MAGNETOMETER
from support.features import names, restless, samples, windows

SPARSE = {"sets": ("quantiles",), "window_s": 120, "hop_s": 120, "least_cover": 0}
NINE = ACCELEROMETER + GYROSCOPE + MAGNETOMETER


def test_they_are_the_order_statistics_of_levels_and_steps():
    values = restless(9)
    rows = windows(samples(values, 0.1), **SPARSE)
    assert [rows[f"ay_q{q}"][0] for q in (25, 50, 75)] == pytest.approx(np.sort(values[:, 1])[2:7:2])
    step_g = np.median([np.linalg.norm(values[n + 1] - values[n]) for n in range(8)])
    assert np.exp(rows["accelerometer_step_q50"][0]) == pytest.approx(step_g + 0.003, rel=1e-5)


def test_gyroscope_bias_and_heading_are_left_out():
    values = np.hstack([restless(9), 50 * restless(9, 1), 50 * restless(9, 2)])
    moved = values + np.repeat([0, 7, 30], 3)
    plain, other = (
        windows(samples(each, 0.1, channels=NINE), channels=NINE, **SPARSE) for each in (values, moved)
    )
    changed = [name for name in names(plain) if abs(plain[name][0] - other[name][0]) > 1e-4]
    assert all("_length_" in name for name in changed)
    assert {"gx_spread", "magnetometer_step_q50"} <= set(names(plain))


def test_a_sensor_that_the_collar_lacks_is_unknown():
    rows = windows(samples(restless(9), 0.1), channels=NINE, **SPARSE)
    assert all(np.isfinite(rows[name][0]) == name.startswith("a") for name in names(rows))
