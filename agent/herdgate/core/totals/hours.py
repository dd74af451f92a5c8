"""Totals of any interval to the UTC hours that the rules work in."""

import zlib
from collections import Counter
from typing import Any

import numpy as np

from herdgate.core import grouped
from herdgate.core.state import HerdState
from herdgate.core.totals.activity_index import MIN_COVERAGE
from herdgate_bridge.readings import TOTALS, Array, Rows

HOUR_S = 3600
SIGNALS = ("activity", "temperature", "ruminating_min", "grazing_min", "lying_min", "lying_bouts")
MEANS = slice(0, 2)  # the signals that are averaged over an hour
COUNTED = slice(2, None)  # those that add up, and that a model counts
SLACK_S = 1
LEAST = dict.fromkeys(TOTALS, 0) | {"temperature": -90}


def possible(totals: Rows, counts: Counter[str]) -> Rows:
    """A value such as -999 is how a logger writes that it has none."""
    columns = dict(totals.columns)
    for name in LEAST.keys() & columns.keys():
        if (impossible := columns[name] < LEAST[name]).any():
            counts["negative_totals"] += int(impossible.sum())
            columns[name] = np.where(impossible, np.nan, columns[name])
    return Rows(totals.who, totals.time, columns)


class Hours:
    """One sensor's open hour for each animal, which her own totals close."""

    def __init__(self, herd: HerdState, name: str) -> None:
        self.began = herd.column(f"{name}.began", -np.inf, durable=True)  # her latest totals' start
        self.reached = herd.column(f"{name}.reached", -np.inf, durable=True)  # and their end
        self._hour = herd.column(f"{name}.hour", -1, durable=True)
        self._open = herd.column(f"{name}.open", False, durable=True)
        self._sums = herd.column(f"{name}.sums", 0.0, (2 * len(SIGNALS),), durable=True)
        self._marks = herd.column(f"{name}.marks", np.nan, (5,), durable=True)

    def add(self, totals: Rows, model: str | None) -> Rows:
        """The hours that these totals complete, timed at their start.

        `values` is (hours, signals), NaN where under half the hour was observed, and `observed` says
        whether any is known. `low` and `peak` are the extremes of activity, which `in_milli_g` says is our
        own measure.
        """
        last = grouped.starts(totals.who) - 1
        self.began[totals.who[last]] = totals.time[last]
        self.reached[totals.who[last]] = totals.time[last] + totals["interval_s"][last]
        who, hour, sums, marks = _by_hour(totals, model)

        head = grouped.starts(who)
        same = head[hour[head] == self._hour[who[head]]]
        resumed, repeated = same[self._open[who[same]]], same[~self._open[who[same]]]
        sums[resumed] += self._sums[who[resumed]]
        marks[resumed] = np.fmax(marks[resumed], self._marks[who[resumed]])
        self._open[who[resumed]] = False
        left = who[head][self._open[who[head]]]
        unfinished = _hours(left, self._hour[left], self._sums[left], self._marks[left])

        done = np.ones(len(who), bool)
        tail = head - 1
        slots = who[tail]
        done[tail] = self.reached[slots] >= (hour[tail] + 1) * HOUR_S - SLACK_S
        self._hour[slots], self._open[slots] = hour[tail], ~done[tail]
        self._sums[slots], self._marks[slots] = sums[tail], marks[tail]
        done[repeated] = False
        return Rows.concat([unfinished, _hours(who, hour, sums, marks).take(np.flatnonzero(done))])


def _by_hour(totals: Rows, model: str | None) -> tuple[Array, Array, Array, Array]:
    """A row for each animal's hour that the totals touch: what adds up, and what is kept at its highest."""
    end = totals.time + totals["interval_s"]
    hour = totals.time.astype(np.int64) // HOUR_S
    touched = (np.ceil((end - SLACK_S) / HOUR_S) - hour).clip(1).astype(np.intp)
    if touched.max() > 1:
        row, nth = grouped.expand(touched)
        totals, end, hour = totals.take(row), end[row], hour[row] + nth
    first = grouped.starts(totals.who, hour)
    whose = np.repeat(np.arange(len(first)), np.diff(first, append=len(hour)))
    start = hour * float(HOUR_S)
    inside_s = np.minimum(end, start + HOUR_S) - np.maximum(totals.time, start)
    covered = ~(totals["coverage"] < MIN_COVERAGE)
    observed_s = inside_s * np.fmin(totals["coverage"], 1) * covered
    share = inside_s / totals["interval_s"] * HOUR_S
    sums = np.zeros((2, len(SIGNALS), len(first)))
    for index, name in enumerate(SIGNALS):
        if name in totals.columns:
            known = covered & np.isfinite(totals[name])
            amount = np.where(known, totals[name], 0) * (observed_s if index < MEANS.stop else share)
            sums[:, index] = np.bincount(whose, amount), np.bincount(whose, observed_s * known)
    activity = np.where(covered, totals["activity"], np.nan)
    in_milli_g = np.isfinite(totals["gravity_g"]) | bool(model)
    marks = [
        np.fmax.reduceat(each, first) for each in (activity, -activity, in_milli_g, totals["interval_s"])
    ]
    marks.append(np.full(len(first), zlib.crc32((model or "").encode())))
    return totals.who[first], hour[first], sums.reshape(-1, len(first)).T, np.array(marks, float).T


def _hours(who: Array, hour: Array, sums: Array, marks: Array) -> Rows:
    total, observed_s = sums[:, : len(SIGNALS)], sums[:, len(SIGNALS) :]
    values = total / np.where(observed_s >= HOUR_S * MIN_COVERAGE - SLACK_S, observed_s, np.nan)
    values = values.astype(np.float32)
    columns: dict[str, Any] = {"values": values, "observed": np.isfinite(values).any(axis=1)}
    columns |= {"peak": marks[:, 0], "low": -marks[:, 1]}
    columns |= {"in_milli_g": marks[:, 2] > 0, "interval_s": marks[:, 3], "model": marks[:, 4]}
    return Rows(who, hour * float(HOUR_S), columns)
