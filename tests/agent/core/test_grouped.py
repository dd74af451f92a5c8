import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from herdgate.core import grouped


@given(st.lists(st.tuples(st.sampled_from([0, 1, 2, 300, 70_000]), st.integers(1, 12))))
def test_rows_are_sorted_alike_whether_or_not_they_come_in_runs(runs):
    who = np.array([animal for animal, length in runs for _ in range(length)], np.intp)
    assert grouped.order_by_animal(who).tolist() == np.argsort(who, kind="stable").tolist()
    assert grouped.present(who).tolist() == sorted(set(who.tolist()))
