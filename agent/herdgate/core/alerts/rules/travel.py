"""Whether a collar's fixes show it on the move, in which case it is not lying on the ground."""

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.geo import to_space
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Rows

MOVED_M = 200  # further than the fixes of a collar on the ground stray


class Travel:
    """Compares each animal's first fix of an hour with the one before."""

    def __init__(self, state: StatePart) -> None:
        self._hour = state.column("travel.hour", np.nan)
        self._last = {name: state.column(f"travel.{name}", np.nan) for name in ("time", "lat", "lon")}
        # A move holds until her next fix is due, since only that can show her to have stopped.
        self.until = state.column("travel.until", -np.inf)

    def follow(self, fixes: Rows) -> None:
        """Take fixes that are sorted by animal and time."""
        hour = fixes.time // HOUR_S
        fixes = fixes.take(hour != grouped.carry(fixes.who, hour, self._hour))
        if not len(fixes):
            return
        step_s = fixes.time - grouped.carry(fixes.who, fixes.time, self._last["time"])
        before = [grouped.carry(fixes.who, fixes[name], self._last[name]) for name in ("lat", "lon")]
        moved = np.linalg.norm(to_space(fixes["lat"], fixes["lon"]) - to_space(*before), axis=-1) > MOVED_M
        self.until[fixes.who[moved]] = (fixes.time + np.minimum(step_s, DAY_S))[moved]
