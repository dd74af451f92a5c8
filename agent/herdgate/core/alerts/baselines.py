"""Each animal's last 24 hours, beside her usual for those hours of the local day.

Her *usual* is a running mean for each signal and each hour of the farm's clock, with a memory of five days.
Her last 24 hours are in rings, in which a UTC hour's place is its number modulo 24. Beside each value that
was *seen* stands the one that was *expected*, which is her usual as it then was.

An hour is learned only as it leaves the ring, a day late. By then it is known whether it was part of an
event, and an event is not learned. But events have an allowance of time: once that is spent, the change is
taken for her new usual.

Her *spread* for each measure is the mean size of her departures from her group, over about 20 days.

Invariants:
- `expected` is known only where `seen` is, and only for her last 24 hours.
- An hour is learned at most once.
- An hour that comes late fills its place in the ring, but moves nothing on.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from herdgate.core.alerts.signals import WINDOWS_H, Measure
from herdgate.core.durations import DAY_H, HOUR_S
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Array

LEARNING_H = 5 * DAY_H
MEMORY_DAYS = 5
MIN_LEARNED_H = 48
RECOVERY_H = 21 * DAY_H  # after the longest event, until another may last as long
MIN_KNOWN = 0.75  # of the hours that she is usually observed in a window
# However seldom that is, a window is taken to hold this share of its length. The shortest is for signs that
# must last throughout it.
MIN_COVERAGE = (1, 0.5, 0.5)
FEWEST_H = (6, 3, 8)  # of each window, from which anything is told after a gap
FIRST_SPREAD_H, SPREAD_MEMORY_H = 72, 480  # what a spread's first guess counts for, and its memory

_AGES = (np.arange(DAY_H)[:, None] - np.arange(DAY_H)) % DAY_H  # by the newest place, and place
_LENGTHS = np.array(WINDOWS_H, np.float32)[:, None]
_MIN_COVERAGE = np.array(MIN_COVERAGE, np.float32)[:, None, None]
_FEWEST_H = np.array(FEWEST_H, np.float32)[:, None, None]
_IN_WINDOW = (_AGES[:, None, :] < _LENGTHS).astype(np.float32)  # by the newest place, window and place


@dataclass
class Recent:
    """Hourly means over each window, as (windows, signals, animals). NaN where too little is known."""

    signals: Sequence[str]
    seen: Array
    usual: Array
    patchy: Array  # whether a gap has left too few hours to say that she is well
    ready: Array  # (signals, animals): whether the baseline has had its five days

    def means(self, measure: Measure) -> tuple[Array, Array]:
        """What was seen in a measure's window, and what is usual."""
        index = self._index(measure)
        return self.seen[index], self.usual[index]

    def is_patchy(self, measure: Measure) -> Array:
        return self.patchy[self._index(measure)]

    def _index(self, measure: Measure) -> tuple[int, int]:
        return WINDOWS_H.index(measure.window_h), self.signals.index(measure.signal.column)


class Baselines:
    """What is usual for each animal, by one sensor. In hot paths, `take` is quicker than an index."""

    def __init__(self, state: StatePart, signals: Sequence[str], measures: Sequence[Measure]) -> None:
        self.signals, column, unknown = signals, state.column, np.float32("nan")
        self.latest = column("latest", -1)  # in hours since 1970
        # The rings.
        self._seen = column("seen", unknown, signals, DAY_H)
        self._expected = column("expected", unknown, signals, DAY_H)
        self._hour = column("hour", np.int32(-1), DAY_H)
        self._local_hour = column("local_hour", np.uint8(0), DAY_H)
        self._learnable = column("learnable", False, DAY_H)
        # By the local hour: her usual, and the days that it rests on.
        self._usual = column("usual", np.float32(0), DAY_H, signals)
        self._days = column("days", np.uint8(0), DAY_H, signals)
        self._age_h = column("age_h", np.uint8(0), signals)
        self._learned_h = column("learned_h", np.uint8(0), signals)
        self._observed_h = column("observed_h", np.uint8(DAY_H), signals, MEMORY_DAYS)  # on her last days
        self._coverage = column("coverage", np.float32(1), signals)  # their median, as a share of a day
        self._allowance_spent = column("allowance_spent", np.float32(0))  # from 0 to 1
        names = [measure.name for measure in measures]
        self._departures = column("departures", np.float16("nan"), DAY_H, names)
        self.spread = column("spread", np.array([each.first_spread for each in measures], np.float32), names)
        self._spread_h = column("spread_h", np.uint16(FIRST_SPREAD_H), names)

    def advance(self, slots: Array, hour: int, local_hour: int, values: Array) -> Recent:
        """Take the next hour of these animals. `values` is (animals, signals)."""
        self._learn(slots, hour % DAY_H)
        if len(new_day := slots[self.latest[slots] // DAY_H != hour // DAY_H]):
            self._learn_coverage(new_day)
        gap_h, age_h = hour - self.latest[slots], self._age_h.take(slots, axis=0)
        passed_h = np.minimum(np.maximum(gap_h, 1), DAY_H).astype(np.uint8)[:, None]
        age_h = np.minimum(np.where(age_h > 0, age_h + passed_h, np.isfinite(values)), LEARNING_H)
        self._age_h[slots], self.latest[slots] = age_h, hour
        self._put(slots, hour, local_hour, values)
        if len(returned := slots[gap_h != 1]):
            outdated = self._outdated(returned)[:, None]
            self._expected[returned] = np.where(outdated, np.nan, self._expected[returned])
        ready = (age_h >= LEARNING_H) & (self._learned_h.take(slots, axis=0) >= MIN_LEARNED_H)
        return Recent(self.signals, *self._means(slots, hour % DAY_H), ready.T)

    def fill_in(self, slots: Array, hour: int, local_hour: int, values: Array) -> None:
        """Take an hour that is no newer than her latest, if it is still among her last 24."""
        recent = self.latest[slots] - hour < DAY_H
        slots, values, place = slots[recent], values[recent], hour % DAY_H
        new = self._hour[slots, place] != hour
        learnable = np.where(
            new, self._learnable[slots, self.latest[slots] % DAY_H], self._learnable[slots, place]
        )
        self._learn(slots[new], place)
        self._departures[slots[new], place] = np.nan
        self._put(slots, hour, local_hour, values)
        self._learnable[slots, place] = learnable

    def settle(self, slots: Array, hour: int, departures: Array, longest_h: Array) -> None:
        """Note how far each measure departed from the group's, and keep events out of what is learned.

        `longest_h` is how long the event that she is in can last, or NaN. A longer change is her new usual.
        """
        self._departures[slots, hour % DAY_H] = np.minimum(np.abs(departures), 100)
        in_event = np.isfinite(longest_h)
        spent = (self._allowance_spent[slots] + np.where(in_event, 1 / longest_h, -1 / RECOVERY_H)).clip(0, 1)
        self._allowance_spent[slots] = spent
        self._learnable[slots[in_event & (spent < 1)]] = False

    def last_day(self, slot: int, signal: str) -> tuple[Array, Array]:
        """What was seen and what was expected, newest hour first."""
        places, at = _AGES[self.latest[slot] % DAY_H], (slot, self.signals.index(signal))
        return self._seen[at].take(places), self._expected[at].take(places)

    def usual_days(self, slots: Array) -> Array:
        """(animals, local hours, signals), with NaN for what is not yet learned."""
        return np.where(self._days[slots] > 0, self._usual[slots], np.float32("nan"))

    def usable_from(self, slots: Array) -> Array:
        """(animals, signals): the soonest time, 0 if it is usable, and NaN if the signal has never come."""
        age_h, learned_h = self._age_h[slots].astype(float), self._learned_h[slots].astype(float)
        to_go_h = np.maximum(LEARNING_H - age_h, MIN_LEARNED_H - learned_h)
        soonest = np.where(to_go_h > 0, (self.latest[slots, None] + 1 + to_go_h) * HOUR_S, 0)
        return np.where(age_h > 0, soonest, np.nan)

    def discard_last_day(self, slots: Array) -> None:
        self._seen[slots], self._expected[slots], self._departures[slots] = np.nan, np.nan, np.nan

    def forget(self, slots: Array, signals: Sequence[str]) -> None:
        """These signals are now measured another way, so what was usual for them no longer holds."""
        for signal in map(self.signals.index, signals):
            self._seen[slots, signal], self._expected[slots, signal] = np.nan, np.nan
            self._days[slots, :, signal], self._age_h[slots, signal], self._learned_h[slots, signal] = 0, 0, 0

    def _put(self, slots: Array, hour: int, local_hour: int, values: Array) -> None:
        place = hour % DAY_H
        self._hour[slots, place], self._local_hour[slots, place] = hour, local_hour
        self._seen[slots, :, place], self._learnable[slots, place] = values, True
        known = np.isfinite(values) & (self._days[slots, local_hour] > 0)
        self._expected[slots, :, place] = np.where(known, self._usual[slots, local_hour], np.nan)

    def _outdated(self, slots: Array) -> Array:
        """(animals, places): whether the hour there is not among her last 24."""
        age_h = self.latest[slots, None] - self._hour[slots]
        return (age_h < 0) | (age_h >= DAY_H)

    def _learn_coverage(self, slots: Array) -> None:
        """From her last day. A day without the signal is left out, so that one long absence is no habit."""
        that_day = self._hour[slots] // DAY_H == self.latest[slots, None] // DAY_H
        count = (np.isfinite(self._seen[slots]) & that_day[:, None]).sum(axis=2, keepdims=True)
        days = self._observed_h[slots]
        self._observed_h[slots] = days = np.where(count > 0, np.dstack([days[..., 1:], count]), days)
        self._coverage[slots] = np.sort(days)[..., MEMORY_DAYS // 2] / DAY_H

    def _learn(self, slots: Array, place: int) -> None:
        """Move her usual and her spreads toward the hour that is about to leave this place in the rings."""
        local_hour, values = self._local_hour[slots, place], self._seen[slots, :, place]
        known = np.isfinite(values) & self._learnable[slots, place][:, None]
        days = np.minimum(self._days[slots, local_hour] + known, MEMORY_DAYS)
        usual = self._usual[slots, local_hour]
        self._usual[slots, local_hour] = np.where(
            known, usual + (values - usual) / np.maximum(days, 1), usual
        )
        self._days[slots, local_hour] = days
        self._learned_h[slots] = np.minimum(self._learned_h.take(slots, axis=0) + known, MIN_LEARNED_H)

        # Leaving events out would narrow the spread, so they are only capped.
        spread = self.spread.take(slots, axis=0)
        departure = np.minimum(self._departures[slots, place], 3 * spread)
        known = np.isfinite(departure)
        weight_h = np.minimum(self._spread_h.take(slots, axis=0) + known, SPREAD_MEMORY_H)
        self._spread_h[slots] = weight_h
        self.spread[slots] = np.where(known, spread + (departure - spread) / weight_h, spread)

    def _means(self, slots: Array, newest: int) -> tuple[Array, Array, Array]:
        """The `seen`, `usual` and `patchy` of `Recent`, over the hours that have a usual value."""

        def window_sums(rings: Array) -> Array:
            sums = _IN_WINDOW[newest] @ rings.reshape(-1, DAY_H).T
            return sums.reshape(len(WINDOWS_H), len(slots), len(self.signals))

        seen, expected = self._seen.take(slots, axis=0), self._expected.take(slots, axis=0)
        unknown = np.isnan(expected)
        np.copyto(seen, 0, where=unknown)
        np.copyto(expected, 0, where=unknown)
        hours = window_sums((~unknown).astype(np.float32))
        coverage = np.maximum(self._coverage.take(slots, axis=0), _MIN_COVERAGE)
        needed = MIN_KNOWN * _LENGTHS[:, None] * coverage
        hours[hours < np.minimum(needed, _FEWEST_H)] = np.nan
        seen_sum, expected_sum = window_sums(seen), window_sums(expected)
        usual = expected_sum / hours
        # The hours that a gap leaves wanting are taken to be usual ones, so the rest must show the more.
        seen = np.where(hours < needed, usual + (seen_sum - expected_sum) / needed, seen_sum / hours)
        return seen.swapaxes(1, 2), usual.swapaxes(1, 2), ~(hours >= needed).swapaxes(1, 2)
