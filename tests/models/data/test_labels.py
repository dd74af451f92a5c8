from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from herdgate_bridge.readings import Rows
from herdgate_models.data.labels import from_rows, stretches, vote

START = 1_000_000.0


def winners(labels, windows, samples=np.nan):
    ends = Rows(np.zeros(windows, int), START + 10 * np.arange(1, windows + 1))
    winner, _ = vote(labels, ends, 10, np.full(windows, 10), np.full(windows, samples))
    return np.append(labels["label"], "")[winner].tolist()


def noted(*notes):
    start, end, label = zip(*notes, strict=True)
    start, end = START + np.array(start), START + np.array(end)
    return stretches(np.zeros(len(notes), int), start, end, np.array(label, object), start == end)


@given(st.lists(st.lists(st.sampled_from("abc"), min_size=10, max_size=10), min_size=1, max_size=5))
def test_a_window_takes_its_most_frequent_label(windows):
    column = np.array(windows, object).ravel()
    rows = Rows(np.zeros(len(column), int), START + 0.5 + np.arange(len(column)), {"behavior": column})
    for own, winner in zip(windows, winners(from_rows(rows)["behavior"], len(windows), 10), strict=True):
        assert own.count(winner) == max(Counter(own).values())


def test_intervals_add_up_and_must_cover_half_a_window():
    labels = noted((0, 3, "a"), (3, 7, "b"), (7, 14, "a"), (24, 30, "c"))
    assert winners(labels, 4) == ["a", "", "c", ""]


def test_a_moment_labels_the_one_window_that_it_is_in():
    assert winners(noted((10, 10, "a"), (29.9, 29.9, "b")), 4) == ["", "a", "b", ""]
