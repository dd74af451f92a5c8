import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import entropy
from sklearn.metrics import mutual_info_score

from herdgate_models.analysis.information import (
    contingency,
    james_stein,
    maximum_likelihood,
    mutual_information,
)


@given(st.integers(0, 999))
def test_mutual_information_is_scikit_learns(seed):
    random = np.random.default_rng(seed)
    first, others = random.integers(3, size=20), random.integers(5, size=(4, 20))
    expected = [mutual_info_score(first, other) / np.log(2) for other in others]
    assert mutual_information(maximum_likelihood(contingency(first, others))) == pytest.approx(expected)


def test_shrinkage_is_of_the_joint_table_toward_uniform():
    # n = 10: the intensity is (1 − 0.46) / 9 over the squared distance to uniform, 0.21.
    joint = james_stein(np.array([[6, 1], [0, 3]]))
    assert joint == pytest.approx(2 / 7 * 0.25 + 5 / 7 * np.array([[0.6, 0.1], [0, 0.3]]))
    margins = entropy(joint.sum(0), base=2) + entropy(joint.sum(1), base=2)
    assert mutual_information(joint) == pytest.approx(margins - entropy(joint.ravel(), base=2))


@pytest.mark.parametrize("counts", [[[2, 2], [2, 2]], [[2, 1], [1, 2]]])
def test_shrinkage_stops_at_uniform(counts):
    assert james_stein(np.array(counts)) == pytest.approx(np.full((2, 2), 0.25))
