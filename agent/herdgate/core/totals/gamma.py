"""The gamma paper's index: activity as a cumulative probability, on one scale for every sensor."""

import math
from typing import Self

import numpy as np
from msgspec import Struct

from herdgate.core.totals.gamma_functions import digamma_and_trigamma, gamma_cdf
from herdgate_bridge.readings import Array

LEVELS = np.array(["idle", "normal", "active", None])


class GammaFit(Struct, frozen=True):
    """A gamma distribution of the positive values, and a point mass at zero."""

    shape: float
    scale: float
    zero_share: float = 0.0

    def index(self, values: Array) -> Array:
        """From 0 to 1; 0 for a zero, and NaN for a negative or unknown value."""
        index = self.zero_share + (1 - self.zero_share) * gamma_cdf(self.shape, values / self.scale)
        return np.where(values == 0, 0.0, index)


class GammaSums(Struct, frozen=True):
    """All that a maximum-likelihood fit needs to know of the values seen."""

    zeros: float = 0
    positives: float = 0
    total: float = 0
    log_total: float = 0

    @classmethod
    def of(cls, values: Array) -> Self:
        positive = values[values > 0].astype(np.float64)
        return cls(
            int((values == 0).sum()), len(positive), float(positive.sum()), float(np.log(positive).sum())
        )

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, name) + getattr(other, name) for name in self.__struct_fields__))

    @property
    def skew(self) -> float:
        """The logarithm of the positive values' mean over their geometric mean. It alone sets the shape."""
        return math.log(self.total / self.positives) - self.log_total / self.positives

    def fit(self) -> GammaFit | None:
        """The maximum-likelihood fit, or None if the positive values do not vary."""
        if self.positives < 2:
            return None
        mean, gap = self.total / self.positives, self.skew
        if gap < 1e-9:
            return None
        shape = (3 - gap + math.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        for _ in range(4):  # Newton's method on log k − ψ(k) = gap, from a start within 1.5%
            digamma, trigamma = digamma_and_trigamma(shape)
            shape -= (math.log(shape) - digamma - gap) / (1 / shape - trigamma)
        return GammaFit(shape, mean / shape, self.zeros / (self.zeros + self.positives))


def levels(index: Array, idle_below: float, active_from: float) -> Array:
    """ "idle", "normal" or "active" for each index, and None for NaN."""
    return LEVELS[np.where(np.isnan(index), 3, (index >= idle_below).astype(int) + (index >= active_from))]
