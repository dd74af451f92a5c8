"""An animal's *spread* for each measure: the mean size of her departures from her group, over about 20 days.

Like her usual, it learns an hour a day late, as that leaves a ring.
"""

from collections.abc import Sequence

import numpy as np

from herdgate.core.alerts.signals import Measure
from herdgate.core.alerts.stretch import Stretch
from herdgate.core.durations import DAY_H
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Array

FIRST_SPREAD_H, MEMORY_H = 72, 480  # what a spread's first guess counts for, and its memory
CAP = 3  # times her spread. Leaving events out would narrow it, so they are only capped.


class Spreads:
    """What comes in and goes out is (measures, hours, animals)."""

    def __init__(self, state: StatePart, measures: Sequence[Measure]) -> None:
        names, first = [each.name for each in measures], [each.first_spread for each in measures]
        self._departures = state.column("departures", np.float16("nan"), DAY_H, names)
        self._spread = state.column("spread", np.array(first, np.float32), names)
        self._spread_h = state.column("spread_h", np.uint16(FIRST_SPREAD_H), names)

    def advance(self, hours: Stretch) -> Array:
        """Learn from the departures that these hours push out. Returns her spreads by each."""
        slots = hours.slots
        leaving = self._departures[slots, hours.places].transpose(1, 2, 0).astype(np.float32, order="C")
        known = np.isfinite(leaving) & hours.present[:, None]
        weight_h = self._spread_h[slots].T + known.cumsum(axis=0, dtype=np.uint16)
        weight_h = np.minimum(weight_h, MEMORY_H)
        spread, spreads = self._spread[slots].T.copy(), []
        for departure, is_known, weight in zip(leaving, known, weight_h.astype(np.float32), strict=True):
            spread = np.where(
                is_known, spread + (np.minimum(departure, CAP * spread) - spread) / weight, spread
            )
            spreads.append(spread)
        self._spread[slots], self._spread_h[slots] = spread.T, weight_h[-1].T
        return np.stack(spreads, axis=1)

    def note(self, hours: Stretch, departures: Array | float) -> None:
        """Put the departures of these hours in the ring. One that is NaN teaches nothing."""
        at, sizes = (hours.slots, hours.places), np.minimum(np.abs(departures), 100).T
        self._departures[at] = np.where(hours.present.T[..., None], sizes, self._departures[at])

    def discard_last_day(self, slots: Array) -> None:
        self._departures[slots] = np.nan
