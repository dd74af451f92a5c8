"""Numbers as a farmer would say them."""

import pytest

from herdgate.core.alerts.signals import LYING, LYING_BOUTS
from herdgate.core.alerts.words import change_in


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (-0.41, "41% below"),
        (0.94, "94% above"),
        (1, "twice"),
        (1.2, "over twice"),
        (1.5, "2.5 times"),
        (2.04, "3 times"),
        (4.84, "nearly 6 times"),
        (5.3, "over 6 times"),
        (1e9, "far above"),
    ],
)
def test_a_large_rise_is_so_many_times_her_usual(change, said):
    assert change_in(LYING_BOUTS, change, "her") == f"lying bouts {said} her usual"


def test_a_difference_stays_in_its_unit():
    assert change_in(LYING, 25, "its") == "lying 25 min an hour above its usual"
