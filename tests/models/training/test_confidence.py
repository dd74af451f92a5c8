import numpy as np
import pytest

from herdgate.core.behavior.familiarity import Familiarity, calibrated
from herdgate_models.training.confidence import describe_classes, learn_calibration, learn_limit


def test_calibration_recovers_how_often_an_overconfident_model_is_right():
    random = np.random.default_rng(0)
    odds = np.exp(random.uniform(0, 8, 20_000))
    right = random.random(len(odds)) < np.sqrt(odds) / (1 + np.sqrt(odds))
    calibration = learn_calibration(odds / (1 + odds), right)
    assert (calibration.slope, calibration.bias) == pytest.approx((0.5, 0), abs=0.06)


@pytest.mark.parametrize(
    ("right", "low", "high"), [([], 0.79, 0.81), ([1] * 99, 0.95, 1), ([1, 0] * 99, 0.45, 0.55)]
)
def test_calibration_copes_with_a_model_that_is_always_equally_sure(right, low, high):
    calibration = learn_calibration(np.full(len(right), 0.8), np.array(right, bool))
    assert low < calibrated(np.array([0.8]), calibration)[0] < high


def test_the_limit_widens_with_the_differences_between_animals():
    random = np.random.default_rng(0)
    y, animal = np.tile([0, 1], 600), np.repeat(np.arange(6), 200)
    x = random.normal(5 * y[:, None], 1, (1200, 20))
    unlike = x + random.normal(0, 3, (6, 20))[animal] * (animal == 0)[:, None]
    assert learn_limit(x, y, animal % 3, 2, 6) == 3
    assert learn_limit(unlike, y, animal % 3, 2, 6) > 8


def test_a_rare_class_is_doubted_more_within_bounds():
    y = np.repeat([0, 1, 2], [890, 100, 10])
    familiar = describe_classes(np.random.default_rng(0).normal(size=(1000, 2)), y, 3, 3, 0.06)
    assert familiar.untaught_odds == pytest.approx([0.06, 0.05 / 3 / 0.1, 0.25], abs=1e-5)


def test_a_constant_feature_or_an_absent_class_does_no_harm():
    x = np.column_stack([np.random.default_rng(0).normal(size=100), np.zeros(100)])
    familiarity = Familiarity(describe_classes(x, np.zeros(100, int), 2, 3))
    unfamiliar, _ = familiarity.judge(np.array([[0, 0.01], [9, 0]]), np.zeros(2, int))
    assert unfamiliar.tolist() == [False, True]
