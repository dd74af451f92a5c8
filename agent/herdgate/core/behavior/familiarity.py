"""Whether a window is like any that a head was taught, and how sure the head may be of its answer.

A classifier always names one of its classes, and is often surest where it has seen least. So a head also
carries each class's center and spread in every feature. A row's distance from a class is the mean of its
squared z-scores, about 1 for the class's own rows. A row that is far from every class gets no state.

Drinking or grooming can also look much like a taught class. That cannot be seen in one row, but it can be
allowed for: the further a row is from its class, and the rarer the class, the lower its confidence.
"""

import numpy as np

from herdgate.core.behavior.manifest import Calibration, Familiar
from herdgate_bridge.readings import Array

UNFAMILIAR_REASON = "this movement is unlike any that the model was taught"
MIN_CHANCE = 1e-4


class Familiarity:
    """A head's `Familiar` numbers, arranged for many rows at a time."""

    def __init__(self, familiar: Familiar) -> None:
        centers, spreads = np.array(familiar.centers).T, np.array(familiar.spreads).T
        self._squared = 1 / (len(spreads) * spreads**2)
        self._linear = -2 * centers * self._squared
        self._constant = (centers**2 * self._squared).sum(axis=0)
        self._limit, self._untaught_odds = familiar.limit, np.array(familiar.untaught_odds)

    def distances(self, features: Array) -> Array:
        """(rows, classes). The squares are multiplied out, which is much faster and needs 64 bits."""
        x = features.astype(np.float64)
        return ((x * x) @ self._squared + x @ self._linear + self._constant).clip(0)

    def judge(self, features: Array, best: Array) -> tuple[Array, Array]:
        """Whether each row is unfamiliar, and the chance that it is a taught behavior, given its class."""
        distances = self.distances(features)
        odds = self._untaught_odds[best] * distances[np.arange(len(best)), best]
        return distances.min(axis=1) > self._limit, 1 / (1 + odds)


def log_odds(chance: Array) -> Array:
    chance = chance.astype(np.float64).clip(MIN_CHANCE, 1 - MIN_CHANCE)
    return np.log(chance / (1 - chance))


def calibrated(chance: Array, calibration: Calibration) -> Array:
    """How often a class that was given this chance turned out right, on animals left out."""
    return 1 / (1 + np.exp(-calibration.slope * log_odds(chance) - calibration.bias))
