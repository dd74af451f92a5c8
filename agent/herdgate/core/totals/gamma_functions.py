"""The special functions that a gamma fit needs.

SciPy has them, and the tests compare these with its. But importing `scipy.special` would add 17 MB to the
service.
"""

import math

import numpy as np

from herdgate_bridge.readings import Array

MAX_SERIES_SHAPE = 10_000  # beyond it, the cube root of a gamma variable is normal to within a millionth
BLOCK = 512  # values whose terms are held at once
ASYMPTOTIC_FROM = 20


def gamma_cdf(shape: float, values: Array) -> Array:
    """The regularized lower incomplete gamma function of each value. NaN for a negative or unknown one."""
    result = np.where(values == 0, 0.0, np.nan)
    positive = np.flatnonzero(values > 0)
    # Beyond this, the result is 1 to the last digit.
    clipped = np.minimum(values[positive], shape + 9 * math.sqrt(shape) + 40, dtype=np.float64)
    method = _by_series if shape <= MAX_SERIES_SHAPE else _by_cube_root
    for at in range(0, len(positive), BLOCK):
        result[positive[at : at + BLOCK]] = method(shape, clipped[at : at + BLOCK])
    return np.minimum(result, 1)


def digamma_and_trigamma(x: float) -> tuple[float, float]:
    """By their recurrences up to where their asymptotic series hold (Abramowitz and Stegun, 6.3 and 6.4)."""
    digamma = trigamma = 0.0
    while x < ASYMPTOTIC_FROM:
        digamma -= 1 / x
        trigamma += 1 / x**2
        x += 1
    digamma += math.log(x) - 1 / (2 * x) - 1 / (12 * x**2) + 1 / (120 * x**4) - 1 / (252 * x**6)
    trigamma += 1 / x + 1 / (2 * x**2) + 1 / (6 * x**3) - 1 / (30 * x**5) + 1 / (42 * x**7)
    return digamma, trigamma


def _by_series(shape: float, x: Array) -> Array:
    """xᵃ e⁻ˣ / Γ(a + 1) times 1 + x / (a + 1) + x² / ((a + 1)(a + 2)) + …, where a is the shape."""
    # The terms grow until a + n passes x, and then fall off like a bell curve whose width is √x.
    largest = float(x.max())
    count = math.ceil(max(largest - shape, 0) + 8 * math.sqrt(largest) + 10)
    terms = np.cumprod(x[:, None] / (shape + np.arange(1, count + 1)), axis=1)
    return np.exp(shape * np.log(x) - x - math.lgamma(shape + 1)) * (1 + terms.sum(axis=1))


def _by_cube_root(shape: float, x: Array) -> Array:
    """The approximation of Wilson and Hilferty."""
    variance = 1 / (9 * shape)
    scores = (np.cbrt(x / shape) - 1 + variance) / math.sqrt(variance)
    return np.array([math.erfc(-score / math.sqrt(2)) / 2 for score in scores.tolist()])
