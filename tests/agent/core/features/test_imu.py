from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from herdgate.core.features.imu import IMU_SETS
from herdgate_bridge.readings import Readings, Rows
from support.collar import T0
from support.features import matrix, restless, samples, windows

EVERY_SET = tuple(IMU_SETS)


def mixed_herd():
    """Three collars at three rates, with samples lost, in the order of time."""
    parts = [samples(restless(round(40 * hz), n), hz, T0 + n / 3) for n, hz in enumerate((10, 17.6, 20))]
    rows = Rows.concat(Rows(part.who + n, part.time, part.columns) for n, part in enumerate(parts))
    rows = rows.take(np.flatnonzero((rows.time - T0) % 13 > 1))
    rows = rows.take(np.argsort(rows.time, kind="stable"))
    return Readings(rows.who, rows.time, rows.columns, kind="imu", collars=["a", "b", "c"])


@settings(max_examples=25)
@given(st.sets(st.integers(30, 1700), max_size=12), st.sampled_from([(5, 5, 0), (10, 2.5, 2)]))
def test_how_rows_are_batched_changes_nothing(cuts, shape):
    herd, recipe = mixed_herd(), dict(zip(("window_s", "hop_s", "shifts"), shape, strict=True))
    pieces = [herd.take(slice(start, stop)) for start, stop in pairwise([0, *sorted(cuts), len(herd)])]
    whole, pieced = windows(herd, sets=EVERY_SET, **recipe), windows(*pieces, sets=EVERY_SET, **recipe)
    np.testing.assert_array_equal(pieced.time, whole.time)
    np.testing.assert_array_equal(matrix(pieced), matrix(whole))


def test_herd_mates_change_nothing():
    herd = mixed_herd()
    together, alone = (windows(each, sets=EVERY_SET) for each in (herd, herd.take(herd.who == 0)))
    np.testing.assert_array_equal(matrix(together.take(together.who == 0)), matrix(alone))


def test_shifts_are_earlier_windows_and_a_missing_one_repeats_the_current():
    given = samples(restless(250))
    rows = windows(given.take((given.time - T0) // 5 != 2), sets=("moments",), shifts=2)
    first, second, fourth, fifth = rows.get("ax_mean")
    assert rows["ax_mean@1"].tolist() == [first, first, fourth, fourth]
    assert rows["ax_mean@2"].tolist() == [first, second, second, fifth]


@pytest.mark.parametrize(
    ("count", "scale", "usable"),
    [(50, 1, True), (26, 1, True), (20, 1, False), (1, 1, False), (50, 9.81, False), (50, 0, False)],
)
def test_too_few_samples_or_a_wrong_unit_give_no_features(count, scale, usable):
    rows = windows(samples(scale * restless(count)), sets=EVERY_SET)
    assert rows["usable"].tolist() == [usable]
    assert (
        np.isfinite([rows.get("ax_mean"), rows.get("along"), rows.get("ax_q50")]).tolist() == [[usable]] * 3
    )


def test_a_window_counts_the_seconds_that_it_saw():
    assert windows(samples(restless(80)))["seconds"] == pytest.approx([5, 3], abs=1e-3)
