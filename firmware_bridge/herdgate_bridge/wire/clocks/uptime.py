"""UTC from a device's own counter of seconds, whose readings are called ticks.

A time is a tick plus an offset. The first reading of a boot sets the offset, as if it had come at once.

Drift. About once a minute, the least lateness since the last review is looked at. If a drifting oscillator
can explain it, it is worked off gradually, so that times never jump. Lateness that came faster than that is
a backlog, and is left alone. But a backlog drains: lateness that has not shrunk for hours means that the
counter stood still or started again unseen, and the offset is stepped.

Reboots. A counter that has gone back has started again, unless the link may send old readings and this can
be one. So has a counter that has leapt far ahead of arrival.
"""

import math
from bisect import bisect_right

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_bridge.wire.clocks import DROPPED, HELD

REVIEW_S = 60
REVIEW_ARRIVALS = 3  # so that one late reading of a collar that seldom sends decides nothing
TOLERANCE_S = 2  # a smaller difference from arrival is left as it is
MAX_DRIFT = 0.03  # a ceramic resonator is off by up to 0.5%, and an RC oscillator by a few percent
WORK_OFF_S = 200  # a difference is worked off over at least this long
MAX_SLEW = 0.05  # and times never run faster or slower than the counter by more than this
MAX_STANDING_DELAY_S = 6 * 3600  # how long lateness may last without shrinking, and still be a backlog
MAX_KNOTS = 64

REORDERED_S = 5  # frames that are this far out of order are no sign of anything
BOOT_SLACK_S = 30
MAX_REPEAT_AGE_S = 120  # where arrival cannot tell, older frames are repeats only within half the uptime
MAX_LEAP_S = 3600

MAX_UNCONFIRMED_STEP_S = 5
MIN_TORN_STEP_S = 1


class Offset:
    """What to add to a tick: a line through knots, level before the first and after the last.

    The past is kept, so that a tick which comes again gets the same time.
    """

    def __init__(self, tick: float, offset_s: float) -> None:
        self._ticks, self._offsets_s = [tick], [offset_s]
        self.target_s = offset_s  # the offset once all that is planned has been worked off

    def at(self, tick: float) -> float:
        after = bisect_right(self._ticks, tick)
        if after == len(self._ticks):
            return self._offsets_s[-1]
        if after == 0:
            return self._offsets_s[0]
        return self._offsets_s[after - 1] + (tick - self._ticks[after - 1]) * self._slope(after)

    def at_each(self, ticks: Array) -> Array | float:
        if ticks[0] >= self._ticks[-1]:
            return self._offsets_s[-1]
        return np.interp(ticks, self._ticks, self._offsets_s)

    def planned_slope(self, tick: float) -> float:
        return self._slope(-1) if tick < self._ticks[-1] and len(self._ticks) > 1 else 0.0

    def steer(self, tick: float, target_s: float, over_s: float) -> None:
        """Leave what came before `tick` as it is, and head for the target from there."""
        offset_s = self.at(tick)
        over_s = max(over_s, abs(target_s - offset_s) / MAX_SLEW)
        past = bisect_right(self._ticks, tick)
        kept = slice(max(past - MAX_KNOTS, 0), past)
        self._ticks = [*self._ticks[kept], tick, tick + over_s]
        self._offsets_s = [*self._offsets_s[kept], offset_s, target_s]
        self.target_s = target_s

    def _slope(self, knot: int) -> float:
        span_s = self._ticks[knot] - self._ticks[knot - 1]
        return (self._offsets_s[knot] - self._offsets_s[knot - 1]) / span_s if span_s else 0.0


class UptimeClock:
    """One collar's counter as UTC. With `resends`, its link may bring old readings, or bring them twice."""

    def __init__(self, *, resends: bool) -> None:
        self._resends = resends
        self.latest_tick = self._latest_time = -math.inf
        self._latest_by_kind: dict[int, float] = {}  # kinds of frame are stamped at different moments
        self._follows_arrival = False  # a review has found it so, which it never does in a file
        self._offset = Offset(0, math.nan)
        self.squeeze = 1.0  # while times are held back, a frame's samples must be closer by this factor
        self._start_reviews(math.nan)

    def time(self, tick: float, arrival: float, now: float, kind: int = 0, gap_s: float = 1) -> float:
        """The time of one reading. `now` is `arrival`, except in a file, where it goes on with the readings.

        After a reboot, the time is at least `gap_s` after the last.
        """
        latest_of_kind = self._latest_by_kind.get(kind, -math.inf)
        if not self._latest_by_kind or self._has_rebooted(tick, latest_of_kind, now):
            self._tie(tick, max(now, self._latest_time + gap_s), arrival)
            latest_of_kind = -math.inf
        if arrival != self._arrival:
            self._new_arrival(tick, arrival)
        time = tick + self._offset.at(tick)
        if tick > latest_of_kind:
            self._latest_by_kind[kind] = tick
        self._note(tick, time, arrival)
        return time

    def times(self, ticks: Array, arrival: float) -> Array:
        """The times of many readings at once, whose ticks are known to go on from the latest."""
        if arrival != self._arrival:
            self._new_arrival(float(ticks[0]), arrival)
        times = ticks + self._offset.at_each(ticks)
        self._latest_by_kind[0] = float(ticks[-1])
        self._note(float(ticks[-1]), float(times[-1]), arrival)
        return times

    def _has_rebooted(self, tick: float, latest_of_kind: float, now: float) -> bool:
        back_s = latest_of_kind - tick
        if -MAX_LEAP_S <= back_s <= 0:
            return False
        away_s = max(now - self._latest_time, 0)
        if back_s < 0:
            # In a file of frames, arrival cannot vouch for the hours between a collar's totals.
            can_tell = self._follows_arrival or not self._resends
            return can_tell and tick - self.latest_tick > away_s * (1 + MAX_DRIFT) + MAX_LEAP_S
        if not self._resends:
            return True
        if back_s <= REORDERED_S:
            return False
        if tick < away_s + BOOT_SLACK_S:
            return True
        return not self._follows_arrival and back_s > max(tick, MAX_REPEAT_AGE_S)

    def _tie(self, tick: float, time: float, arrival: float) -> None:
        self._offset, self.squeeze = Offset(tick, time - tick), 1.0
        self.latest_tick, self._latest_by_kind = -math.inf, {}
        self._start_reviews(arrival)

    def _start_reviews(self, arrival: float) -> None:
        self._arrival = self._reviewed = arrival
        self._arrivals = 1  # since the last review
        self._min_late_s, self._min_late_at = math.inf, arrival  # likewise
        self._unexplained_s, self._unexplained_at = 0.0, arrival  # the lateness that the last review left
        self._not_shrunk_since = arrival

    def _note(self, tick: float, time: float, arrival: float) -> None:
        if tick > self.latest_tick:
            self.latest_tick, self._latest_time = tick, time
        self._note_lateness(tick, arrival)

    def _note_lateness(self, tick: float, arrival: float) -> None:
        late_s = arrival - tick - self._offset.target_s
        if late_s < self._min_late_s:
            self._min_late_s, self._min_late_at = late_s, arrival

    def _new_arrival(self, tick: float, arrival: float) -> None:
        if self._arrivals >= REVIEW_ARRIVALS and abs(arrival - self._reviewed) >= REVIEW_S:
            self._note_lateness(tick, arrival)
            self._review(tick, arrival)
            self._reviewed, self._arrivals, self._min_late_s = arrival, 0, math.inf
        self.squeeze = 1 + min(self._offset.planned_slope(tick), 0)
        self._arrival = arrival
        self._arrivals += 1

    def _review(self, tick: float, arrival: float) -> None:
        late_s, measured_at = self._min_late_s, self._min_late_at
        explained_s = TOLERANCE_S + MAX_DRIFT * max(measured_at - self._unexplained_at, REVIEW_S)
        was_on_time = abs(self._unexplained_s) <= TOLERANCE_S
        growth_s = late_s - self._unexplained_s
        is_drift = abs(late_s) <= explained_s
        # Readings that stay ahead of arrival show that the first of the boot was long on its way.
        was_tied_late = late_s < 0 and abs(growth_s) <= explained_s
        self._unexplained_s, self._unexplained_at = late_s, measured_at
        if is_drift or was_tied_late:
            self._follows_arrival, self._not_shrunk_since = True, arrival
            if abs(late_s) > TOLERANCE_S:
                over_s = max(WORK_OFF_S, (arrival - self._reviewed) / REVIEW_ARRIVALS)
                self._offset.steer(max(tick, self.latest_tick), self._offset.target_s + late_s, over_s)
                self._unexplained_s = 0.0
        elif was_on_time or late_s < 0 or growth_s < -explained_s:
            self._not_shrunk_since = arrival
        elif arrival - self._not_shrunk_since > MAX_STANDING_DELAY_S:
            self._tie(tick, max(tick + self._offset.target_s + late_s, self._latest_time + 1), arrival)


class UncheckedUptime:
    """An `UptimeClock` for samples without a checksum. A surprising tick must be borne out by the next."""

    def __init__(self) -> None:
        self._clock = UptimeClock(resends=False)
        self._first_arrival = math.nan

    def times(self, ticks: Array, arrival: float) -> Array:
        """`ticks` begins with those that were HELD last time."""
        if self._clock.latest_tick == -math.inf:
            return self._begin(ticks, arrival)
        steps_s = np.diff(ticks, prepend=self._clock.latest_tick)
        if steps_s.min() < 0 or steps_s.max() > MAX_UNCONFIRMED_STEP_S:
            return self._one_by_one(ticks.tolist(), arrival)
        return self._clock.times(ticks, arrival)

    def _begin(self, ticks: Array, arrival: float) -> Array:
        if math.isnan(self._first_arrival):
            self._first_arrival = arrival
        if len(ticks) < 3:
            return np.full(len(ticks), HELD)
        # A port opens in the middle of a line, which may have lost the first digits of its counter.
        is_torn = ticks[1] - ticks[0] > max(MIN_TORN_STEP_S, 10 * abs(ticks[2] - ticks[1]))
        first = 1 if is_torn else 0
        self._clock.time(float(ticks[first]), self._first_arrival, self._first_arrival)
        return np.append(np.full(first, DROPPED), self.times(ticks[first:], arrival))

    def _one_by_one(self, ticks: list[float], arrival: float) -> Array:
        times = np.full(len(ticks), DROPPED)
        for index, tick in enumerate(ticks):
            latest, gap_s = self._clock.latest_tick, 0.0
            if not 0 <= tick - latest <= MAX_UNCONFIRMED_STEP_S:
                if index + 1 == len(ticks):
                    times[index] = HELD
                    break
                following = ticks[index + 1]
                if following <= tick or tick < latest <= following:  # garbled, or a repeat
                    continue
                gap_s = following - tick
            times[index] = self._clock.time(tick, arrival, arrival, gap_s=gap_s)
        return times


class LinkTime:
    """How far a link has come. Frames with one arrival, as in a file, came as their own times went on."""

    def __init__(self) -> None:
        self._arrival = self._reached = self._elapsed_s = 0.0

    def now(self, arrival: float) -> float:
        if arrival != self._arrival:
            self._arrival, self._elapsed_s = arrival, 0.0
            self._reached = max(self._reached, arrival)
        return arrival + self._elapsed_s

    def reach(self, time: float) -> None:
        step_s = time - self._reached
        if 0 < step_s < MAX_LEAP_S:
            self._reached = time
            self._elapsed_s += step_s
