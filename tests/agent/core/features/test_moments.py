import numpy as np
import pytest
from scipy import stats

from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE
from support.collar import T0
from support.features import names, restless, samples, windows


@pytest.mark.parametrize(
    ("rate_hz", "window_s", "hop_s"), [(10, 5, 5), (0.5, 120, 30), (100, 2, 1), (17.6, 10, 5)]
)
def test_moments_are_scipys(rate_hz, window_s, hop_s):
    count, channels = round(4 * window_s * rate_hz), ACCELEROMETER + GYROSCOPE
    values = np.hstack([restless(count), 100 * restless(count, 1)]).astype(np.float32)
    given = samples(values, rate_hz, channels=channels)
    rows = windows(given, sets=("moments",), channels=channels, window_s=window_s, hop_s=hop_s)
    whole = np.flatnonzero(rows.time >= T0 + window_s)
    assert len(whole) == 3 * window_s / hop_s + 1
    for row in whole:
        own = values[(given.time >= rows.time[row] - window_s) & (given.time < rows.time[row])].astype(float)
        expected = {"mean": own.mean(axis=0), "std": stats.tstd(own), "skew": stats.skew(own, bias=False)}
        for name, each in expected.items():
            assert [rows[f"{channel}_{name}"][row] for channel in channels] == pytest.approx(each, rel=1e-5)


def test_a_flat_channel_has_no_skew():
    rows = windows(samples(np.tile([0.1, 0.3, 0.9], (50, 1))), sets=("moments",))
    assert [rows[name][0] for name in ("ay_mean", "ay_std", "ay_skew")] == pytest.approx([0.3, 0, 0])


def test_a_channel_that_the_collar_lacks_is_unknown():
    rows = windows(samples(restless(50)), sets=("moments",), channels=("ax", "gx"))
    assert [name for name in names(rows) if np.isnan(rows[name][0])] == ["gx_mean", "gx_std", "gx_skew"]
