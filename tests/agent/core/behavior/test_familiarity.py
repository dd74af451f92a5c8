import numpy as np
import pytest

from herdgate.core.behavior.familiarity import UNFAMILIAR_REASON, Familiarity, calibrated
from herdgate.core.behavior.manifest import Calibration, Familiar
from support.collar import leaf, through
from support.features import samples


def still_and_shaken(shaken_s, seconds=1000):
    """A collar at rest, which is shaken hard for its first `shaken_s`."""
    random = np.random.default_rng(0)
    size_g = np.where(np.arange(seconds * 10) < shaken_s * 10, 0.6, 0.005)
    return samples(random.normal([0, 0, 1], size_g[:, None], (seconds * 10, 3)), 10)


def test_a_distance_is_the_mean_squared_z_score():
    random = np.random.default_rng(0)
    centers, spreads = random.normal(500, 1, (3, 7)), random.uniform(0.01, 2, (3, 7))
    x = random.normal(500, 1, (20, 7)).astype(np.float32)
    familiarity = Familiarity(Familiar(centers.tolist(), spreads.tolist(), 3, [0.1] * 3))
    expected = (((x[:, None] - centers) / spreads) ** 2).mean(axis=2)
    np.testing.assert_allclose(familiarity.distances(x), expected, rtol=1e-6)


def test_a_row_near_any_class_is_familiar_but_is_doubted_far_from_its_own():
    familiarity = Familiarity(Familiar([[0], [10]], [[1], [1]], 3, [0.1, 0.2]))
    unfamiliar, taught_chance = familiarity.judge(np.array([[1], [1], [5]]), np.array([0, 1, 0]))
    assert unfamiliar.tolist() == [False, False, True]
    assert taught_chance == pytest.approx([1 / 1.1, 1 / 17.2, 1 / 3.5])


def test_calibration_is_a_line_in_log_odds():
    assert calibrated(np.array([0.5, 0.9]), Calibration(0.5, 0)) == pytest.approx([0.5, 0.75])


def test_shaking_has_a_reason_in_place_of_a_state_and_counts_toward_nothing():
    messages = through(still_and_shaken(120))
    states = leaf(messages, "state")
    for state in states[:24]:
        assert (state["behavior"], state["confidence"], state["posture"]) == (None, None, None)
        assert state["reason"] == UNFAMILIAR_REASON
    assert {(state["behavior"], state["reason"]) for state in states[26:]} == {("resting", None)}
    totals = leaf(messages, "activity")[0]
    assert totals["resting_min"] == pytest.approx(13, abs=0.2)
    assert totals["grazing_min"] + totals["walking_min"] < 0.2
    assert totals["coverage"] == 1


def test_an_interval_that_is_mostly_unfamiliar_has_no_minutes():
    totals = leaf(through(still_and_shaken(600)), "activity")[0]
    assert totals["resting_min"] is totals["ruminating_min"] is None
    assert totals["activity"] > 100
