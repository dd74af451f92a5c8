"""Features that are the same however the collar is turned: motion along and across gravity, by band."""

from itertools import pairwise

import numpy as np

from herdgate.features.recipe import ImuRecipe
from herdgate.features.windows import Block, Features
from herdgate_bridge.readings import ACCELEROMETER, Array

# Steps and chews come at 0.7 to 1.5 Hz, and a collar shows chewing most strongly at twice its rate.
BAND_EDGES_HZ = np.array([0.1, 0.5, 0.9, 1.3, 1.7, 2.1, 2.6, 3.2, 3.9, 4.6])
FLOOR_G2 = 1e-6  # about a quiet sensor's noise


def mounting_free(block: Block, recipe: ImuRecipe) -> Features:
    """Logarithms of variance (g²): along and across gravity, on the principal axes, and in each band."""
    signal = block.signal(ACCELEROMETER)
    down = signal.mean / np.linalg.norm(signal.mean, axis=0).clip(1e-6)
    spectrum = np.fft.rfft(signal.dynamic)
    along = np.abs(np.einsum("cw,cwf->wf", down, spectrum)) ** 2
    across = (np.abs(spectrum) ** 2).sum(axis=0) - along
    covariance = np.einsum("awn,bwn->wab", signal.dynamic, signal.dynamic) / block.count
    variances = {
        f"axis{n}": each for n, each in enumerate(np.linalg.eigvalsh(np.nan_to_num(covariance)).T[::-1])
    }
    edges_hz = BAND_EDGES_HZ[recipe.rate_hz / 2 >= BAND_EDGES_HZ]
    fast_enough = np.where(block.rate_hz >= 0.9 * recipe.rate_hz, 2 / block.count**2, np.nan)
    for name, power in (("along", along), ("across", across)):
        bands = _bands(power, edges_hz * block.count / block.rate_hz[:, None]) * fast_enough[:, None]
        variances[name] = bands.sum(axis=1)
        variances |= {f"{name}_{a:g}_{b:g}hz": bands[:, n] for n, (a, b) in enumerate(pairwise(edges_hz))}
    return {name: np.log(variance.clip(0) + FLOOR_G2) for name, variance in variances.items()}


def _bands(power: Array, edges: Array) -> Array:
    """The power between edges that are given in bins, a fraction of a bin counting for that fraction."""
    place = (edges + 0.5).clip(0, power.shape[1] - 1e-6)
    whole = place.astype(np.intp)
    rows = np.arange(len(power))[:, None]
    below = power.cumsum(axis=1, dtype=np.float64)[rows, whole] - power[rows, whole] * (whole + 1 - place)
    return np.diff(below)
