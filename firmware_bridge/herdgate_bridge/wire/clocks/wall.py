"""UTC from a device's local date and time."""

from collections.abc import Sequence
from datetime import tzinfo

import numpy as np

from herdgate_bridge.columns.zones import wall_offsets_s
from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.wire.source import MAX_COLLARS

NEVER_SET_S = 1.46e9  # April 2016; a clock that nobody has set starts in 1970, 2000 or 2015
SAME_NIGHT_S = 2 * 3600


class WallClock:
    """The clocks of a link's collars in one zone. `spacing_s` is the step between totals, if it is known."""

    def __init__(self, zone: tzinfo, spacing_s: float = 0) -> None:
        self._zone, self._spacing_s = zone, spacing_s
        self._last_in_repeated_hour: dict[str, float] = {}

    def times(self, rows: Rows, collars: Sequence[str], arrival: float) -> Array:
        """In the hour that comes twice, a row goes on from her last; the first is placed by arrival."""
        before, after = wall_offsets_s(rows.time, self._zone)
        times = rows.time - before
        last = self._last_in_repeated_hour
        for row in np.flatnonzero(before > after).tolist():
            first, second = times[row], rows.time[row] - after[row]
            collar = collars[rows.who[row]]
            expected = last.get(collar, np.nan) + self._spacing_s
            if not abs(expected - first) < SAME_NIGHT_S:
                expected = arrival - self._spacing_s
            if abs(expected - second) < abs(expected - first) < SAME_NIGHT_S:
                times[row] = second
            if len(last) < MAX_COLLARS or collar in last:
                last[collar] = times[row]
        return times
