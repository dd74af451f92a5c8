"""Each animal's last 24 hours, beside her usual for those hours of the local day.

An hour is learned only as it leaves the last 24. By then it is known whether it was part of an event.
"""

from dataclasses import dataclass

import numpy as np

from herdgate.core.state import HerdState
from herdgate.core.totals.hours import HOUR_S, SIGNALS
from herdgate_bridge.readings import Array

DAY_H = 24
LEARNING_H = 5 * DAY_H
MEMORY_DAYS = 5
MIN_LEARNED_H = 48
RECOVERY_H = 21 * DAY_H  # after the longest event, until another may last as long
WINDOWS_H = (8, 15, DAY_H)
MIN_KNOWN = 0.75  # of the hours that she is usually observed in a window
# However seldom that is, a window is taken to hold this share of its length. The shortest is for signs that
# must last throughout it.
MIN_COVERAGE = (1, 0.5, 0.5)
SPREAD_WEIGHT_H = (72, 480)  # what a spread's first guess counts for, and its memory
UNLEARNABLE = DAY_H  # in place of an hour of the day

_AGES = (np.arange(DAY_H)[:, None] - np.arange(DAY_H)) % DAY_H  # by the newest cell, and cell
_LENGTHS = np.array(WINDOWS_H, np.float32)[:, None]
_MIN_COVERAGE = np.array(MIN_COVERAGE, np.float32)[:, None, None]
_WINDOWS = (_AGES[:, None, :] < _LENGTHS).astype(np.float32)


@dataclass
class Recent:
    """Hourly means over each window, as (windows, signals, animals). NaN where too little is known."""

    seen: Array
    usual: Array
    ready: Array  # (signals, animals): whether the baseline has had its five days

    def means(self, signal: str, window_h: int) -> tuple[Array, Array]:
        index = WINDOWS_H.index(window_h), SIGNALS.index(signal)
        return self.seen[index], self.usual[index]


class Baselines:
    def __init__(self, herd: HerdState, name: str, first_spreads: Array) -> None:
        def column(part: str, blank: object, *shape: int) -> Array:
            return herd.column(f"{name}.{part}", blank, shape, durable=True)

        unknown, signals, measures = np.float32("nan"), len(SIGNALS), len(first_spreads)
        self.latest = column("latest", -1)  # in hours since 1970
        self._seen = column("seen", unknown, signals, DAY_H)  # rings, by the UTC hour
        self._expected = column("expected", unknown, signals, DAY_H)
        self._clock = column("clock", np.uint8(UNLEARNABLE), DAY_H)
        self._stamp = column("stamp", np.int32(-1), DAY_H)
        self._usual = column("usual", np.float32(0), DAY_H, signals)  # by the local hour
        self._days = column("days", np.uint8(0), DAY_H, signals)
        self._age_h = column("age_h", np.uint8(0), signals)
        self._learned_h = column("learned_h", np.uint8(0), signals)
        self._observed_h = column("observed_h", np.uint8(DAY_H), signals, MEMORY_DAYS)  # on her last days
        self._coverage = column("coverage", np.float32(1), signals)  # their median, as a share of a day
        self._spent = column("spent", np.float32(0))  # of the time that events may last
        self._departures = column("departures", np.float16("nan"), DAY_H, measures)
        self.spread = column("spread", first_spreads.astype(np.float32), measures)
        self._spread_h = column("spread_h", np.uint16(SPREAD_WEIGHT_H[0]), measures)

    def advance(self, slots: Array, hour: int, local_hour: int, values: Array) -> Recent:
        cell = hour % DAY_H
        self._learn(slots, cell)
        if len(new_day := slots[self.latest[slots] // DAY_H != hour // DAY_H]):
            self._learn_coverage(new_day)
        gap_h = hour - self.latest[slots]
        age_h, observed = self._age_h.take(slots, axis=0), np.isfinite(values)
        passed_h = np.where(
            age_h > 0, np.minimum(np.maximum(gap_h, 1), DAY_H).astype(np.uint8)[:, None], observed
        )
        self._age_h[slots] = age_h = np.minimum(age_h + passed_h, LEARNING_H)
        self.latest[slots], self._stamp[slots, cell], self._clock[slots, cell] = hour, hour, local_hour
        self._seen[slots, :, cell] = values
        known = observed & (self._days[slots, local_hour] > 0)
        self._expected[slots, :, cell] = np.where(known, self._usual[slots, local_hour], np.nan)
        if len(returned := slots[gap_h != 1]):
            self._expected[returned] = np.where(
                self._stale(returned)[:, None], np.nan, self._expected[returned]
            )
        ready = (age_h >= LEARNING_H) & (self._learned_h.take(slots, axis=0) >= MIN_LEARNED_H)
        rings = self._seen.take(slots, axis=0), self._expected.take(slots, axis=0)
        seen, usual = _means(*rings, cell, self._coverage.take(slots, axis=0))
        return Recent(seen, usual, ready.T)

    def settle(self, slots: Array, hour: int, departures: Array, longest_h: Array) -> None:
        """Note how far each measure departed from the group's, and keep events out of what is learned.

        `longest_h` is how long the event that she is in can last, or NaN. A longer change is her new usual.
        """
        self._departures[slots, hour % DAY_H] = np.minimum(np.abs(departures), 100)
        in_event = np.isfinite(longest_h)
        spent = (self._spent[slots] + np.where(in_event, 1 / longest_h, -1 / RECOVERY_H)).clip(0, 1)
        self._spent[slots] = spent
        self._clock[slots[in_event & (spent < 1)]] = UNLEARNABLE

    def last_day(self, slot: int, signal: str) -> tuple[Array, Array]:
        """What was seen and what was expected, newest hour first."""
        cells = (self.latest[slot] - np.arange(DAY_H)) % DAY_H
        at = slot, SIGNALS.index(signal), cells
        return self._seen[at], self._expected[at]

    def usable_from(self, slots: Array) -> Array:
        """(animals, signals): the soonest time, 0 if it is usable, and NaN if the signal has never come."""
        age_h, learned_h = self._age_h[slots].astype(float), self._learned_h[slots].astype(float)
        to_go_h = np.maximum(LEARNING_H - age_h, MIN_LEARNED_H - learned_h)
        return np.where(age_h > 0, (to_go_h > 0) * (self.latest[slots, None] + 1 + to_go_h) * HOUR_S, np.nan)

    def discard_last_day(self, slots: Array) -> None:
        self._seen[slots], self._expected[slots], self._departures[slots] = np.nan, np.nan, np.nan

    def forget(self, slots: Array, signals: slice) -> None:
        """These signals are now measured another way, so what was usual for them no longer holds."""
        self._seen[slots, signals], self._expected[slots, signals] = np.nan, np.nan
        self._days[slots, :, signals], self._age_h[slots, signals], self._learned_h[slots, signals] = 0, 0, 0

    def _stale(self, slots: Array) -> Array:
        age_h = self.latest[slots, None] - self._stamp[slots]
        return (age_h < 0) | (age_h >= DAY_H)

    def _learn_coverage(self, slots: Array) -> None:
        """From her last day. A day without the signal is left out, so that one long absence is no habit."""
        that_day = self._stamp[slots] // DAY_H == self.latest[slots, None] // DAY_H
        count = (np.isfinite(self._seen[slots]) & that_day[:, None]).sum(axis=2, keepdims=True)
        days = self._observed_h[slots]
        self._observed_h[slots] = days = np.where(count > 0, np.dstack([days[..., 1:], count]), days)
        self._coverage[slots] = np.sort(days)[..., MEMORY_DAYS // 2] / DAY_H

    def _learn(self, slots: Array, cell: int) -> None:
        """`take` gathers rows several times as fast as an index does."""
        clock, values = self._clock[slots, cell], self._seen[slots, :, cell]
        known = np.isfinite(values) & (clock != UNLEARNABLE)[:, None]
        at = slots * DAY_H + clock % DAY_H
        all_days, all_usual = (each.reshape(-1, len(SIGNALS)) for each in (self._days, self._usual))
        all_days[at] = days = np.minimum(all_days.take(at, axis=0) + known, MEMORY_DAYS)
        usual = all_usual.take(at, axis=0)
        all_usual[at] = np.where(known, usual + (values - usual) / np.maximum(days, 1), usual)
        self._learned_h[slots] = np.minimum(self._learned_h.take(slots, axis=0) + known, MIN_LEARNED_H)

        spread = self.spread.take(
            slots, axis=0
        )  # leaving events out would narrow it, so they are only capped
        departure = np.minimum(self._departures[slots, cell], 3 * spread)
        known = np.isfinite(departure)
        weight_h = np.minimum(self._spread_h.take(slots, axis=0) + known, SPREAD_WEIGHT_H[1])
        self._spread_h[slots] = weight_h
        self.spread[slots] = np.where(known, spread + (departure - spread) / weight_h, spread)


def _means(seen: Array, usual: Array, newest: int, coverage: Array) -> tuple[Array, Array]:
    """Of the hours in each window that have a usual value. The rings are overwritten."""

    def sums(rings: Array) -> Array:
        return (_WINDOWS[newest] @ rings.reshape(-1, DAY_H).T).reshape(len(WINDOWS_H), -1, len(SIGNALS))

    known = usual == usual
    count = sums(known.astype(np.float32))
    count[count < MIN_KNOWN * _LENGTHS[:, None] * np.maximum(coverage, _MIN_COVERAGE)] = np.nan
    for bits in (seen.view(np.int32), usual.view(np.int32)):
        bits *= known  # clearing a NaN's bits is twice as fast as `where`
    return (sums(seen) / count).swapaxes(1, 2), (sums(usual) / count).swapaxes(1, 2)
