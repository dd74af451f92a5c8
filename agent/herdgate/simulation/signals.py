"""What a collar feels during each behavior: chewing, gait and sway, at levels measured on real collars."""

import numpy as np

from herdgate.simulation.routine import RUMINATING
from herdgate_bridge.readings import Array

LOOP_S = 300
NOISE_G = 0.002
# The tables below have a row for each behavior of the routine.
# Sway is in milli-g in a band of 0.2 Hz, up and sideways, at each frequency of SWAY_HZ.
SWAY_HZ = (0.2, 0.8, 1.6, 3.0, 4.6, 8.0)
SWAY_UP = [(14, 19, 46, 47, 35, 5), (2, 2, 3, 4, 5, 1), (1, 1, 1, 1, 1, 0), (8, 11, 14, 14, 13, 3), (0,) * 6]
SWAY_SIDEWAYS = [
    (55, 29, 44, 50, 44, 8),
    (8, 4, 6, 9, 6, 1),
    (7, 3, 3, 3, 3, 0),
    (32, 21, 28, 29, 17, 4),
    (0,) * 6,
]
# The beat of jaws or legs (Hz), and its harmonics: (multiple, axis, g). Axes: forward, left, up.
BEATS = [
    (1.1, [(2, 0, 0.04), (3, 1, 0.04)]),
    (1.3, [(1, 1, 0.008), (2, 0, 0.062), (3, 1, 0.018)]),
    (0, []),
    (0.65, [(1, 1, 0.04), (2, 2, 0.05), (3, 1, 0.07), (4, 0, 0.03)]),
    (0, []),
]
HEAD_DOWN_DEG = (40, 0, -5, 12, 90)
BOLUS_S, SWALLOW_S = 50, 5


def loops(rate_hz: int, rng: np.random.Generator) -> Array:
    """Signals that can be played round and round: (behaviors, seconds, samples, sensors, axes).

    The axes are the cow's. The sensors are dynamic acceleration (g), rotation (°/s) and gravity (g).
    """
    time = np.arange(LOOP_S * rate_hz) / rate_hz
    result = np.zeros((len(BEATS), len(time), 3, 3))
    for doing, (beat_hz, harmonics) in enumerate(BEATS):
        sideways = np.array(SWAY_SIDEWAYS[doing])
        motion = np.stack(
            [_sway(level, len(time), rng) for level in (0.8 * sideways, 0.6 * sideways, SWAY_UP[doing])]
        )
        phase = 2 * np.pi * (beat_hz * time + 0.3 * np.sin(2 * np.pi * time / 30))
        chewing = (time % BOLUS_S >= SWALLOW_S) | (doing != RUMINATING)
        for multiple, axis, size_g in harmonics:
            motion[axis] += size_g * chewing * np.sin(multiple * phase)
        motion += rng.normal(0, NOISE_G / 2, motion.shape)
        pitch = np.radians(HEAD_DOWN_DEG[doing])
        down = np.array([[np.cos(pitch), 0, -np.sin(pitch)], [0, 1, 0], [np.sin(pitch), 0, np.cos(pitch)]])
        result[doing, :, 0] = (down @ motion).T
        result[doing, :, 1] = 100 * np.roll(motion, rate_hz, axis=1)[[1, 0, 2]].T
        result[doing, :, 2] = down[:, 2]
    return result.reshape(len(BEATS), LOOP_S, rate_hz, 3, 3).astype(np.float32)


def _sway(levels_mg: Array | tuple[int, ...], count: int, rng: np.random.Generator) -> Array:
    hz = np.arange(count // 2 + 1) / LOOP_S
    size = np.interp(hz, SWAY_HZ, levels_mg, left=0, right=0) / 1000 / np.sqrt(0.2 * LOOP_S)
    return np.fft.irfft(size * np.exp(2j * np.pi * rng.random(len(hz))), count) * count / np.sqrt(2)


def mountings(cows: int, rng: np.random.Generator) -> Array:
    """A rotation for each collar, drawn evenly from all there are."""
    turn, upper = np.linalg.qr(rng.normal(size=(cows, 3, 3)))
    turn *= np.sign(np.diagonal(upper, axis1=1, axis2=2))[:, None, :]
    return (turn * np.linalg.det(turn)[:, None, None]).astype(np.float32)
