"""UTC for samples that come without it: from a device's own counter, or from arrival alone.

Invariants:
- A clock's `times` takes one collar's samples, beginning with those that it held last time.
- A collar's times never go back.
- While arrival stands still, as in the replay of a bare stream, how the bytes were split changes nothing.
"""

import math
from collections import Counter, deque
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from herdgate_bridge.columns.zones import wall_offsets_s
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.wire.nmea import MAX_COLLARS
from herdgate_bridge.wire.source import Source

HELD, DROPPED = np.inf, np.nan  # in place of a time
MAX_HELD = 100_000
FASTEST_HZ = 250  # samples that come faster than this are a backlog, and say nothing of their rate
SETTLING_S = 3
BURST_S = 0.5
MAX_READS = 1000
RATE_SPAN_S = 300  # the rate is measured over this long
CATCH_UP_S = 30  # a difference from arrival is worked off over about this long
STEP_S = 5  # a counter that moves by more than this must be confirmed by the next sample
MAX_STEP_S = 3600
NEVER_SET_S = 1.46e9  # clocks start in 1970, 2000 or 2015


class Mark(NamedTuple):
    arrival: float
    total: int  # of all the samples that had come by then


class Pace:
    """Evenly spaced times that follow arrival, at the measured rate.

    Samples that come much later or sooner than the rate explains are held for a moment: the rest of a
    backlog may follow, and if it does not, there was a gap.
    """

    def __init__(self, rate_hz: float | None) -> None:
        self._period_s = 1 / rate_hz if rate_hz else math.nan
        self._first = self._last = self._marked = math.nan
        self._stretch = 1.0  # of the period, to work off a difference from arrival
        self._count = 0  # of samples given a time
        self._marks: deque[Mark] = deque(maxlen=3 * RATE_SPAN_S // CATCH_UP_S)  # to measure the rate by
        self._punctual = math.inf, Mark(0, 0)
        self._doubted: list[Mark] = []  # the reads whose samples are held

    def times(self, ticks: Array, arrival: float) -> Array:
        count, read = len(ticks), Mark(arrival, self._count + len(ticks))
        if math.isnan(self._first):
            self._first = arrival
        if arrival == self._first and self._period_s > 0:
            self._mark_afresh(read)
            return self._give(self._first + (self._count + np.arange(count)) * self._period_s)
        late_s = arrival - (self._last + count * self._period_s)
        if late_s < -1 and read.total - self._marks[0].total > FASTEST_HZ * abs(
            arrival - self._marks[0].arrival
        ):
            return self._give(self._last + np.arange(1, count + 1) * self._period_s)  # a recording, poured in
        # Reads can only be late, so the most punctual of each while is the one to steer by.
        self._punctual = min(self._punctual, (late_s, read))
        if not abs(late_s) < max(1, 1.5 * self._period_s):
            return self._settle(read, count)
        if arrival - self._marked >= CATCH_UP_S / 3:
            self._marks.append(self._punctual[1])
            catch_up_s = max(CATCH_UP_S, 2 * count * self._period_s)
            self._stretch = 1 + min(max(self._punctual[0] / catch_up_s, -0.05), 0.05)
            self._marked, self._punctual = arrival, (math.inf, read)
            if self._marks[-1].arrival - self._marks[0].arrival > CATCH_UP_S / 3:
                self._measure(self._marks[0], self._marks[-1])
        return self._give(self._last + np.arange(1, count + 1) * (self._period_s * self._stretch))

    def _settle(self, read: Mark, count: int) -> Array:
        reads = self._doubted
        if reads and read.arrival < reads[-1].arrival:  # the gateway's clock was set back
            reads.clear()
        if reads and read.arrival - reads[-1].arrival < BURST_S / 50:
            reads.pop()
        reads.append(read)
        if len(reads) < 3 or reads[-2].arrival - reads[0].arrival < SETTLING_S:
            return np.full(count, HELD)
        # Only the ends of bursts tell the rate: what had piled up comes at once, over several reads.
        pauses = np.diff([each.arrival for each in reads])
        ends = np.flatnonzero(pauses >= min(pauses.max() / 2, BURST_S))
        ends = ends[ends >= np.searchsorted(np.cumsum(pauses), BURST_S)]
        since, until = reads[ends[0] if len(ends) else 0], reads[ends[-1] if len(ends) else -2]
        if until.total - since.total < 3 or until.arrival - since.arrival < SETTLING_S / 2:
            if len(reads) < MAX_READS:
                return np.full(count, HELD)
            since, until = reads[0], read
        if not self._measure(since, until) and math.isnan(self._period_s):
            reads.clear()
            return np.full(count, DROPPED)
        self._mark_afresh(since)
        nth = np.arange(1, count + 1)
        times = until.arrival + (self._count + nth - until.total) * self._period_s
        # Later than expected was a gap. Sooner cannot be undone at once, so times are set a little closer.
        closer = 0.95 if self._last - times[0] < 60 else 1
        return self._give(np.fmax(times, self._last + nth * self._period_s * closer))

    def _mark_afresh(self, mark: Mark) -> None:
        self._marks.clear()
        self._marks.append(mark)
        self._marked, self._punctual, self._stretch = mark.arrival, (math.inf, mark), 1.0

    def _measure(self, since: Mark, until: Mark) -> bool:
        span_s, samples = until.arrival - since.arrival, until.total - since.total
        if measured := 0 < samples < span_s * FASTEST_HZ:
            self._period_s = span_s / samples
        return measured

    def _give(self, times: Array) -> Array:
        self._count, self._last, self._doubted = self._count + len(times), float(times[-1]), []
        return times


class Uptime:
    """A counter of seconds, tied to arrival once per boot and then kept from drifting away from it."""

    def __init__(self) -> None:
        self._offset_s = self._tick = self._arrival = self._tied = math.nan

    def times(self, ticks: Array, arrival: float) -> Array:
        if math.isnan(self._tick):
            return self._begin(ticks, arrival)
        steps = np.diff(ticks, prepend=self._tick)
        if steps.min() < 0 or steps.max() > STEP_S:
            return self._one_by_one(ticks.tolist(), arrival)
        times = ticks + self._offset_s
        late_s = arrival - times[-1]
        if arrival - self._tied > RATE_SPAN_S and abs(late_s) > 2:  # a resonator is off by up to 0.5%
            slew_s = (ticks - self._tick) * math.copysign(0.01, late_s)
            times += slew_s
            self._offset_s += slew_s[-1]
        self._tick, self._arrival = ticks[-1], arrival
        return times

    def _begin(self, ticks: Array, arrival: float) -> Array:
        if math.isnan(self._tied):
            self._tied = self._arrival = arrival
        if len(ticks) < 3:
            return np.full(len(ticks), HELD)
        # A port opens in the middle of a line, which may have lost the first digits of its counter.
        torn = int(ticks[1] - ticks[0] > max(STEP_S / 5, 10 * abs(ticks[2] - ticks[1])))
        self._offset_s, self._tick = self._tied - ticks[torn], ticks[torn]
        return np.append(np.full(torn, DROPPED), self.times(ticks[torn:], arrival))

    def _one_by_one(self, ticks: list[float], arrival: float) -> Array:
        times = np.full(len(ticks), DROPPED)
        for index, tick in enumerate(ticks):
            step_s = tick - self._tick
            if not 0 <= step_s <= STEP_S:
                if index + 1 == len(ticks):
                    times[index] = HELD
                    break
                after = ticks[index + 1]
                if after <= tick or (step_s < 0 and after >= self._tick):  # garbled, or a repeat
                    continue
                if step_s < 0 or step_s > MAX_STEP_S + arrival - self._arrival:
                    self._offset_s = max(arrival, self._tick + self._offset_s + after - tick) - tick
                    self._tied = arrival
            self._tick, times[index] = tick, tick + self._offset_s
        if np.isfinite(times).any():
            self._arrival = arrival
        return times


class Clocks:
    """A clock for each collar of a link, and the samples that wait for a time."""

    def __init__(
        self, source: Source, counts: Counter[str], *, counting: bool, zone: ZoneInfo | None = None
    ) -> None:
        """With `counting`, the rows' `time` is the device's own count of seconds; without, it is ignored.

        With a `zone`, it is the reading of a wall clock there, which is believed if it has been set.
        """
        self._zone = zone
        self.stepped_s = 0.0  # how far the gateway's clock has jumped; the clocks keep to it as it first was
        self._source, self._counts, self._counting = source, counts, counting
        self._clock = lru_cache(MAX_COLLARS)(lambda _: Uptime() if counting else Pace(source.rate_hz))
        self._held: dict[str, Rows] = {}
        self._holding = 0
        self._taken, self._timed = 0, False

    def stamp(self, rows: Rows, collars: Sequence[str], arrival: float) -> Rows:
        """The rows that now have a time, held ones among them. `who` indexes `collars` in both."""
        walled = Rows()
        if self._zone:
            is_set = rows.time > NEVER_SET_S
            walled, rows = rows.take(is_set), rows.take(~is_set)
            walled.time = walled.time - wall_offsets_s(walled.time, self._zone)[0]
        if not len(rows):
            return walled
        if math.isnan(arrival):
            cure = "--start, or give its clock's --timezone" if self._counting else "--start and --rate"
            raise InputError(f"{self._source.port}: it carries no UTC time; say when it began with {cure}")
        if self._holding > MAX_HELD:
            self._give_up()
        rows = rows.take(np.argsort(rows.who, kind="stable")) if len(collars) > 1 else rows
        bounds = np.searchsorted(rows.who, np.arange(len(collars) + 1)).tolist()
        times, released = np.empty(len(rows)), []
        for who, collar in enumerate(collars):
            own = slice(bounds[who], bounds[who + 1])
            if own.start == own.stop:
                continue
            held = self._held.pop(collar, None)
            ticks = rows.time[own] if held is None else np.append(held.time, rows.time[own])
            stamps = self._clock(collar).times(ticks, arrival - self.stepped_s) + self.stepped_s
            times[own] = stamps[own.start - own.stop :]
            if held is not None:
                self._holding -= len(held)
                released.append(Rows(np.full(len(held), who), stamps[: len(held)], held.columns))
            if stamps[-1] == HELD:
                waiting = Rows.concat([held or Rows(), rows.take(own)]).take(stamps == HELD)
                self._held[collar], self._holding = waiting, self._holding + len(waiting)
        rows = Rows.concat([*released, Rows(rows.who, times, rows.columns), walled])
        known = np.isfinite(rows.time)
        self._counts["untimed_readings"] += int(np.isnan(rows.time).sum())
        self._taken += len(times)
        self._timed |= bool(known.any())
        return rows if known.all() else rows.take(known)

    def finish(self) -> None:
        self._give_up()
        if self._taken > 1 and not (self._timed or self._counting):
            raise InputError(
                f"{self._source.port}: it carries no times and its rate could not be measured; "
                "give the samples per second with --rate (rate_hz in a [[source]])"
            )

    def _give_up(self) -> None:
        self._counts["untimed_readings"] += self._holding
        self._held, self._holding = {}, 0
