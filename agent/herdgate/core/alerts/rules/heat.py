"""Heats come 18 to 24 days apart. Sooner after one than that, a rise must be stronger than it to count."""

import numpy as np

from herdgate.core.state import HerdState
from herdgate.core.totals.hours import HOUR_S
from herdgate_bridge.readings import Array

TOO_SOON_H = (24, 16 * 24)  # after her score was last at 1
HIGHEST_BAR = 1.75  # a rise this clear counts whenever it comes


class Cycle:
    def __init__(self, herd: HerdState, name: str) -> None:
        self._heat_at = herd.column(f"{name}.heat_at", -np.inf, durable=True)
        self._peak = herd.column(f"{name}.heat_peak", 1.0, durable=True)

    def weigh(self, slots: Array, time: float, score: Array) -> Array:
        since_h, peak = (time - self._heat_at[slots]) / HOUR_S, self._peak[slots]
        too_soon = (since_h > TOO_SOON_H[0]) & (since_h < TOO_SOON_H[1])
        weighed = score / np.where(too_soon, np.minimum(peak, HIGHEST_BAR), 1)
        if (high := weighed >= 1).any():
            self._peak[slots[high]] = np.where(since_h <= TOO_SOON_H[0], np.fmax(peak, score), score)[high]
            self._heat_at[slots[high]] = time
        return weighed
