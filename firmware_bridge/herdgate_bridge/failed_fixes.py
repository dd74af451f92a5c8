"""Attempts at a fix that failed. They give no position, but show that the collar is alive.

Such an attempt travels as a status reading with the column `no_fix`, and with no temperature or battery.
"""

import math
from collections.abc import Sequence

import numpy as np

from herdgate_bridge.readings import Provenance, Readings, Rows, is_position

BELIEVED_FOR_S = 30 * 86400


def failed_fix_readings(rows: Rows, collars: Sequence[str], provenance: Provenance) -> list[Readings]:
    if not len(rows):
        return []
    columns = {"no_fix": np.ones(len(rows), np.float32)}
    return [Readings(rows.who, rows.time, columns, kind="status", collars=collars, provenance=provenance)]


class FailedFixes:
    """Finds them among the rows of one file or link.

    A receiver that has had no fix does not know the date, so only those that follow a good fix are believed.
    """

    def __init__(self) -> None:
        self._first, self._last = math.inf, -math.inf  # the times of the good fixes so far

    def among(self, rows: Rows, collars: Sequence[str], provenance: Provenance) -> list[Readings]:
        if "lat" not in rows.columns or "ax" in rows.columns:  # between samples, most rows have no position
            return []
        fixed = is_position(rows["lat"], rows["lon"])
        self._first = min(self._first, rows.time[fixed].min(initial=math.inf))
        self._last = max(self._last, rows.time[fixed].max(initial=-math.inf))
        failed = ~fixed & (rows.time > self._first) & (rows.time < self._last + BELIEVED_FOR_S)
        return failed_fix_readings(rows.only(()).take(failed), collars, provenance)
