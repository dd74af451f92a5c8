"""Heat: a rise in activity, which less rumination makes surer."""

import numpy as np

from herdgate.core.alerts.measures import Comparison, Rule, beyond
from herdgate.core.alerts.signals import RESTLESSNESS, RUMINATING
from herdgate.core.alerts.stretch import Stretch, carried, delayed
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Array

SPREADS = 4.2
MIN_RISE = 0.35
RUMINATION_HELP = 0.5  # a cow in heat who ruminates 40% less scores 20% higher
TOO_SOON_S = (DAY_S, 16 * DAY_S)  # after her score was last at 1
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

    def just_back(self, hours: Stretch) -> Array:
        slots, time, seen = hours.slots, hours.ends, np.isfinite(hours["activity"])
        seen_at = carried(self._seen_at[slots], time, seen)
        returned = seen & (time - delayed(self._seen_at[slots], seen_at) > ABSENCE_H * HOUR_S)
        back_at = carried(self._back_at[slots], time - HOUR_S, returned)
        self._seen_at[slots], self._back_at[slots] = seen_at[-1], back_at[-1]
        return time - back_at < SETTLING_H * HOUR_S


class Cycle:
    """Heats come 18 to 24 days apart. A rise that comes sooner must be stronger than the last to count."""

    def __init__(self, state: StatePart) -> None:
        self._heat_at = state.column("heat_at", -np.inf)
        self._peak = state.column("heat_peak", 1.0)

    def weigh(self, hours: Stretch, score: Array) -> Array:
        weighed = score / _bar(hours.ends - self._heat_at[hours.slots], self._peak[hours.slots])
        # A heat moves the bar for her later hours, so those who may have one are taken hour by hour.
        if len(rows := np.flatnonzero((score >= 1).any(axis=0))):
            weighed[:, rows] = self._follow(hours.slots[rows], hours.ends, score[:, rows])
        return weighed.astype(np.float32)

    def _follow(self, slots: Array, ends: Array, scores: Array) -> list[Array]:
        heat_at, peak, weighed = self._heat_at[slots], self._peak[slots], []
        for time, score in zip(ends.ravel().tolist(), scores, strict=True):
            since_s = time - heat_at
            weighed.append(score / _bar(since_s, peak))
            if (high := weighed[-1] >= 1).any():
                peak[high] = np.where(since_s <= TOO_SOON_S[0], np.fmax(peak, score), score)[high]
                heat_at[high] = time
        self._heat_at[slots], self._peak[slots] = heat_at, peak
        return weighed


def _bar(since_s: Array, peak: Array) -> Array:
    """What a score must reach, this long after a heat of this strength."""
    too_soon = (since_s > TOO_SOON_S[0]) & (since_s < TOO_SOON_S[1])
    return np.where(too_soon, np.minimum(peak, HIGHEST_BAR), 1)
