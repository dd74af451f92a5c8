"""Which intervals of one sensor have come, so that totals may come late, twice and in any order.

An interval is known by the minute in which it starts. A bit is kept for each minute of her last 24 days,
which is more than a collar's payload can be late.

Invariants:
- Each interval leaves once. It leaves again only as a copy with a higher coverage, beside the one that it
  replaces, so that sums can take that one back.
- A total that is too old to be looked up is `stale`: it may be a repeat, so nothing may add it up.
- A lone total from the future moves nothing. It waits until a second one agrees with it.
"""

from typing import NamedTuple

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.state import StatePart
from herdgate.core.streams import LATEST_S, REPEATED_S
from herdgate.core.totals.absurd import blank_absurd_amounts
from herdgate_bridge.readings import TOTALS, Array, Rows

KEPT_DAYS = 24
DAY_MIN = 1440
WHOLE = 0.999  # a copy with this coverage cannot be bettered
PARTIAL_KEPT = 100  # of each animal's intervals with less, for a better copy to replace
AHEAD_S = HOUR_S
LOWEST = dict.fromkeys(TOTALS, 0) | {"temperature": -90}


class Entries(NamedTuple):
    """Totals that the ledger has taken, sorted by animal and time."""

    # With three flags: `late` for one that is no newer than one before, `better` for a better copy of one
    # that came before, and `stale`.
    totals: Rows
    replaced: Rows  # the copies that the better ones replace


class Ledger:
    """The stage that all totals pass before anything adds them up."""

    def __init__(self, state: StatePart) -> None:
        self._state, self._herd, self._counts = state, state.herd, state.herd.counts
        self.newest = state.column("ledger.newest", -np.inf)  # the start of her newest interval
        self._heard = state.column("ledger.heard", np.nan, arrival=True)
        self._day = state.column("ledger.day", np.int32(-1), KEPT_DAYS)  # rings, by the UTC day
        self._minutes = state.column("ledger.minutes", np.uint8(0), KEPT_DAYS, DAY_MIN // 8)
        self._partial = state.buffer("ledger.partial")
        self._held = state.buffer("ledger.held")

    def enter(self, totals: Rows, now: float, *, in_order: bool = False) -> Entries:
        """`in_order` totals were made here, from streams whose times have been checked."""
        totals = self._possible(totals)
        if not len(totals):
            return Entries(Rows(), Rows())
        held = Rows() if in_order else self._held.pull(self._herd.marked(totals.who))
        totals = self._without_repeats(Rows.concat([held, totals]))
        self._restart_clocks(totals, now, in_order)
        if not in_order:
            totals = self._hold_lone_jumps(totals, held, now)
        newest = self.newest[totals.who]
        late = totals.time <= newest
        stale, better, replaced = np.zeros(len(totals), bool), np.zeros(len(totals), bool), Rows()
        totals.columns |= {"late": late, "stale": stale, "better": better}
        if late.any():
            stale[late] = totals.time[late] // DAY_S <= newest[late] // DAY_S - KEPT_DAYS
            repeat = late & ~stale & self._has(totals)
            better[repeat], replaced = self._better_copies(totals.take(repeat))
            self._count("repeated_readings", repeat & ~better)
            self._count("late_totals", late & ~repeat)
            self._count("totals_too_late_for_days", stale)
            totals = totals.take(~repeat | better)
        self._note(totals, now)
        if not in_order:
            self._keep_partial(totals)
        return Entries(totals, replaced)

    def finish(self) -> None:
        """The recording is over. What is still held will never be agreed with."""
        self._counts["mistimed_readings"] += len(self._held.pull(np.ones(len(self._herd), bool)))

    def _count(self, name: str, rows: Array) -> None:
        if count := int(rows.sum()):
            self._counts[name] += count

    def _possible(self, totals: Rows) -> Rows:
        """A value such as -999 is how a logger writes that it has none."""
        columns = totals.columns | {"coverage": np.nan_to_num(totals["coverage"], nan=1).clip(0, 1)}
        for name in LOWEST.keys() & columns.keys():
            if (impossible := columns[name] < LOWEST[name]).any():
                self._count("negative_totals", impossible)
                columns[name] = np.where(impossible, np.nan, columns[name])
        timed = (totals.time > 0) & (totals.time < LATEST_S) & (totals["interval_s"] > 0)
        self._count("mistimed_readings", ~timed)
        rows = Rows(totals.who, totals.time, columns)
        if absurd := blank_absurd_amounts(rows):
            self._counts["absurd_totals"] += absurd
        return rows.kept(timed)

    def _without_repeats(self, totals: Rows) -> Rows:
        """Sorted by animal and time, with the best copy of each interval."""
        keys = grouped.key(totals.who, totals.time)
        order = np.argsort(keys, kind="stable")
        first = grouped.starts(keys[order])
        if len(first) < len(totals):
            self._counts["repeated_readings"] += len(totals) - len(first)
            order = np.lexsort((-totals["coverage"], keys))[first]
        return totals.take(order)

    def _restart_clocks(self, totals: Rows, now: float, in_order: bool) -> None:
        """Where her clock was ahead and has been set, all that was noted by it is in the way."""
        newest = self.newest[totals.who]
        set_back = totals.time < newest - REPEATED_S
        if not in_order:
            on_time = np.abs(totals.time + totals["interval_s"] - now) < AHEAD_S
            set_back &= on_time & (newest > now + REPEATED_S)
        if set_back.any():
            self._state.reset(np.unique(totals.who[set_back]))

    def _hold_lone_jumps(self, totals: Rows, held: Rows, now: float) -> Rows:
        """Hold back her last total if it is both ahead of arrival and far beyond the one before it."""
        arrival = np.fmax(totals["arrival"], now)
        last = grouped.starts(totals.who) - 1
        last = last[totals.time[last] > arrival[last] + AHEAD_S]
        if not len(last):
            return totals
        who = totals.who[last]
        previous = grouped.previous(totals.who, totals.time, self.newest)[last]
        previous = np.maximum(previous, self.newest[who])
        leeway_s = AHEAD_S + totals["interval_s"][last] + np.fmax(now - self._heard[who], 0)
        jumped = np.zeros(len(totals), bool)
        jumped[last] = np.isfinite(previous) & (totals.time[last] - previous > leeway_s)
        # One that was held, and that her later totals have not followed, was a mistake.
        was_held = np.isin(grouped.key(totals.who, totals.time), grouped.key(held.who, held.time))
        alone = np.bincount(totals.who)[totals.who] == 1
        mistaken = jumped & was_held & ~alone
        self._count("mistimed_readings", mistaken)
        self._held.add(totals.take(jumped & ~mistaken))
        return totals.take(~jumped)

    def _has(self, totals: Rows) -> Array:
        day, byte, bit = _places(totals.time)
        place = day % KEPT_DAYS
        return (self._day[totals.who, place] == day) & (self._minutes[totals.who, place, byte] & bit > 0)

    def _note(self, totals: Rows, now: float) -> None:
        np.maximum.at(self.newest, totals.who, totals.time)
        self._heard[totals.who] = now
        oldest_s = (np.floor(self.newest[: len(self._herd)] / DAY_S) - KEPT_DAYS + 1) * DAY_S
        recent = totals.only(()).kept(totals.time >= oldest_s[totals.who])
        day, byte, bit = _places(recent.time)
        first = grouped.starts(recent.who, day)
        who, place = recent.who[first], day[first] % KEPT_DAYS
        new = self._day[who, place] != day[first]
        self._day[who, place], self._minutes[who[new], place[new]] = day[first], 0
        days = np.repeat(who * KEPT_DAYS + place, grouped.stops(first, len(day)) - first)
        cell = days * (DAY_MIN // 8) + byte
        first = grouped.starts(cell)
        self._minutes.ravel()[cell[first]] |= np.bitwise_or.reduceat(bit, first)

    def _better_copies(self, repeats: Rows) -> tuple[Array, Rows]:
        """Which of these have a higher coverage than the copy that came before, and those copies."""
        partial, better = self._partial.peek(), np.zeros(len(repeats), bool)
        if not len(partial):
            return better, Rows()
        keys = grouped.key(partial.who, partial.time)
        order = np.lexsort((-partial["coverage"], keys))  # the best that has come is found first
        found = grouped.find(keys[order], grouped.key(repeats.who, repeats.time))
        before = partial.take(order[found])
        better = (found >= 0) & (repeats["coverage"] > before["coverage"])
        return better, before.take(better)

    def _keep_partial(self, totals: Rows) -> None:
        """A better copy is kept even if it is whole, so that it is what later repeats must beat."""
        kept = ((totals["coverage"] < WHOLE) | totals["better"]) & ~totals["stale"]
        if not kept.any():
            return
        self._partial.add(totals.take(kept).only((*TOTALS, "interval_s", "coverage", "temperature")))
        if len(self._partial) > 2 * PARTIAL_KEPT * len(self._herd):
            rows = self._partial.pull(np.ones(len(self._herd), bool))
            from_last = np.searchsorted(rows.who, rows.who, "right") - np.arange(len(rows))
            self._partial.add(rows.take(from_last <= PARTIAL_KEPT))


def _places(time: Array) -> tuple[Array, Array, Array]:
    """Where each time's minute is noted: its UTC day, the byte and the bit."""
    minute = time.astype(np.int64) // 60
    day = minute // DAY_MIN
    return day, (minute - day * DAY_MIN) // 8, 1 << (minute.astype(np.uint8) & 7)
