"""When the rows of tables would have arrived, and so the batches that a gateway would have got of them."""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from herdgate.core import grouped
from herdgate.replay.batches import BATCH_S, Arrival
from herdgate_bridge.readings import Array, Readings, joined

LONG_BATCH_S = 6 * 3600
GAP_S = 720  # a collar that is away for this long, and for one and a half intervals, may be found silent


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
            cuts.append(period[grouped.starts(period)] * length_s)
            cuts.append(_ends_of_gaps(readings, last_heard) // BATCH_S * BATCH_S)
        edges = np.append(np.unique(np.concatenate(cuts)), np.inf)
        bounds = [pairwise(np.searchsorted(readings["arrival"], edges).tolist()) for readings in stretch]
        for spans in zip(*bounds, strict=True):
            parts = zip(stretch, spans, strict=True)
            batch = [readings.take(slice(start, stop)) for readings, (start, stop) in parts if start < stop]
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
    """Take the rows that have arrived by `horizon` out of `waiting`."""
    due = []
    for place, readings in enumerate(waiting):
        if readings["arrival"][0] <= horizon:
            stop = np.searchsorted(readings["arrival"], horizon, "right")
            due.append(readings.take(slice(stop)))
            waiting[place] = readings.take(slice(stop, None))
    waiting[:] = filter(len, waiting)
    whole = joined(due)
    if len(whole) < len(due):  # several files were joined
        whole = [_side_by_side(readings) for readings in whole]
    return [_in_order(readings) for readings in whole]


def _side_by_side(readings: Readings) -> Readings:
    """One row of what several files say of the same animal and time, such as activity and rumination."""
    who, time = readings.who, readings.time
    if ((time[1:] > time[:-1]) | ((time[1:] == time[:-1]) & (who[1:] > who[:-1]))).all():
        return readings  # in one file's order, no two are of the same animal and time
    keys = grouped.key(who, time)
    _, first, row = np.unique(keys, return_index=True, return_inverse=True)
    if len(first) == len(readings):
        return readings
    # Totals that start together but differ in length are not of the same interval.
    if (readings["arrival"] != readings["arrival"][first][row]).any():
        intervals = np.column_stack([keys, grouped.key(readings.who, readings["arrival"])])
        _, first, row = np.unique(intervals, axis=0, return_index=True, return_inverse=True)
    merged = readings.take(first)
    for name, column in merged.columns.items():
        filling = np.isnan(column[row]) & ~np.isnan(readings[name])
        column[row[filling]] = readings[name][filling]
    return merged


def _in_order(readings: Readings) -> Readings:
    arrival = readings["arrival"]
    if (arrival[1:] < arrival[:-1]).any():
        return readings.take(np.argsort(arrival, kind="stable"))
    return readings


def _ends_of_gaps(readings: Readings, last_heard: dict[tuple[str, str], float]) -> Array:
    """The times at which a collar's readings of this kind go on after a gap."""
    order = np.argsort(readings.who.astype(np.uint16), kind="stable")  # 16 bits get a radix sort
    who, arrival = readings.who[order], readings["arrival"][order]
    streams = [(readings.kind, collar) for collar in readings.collars]
    heard = np.array([last_heard.get(stream, np.nan) for stream in streams])
    gap_s = arrival - grouped.carry(who, arrival, heard)
    last_heard.update(zip(streams, heard.tolist(), strict=True))
    return arrival[gap_s > np.fmax(GAP_S, 1.5 * readings["interval_s"][order])]
