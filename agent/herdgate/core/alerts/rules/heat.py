"""Heat: a rise in activity, which less rumination makes surer."""

import numpy as np

from herdgate.core.alerts.measures import Comparison, Rule, beyond
from herdgate.core.alerts.signals import RESTLESSNESS, RUMINATING
from herdgate.core.durations import HOUR_S
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Array

SPREADS = 4.2
MIN_RISE = 0.35
RUMINATION_HELP = 0.5  # a cow in heat who ruminates 40% less scores 20% higher
TOO_SOON_H = (24, 16 * 24)  # after her score was last at 1
ABSENCE_H, SETTLING_H = 24, 18
HIGHEST_BAR = 1.75  # a rise this clear counts whenever it comes
# Of 3,420 Holsteins with activity collars, most conceived when bred this long after the collar's signal.
BREED_H = (7, 24)
SIGNAL_H = 8  # such a signal comes within this time of the onset, even where our alert came later


def score(cows: Comparison) -> Array:
    own, departure, spread = cows.of(RESTLESSNESS)
    rise = beyond(own, departure, np.maximum(SPREADS * spread, MIN_RISE))
    less_rumination = np.minimum(np.fmax(-cows.of(RUMINATING).departure, 0), 0.5)
    return rise * (1 + RUMINATION_HELP * less_rumination)


RULE = Rule("heat", "rise in activity", score, (RESTLESSNESS, RUMINATING))


def breeding_window(onset: float, raised: float) -> tuple[float, float]:
    signal = min(raised, onset + SIGNAL_H * HOUR_S)
    return signal + BREED_H[0] * HOUR_S, signal + BREED_H[1] * HOUR_S


class Absences:
    """Back from a day or more away, any cow is restless. A shorter gap is only her collar's silence."""

    def __init__(self, state: StatePart) -> None:
        self._seen_at = state.column("activity_seen_at", np.nan)
        self._back_at = state.column("back_at", -np.inf)

    def just_back(self, slots: Array, time: float, seen: Array) -> Array:
        """Take the hour that ends at `time`, in which the activity of those marked was `seen`."""
        returned = seen & (time - self._seen_at[slots] > ABSENCE_H * HOUR_S)
        self._back_at[slots[returned]], self._seen_at[slots[seen]] = time - HOUR_S, time
        return time - self._back_at[slots] < SETTLING_H * HOUR_S


class Cycle:
    """Heats come 18 to 24 days apart. A rise that comes sooner must be stronger than the last to count."""

    def __init__(self, state: StatePart) -> None:
        self._heat_at = state.column("heat_at", -np.inf)
        self._peak = state.column("heat_peak", 1.0)

    def weigh(self, slots: Array, time: float, score: Array) -> Array:
        since_h, peak = (time - self._heat_at[slots]) / HOUR_S, self._peak[slots]
        too_soon = (since_h > TOO_SOON_H[0]) & (since_h < TOO_SOON_H[1])
        weighed = score / np.where(too_soon, np.minimum(peak, HIGHEST_BAR), 1)
        if (high := weighed >= 1).any():
            self._peak[slots[high]] = np.where(since_h <= TOO_SOON_H[0], np.fmax(peak, score), score)[high]
            self._heat_at[slots[high]] = time
        return weighed
