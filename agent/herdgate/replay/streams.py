"""When the readings of a saved byte stream would have arrived.

The stream's order is that of arrival, but it has only the collars' stamps, and those may be wrong or old.
So a reading came no later than any that follows it, and one whose stamp tells nothing of its arrival came
with its neighbors. Every reading is passed on, each kind in the stream's order, and arrival goes back only
where the whole stream does, as when two recordings were joined.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.replay.batches import BATCH_S, Arrival
from herdgate_bridge.readings import Array, Readings
from herdgate_bridge.wire.totals import MAX_DELAY_S

# How far a stamp may be from the time so far, and still tell the time.
BEHIND_S, AHEAD_S = HOUR_S, 120 * DAY_S
LEAP_STEPS = 10  # a step that is this many times the one before must be borne out by another reading


def stream_arrivals(batches: Iterable[list[Readings]]) -> Iterator[Arrival]:
    """Cut what was decoded from a byte stream into batches of at most `BATCH_S`."""
    now = math.nan
    newest: dict[tuple[str, str], float] = {}
    for batch in filter(None, batches):
        # A frame's samples came together, so only its first has a stamp that counts.
        firsts = [np.flatnonzero(readings["follows"] != 1) for readings in batch]
        stamps = [_stamps(readings, first) for readings, first in zip(batch, firsts, strict=True)]
        if any(readings.kind == "totals" for readings in batch):
            for readings, stamp in zip(batch, stamps, strict=True):
                if readings.kind != "imu":  # fixes and status may be part of the totals
                    stamp[_is_backlog(readings, stamp, now, newest)] = np.nan
        now = _time_so_far(np.concatenate(stamps), now)
        periods: dict[float, list[tuple[float, Readings]]] = {}
        for readings, first, stamp in zip(batch, firsts, stamps, strict=True):
            came = _arrival_times(stamp, now)
            cuts = grouped.starts(came // BATCH_S)
            spans = pairwise([*first[cuts], len(readings)])
            for time, (start, stop) in zip(came[cuts].tolist(), spans, strict=True):
                periods.setdefault(time // BATCH_S, []).append((time, readings.take(slice(start, stop))))
        for _, parts in sorted(periods.items()):
            now = min(time for time, _ in parts)
            yield now, [readings for _, readings in parts]


def _stamps(readings: Readings, rows: Array) -> Array:
    """When these rows were sent, by the collar's word. Totals went at their end, or when their frame says."""
    stamps = readings.time[rows]
    if "interval_s" in readings.columns:
        stamps = stamps + np.nan_to_num(readings["interval_s"][rows])
    if "sent" not in readings.columns:
        return stamps
    sent = readings["sent"][rows]
    return np.where(sent > stamps + BATCH_S, sent, stamps)


def _is_backlog(readings: Readings, stamps: Array, now: float, newest: dict[tuple[str, str], float]) -> Array:
    """Which rows are older than the stream, or than their collar's newest. `newest` is kept up to date."""
    backlog = np.zeros(len(stamps), bool)
    for row, (who, stamp) in enumerate(zip(readings.who.tolist(), stamps.tolist(), strict=True)):
        stream = readings.kind, readings.collars[who]
        if 0 < newest.get(stream, stamp) - stamp < MAX_DELAY_S or BEHIND_S <= now - stamp < MAX_DELAY_S:
            backlog[row] = True
        else:
            newest[stream] = stamp
    return backlog


def _time_so_far(stamps: Array, now: float) -> float:
    """`now`, unless the stamps are all far from it. Then it is where most of them begin."""
    stamps = stamps[~np.isnan(stamps)]
    if not len(stamps) or _is_near(stamps, now).any():
        return now
    middle = np.quantile(stamps, 0.5, method="higher")
    return float(stamps[abs(stamps - middle) < AHEAD_S].min())


def _arrival_times(stamps: Array, now: float) -> Array:
    """Times that never fall, and are never before `now`."""
    believed = np.where(_is_near(stamps, now), np.maximum(stamps, now), np.nan)
    if len(believed) > 2:
        step_before_s, last_step_s = np.diff(believed[-3:])
        if last_step_s > LEAP_STEPS * max(step_before_s, BATCH_S):
            believed[-1] = np.nan
    # `fmin` and `fmax` pass over NaN. So a row that is not believed takes the time of those that follow it,
    # or at the batch's end, of those before it.
    earliest_from_here_on = np.fmin.accumulate(believed[::-1])[::-1]
    return np.fmax.accumulate(np.fmax(earliest_from_here_on, now))


def _is_near(stamps: Array, now: float) -> Array:
    return (stamps > now - BEHIND_S) & (stamps < now + AHEAD_S)
