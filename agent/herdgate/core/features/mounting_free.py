"""Features that are the same however the collar is turned: the motion along gravity, and across it.

Chewing is small, fast and regular; walking is slow, regular and sustained; grazing is fast and jerky.
Every window is first sampled at the recipe's rate, so that a fast collar shows what a slow one would.
"""

from functools import cache
from itertools import pairwise

import numpy as np

from herdgate.core.features.recipe import ImuRecipe
from herdgate.core.features.windows import Block, Features, merge_features
from herdgate_bridge.readings import ACCELEROMETER, Array

# Steps and chews come at 0.7 to 1.5 Hz, and a collar shows chewing most strongly at twice its rate.
BAND_EDGES_HZ = (0.1, 0.5, 0.9, 1.3, 1.7, 2.1, 2.5, 3.1, 3.9, 5.0)
BROAD_EDGES_HZ = (0.1, 0.7, 1.7, 3.1, 5.0)
DRIFT_HZ = 0.3  # slower than this, the head is moving, and that is no rhythm
LAGS_S = np.arange(1, 18) / 10
SHORT_LAGS = 8  # of those, the ones within a step or a chew; the rest span a stride
QUANTILES = (25, 50, 75, 90, 99)
MIN_RATE_SHARE = 0.9  # a collar slower than this share of the recipe's rate gets no features
MIN_SAMPLES = 8  # at the recipe's rate; the filters take five
FLOOR_G2 = 1e-5  # a sensor's noise, below which all collars look alike
WAYS = ("along", "across")


def mounting_free(block: Block, recipe: ImuRecipe) -> Features:
    """Band powers, rhythm, coupling of the two ways, and the sizes and lopsidedness of sway and jerk."""
    counts = np.rint(block.count * recipe.rate_hz / block.rate_hz)
    counts[(block.rate_hz < MIN_RATE_SHARE * recipe.rate_hz) | (counts < MIN_SAMPLES)] = 0
    parts = []
    for count in np.unique(counts).astype(int).tolist():
        index = np.flatnonzero(counts == count)
        if count:
            motion = _upright(_resampled(block, index, count, recipe.rate_hz))
        else:
            motion = np.full((3, len(index), MIN_SAMPLES), np.nan, np.float32)
        parts.append((index, _spectral(motion, recipe) | _shapes(motion)))
    return merge_features(parts, len(counts))


def _resampled(block: Block, index: Array, count: int, rate_hz: float) -> Array:
    """Some windows' acceleration at the recipe's rate.

    It is not filtered, since a slow collar's is not: a bite's jerk must fold into the same bands in both.
    """
    samples = block.signal(ACCELEROMETER).values
    if not block.count % count:
        return np.ascontiguousarray(samples[:, index, :: block.count // count])
    # The new samples' grid is aligned to UTC. A window's first sample is this much of a step behind it.
    late = (block.start[index] * rate_hz + 0.5) % 1 - 0.5
    place = (np.arange(count) - late[:, None]) * (block.rate_hz[index, None] / rate_hz)
    place = place.clip(0, block.count - 1.001)
    whole = place.astype(np.intp) + block.count * index[:, None]
    before, after = (samples.reshape(3, -1).take(each, axis=1) for each in (whole, whole + 1))
    return before + (place % 1).astype(np.float32) * (after - before)


def _upright(samples: Array) -> Array:
    """The dynamic acceleration in a frame whose first axis is gravity's. The other two point anywhere."""
    mean = _mean(samples)
    down = mean / np.sqrt((mean * mean).sum(axis=0)).clip(1e-6)
    # Householder's reflection; the sign keeps it well conditioned, and is taken out again below.
    sign = np.where(down[0] < 0, np.float32(-1), np.float32(1))
    mirror = down * sign
    mirror[0] += 1
    motion = samples - mean[..., None]
    motion -= (mirror / mirror[0])[..., None] * np.einsum("cw,cwn->wn", mirror, motion)
    motion[0] *= -sign[:, None]
    return motion


def _spectral(motion: Array, recipe: ImuRecipe) -> Features:
    count = motion.shape[2]
    size = max(count, round(recipe.window_s * recipe.rate_hz))
    bands, broad, lags = _weights(count, size, recipe.rate_hz)
    spectrum = np.fft.rfft(motion, size)
    power = _ways(spectrum.real**2 + spectrum.imag**2)
    cross = spectrum[1:] * spectrum[0].conj()
    coupled = np.stack([cross.real, cross.imag]) @ broad
    coupling = np.sqrt((coupled * coupled).sum(axis=1) / (power @ broad + FLOOR_G2).prod(axis=0))
    in_bands, covariance = np.log(power @ bands + FLOOR_G2), power @ lags
    rhythm = (covariance[..., 1:] / (covariance[..., :1] + 10 * FLOOR_G2)).transpose(0, 2, 1).copy()
    features: Features = {}
    for way, name in enumerate(WAYS):
        features[name] = in_bands[way, :, -1]
        for band, (low, high) in enumerate(pairwise(BAND_EDGES_HZ)):
            features[f"{name}_{low:g}_{high:g}hz"] = in_bands[way, :, band]
        features |= {f"{name}_lag_{LAGS_S[lag]:g}s": rhythm[way, lag] for lag in range(SHORT_LAGS)}
        features[f"{name}_rhythm_step"] = rhythm[way, 2:SHORT_LAGS].max(axis=0)
        features[f"{name}_rhythm_stride"] = rhythm[way, SHORT_LAGS:].max(axis=0)
        features[f"{name}_rhythm_trough"] = rhythm[way, :SHORT_LAGS].min(axis=0)
    for band, (low, high) in enumerate(pairwise(BROAD_EDGES_HZ)):
        features[f"tilted_{low:g}_{high:g}hz"] = coupling[0, :, band]  # the two ways in phase
        features[f"circling_{low:g}_{high:g}hz"] = coupling[1, :, band]  # a quarter turn apart
    return features


@cache
def _weights(count: int, size: int, rate_hz: float) -> tuple[Array, Array, Array]:
    """From a spectrum's power to variance (g²) in each band and in all, in each broad band, and by lag.

    They are float64, so that the order in which BLAS adds, which depends on the batch, does not show.
    """
    bin_hz = rate_hz / size
    hz = np.arange(size // 2 + 1)[:, None] * bin_hz

    def between(edges_hz: tuple[float, ...]) -> Array:
        edges = np.minimum(edges_hz, rate_hz / 2)
        return np.diff(((edges - hz) / bin_hz + 0.5).clip(0, 1)) * (2 / (count * size))

    bands = between(BAND_EDGES_HZ)
    lags = between((DRIFT_HZ, BAND_EDGES_HZ[-1])) * np.cos(2 * np.pi * hz * np.append(0, LAGS_S))
    return np.column_stack([bands, bands.sum(axis=1)]), between(BROAD_EDGES_HZ), lags


def _shapes(motion: Array) -> Features:
    """Quantiles tell sustained motion from one toss of the head, and skew tells a tug from a swing."""
    sums = motion[..., 2:] + motion[..., 1:-1] + motion[..., :-2]
    filtered = {"sway": sums[..., 3:] - sums[..., :-3], "jerk": sums - 3 * motion[..., 1:-1]}
    floor = np.float32(10 * FLOOR_G2)
    features: Features = {}
    for kind, signal in filtered.items():
        squares = _ways(signal * signal)
        count = signal.shape[2]
        variance = _mean(squares) + floor
        skew = np.einsum("wn,cwn->cw", signal[0], squares) / (count * variance * np.sqrt(variance[0]))
        lopsided = np.einsum("cwn,wn->cw", signal, squares[0] + squares[1]) / count
        features[f"{kind}_lopsided"] = np.sqrt((lopsided**2).sum(axis=0) / variance.sum(axis=0) ** 3)
        squares.sort()
        sizes = np.log(squares[..., [count * quantile // 100 for quantile in QUANTILES]] + floor)
        for way, name in enumerate(WAYS):
            features[f"{kind}_{name}_skew"] = np.arcsinh(skew[way])
            features |= {f"{kind}_{name}_q{q}": sizes[way, :, n] for n, q in enumerate(QUANTILES)}
    return features


def _ways(squares: Array) -> Array:
    """Squares on the three upright axes, as those along gravity and across it. Takes over its argument."""
    squares[1] += squares[2]
    return squares[:2]


def _mean(values: Array) -> Array:
    return np.einsum("cwn->cw", values) / values.shape[2]  # several times faster than `mean` on short rows
