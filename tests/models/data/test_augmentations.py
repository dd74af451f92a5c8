import numpy as np
import pytest

from herdgate_bridge.readings import ACCELEROMETER
from herdgate_models.data.augmentations import AUGMENTATIONS, noise, resample, shift, thin, turn
from support.collar import T0
from support.features import fixes, restless, samples, wander


def vectors(readings):
    return np.column_stack([readings[axis] for axis in ACCELEROMETER])


@pytest.mark.parametrize("name", AUGMENTATIONS)
def test_each_repeats_itself_and_leaves_its_input_and_the_track_alone(name):
    given, track = samples(restless(200)), fixes(wander(30), np.arange(30) * 60)
    first, second = (AUGMENTATIONS[name](given, 3) for _ in range(2))
    np.testing.assert_array_equal(vectors(first), vectors(second))
    np.testing.assert_array_equal(vectors(given), restless(200))
    assert set(AUGMENTATIONS[name](track, 3)["lat"]) <= set(track["lat"])


def test_a_turn_is_one_rotation_for_every_batch():
    given = samples(restless(200))
    turned = np.vstack([vectors(turn(given.take(half), 1)) for half in (slice(100), slice(100, None))])
    assert turned @ turned.T == pytest.approx(restless(200) @ restless(200).T, abs=1e-5)
    assert np.abs(turned - restless(200)).max() > 0.1


def test_resampling_follows_the_line_and_leaves_gaps():
    given = samples(np.outer(np.arange(200) / 10, [1, 2, 3])).take(np.r_[0:100, 150:200])
    changed = resample(given, 0)
    seconds = changed.time - T0
    assert changed["ay"] == pytest.approx(2 * seconds, abs=1e-5)
    assert np.median(np.diff(seconds)) == pytest.approx(1 / 17.6, abs=1e-5)
    assert not ((seconds > 9.91) & (seconds < 14.99)).any()


def test_noise_shift_and_thinning_have_their_sizes():
    given = samples(restless(2000))
    assert (vectors(noise(given, 0)) - vectors(given)).std() == pytest.approx(0.01, rel=0.05)
    assert all(0 < np.abs(shift(given, seed).time - given.time).max() < 2.5 for seed in range(20))
    assert set(np.diff(thin(fixes(wander(60), np.arange(60) * 60), 7).time)[1:]) == {300}
