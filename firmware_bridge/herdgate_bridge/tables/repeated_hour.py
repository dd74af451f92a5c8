"""The hour that comes twice when the clocks go back."""

import numpy as np

from herdgate_bridge.columns.times import DAY_S
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.cells import BadCell


def second_pass(who: Array, wall: Array, span_s: float) -> Array:
    """Of the rows in an hour that came twice, given in file order: which belong to its second coming.

    An animal's clock steps back once. In a file sorted by wall time, each time comes twice instead.
    `span_s`, from the file's first row to its last, shows whether it has the newest first.
    """
    later = np.zeros(len(wall), bool)
    night = wall // (30 * DAY_S)
    order = np.lexsort((night, who))
    edges = np.flatnonzero((np.diff(who[order]) != 0) | (np.diff(night[order]) != 0)) + 1
    for rows in np.split(order, edges):
        rows = rows[::-1] if span_s < -3600 else rows
        times = wall[rows]
        back = np.flatnonzero(np.diff(times) < 0) + 1
        _, first, which, count = np.unique(times, return_index=True, return_inverse=True, return_counts=True)
        if len(back) > 1:
            raise BadCell(
                int(rows[back[1]]),
                "this hour came twice as the clocks went back, and its rows are out of order; "
                "put them in the order they were recorded, or write times with their offset",
            )
        if len(back):
            later[rows[back[0] :]] = True
        elif (count == 2).all():
            later[rows] = np.arange(len(rows)) > first[which]
    return later
