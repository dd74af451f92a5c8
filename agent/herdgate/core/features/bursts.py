"""Collars that sample in bursts, such as ten seconds in every five minutes.

Windows are aligned to UTC, and would cut a burst into pieces too short to classify. So a burst is moved back
in time, by less than a window, to begin where a window does. And as the collar chose not to sample in
between, a burst stands for her whole period in the totals.

A *run* is a collar's samples from one pause to the next. Whether a run is a burst must be known when it
begins, so that is told from the runs before it: two short ones of one length, at one period. A link that
drops out at random makes no such pattern, and its gaps stay gaps.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from herdgate.core import grouped
from herdgate.core.features.motion import MAX_PERIOD_S, SPAN_S
from herdgate.core.state import HerdState
from herdgate.core.streams import Progress
from herdgate_bridge.readings import Array, Rows

PAUSE_S = SPAN_S
MAX_BURST_S = 125
MIN_RATE_HZ = 1  # anything slower is single samples
ALIKE = 0.05  # lengths or periods that differ by less than this share are the same
MARGIN_S = 0.002  # a burst begins this far into its window, so that rounding leaves its first sample there


class Run(NamedTuple):
    """One run, and what was known when it began."""

    start: float = -math.inf
    last_length_s: float = 0  # of the run before, or 0 if that was like no burst
    last_period_s: float = 0  # from the start of the run before
    same_length: float = 0  # 1 if the two runs before were of one length
    # The rest are 0 unless it is a burst.
    length_s: float = 0
    period_s: float = 0
    shift_s: float = 0


PERIOD = Run._fields.index("period_s")


class Bursts:
    """Follows each collar's runs of samples."""

    def __init__(self, herd: HerdState) -> None:
        self._run = herd.column("bursts.run", np.array(Run(), float), [Run._fields])
        self._samples = herd.column("bursts.samples", 0)  # in her run so far

    def align(self, progress: Progress, hop_s: float | None) -> tuple[Progress, Rows | None]:
        """The progress with each burst moved to the start of a hop, if one is given, and its runs.

        The runs have the fields of `Run`. They are None if no collar is sending bursts.
        """
        rows, herd_size = progress.rows, len(progress.after)
        edges = np.searchsorted(rows.who, np.arange(herd_size + 1))
        if progress.longest_step_s <= PAUSE_S and not self._run[:herd_size, PERIOD].any():
            self._samples[:herd_size] += edges[1:] - edges[:-1]
            return progress, None  # the usual case, which must cost next to nothing
        slots = np.arange(herd_size)
        before = dict(zip(Run._fields, self._run[slots].T, strict=True))
        begun = self._follow(progress, edges, hop_s)
        if not (before["period_s"].any() or begun["period_s"].any()):
            return progress, None
        carried = Rows(slots, before["start"].clip(0), before)
        runs = Rows.concat([carried, begun])
        runs = runs.take(grouped.order_by_animal(runs.who))

        def moved(who: Array, time: Array) -> Array:
            run = runs.take(_run_at(runs, runs.time, who, np.nan_to_num(time, posinf=0, neginf=0)))
            return time - np.where(_within_burst(run, time), run["shift_s"], 0)

        rows = Rows(rows.who, moved(rows.who, rows.time), rows.columns)
        after, until = moved(slots, progress.after), moved(slots, progress.until)
        return replace(progress, rows=rows, after=after, until=until), runs

    def _follow(self, progress: Progress, edges: Array, hop_s: float | None) -> Rows:
        """The runs that begin among the new samples. `edges` is where each slot's samples begin."""
        rows = progress.rows
        counted_to, begun = edges[:-1].copy(), []
        if progress.longest_step_s > PAUSE_S and len(rows):
            latest = rows.time if progress.ordered else _running_latest(rows)
            latest = np.maximum(grouped.previous(rows.who, latest, progress.after), progress.after[rows.who])
            firsts = np.flatnonzero(rows.time - latest > PAUSE_S)
            for row, slot, start, end in zip(
                *(each.tolist() for each in (firsts, rows.who[firsts], rows.time[firsts], latest[firsts])),
                strict=True,
            ):
                samples = int(self._samples[slot] + row - counted_to[slot])
                run = _next_run(Run(*self._run[slot].tolist()), samples, end, start, hop_s)
                self._run[slot], self._samples[slot], counted_to[slot] = run, 0, row
                begun.append((slot, *run))
        self._samples[: len(counted_to)] += edges[1:] - counted_to
        if not begun:
            return Rows()
        who, *fields = np.transpose(begun)
        return Rows(who.astype(np.intp), fields[0], dict(zip(Run._fields, fields, strict=True)))


def stand_for_pauses(rows: Rows, runs: Rows, hop_s: float) -> None:
    """Make the windows of bursts stand for the period that follows them, each with its share.

    Any window of a burst but its first may be a `leftover`.
    """
    run = runs.take(_run_at(runs, runs.time - runs["shift_s"], rows.who, rows.time - MARGIN_S))
    bursts = _within_burst(run, rows.time - hop_s + run["shift_s"])
    stands_for_s = np.maximum(run["period_s"], hop_s)
    rows["stands_for_s"][bursts] = stands_for_s[bursts]
    rows["stands_until"][bursts] = (rows.time + stands_for_s)[bursts]
    rows["weight"][bursts] = run["period_s"][bursts] / run["length_s"][bursts]
    rows.columns["leftover"] = bursts & (rows.time - hop_s > run.time - run["shift_s"])


def _next_run(run: Run, samples: int, end: float, start: float, hop_s: float | None) -> Run:
    """The run that begins at `start`, after one that had so many samples and went on until `end`."""
    length_s = (end - run.start) * samples / (samples - 1) if samples > 1 else 0
    if not 0 < length_s <= min(MAX_BURST_S, samples / MIN_RATE_HZ):
        return Run(start)
    period_s = start - run.start
    same_length = math.isclose(length_s, run.last_length_s, rel_tol=ALIKE)
    same_period = math.isclose(period_s, run.last_period_s, rel_tol=ALIKE)
    following = Run(start, length_s, period_s, same_length)
    # The shorter period and the longer length are right where a burst, or a part of one, was lost on its way.
    usual_period_s = min(period_s, run.last_period_s)
    if usual_period_s > MAX_PERIOD_S or not (
        run.period_s or (same_length and (same_period or run.same_length))
    ):
        return following
    shift_s = 0.0
    if hop_s and (unit_s := math.lcm(round(1000 * hop_s), 1000 * SPAN_S) / 1000) < start - end:
        shift_s = max(start % unit_s - MARGIN_S, 0)
    return following._replace(
        length_s=max(length_s, run.last_length_s), period_s=usual_period_s, shift_s=shift_s
    )


def _run_at(runs: Rows, starts: Array, who: Array, time: Array) -> Array:
    """Which run each time is in. One from before all her runs counts toward the first."""
    index = np.searchsorted(grouped.key(runs.who, starts), grouped.key(who, time), "right") - 1
    return np.maximum(index, np.searchsorted(runs.who, who))


def _within_burst(runs: Rows, time: Array) -> Array:
    """A run that goes on for twice as long as a burst should is none from then on."""
    return (runs["period_s"] > 0) & (time < runs.time + 2 * runs["length_s"])


def _running_latest(rows: Rows) -> Array:
    """For each row, the latest time among her rows so far."""
    keys = grouped.key(rows.who, rows.time)
    is_record = keys == np.maximum.accumulate(keys)
    return rows.time[np.maximum.accumulate(np.where(is_record, np.arange(len(rows)), 0))]
