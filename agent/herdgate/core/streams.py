"""Time order for samples, fixes and status. Totals have the ledger in its place.

A stream is one kind of reading from one animal, and only its own data moves it on. Most batches simply go on
from where each stream stood, and pass in one step. Rows that are a little late are dropped, unless their
window is still open. A jump of over an hour is either noise or a clock that has been set, and only the next
reading can tell which: so the jump is held, and begins a new *segment* if that reading agrees.

Invariants:
- Rows leave sorted by animal, and none is older than the part of its stream that has been closed.
- A reading over an hour from where its stream should be waits for the next one to agree.
- Before a stream starts again in the past, it is ended, so that later stages flush what they hold.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Rows

JUMP_S = HOUR_S
REPEATED_S = DAY_S  # a stream that goes back by less is going over published time again
LATEST_S = 1e10  # the year 2286
DROPPED, HELD = -1, -2


@dataclass
class Progress:
    """New rows, and how far each slot's stream had come before and with them. An ended one is at infinity."""

    rows: Rows
    after: Array
    until: Array
    ordered: bool = True  # false if rows may repeat or precede earlier ones that are still open
    longest_step_s: float = np.inf  # no row is further than this from her row before

    def crossed(self, step_s: float) -> Array:
        """By slot: whether the stream passed a multiple of `step_s`."""
        return np.floor(self.until / step_s) > np.floor(self.after / step_s)

    def covers(self, who: Array, time: Array) -> Array:
        return (self.after[who] < time) & (time <= self.until[who])


class Streams:
    """The streams of one kind, for the whole herd."""

    def __init__(self, herd: HerdState, name: str) -> None:
        self._herd = herd
        self.latest = herd.column(f"{name}.latest", -np.inf, durable=True)  # in the data's time
        self.heard = herd.column(f"{name}.heard", -np.inf, durable=True, arrival=True)
        self._held = herd.buffer(f"{name}.held")

    def admit(self, rows: Rows, now: float, open_s: float = 0) -> Iterator[Progress]:
        """Rows may be out of order within the aligned span of `open_s` that their stream is in."""
        if not (rows.time.min(initial=1) > 0 and rows.time.max(initial=1) < LATEST_S):
            rows = self._keep(rows, (rows.time > 0) & (rows.time < LATEST_S), "mistimed_readings")
        if not len(rows):
            return
        slots = grouped.present(rows.who)
        held = self._held.pull(self._herd.marked(slots)) if len(self._held) else Rows()
        rows = Rows.concat([held, rows])
        rows = rows.take(grouped.order_by_animal(rows.who))
        step = rows.time - grouped.previous(rows.who, rows.time, self.latest)
        shortest_s, longest_s = step.min(), step.max()
        doubtful, heard = held.who, self.heard[: len(self._herd)].copy()
        if shortest_s < -JUMP_S or longest_s > JUMP_S:
            leeway_s = JUMP_S + _away_s(heard[rows.who], now)
            jumps = (step < -JUMP_S) | ((step > leeway_s) & (step < np.inf))
            doubtful = np.append(doubtful, rows.who[jumps])
        self.heard[slots] = now
        if not len(doubtful):
            progress = self._advance(rows, open_s, ordered=shortest_s > 0.0005)
            progress.longest_step_s = longest_s
            yield progress
            return
        segment, away_s = np.zeros(len(rows), np.intp), _away_s(heard, now)
        for slot in set(doubtful.tolist()):
            own = slice(*np.searchsorted(rows.who, [slot, slot + 1]))
            segment[own] = _segments(rows.take(own), float(self.latest[slot]), float(away_s[slot]))
        self._herd.counts["mistimed_readings"] += int((segment == DROPPED).sum())
        self._held.add(rows.take(segment == HELD))
        for number in range(segment.max() + 1):
            part = rows.take(segment == number)
            if number:
                yield self._end(np.unique(part.who))
            yield self._advance(part, open_s, ordered=False)

    def finish(self) -> Progress:
        """End every stream. What is still held will never be agreed with."""
        self._herd.counts["mistimed_readings"] += len(self._held.pull(np.ones(len(self._herd), bool)))
        return self._end(np.arange(len(self._herd)))

    def _end(self, slots: Array) -> Progress:
        after = self.latest[: len(self._herd)].copy()
        until = after.copy()
        until[slots], self.latest[slots] = np.inf, -np.inf
        return Progress(Rows(), after, until)

    def _advance(self, rows: Rows, open_s: float, ordered: bool) -> Progress:
        after = self.latest[: len(self._herd)].copy()
        if ordered:
            last = grouped.starts(rows.who) - 1
            self.latest[rows.who[last]] = rows.time[last]
        else:
            span = np.floor(rows.time / open_s) * open_s if open_s else rows.time
            opened = after.clip(0) // open_s * open_s if open_s else after.clip(0)
            keys = grouped.key(rows.who, span)
            reached = np.maximum(
                np.maximum.accumulate(np.append(0, keys))[:-1], grouped.key(rows.who, opened[rows.who])
            )
            rows = self._keep(rows, keys >= reached if open_s else keys > reached, "late_readings")
            np.maximum.at(self.latest, rows.who, rows.time)
        return Progress(rows, after, self.latest[: len(after)].copy(), ordered)

    def _keep(self, rows: Rows, kept: Array, cause: str) -> Rows:
        self._herd.counts[cause] += len(rows) - int(kept.sum())
        return rows.take(kept)


def _away_s(heard: Array, now: float) -> Array:
    """How long streams that were last heard at these times have been silent. A new one has not."""
    return np.where(heard > -np.inf, np.maximum(now - heard, 0), 0)


def _segments(rows: Rows, latest: float, away_s: float) -> Array:
    """For one stream's rows: how many times it has started again in the past, or DROPPED, or HELD."""
    segment, number = np.full(len(rows), HELD), 0
    held: slice | None = None
    for start, stop in pairwise([*np.flatnonzero(rows["follows"] != 1).tolist(), len(rows)]):
        time = rows.time[start]
        if held is not None:
            held_time = rows.time[held.start]
            # It agrees if it goes on from the held one: closely, or at about the pace of the jump.
            jump_s = held_time - latest
            if 0 < time - held_time < (-jump_s / 2 if jump_s < 0 else 3 * jump_s):
                number += bool(held_time < latest)
                segment[held], latest = number, rows.time[held.stop - 1]
            else:
                segment[held] = DROPPED
        if latest == -np.inf or latest - JUMP_S <= time <= latest + JUMP_S + away_s:
            segment[start:stop], latest, held = number, max(latest, rows.time[stop - 1]), None
        else:
            held = slice(start, stop)
    return segment
