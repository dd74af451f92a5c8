"""The hours before each hour of a stretch, as means over each window."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from herdgate.core.alerts.signals import WINDOWS_H, Measure
from herdgate.core.durations import DAY_H
from herdgate_bridge.readings import Array

EARLIER_H = DAY_H - 1  # the hours before a stretch that its windows reach
MIN_KNOWN = 0.75  # of the hours that she is usually observed in a window
# However seldom that is, a window is taken to hold this share of its length. The shortest is for signs that
# must last throughout it.
MIN_COVERAGE = (1, 0.5, 0.5)
FEWEST_H = (6, 3, 8)  # of each window, from which anything is told after a gap

_LENGTHS, _MIN_COVERAGE, _FEWEST_H = (
    np.array(by_window, np.float32)[:, None, None] for by_window in (WINDOWS_H, MIN_COVERAGE, FEWEST_H)
)


@dataclass
class Recent:
    """Hourly means, as (signals, windows, hours, animals). NaN where too little is known."""

    signals: Sequence[str]
    seen: Array
    usual: Array
    patchy: Array  # whether a gap has left too few hours to say that she is well
    # The hours themselves, from `EARLIER_H` before the stretch, as (signals, hours, animals).
    hours_seen: Array
    hours_expected: Array
    # (signals, hours, animals): for how long her usual has still to be learned, or infinity if none came.
    to_learn_h: Array

    @classmethod
    def of(
        cls,
        signals: Sequence[str],
        seen: Array,
        expected: Array,
        to_learn_h: Array,
        coverage: Array,
        present: Array,
    ) -> Self:
        """Over the hours that have a usual value. `coverage` is her usual, as (signals, animals)."""
        known = ~np.isnan(expected)
        hours = _window_sums(known.astype(np.float32)) * present
        needed = MIN_KNOWN * _LENGTHS * np.maximum(coverage[:, None, None], _MIN_COVERAGE)
        patchy = hours < needed
        hours[hours < np.minimum(needed, _FEWEST_H)] = np.nan
        # In 64 bits these sums are exact, so they do not depend on how many hours are summed at once.
        seen_sum, expected_sum = (
            _window_sums(np.where(known, each, np.float64(0))).astype(np.float32) for each in (seen, expected)
        )
        usual = expected_sum / hours
        # The hours that a gap leaves wanting are taken to be usual ones, so the rest must show the more.
        means = np.where(patchy, usual + (seen_sum - expected_sum) / needed, seen_sum / hours)
        return cls(signals, means, usual, patchy, seen, expected, to_learn_h)

    @property
    def ready(self) -> Array:
        """(signals, hours, animals): whether the baseline has had its five days."""
        return self.to_learn_h <= 0

    @property
    def level(self) -> Array:
        """(signals, hours, animals): her usual over the whole day."""
        return self.usual[:, WINDOWS_H.index(DAY_H)]

    def means(self, measure: Measure) -> tuple[Array, Array]:
        """What was seen in a measure's window, and what is usual."""
        index = self._index(measure)
        return self.seen[index], self.usual[index]

    def is_patchy(self, measure: Measure) -> Array:
        return self.patchy[self._index(measure)]

    def last_day(self, signal: str, hour: int, row: int) -> tuple[Array, Array]:
        """What was seen and what was expected, newest hour first."""
        day = self.signals.index(signal), slice(hour, hour + DAY_H), row
        return self.hours_seen[day][::-1], self.hours_expected[day][::-1]

    def correct(self, rows: Array, anew: Self) -> None:
        """Some of the animals have been worked out anew."""
        for name in ("seen", "usual", "patchy", "hours_expected", "to_learn_h"):
            getattr(self, name)[..., rows] = getattr(anew, name)

    def _index(self, measure: Measure) -> tuple[int, int]:
        return self.signals.index(measure.signal.column), WINDOWS_H.index(measure.window_h)


def _window_sums(values: Array) -> Array:
    signals, hours, animals = values.shape
    sums = _in_window(hours - EARLIER_H, values.dtype) @ values
    return sums.reshape(signals, len(WINDOWS_H), -1, animals)


@cache
def _in_window(hours: int, dtype: np.dtype) -> Array:
    """A row for each window and hour of a stretch, with 1 for each hour that the window holds."""
    age_h = np.arange(hours)[:, None] + EARLIER_H - np.arange(EARLIER_H + hours)
    return ((age_h >= 0) & (age_h < _LENGTHS)).reshape(-1, EARLIER_H + hours).astype(dtype)
