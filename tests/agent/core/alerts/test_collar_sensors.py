import numpy as np
import pytest

from herdgate_bridge.readings import Readings
from support.totals import START, gateway, raised, said


def samples(seconds, gravity, noise):
    time = START + np.arange(0, seconds, 0.1)
    axes = (np.random.default_rng(0).normal(0, noise, (3, len(time))) + np.array([[0], [0], [1]])) * gravity
    columns = dict(zip(("ax", "ay", "az"), axes.astype(np.float32), strict=True))
    return [Readings(np.zeros(len(time), np.intp), time, columns, kind="imu", collars=["1"])]


@pytest.mark.parametrize(("gravity", "unit"), [(9.81, "m/s²"), (1000, "milli-g"), (16384, "±2 g")])
def test_a_wrong_unit_is_named_within_a_minute(gravity, unit):
    messages = gateway().feed(samples(45, gravity, 0.05), START)
    assert raised(messages) == [("1", "wrong_unit")]
    assert unit in said(messages, "alert")[0]["reason"]


@pytest.mark.parametrize(
    ("hours", "gravity", "noise", "faults"),
    [
        (0.3, 1, 0.002, []),
        (4.1, 1, 0.002, ["fallen_off"]),
        (4.1, 1, 0.01, []),
        (9.1, 1, 0.01, ["fallen_off"]),
        (4.1, 1, 0, ["stuck"]),
        (0.3, 0, 0, ["stuck"]),
    ],
)
def test_a_collar_at_rest_or_frozen(hours, gravity, noise, faults):
    assert [
        fault for _, fault in raised(gateway().feed(samples(hours * 3600, gravity, noise), START))
    ] == faults
