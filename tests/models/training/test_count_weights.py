import numpy as np
import pytest
from scipy.special import softmax

from herdgate_models.training.count_weights import matching_weights


@pytest.mark.parametrize("sharpness", [0.5, 1, 4])
@pytest.mark.parametrize("favor", [-3, 0, 2])
def test_weights_make_the_counts_of_other_rows_match_too(sharpness, favor):
    random = np.random.default_rng(0)
    truth = random.choice(3, 20_000, p=[0.57, 0.39, 0.04])
    chances = softmax(
        sharpness * (random.normal(size=(20_000, 3)) + np.eye(3)[truth] + [0, 0, favor / 2]), axis=1
    )
    weights = matching_weights(chances[::2], truth[::2])
    counted = np.bincount((chances[1::2] * weights).argmax(axis=1))
    assert counted == pytest.approx(np.bincount(truth[1::2]), rel=0.15)
