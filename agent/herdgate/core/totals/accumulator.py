"""Adding up over time: the one accumulator for intervals, hours and days.

What was observed between two times is shared among the periods that it touches. A period stays open until its
owner says that her data has reached its end. The last few that closed may be kept, so that what comes late
corrects them.

Invariants:
- A sum stays NaN until something is known of it, so a total that nothing could produce is never a zero.
- Where periods are kept, sums are exact, so they do not depend on the order in which their parts came.
"""

from collections.abc import Callable, Mapping, Sequence
from datetime import date, datetime, time
from functools import lru_cache
from typing import Protocol
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core import grouped
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Array, Rows

EXACT_STEP = 2.0**-20  # multiples of it add up without rounding
MAX_UNSUMMED = 20_000  # rows, beyond a few for each animal
QUARTER_S = 900  # every zone's midnight falls on one


class Periods(Protocol):
    """Time, cut into numbered periods."""

    def number(self, time: Array) -> Array:
        """Of the period that each time is in."""

    def start(self, number: Array) -> Array:
        """In Unix seconds."""


class EvenPeriods:
    """Periods of one length, aligned to UTC."""

    def __init__(self, length_s: int) -> None:
        self._length_s = float(length_s)

    def number(self, time: Array) -> Array:
        return np.floor(time / self._length_s).astype(np.int64)

    def start(self, number: Array) -> Array:
        return number * self._length_s


class LocalDays:
    """The farm's days, numbered as `date.toordinal` does. Across a clock change one has 23 or 25 hours."""

    def __init__(self, zone: ZoneInfo) -> None:
        self._zone = zone

    def number(self, time: Array) -> Array:
        first, last = (_day(each // QUARTER_S * QUARTER_S, self._zone) for each in (time.min(), time.max()))
        if first == last:
            return np.full(len(time), first)
        quarters, nth = np.unique(np.floor(time / QUARTER_S), return_inverse=True)
        return np.array([_day(each * QUARTER_S, self._zone) for each in quarters.tolist()], np.int64)[nth]

    def start(self, number: Array) -> Array:
        if (number == number[0]).all():
            return np.full(len(number), _midnight(int(number[0]), self._zone))
        days, nth = np.unique(number, return_inverse=True)
        return np.array([_midnight(each, self._zone) for each in days.tolist()], float)[nth]


@lru_cache(maxsize=4096)
def _day(moment: float, zone: ZoneInfo) -> int:
    return datetime.fromtimestamp(moment, zone).toordinal()


@lru_cache(maxsize=256)
def _midnight(day: int, zone: ZoneInfo) -> float:
    return datetime.combine(date.fromordinal(day), time(), zone).timestamp()


def _known_sums(period: Array, values: Array) -> Array:
    """For each period, the sum of its values that are known, or NaN if none is."""
    unknown = np.isnan(values)
    if not unknown.any():
        return np.bincount(period, values)
    sums = np.bincount(period, np.where(unknown, 0, values))
    return np.where(np.bincount(period, ~unknown) > 0, sums, np.nan)


class Accumulator:
    """Each animal's sums for her open periods, and for the last `kept` that closed."""

    def __init__(
        self,
        state: StatePart,
        name: str,
        periods: Periods,
        sums: Sequence[str],
        *,
        highest: Sequence[str] = (),
        kept: int = 0,
        slack_s: float = 1e-5,
    ) -> None:
        """Columns named in `highest` keep their highest value while a period is open, and are not summed.

        What reaches into a period by less than `slack_s` does not count as touching it.
        """
        self._herd, self._periods, self._sums, self._highest = state.herd, periods, sums, highest
        self._kept, self._slack_s = kept, slack_s
        self._open = state.buffer(f"{name}.open")
        self._unsummed = 0
        if kept:  # a period's place in these rings is its number modulo their length
            self._kept_number = state.column(f"{name}.kept_number", np.int32(-1), kept)
            self._kept_sums = state.column(f"{name}.kept_sums", np.nan, kept, sums)
            self._newest = state.column(f"{name}.newest", np.int32(-1))

    def split(self, who: Array, start: Array, end: Array, columns: Mapping[str, Array]) -> Rows:
        """A row for each period that each span touches, timed at the period's start, with its share."""
        periods, slack_s = self._periods, np.minimum(self._slack_s, (end - start) / 4)
        first, last = periods.number(start + slack_s), periods.number(end - slack_s)
        if (first == last).all():
            return Rows(who, periods.start(first), dict(columns))
        row, nth = grouped.expand(last - first + 1)
        number = first[row] + nth
        begins = periods.start(number)
        inside_from = np.where(nth == 0, start[row], begins)
        inside_until = np.where(number == last[row], end[row], periods.start(number + 1))
        share = (inside_until - inside_from) / (end - start)[row]
        parts = {
            name: values[row] if name in self._highest else values[row] * share
            for name, values in columns.items()
        }
        return Rows(who[row], begins, parts)

    def add(self, parts: Rows) -> None:
        """Take what `split` gave."""
        if self._kept:
            for name in parts.columns.keys() - set(self._highest):
                parts.columns[name] = np.rint(parts[name] / EXACT_STEP) * EXACT_STEP
            parts = self._summed(parts)  # which leaves fewer rows to sort
        if self._unsummed > MAX_UNSUMMED + 4 * len(self._herd):
            self.compact()
        self._open.add(parts)
        self._unsummed += len(parts) + 20  # each part has a cost of its own

    def close(self, wanted: Array, is_over: Callable[[Rows], Array]) -> Rows:
        """Take out those open periods of the slots marked in `wanted` that `is_over` picks.

        Where periods are kept, the rows have `late`, true for one that is no newer than one closed before.
        Its sums include what it had then. One that is older than all that are kept is left out.
        """
        periods = self._summed(self._open.pull(wanted))
        if not len(periods):
            return periods
        self._unsummed = min(self._unsummed, len(self._open))
        over = is_over(periods)
        if not over.any():
            self._open.add(periods)
            return Rows()
        if not over.all():
            self._open.add(periods.take(~over))
            periods = periods.take(over)
        return self._keep(periods) if self._kept else periods

    def close_until(self, wanted: Array, reached: Array) -> Rows:
        """Close the periods that end by `reached`, which is a time for each slot."""

        def is_over(periods: Rows) -> Array:
            end = self._periods.start(self._periods.number(periods.time) + 1)
            return end <= reached[periods.who] + self._slack_s

        return self.close(wanted, is_over)

    def peek(self, wanted: Array) -> Rows:
        """The sums so far of the open periods of the slots marked in `wanted`."""
        periods = self._summed(self._open.pull(wanted))
        self._open.add(periods)
        return periods

    def compact(self) -> None:
        """Keep one row for each open period."""
        self.peek(np.ones(len(self._herd), bool))
        self._unsummed = 0

    def _summed(self, parts: Rows) -> Rows:
        """One row for each animal and period, with every sum. Parts are added in the order they came."""
        first = grouped.starts(parts.who, parts.time)
        columns = {name: np.full(len(first), np.nan) for name in self._sums if name not in parts.columns}
        if len(first) == len(parts):
            return Rows(parts.who, parts.time, columns | parts.columns)
        period = np.repeat(np.arange(len(first)), grouped.stops(first, len(parts)) - first)
        for name, values in parts.columns.items():
            if name in self._highest:
                columns[name] = values[first]
                np.fmax.at(columns[name], period, values)
            else:
                columns[name] = _known_sums(period, values)
        return Rows(parts.who[first], parts.time[first], columns)

    def _keep(self, closed: Rows) -> Rows:
        number = self._periods.number(closed.time)
        if (too_old := number <= self._newest[closed.who] - self._kept).any():
            closed, number = closed.take(~too_old), number[~too_old]
        who, place = closed.who, number % self._kept
        sums = np.column_stack([closed[name] for name in self._sums])
        closed.columns["late"] = number <= self._newest[who]
        if len(again := np.flatnonzero(self._kept_number[who, place] == number)):
            before, more = self._kept_sums[who[again], place[again]], sums[again]
            sums[again] = np.where(np.isnan(before), more, before + np.nan_to_num(more))
            closed.columns |= dict(zip(self._sums, sums.T, strict=True))
        np.maximum.at(self._newest, who, number.astype(np.int32))
        recent = np.flatnonzero(number > self._newest[who] - self._kept)
        self._kept_number[who[recent], place[recent]] = number[recent]
        self._kept_sums[who[recent], place[recent]] = sums[recent]
        return closed
