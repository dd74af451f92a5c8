"""How much a collar moves, and whether its accelerometer can be believed. No model has a say in this."""

import numpy as np

from herdgate.core.features.windows import Block, Features
from herdgate_bridge.readings import ACCELEROMETER, Array

SPAN_S = 5
MAX_PERIOD_S = 1900  # a sample or a burst stands for at most half an hour, with some slack
BELIEVABLE_G = (0.6, 1.6)
UNITS = {"m/s²": 9.80665, "milli-g": 1000, "raw counts at ±16 g": 2048, "raw counts at ±8 g": 4096}
UNITS |= {"raw counts at ±4 g": 8192, "raw counts at ±2 g": 16384, "g times two": 2, "g halved": 0.5}


def motion(block: Block) -> Features:
    """`activity` is the mean length of the dynamic acceleration in milli-g; `gravity_g` should be near 1."""
    signal = block.signal(ACCELEROMETER)
    squares = np.einsum("cwn,cwn->wn", signal.dynamic, signal.dynamic)
    # Taking out the mean of few samples takes some of the motion with it; the factor puts that back.
    activity = np.sqrt(squares).mean(axis=1) * (1000 * np.sqrt(block.count / (block.count - 1)))
    steady = np.linalg.norm(signal.mean, axis=0)
    # A head that swings shortens the mean vector, and one that shakes lengthens the samples.
    gravity_g = np.clip(1, steady, np.sqrt(steady**2 + squares.mean(axis=1)))
    return {"activity": activity, "gravity_g": gravity_g, "rate_hz": block.rate_hz}


def believable(gravity_g: Array) -> Array:
    return (gravity_g > BELIEVABLE_G[0]) & (gravity_g < BELIEVABLE_G[1])


def unit_fault(gravity_g: float) -> str:
    """What is likely wrong with an accelerometer that reads this much at rest."""
    unit = min(UNITS, key=lambda name: abs(np.log(max(gravity_g, 1e-9) / UNITS[name])))
    if 0.7 < gravity_g / UNITS[unit] < 1.4:
        cause = f"it likely sends {unit}"
    else:
        cause = "its scale is wrong, or gravity has been filtered out"
    return f"the accelerometer reads {gravity_g:.3g} g at rest, not 1 g; {cause}"
