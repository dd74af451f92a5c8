import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from herdgate_models.training.prior_adjusted import PriorAdjustedLogistic


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.6, 0.35, 0.05]])
@pytest.mark.parametrize("evenness", [0, 0.7, 1])
def test_the_odds_are_divided_by_a_power_of_each_share(shares, evenness):
    random = np.random.default_rng(0)
    y = random.choice(len(shares), 500, p=shares)
    x = random.normal(y[:, None], 1, (500, 3))
    expected = LogisticRegression().fit(x, y).predict_proba(x) / np.bincount(y) ** evenness
    found = PriorAdjustedLogistic(evenness).fit(x, y).predict_proba(x)
    assert found == pytest.approx(expected / expected.sum(axis=1, keepdims=True))
