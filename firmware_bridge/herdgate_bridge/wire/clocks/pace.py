"""UTC for samples that carry no time at all: evenly spaced at the measured rate, and kept to arrival.

While samples come about when the rate says, they are given times at once, and a small difference from
arrival is worked off by stretching the period. Samples that come much later or sooner are held for a
moment: the rest of a backlog may follow, and if it does not, there was a gap. The first samples are held
likewise, until their rate is known.
"""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_bridge.wire.clocks import DROPPED, HELD

MAX_RATE_HZ = 250  # samples that come faster than this are a backlog, and say nothing of their rate
TOLERANCE_S = 1  # samples that are further than this from when they were expected are held
TOLERANCE_PERIODS = 1.5  # or than this, if it is longer

STEER_EVERY_S = 10
RATE_SPAN_S = 300  # the rate is measured over this long
WORK_OFF_S = 30  # a difference from arrival is worked off over about this long
MAX_STRETCH = 0.05
MAX_AHEAD_S = 60  # times that are further ahead of arrival are a recording's, and are not squeezed

SETTLING_S = 3  # how long samples are held
MIN_READS = 3
MAX_READS = 1000
MIN_SAMPLES = 3  # to measure a rate by
BURST_S = 0.5  # what had piled up has come within this time
SAME_READ_S = 0.01


class Read(NamedTuple):
    """One arrival of samples."""

    arrival: float
    total: int  # of all the samples that had come by then


class Steering:
    """The most punctual read of each while. Those give the rate, and the stretch that keeps to arrival."""

    def __init__(self, read: Read) -> None:
        self.reads = deque([read], maxlen=RATE_SPAN_S // STEER_EVERY_S)
        self.stretch = 1.0  # of the period
        self._steered_at = read.arrival
        self._min_late_s, self._punctual = math.inf, read

    def note(self, read: Read, late_s: float) -> None:
        if late_s < self._min_late_s:
            self._min_late_s, self._punctual = late_s, read

    def is_due(self, arrival: float) -> bool:
        return arrival - self._steered_at >= STEER_EVERY_S

    def steer(self, arrival: float, work_off_s: float) -> None:
        self.reads.append(self._punctual)
        self.stretch = 1 + min(max(self._min_late_s / work_off_s, -MAX_STRETCH), MAX_STRETCH)
        self._steered_at, self._min_late_s = arrival, math.inf


class Pace:
    """The times of one collar's samples. `rate_hz` is the rate to start from, if the user gave one."""

    def __init__(self, rate_hz: float | None) -> None:
        self._period_s = 1 / rate_hz if rate_hz else math.nan
        self._first_arrival = self._last_time = math.nan
        self._timed = 0  # samples
        self._steering = Steering(Read(math.nan, 0))
        self._held_reads: list[Read] = []

    def times(self, ticks: Array, arrival: float) -> Array:
        """Only the number of `ticks` counts. They begin with those that were HELD last time."""
        count = len(ticks)
        read = Read(arrival, self._timed + count)
        if math.isnan(self._first_arrival):
            self._first_arrival = arrival
        if arrival == self._first_arrival and self._period_s > 0:  # arrival stands still, as in a file
            self._steering = Steering(read)
            return self._give(arrival + (self._timed + np.arange(count)) * self._period_s)
        late_s = arrival - (self._last_time + count * self._period_s)  # NaN until the rate is known
        if late_s < -TOLERANCE_S and self._is_poured_in(read):
            return self._give(self._following(count, stretch=1))
        if not abs(late_s) < max(TOLERANCE_S, TOLERANCE_PERIODS * self._period_s):
            self._steering.note(read, late_s)
            return self._settle(read, count)
        self._steer(read, late_s, count)
        return self._give(self._following(count, self._steering.stretch))

    def _is_poured_in(self, read: Read) -> bool:
        """Whether samples come faster than any sensor's, as when a recording is copied to the port."""
        since = self._steering.reads[0]
        return read.total - since.total > MAX_RATE_HZ * abs(read.arrival - since.arrival)

    def _steer(self, read: Read, late_s: float, count: int) -> None:
        steering = self._steering
        steering.note(read, late_s)
        if steering.is_due(read.arrival):
            steering.steer(read.arrival, max(WORK_OFF_S, 2 * count * self._period_s))
            oldest, newest = steering.reads[0], steering.reads[-1]
            if newest.arrival - oldest.arrival > STEER_EVERY_S:
                self._measure_period(oldest, newest)

    def _settle(self, read: Read, count: int) -> Array:
        """Hold the samples until their reads show the rate, then time them back from arrival."""
        self._hold(read)
        span = _telling_span(self._held_reads)
        if span is None:
            return np.full(count, HELD)
        since, until = span
        self._measure_period(since, until)
        if math.isnan(self._period_s):
            self._held_reads.clear()
            return np.full(count, DROPPED)
        self._steering = Steering(since)
        totals = self._timed + np.arange(1, count + 1)
        by_arrival = until.arrival + (totals - until.total) * self._period_s
        # Later than expected was a gap. Sooner cannot be undone at once, so times are set a little closer.
        stretch = 1 - MAX_STRETCH if self._last_time - by_arrival[0] < MAX_AHEAD_S else 1
        return self._give(np.fmax(by_arrival, self._following(count, stretch)))

    def _hold(self, read: Read) -> None:
        reads = self._held_reads
        if reads and read.arrival < reads[-1].arrival:  # the gateway's clock was set back
            reads.clear()
        if reads and read.arrival - reads[-1].arrival < SAME_READ_S:
            reads.pop()
        reads.append(read)

    def _measure_period(self, since: Read, until: Read) -> None:
        span_s, samples = until.arrival - since.arrival, until.total - since.total
        if 0 < samples < span_s * MAX_RATE_HZ:
            self._period_s = span_s / samples

    def _following(self, count: int, stretch: float) -> Array:
        return self._last_time + np.arange(1, count + 1) * (self._period_s * stretch)

    def _give(self, times: Array) -> Array:
        self._timed += len(times)
        self._last_time, self._held_reads = float(times[-1]), []
        return times


def _telling_span(reads: list[Read]) -> tuple[Read, Read] | None:
    """Two reads between which the rate can be measured, or None if more must come first."""
    if len(reads) < MIN_READS or reads[-2].arrival - reads[0].arrival < SETTLING_S:
        return None
    # Only the ends of bursts tell the rate: what had piled up comes at once, over several reads.
    pauses_s = np.diff([each.arrival for each in reads])
    burst_ends = np.flatnonzero(pauses_s >= min(pauses_s.max() / 2, BURST_S))
    after_first_burst = np.searchsorted(np.cumsum(pauses_s), BURST_S)
    burst_ends = burst_ends[burst_ends >= after_first_burst]
    since, until = (reads[burst_ends[0]], reads[burst_ends[-1]]) if len(burst_ends) else (reads[0], reads[-2])
    if until.total - since.total >= MIN_SAMPLES and until.arrival - since.arrival >= SETTLING_S / 2:
        return since, until
    return (reads[0], reads[-1]) if len(reads) >= MAX_READS else None
