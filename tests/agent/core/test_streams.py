import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from herdgate.core.admission import Admission
from herdgate.core.state import HerdState
from herdgate.core.streams import Streams
from support.collar import T0, readings

YEAR = 365 * 86400


def admitted(*pieces, open_s=0, now=lambda times: 0, **columns):
    """The times let through, with "end" where the stream is ended; and the counts."""
    herd = HerdState(2)
    streams, result = Streams(herd, "test"), []
    for times in pieces:
        rows = Admission(herd).admit(readings("imu", T0 + np.array(times), **columns), 0)
        for progress in streams.admit(rows, now(times), open_s):
            result += ["end"] if progress.until[0] == np.inf else (progress.rows.time - T0).tolist()
    return result, +herd.counts


@pytest.mark.parametrize(
    ("times", "expected", "counts"),
    [
        ([0, 1, 1, 0.5, 2], [0, 1, 2], {"late_readings": 2}),
        ([0, YEAR, 1], [0, 1], {"mistimed_readings": 1}),
        ([0, -YEAR, 1], [0, 1], {"mistimed_readings": 1}),
        ([0, 9000, YEAR, 1], [0, 1], {"mistimed_readings": 2}),
        ([0, YEAR, YEAR + 1], [0, YEAR, YEAR + 1], {}),
        ([0, -YEAR, 1 - YEAR], [0, "end", -YEAR, 1 - YEAR], {}),
        ([0, 7200, 14400, 21600], [0, 7200, 14400], {}),
        ([0, -2 * T0, np.nan, 1e15, 1], [0, 1], {"mistimed_readings": 3}),
    ],
)
def test_order_and_jumps(times, expected, counts):
    assert admitted(times) == admitted(*([time] for time in times)) == (expected, counts)


def test_a_whole_frame_is_one_reading():
    times = [0, 1, YEAR, YEAR + 1, 2, 3]
    assert admitted(times, follows=[0, 1] * 3) == ([0, 1, 2, 3], {"mistimed_readings": 2})


def test_a_reading_for_an_open_window_is_in_time():
    assert admitted([0, 3, 2, 5, 4, 6], open_s=5) == ([0, 3, 2, 5, 6], {"late_readings": 1})


def test_a_collar_that_was_away_is_not_held():
    assert admitted([0], [9000], now=lambda times: times[0])[0] == [0, 9000]


@given(st.lists(st.sampled_from([0, 1, 2, 7, 60, 4000, 4001, 9000, -5000, -4990]), min_size=1, max_size=12))
def test_batches_change_nothing(times):
    assert admitted(times, open_s=5) == admitted(*([time] for time in times), open_s=5)
