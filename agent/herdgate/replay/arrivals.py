"""When recorded readings would have arrived, and so the batches that a gateway would have got of them."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from herdgate.core import grouped
from herdgate_bridge.readings import Array, Readings, joined

BATCH_S = 300  # what a batch may span where it must keep in step with others
LONG_BATCH_S = 6 * 3600
GAP_S = 720
BEHIND_S, AHEAD_S = 3600, 120 * 86400  # around the time so far, what a stamp may be and still tell the time

Arrival = tuple[float, list[Readings]]  # when a batch came, and the batch


def stream_arrivals(batches: Iterable[list[Readings]]) -> Iterator[Arrival]:
    """Cut what was decoded from a byte stream into batches of at most `BATCH_S`.

    Its order is that of arrival, and its stamps may be wrong. So a reading came no later than any that
    follows it, and one that is stamped far from the rest came with its neighbors.
    """
    now = np.nan
    for batch in filter(None, batches):
        firsts = [np.flatnonzero(readings["follows"] != 1) for readings in batch]
        stamps = [
            each.time[at] + np.nan_to_num(each["interval_s"][at])
            for each, at in zip(batch, firsts, strict=True)
        ]
        every = np.concatenate(stamps)
        if not _near(every, now).any():
            now = float(np.quantile(every, 0.5, method="higher"))
            now = float(every[abs(every - now) < AHEAD_S].min())
        slices: dict[float, list[Arrival]] = {}
        for readings, first, stamp in zip(batch, firsts, stamps, strict=True):
            came = np.where(_near(stamp, now), np.maximum(stamp, now), np.nan)
            if len(came) > 2 and came[-1] - came[-2] > 10 * max(came[-2] - came[-3], BATCH_S):
                came[-1] = np.nan  # nothing follows that could bear it out
            came = np.fmax.accumulate(np.fmax(np.fmin.accumulate(came[::-1])[::-1], now))
            cuts = grouped.starts(came // BATCH_S)
            for time, rows in zip(came[cuts].tolist(), pairwise([*first[cuts], len(readings)]), strict=True):
                slices.setdefault(time // BATCH_S, []).append((time, [readings.take(slice(*rows))]))
        for _, parts in sorted(slices.items()):
            now = min(time for time, _ in parts)
            yield now, [readings for _, [readings] in parts]


def _near(stamps: Array, now: float) -> Array:
    return (stamps > now - BEHIND_S) & (stamps < now + AHEAD_S)


def table_arrivals(tables: Iterable[Iterator[list[Readings]]], *, in_step: bool) -> Iterator[Arrival]:
    """Each table yields its readings in time order. `in_step` keeps batches short, to merge with others.

    Each batch has a fixed cost, and a vendor's export has few rows an hour. So a batch runs for hours, with
    each row's own `arrival`, and is cut only where a collar comes back from a gap that may be a silence.
    """
    last_heard: dict[tuple[str, str], float] = {}
    for stretch in _stretches(tables):
        # A window that looks back on fixes must not find that they have run far ahead.
        short = in_step or {"imu", "fix"} <= {readings.kind for readings in stretch}
        length_s = BATCH_S if short else LONG_BATCH_S
        cuts = []
        for readings in stretch:
            period = np.floor(readings["arrival"] / length_s)
            cuts += [
                period[grouped.starts(period)] * length_s,
                _returns(readings, last_heard) // BATCH_S * BATCH_S,
            ]
        edges = np.append(np.unique(np.concatenate(cuts)), np.inf)
        bounds = [pairwise(np.searchsorted(readings["arrival"], edges).tolist()) for readings in stretch]
        for spans in zip(*bounds, strict=True):
            batch = [each.take(slice(a, b)) for each, (a, b) in zip(stretch, spans, strict=True) if a < b]
            if batch:
                yield min(float(readings["arrival"][0]) for readings in batch), batch


def _stretches(tables: Iterable[Iterator[list[Readings]]]) -> Iterator[list[Readings]]:
    """All the tables' rows up to the point where one of them must be read further, and so on."""
    sources = list(tables)
    waiting: list[Readings] = []
    ends = [(-np.inf, number) for number in range(len(sources))]
    while ends:
        horizon, number = heapq.heappop(ends)
        if stretch := _split_off(waiting, horizon):
            yield stretch
        if (batch := next(sources[number], None)) is not None:
            waiting += map(_with_arrival, batch)
            heapq.heappush(ends, (max((each.time[-1] for each in batch), default=horizon), number))
    if stretch := _split_off(waiting, np.inf):
        yield stretch


def _with_arrival(readings: Readings) -> Readings:
    arrival = readings.time + np.nan_to_num(readings["interval_s"])  # totals come at their end
    return _in_order(replace(readings, columns=readings.columns | {"arrival": arrival}))


def _split_off(waiting: list[Readings], horizon: float) -> list[Readings]:
    due = []
    for place, readings in enumerate(waiting):
        if readings["arrival"][0] <= horizon:
            stop = np.searchsorted(readings["arrival"], horizon, "right")
            due.append(readings.take(slice(stop)))
            waiting[place] = readings.take(slice(stop, None))
    waiting[:] = filter(len, waiting)
    whole = joined(due)
    return [_in_order(_side_by_side(readings) if len(whole) < len(due) else readings) for readings in whole]


def _side_by_side(readings: Readings) -> Readings:
    """One row of what several files say of the same animal and time, such as activity and rumination."""
    keys = grouped.key(readings.who, readings.time)
    _, first, row = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) == len(readings):
        return readings
    merged = readings.take(first)
    for name, column in merged.columns.items():
        filling = np.isnan(column[row]) & (readings["arrival"] == merged["arrival"][row])
        filling &= ~np.isnan(readings[name])
        column[row[filling]] = readings[name][filling]
    return merged


def _in_order(readings: Readings) -> Readings:
    arrival = readings["arrival"]
    return (
        readings.take(np.argsort(arrival, kind="stable")) if (arrival[1:] < arrival[:-1]).any() else readings
    )


def _returns(readings: Readings, last_heard: dict[tuple[str, str], float]) -> Array:
    """The times at which a collar's readings of this kind go on after a gap."""
    order = np.argsort(readings.who.astype(np.uint16), kind="stable")
    who, arrival = readings.who[order], readings["arrival"][order]
    streams = [(readings.kind, collar) for collar in readings.collars]
    heard = np.array([last_heard.get(stream, np.nan) for stream in streams])
    gap_s = arrival - grouped.shift(who, arrival, heard)
    last_heard.update(zip(streams, heard.tolist(), strict=True))
    return arrival[gap_s > np.fmax(GAP_S, 1.5 * readings["interval_s"][order])]
