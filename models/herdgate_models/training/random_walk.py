"""Model H of Homburger et al. 2014: a switching random walk, with Weibull steps and wrapped Cauchy angles.

The paper samples it by MCMC. Here each state's walk is fitted to its labelled steps by maximum likelihood,
and a track is decoded by the forward-backward algorithm.
"""

from typing import Self

import numpy as np
from scipy import optimize, stats
from sklearn.base import BaseEstimator

from herdgate.core import grouped
from herdgate_bridge.readings import Array

MIN_SPEED_M_S = 1e-3  # a receiver that repeats its position gives a step of 0, which no Weibull has


def _log_wrapped_cauchy(angle: Array, rho: Array | float) -> Array:
    """The log density of unsigned angles, around straight on for a positive `rho` and back otherwise."""
    return np.log((1 - rho**2) / (1 + rho**2 - 2 * rho * np.cos(angle)) / np.pi)


class RandomWalk(BaseEstimator):  # type: ignore[misc]
    """A classifier with a random walk for each state. A row is (speed, turning angle), or speed alone."""

    def fit(self, x: Array, y: Array) -> Self:
        self.classes_ = np.unique(y)
        walks = [self._walk(x[y == state].astype(float)) for state in self.classes_]
        self.shape_, self.scale_, self.rho_ = np.array(walks).T
        return self

    def predict_proba(self, x: Array) -> Array:
        """Each state's likelihood of each step on its own, scaled to sum to 1."""
        log = stats.weibull_min.logpdf(x[:, :1].clip(MIN_SPEED_M_S), self.shape_, scale=self.scale_).clip(
            -1e6
        )
        log += _log_wrapped_cauchy(x[:, 1:, None], self.rho_).sum(axis=1)
        likelihood = np.exp(log - log.max(axis=1, keepdims=True))
        return likelihood / likelihood.sum(axis=1, keepdims=True)

    @staticmethod
    def _walk(steps: Array) -> tuple[float, float, float]:
        shape, _, scale = stats.weibull_min.fit(steps[:, 0].clip(MIN_SPEED_M_S), floc=0)
        turning = optimize.minimize_scalar(
            lambda rho: -_log_wrapped_cauchy(steps[:, 1:], rho).sum(), bounds=(-0.99, 0.99)
        )
        return shape, scale, turning.x


def forward_backward(likelihood: Array, run: Array, transitions: Array) -> Array:
    """Each state's chance at each step, given the whole of the unbroken run that the step is in."""
    forward, backward = likelihood.clip(1e-12), np.ones_like(likelihood)
    later = list(grouped.turns(run))[1:]
    stationary = np.linalg.matrix_power(transitions, 4096)[0]
    forward[grouped.starts(run)] *= stationary
    for rows in later:
        forward[rows] *= forward[rows - 1] @ transitions
        forward[rows] /= forward[rows].sum(axis=1, keepdims=True)
    for rows in reversed(later):
        ahead = (likelihood[rows].clip(1e-12) * backward[rows]) @ transitions.T
        backward[rows - 1] = ahead / ahead.sum(axis=1, keepdims=True)
    posterior = forward * backward
    return posterior / posterior.sum(axis=1, keepdims=True)
