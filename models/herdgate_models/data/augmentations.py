"""Changes to readings that leave the behavior as it was: another mounting, sensor, rate or clock."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from herdgate.core import grouped
from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE, MAGNETOMETER, Array, Readings

GAIN_SPREAD = 0.2  # how much more or less a looser or tighter collar swings, on a log scale
NOISE_G = 0.01  # a cheap accelerometer at its full bandwidth
MAX_SHIFT_S = {"imu": 2.5, "fix": 60}
ODD_RATE_HZ = 17.6  # no multiple of any usual rate, so that every sample lies between two
MAX_STEP_S = 0.25  # samples further apart have a gap between them, which is not resampled
THIN_S = 300
THINNER_MIN = (10, 15, 20, 30, 60)
UNEVEN_GAPS_S = (120, 1800)


def turn(readings: Readings, seed: int) -> Readings:
    """Each animal's collar is mounted another way, at random."""
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_quat(_by_animal(readings, seed, 4)).as_matrix().astype(np.float32)[readings.who]
    columns = dict(readings.columns)
    for axes in (ACCELEROMETER, GYROSCOPE, MAGNETOMETER):
        if axes[0] in columns:
            turned = np.einsum("nab,bn->an", turns, np.stack([readings[axis] for axis in axes]))
            columns |= dict(zip(axes, turned, strict=True))
    return replace(readings, columns=columns)


def gain(readings: Readings, seed: int) -> Readings:
    """Each animal's sensor reads a little more or less."""
    factor = np.exp(GAIN_SPREAD * _by_animal(readings, seed, 1).clip(-1.5, 1.5))[readings.who, 0]
    scaled = {name: readings[name] * factor for name in ACCELEROMETER + GYROSCOPE if name in readings.columns}
    return replace(readings, columns=readings.columns | scaled)


def noise(readings: Readings, seed: int) -> Readings:
    """The accelerometer is noisier."""
    random = np.random.default_rng([seed, *readings.time[:1].astype(int)])
    axes = [name for name in ACCELEROMETER if name in readings.columns]
    noisy = {name: readings[name] + random.normal(0, NOISE_G, len(readings)) for name in axes}
    return replace(readings, columns=readings.columns | noisy)


def shift(readings: Readings, seed: int) -> Readings:
    """Each animal's clock is off a little, so that windows and steps are cut elsewhere."""
    share = np.tanh(_by_animal(readings, seed, 1))[readings.who, 0]
    return replace(readings, time=readings.time + share * MAX_SHIFT_S.get(readings.kind, 0))


def resample(readings: Readings, seed: int) -> Readings:
    """The collar samples at 17.6 Hz, on the line between the samples there are."""
    if readings.kind != "imu":
        return readings
    rows = readings.take(np.argsort(grouped.key(readings.who, readings.time), kind="stable"))
    step_s = np.diff(rows.time)
    joined = (np.diff(rows.who) == 0) & (step_s <= MAX_STEP_S)
    tick = np.ceil(rows.time * ODD_RATE_HZ)
    before, nth = grouped.expand(np.where(joined, np.diff(tick), 0).astype(np.intp))
    if not len(before):
        return readings
    time = (tick[before] + nth) / ODD_RATE_HZ
    share = (time - rows.time[before]) / step_s[before]
    columns = {
        name: column[before] + share * np.diff(column)[before]
        for name, column in rows.columns.items()
        if column.dtype.kind == "f"
    }
    return replace(rows, who=rows.who[before], time=time, columns=columns)


def thin(readings: Readings, seed: int, period_s: int = THIN_S) -> Readings:
    """The receiver saves its battery, and fixes once in a period."""
    return _first_fixes(readings, (readings.time + seed % period_s) // period_s)


def thin_unevenly(readings: Readings, seed: int) -> Readings:
    """The receiver's fixes are anything from two minutes to half an hour apart."""
    ends = np.random.default_rng(seed).uniform(*UNEVEN_GAPS_S, size=1000).cumsum()
    rounds, within = np.divmod(readings.time, ends[-1])
    return _first_fixes(readings, rounds * len(ends) + np.searchsorted(ends, within))


def _first_fixes(readings: Readings, period: Array) -> Readings:
    if readings.kind != "fix":
        return readings
    return readings.take(np.sort(np.unique(grouped.key(readings.who, period), return_index=True)[1]))


def _by_animal(readings: Readings, seed: int, count: int) -> Array:
    """Normal draws for each animal, the same in every batch."""
    return np.random.default_rng(seed).normal(size=(len(readings.collars), count))


# Each is called on batch after batch with one seed.
AUGMENTATIONS: dict[str, Callable[[Readings, int], Readings]] = {
    each.__name__: each for each in (turn, gain, noise, shift, resample, thin, thin_unevenly)
}
AUGMENTATIONS |= {f"thin_{minutes}": partial(thin, period_s=60 * minutes) for minutes in THINNER_MIN}
