"""Collars that are heard, but say only that they have no fix. They are not silent, yet nothing is seen."""

import numpy as np

from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.muting import Muting
from herdgate.core.durations import HOUR_S
from herdgate.core.name_lists import some_names
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Readings

LIMIT_S = 3 * HOUR_S  # longer than a milking under a roof


class NoFix:
    """Keeps them on `attention`, as one blind spot."""

    def __init__(self, herd: HerdState, muting: Muting, episodes: Episodes) -> None:
        self._herd, self._muting, self._episodes = herd, muting, episodes
        self._failed_at = herd.column("no_fix.failed_at", -np.inf, durable=True)
        self._read_at = herd.column("no_fix.read_at", np.nan, durable=True)  # her last reading with a value

    def heard(self, readings: Readings, slots: Array) -> None:
        failed = readings["no_fix"] == 1 if "no_fix" in readings.columns else None
        if failed is not None:
            np.maximum.at(self._failed_at, readings.who[failed], readings.time[failed])
            np.fmax.at(self._read_at, readings.who[~failed], readings.time[~failed])
        elif readings.kind == "fix":
            self._read_at[readings.who] = readings.time
        else:
            self._read_at[slots] = readings.time[-1]

    def review(self, now: float) -> None:
        count = len(self._herd)
        slots = np.flatnonzero(self._failed_at[:count] - self._read_at[:count] > LIMIT_S)
        names = [self._herd.names[slot] for slot in slots[self._muting.watched(slots, now)].tolist()]
        self._episodes.note_blind_spot(
            "no_fix", f"no fix for hours: {some_names(sorted(names))}" if names else None, now
        )
