"""Each animal's last 24 hours, beside her usual for those hours of the local day.

Her *usual* is a running mean for each signal and each hour of the farm's clock, with a memory of five days.
Her last 24 hours are in rings, in which a UTC hour's place is its number modulo 24. Beside each value that
was *seen* stands the one that was *expected*, which is her usual as it then was.

An hour is learned only as it leaves the ring, a day late. By then it is known whether it was part of an
event, and an event is not learned. No two hours of a day share a place, so a stretch is learned at once.

Invariants:
- `expected` is known only where `seen` is.
- An hour is learned at most once.
- An hour that comes late fills its place in the ring, but moves nothing on.
"""

from collections.abc import Sequence

import numpy as np

from herdgate.core.alerts.recent import EARLIER_H, Recent
from herdgate.core.alerts.stretch import Stretch, carried, delayed
from herdgate.core.durations import DAY_H, HOUR_S
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Array

LEARNING_H = 5 * DAY_H
MEMORY_DAYS = 5
MIN_LEARNED_H = 48
UNKNOWN = np.float32("nan")


class Baselines:
    """What is usual for each animal, by one sensor.

    The columns have the animal first. What comes in and goes out has her last, as a stretch does.
    """

    def __init__(self, state: StatePart, signals: Sequence[str]) -> None:
        self.signals, column = signals, state.column
        self.latest = column("latest", -1)  # in hours since 1970
        # The rings.
        self._seen = column("seen", UNKNOWN, signals, DAY_H)
        self._expected = column("expected", UNKNOWN, signals, DAY_H)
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

    def learnable(self, hours: Stretch) -> Array:
        """Whether each hour pushes one out of the ring that no event has yet kept from being learned."""
        return hours.present & self._learnable[hours.slots, hours.places].T

    def clock_changed(self, hours: Stretch) -> Array:
        """For each hour: whether the farm's clock shows another than for one that it pushes out."""
        at = hours.slots, hours.places
        other = (hours.local != self._local_hour[at].T) & (self._hour[at].T >= 0)
        return (other & hours.present).any(axis=1)

    def advance(self, hours: Stretch, learns: Array) -> Recent:
        """Take these hours. Those that they push out are learned where `learns` says so."""
        slots, values = hours.slots, self._values(hours)
        self._learn_coverage(slots[hours.present.any(axis=0)], hours.first // DAY_H)
        self._drop_hours_ahead(hours)
        learned_h = self._learn(hours, learns)
        age_h = self._grow_older(hours, values)
        seen, expected = self._put_after_last_day(hours, values)
        coverage = self._coverage[slots].T
        return Recent.of(self.signals, seen, expected, _to_learn_h(age_h, learned_h), coverage, hours.present)

    def keep_out(self, hours: Stretch, in_event: Array) -> None:
        """An event keeps all that is then in her ring from being learned."""
        rows = np.flatnonzero(in_event.any(axis=0))
        slots, later = hours.slots[rows], ~np.logical_or.accumulate(in_event[::-1, rows])[::-1]
        self._learnable[slots] = False
        self._learnable[slots, hours.places] = (later & hours.present[:, rows]).T

    def fill_in(self, hour: Stretch) -> Array:
        """Take one hour that is among her last 24, and no newer than her latest. Returns who lacked it."""
        slots, place = hour.slots, hour.first % DAY_H
        lacked = self._hour[slots, place] != hour.first
        learnable = self._learnable[slots, np.where(lacked, self.latest[slots] % DAY_H, place)]
        self._learn(hour, self.learnable(hour) & lacked)
        self._put(hour, self._values(hour))
        self._learnable[slots, place] = learnable
        return lacked

    def usual_days(self, slots: Array) -> Array:
        """(animals, local hours, signals), with NaN for what is not yet learned."""
        return np.where(self._days[slots] > 0, self._usual[slots], UNKNOWN)

    def usable_from(self, slots: Array) -> Array:
        """(animals, signals): when each baseline can be used, as of her latest hour."""
        to_learn_h = _to_learn_h(self._age_h[slots], self._learned_h[slots])
        return usable_from(to_learn_h, (self.latest[slots, None] + 1.0) * HOUR_S)

    def discard_last_day(self, slots: Array) -> None:
        self._seen[slots], self._expected[slots] = np.nan, np.nan

    def forget(self, slots: Array, signals: Sequence[str]) -> None:
        """These signals are now measured another way, so what was usual for them no longer holds."""
        for signal in map(self.signals.index, signals):
            self._seen[slots, signal], self._expected[slots, signal] = np.nan, np.nan
            self._days[slots, :, signal], self._age_h[slots, signal], self._learned_h[slots, signal] = 0, 0, 0

    def _values(self, hours: Stretch) -> Array:
        return np.array([hours[signal] for signal in self.signals])

    def _learn_coverage(self, slots: Array, day: int) -> None:
        """From her last day, once that is over. One without the signal is left out, as it is no habit."""
        if not len(slots := slots[self.latest[slots] // DAY_H != day]):
            return
        that_day = self._hour[slots] // DAY_H == self.latest[slots, None] // DAY_H
        count = (np.isfinite(self._seen[slots]) & that_day[:, None]).sum(axis=2, keepdims=True)
        days = self._observed_h[slots]
        self._observed_h[slots] = days = np.where(count > 0, np.dstack([days[..., 1:], count]), days)
        self._coverage[slots] = np.sort(days)[..., MEMORY_DAYS // 2] / DAY_H

    def _drop_hours_ahead(self, hours: Stretch) -> None:
        """Once her clock has been set back, the hours that it gave while ahead must not fill a gap."""
        set_back = hours.present & (hours.numbers < self.latest[hours.slots])
        for row in np.flatnonzero(set_back.any(axis=0)).tolist():
            slot, first = hours.slots[row], hours.first + set_back[:, row].argmax()
            self._expected[slot, :, self._hour[slot] > first] = np.nan

    def _learn(self, hours: Stretch, learns: Array) -> Array:
        """Move her usual toward the hours that are to leave. Returns how many she has learned by each."""
        slots, (row, hour) = hours.slots, learns.T.nonzero()
        slot, place = slots[row], hours.places.start + hour
        values, at = self._seen[slot, :, place], (slot, self._local_hour[slot, place])
        known = np.isfinite(values)
        self._days[at] = days = np.minimum(_at(self._days, *at) + known, MEMORY_DAYS)
        usual = _at(self._usual, *at)
        self._usual[at] = np.where(known, usual + (values - usual) / np.maximum(days, 1), usual)

        learned = np.zeros((len(self.signals), *learns.shape), np.uint8)
        learned[:, hour, row] = known.T
        learned_h = self._learned_h[slots].T[:, None] + learned.cumsum(axis=1, dtype=np.uint8)
        self._learned_h[slots] = np.minimum(learned_h[:, -1].T, MIN_LEARNED_H)
        return learned_h

    def _grow_older(self, hours: Stretch, values: Array) -> Array:
        """Returns for how long each signal has been coming, by each hour. A long gap counts as a day."""
        slots, present = hours.slots, hours.present
        latest = carried(self.latest[slots], hours.numbers, present)
        gap_h = hours.numbers - delayed(self.latest[slots], latest)
        passed_h = (gap_h.clip(1, DAY_H) * present).astype(np.uint8)
        age_h, ages_h = self._age_h[slots].T.copy(), []
        for passed, came in zip(passed_h, np.isfinite(values).swapaxes(0, 1), strict=True):
            age_h = np.minimum(np.where(age_h > 0, age_h + passed, came), LEARNING_H)
            ages_h.append(age_h)
        self._age_h[slots], self.latest[slots] = age_h.T, latest[-1]
        return np.stack(ages_h, axis=1)

    def _put_after_last_day(self, hours: Stretch, values: Array) -> tuple[Array, Array]:
        """Returns what was seen and expected from `EARLIER_H` before these hours, which they push out."""
        rings, place = (self._seen, self._expected, self._hour[:, None]), hours.places.start
        before = [ring.take(hours.slots, axis=0) for ring in rings]
        self._put(hours, values)
        in_order = []
        for old, ring in zip(before, rings, strict=True):
            parts = old[..., place + 1 :], old[..., :place], ring[hours.slots, :, hours.places]
            in_order.append(np.dstack(parts).transpose(1, 2, 0))
        seen, expected, numbers = in_order
        wanted = np.arange(hours.first - EARLIER_H, hours.first + len(hours))[:, None]
        np.copyto(expected, np.nan, where=numbers != wanted)  # after a gap, a place has an older hour
        return seen, expected

    def _put(self, hours: Stretch, values: Array) -> None:
        row, hour = hours.present.T.nonzero()
        slot, place, local = hours.slots[row], hours.places.start + hour, hours.local[hour, 0]
        self._hour[slot, place], self._local_hour[slot, place] = hours.first + hour, local
        self._seen[slot, :, place] = seen = values[:, hour, row].T
        known = np.isfinite(seen) & (_at(self._days, slot, local) > 0)
        self._expected[slot, :, place] = np.where(known, _at(self._usual, slot, local), np.nan)
        self._learnable[slot, place] = True


def usable_from(to_learn_h: Array, time: Array | float) -> Array:
    """When a baseline that has this long to go at `time` can be used: 0 if it can, and infinity if never."""
    return np.where(to_learn_h <= 0, 0, time + HOUR_S * to_learn_h.astype(float))


def _at(by_local_hour: Array, slots: Array, local_hours: Array) -> Array:
    """`by_local_hour[slots, local_hours]`, three times as quickly."""
    return by_local_hour.reshape(-1, by_local_hour.shape[2]).take(slots * DAY_H + local_hours, axis=0)


def _to_learn_h(age_h: Array, learned_h: Array) -> Array:
    to_learn_h = np.maximum(np.float32(LEARNING_H) - age_h, np.float32(MIN_LEARNED_H) - learned_h)
    return np.where(age_h > 0, to_learn_h, np.float32("inf"))
