"""Collars whose clocks are wrong. Their readings are timed by arrival, before any other stage sees them.

Late is not wrong: a backlog may be weeks old, and a recording years. So a stamp is wrong only if

- it is fifteen years before both now and this program, or ten years after both, as 1980 and 2080 are; or
- it is over a day ahead or a year behind, while the rest of the herd is on time.

A wrong clock usually still keeps pace. So one offset is kept for each collar and kind of reading, and is set
anew only when the times that it gives have strayed from arrival.

Invariants:
- No wrong stamp leaves this stage.
- Rows of a table are never judged, since they have no arrival but their own stamps.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from herdgate.core.durations import DAY_S, HOUR_S, YEAR_S
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Readings

PROGRAM_WRITTEN = 1767225600  # the start of 2026
ERA_BEFORE_S, ERA_AFTER_S = 15 * YEAR_S, 10 * YEAR_S
MAX_AHEAD_S, MAX_BEHIND_S = DAY_S, YEAR_S  # beside a herd that is on time
MIN_ON_TIME = 3
STRAYED_BEHIND_S, STRAYED_AHEAD_S = 600, HOUR_S
LASTING_S = 60  # a receiver may be wrong for less while it starts


class Offset(Struct):
    """What is added to one collar's stamps of one kind."""

    seconds: float
    first_stamp: float
    first_arrival: float


class Offsets(Struct):
    """Those of all wrong clocks, by collar and kind of reading."""

    collars: dict[str, dict[str, Offset]] = {}


class ClockNews(NamedTuple):
    """A collar's clock has been wrong for a while or, without a `stamp`, is right again."""

    collar: str
    stamp: float | None = None
    since: float = 0


def is_of_this_era(stamp: Array | float, now: float) -> Array:
    """A machine without a clock battery boots in the past, so `now` alone cannot tell."""
    earliest, latest = min(now, PROGRAM_WRITTEN) - ERA_BEFORE_S, max(now, PROGRAM_WRITTEN) + ERA_AFTER_S
    return np.logical_and(stamp > earliest, stamp < latest)


class CollarClocks:
    """The stage that finds wrong stamps and moves them."""

    def __init__(self, herd: HerdState, count_on_time: Callable[[float], int]) -> None:
        """`count_on_time` says how many animals' latest readings are stamped near a given time."""
        self._herd, self._count_on_time = herd, count_on_time
        self._offsets = herd.record("collar_clocks", Offsets).collars

    def retime(self, readings: Readings, now: float) -> tuple[Readings, list[ClockNews]]:
        if not len(readings) or "arrival" in readings.columns:
            return readings, []
        usual = now - MAX_BEHIND_S < readings.time.min() and readings.time.max() < now + MAX_AHEAD_S
        if usual and not self._offsets:
            return readings, []
        wrong = self._wrong(readings, now)
        right_collars = np.bincount(readings.who[~wrong], minlength=len(readings.collars)) > 0
        news = self._mended(readings, right_collars)
        if not wrong.any():
            return readings, news
        # Wrong stamps among right ones are noise, or the first or last moment of a wrong clock.
        noise = wrong & right_collars[readings.who]
        self._herd.counts["mistimed_readings"] += int(noise.sum())
        time, interval_s = readings.time.copy(), np.nan_to_num(readings["interval_s"])
        # A backlog is sent long after its time.
        sent = readings.columns.get("sent", readings.time + interval_s)
        moved = np.flatnonzero(wrong & ~noise)
        moved = moved[np.argsort(readings.who[moved], kind="stable")]
        for rows in filter(len, np.split(moved, np.flatnonzero(np.diff(readings.who[moved])) + 1)):
            collar, stamp = readings.collars[readings.who[rows[0]]], float(sent[rows].max())
            offset = self._offsets.get(collar, {}).get("totals") if readings.beside_totals else None
            if offset is None:  # otherwise they are as old as the totals that they came with
                offset = self._offset(collar, readings.kind, float(sent[rows].min()), now)
                _keep_to_arrival(offset, stamp, float(interval_s[rows[-1]]), now)
            time[rows] += offset.seconds
            if stamp - offset.first_stamp >= LASTING_S or now - offset.first_arrival >= LASTING_S:
                news.append(ClockNews(collar, stamp, offset.first_arrival))
        self._herd.counts["readings_timed_by_arrival"] += len(moved)
        return replace(readings, time=time).take(~noise), news

    def _wrong(self, readings: Readings, now: float) -> Array:
        lead_s = readings.time - now
        far = (lead_s > MAX_AHEAD_S) | (lead_s < -MAX_BEHIND_S)
        if far.any():
            suspects = len(np.unique(readings.who[far]))
            if self._count_on_time(now) - suspects >= max(MIN_ON_TIME, 2 * suspects):
                return far
        return ~is_of_this_era(readings.time, now)

    def _mended(self, readings: Readings, right_collars: Array) -> list[ClockNews]:
        news = []
        for number in np.flatnonzero(right_collars).tolist() if self._offsets else ():
            collar = readings.collars[number]
            if self._offsets.get(collar, {}).pop(readings.kind, None) and not self._offsets[collar]:
                del self._offsets[collar]
                news.append(ClockNews(collar))
        return news

    def _offset(self, collar: str, kind: str, stamp: float, now: float) -> Offset:
        if collar not in self._offsets and len(self._offsets) >= self._herd.capacity:
            del self._offsets[next(iter(self._offsets))]
        return self._offsets.setdefault(collar, {}).setdefault(kind, Offset(0, stamp, now))


def _keep_to_arrival(offset: Offset, sent: float, interval_s: float, now: float) -> None:
    """Totals move by whole intervals, so that they stay on their grid."""
    if not -STRAYED_BEHIND_S - interval_s < sent + offset.seconds - now < STRAYED_AHEAD_S:
        step_s = interval_s or 1
        offset.seconds = (now - sent) // step_s * step_s
