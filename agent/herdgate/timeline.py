"""Tables as the batches that a gateway would have got, in time order across files.

Each batch has a fixed cost, and a vendor's export has few rows an hour. So a batch runs on for hours, with
each row's own `arrival`, and is cut short only where a collar comes back from a gap that may be a silence.
"""

import heapq
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from herdgate import runs
from herdgate_bridge.readings import Array, Readings, joined

BATCH_S = 300  # what a batch may span where it must keep in step with others
LONG_BATCH_S = 6 * 3600
GAP_S = 720

Arrival = tuple[float, list[Readings]]  # when a batch came, and the batch


def table_arrivals(tables: Iterable[Iterator[list[Readings]]], *, in_step: bool) -> Iterator[Arrival]:
    """Each table yields its readings in time order. `in_step` keeps batches short, to merge with others."""
    last_heard: dict[tuple[str, str], float] = {}
    for stretch in _stretches(tables):
        # A window that looks back on fixes must not find that they have run far ahead.
        short = in_step or {"imu", "fix"} <= {readings.kind for readings in stretch}
        length_s = BATCH_S if short else LONG_BATCH_S
        cuts = []
        for readings in stretch:
            period = readings["arrival"] // length_s
            cuts += [
                period[runs.starts(period)] * length_s,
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
    return [_in_order(readings) for readings in joined(due)]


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
    gap_s = arrival - runs.shift(who, arrival, heard)
    last_heard.update(zip(streams, heard.tolist(), strict=True))
    return arrival[gap_s > GAP_S]
