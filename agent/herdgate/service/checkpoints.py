"""When the state is written: often enough that a crash loses under a minute, seldom enough for an SD card."""

import time

import numpy as np

from herdgate_bridge.readings import Array

PERIOD_S = 45  # with the open window, under 60 s
SOONEST_S = 2
WANTED_S = 20  # the least time between those that a plugin asks for


class Checkpoints:
    """Decides when the next snapshot is due."""

    def __init__(self, progress: Array) -> None:
        """`progress` is how far each slot's data has come, in its own time."""
        self._made_at, self._progress = time.monotonic(), progress
        self._failed = False

    def due(self, progress: Array, *, urgent: bool, wanted: bool, awaited: bool) -> bool:
        """One is `awaited` if a broker may send no more until what it has sent is saved and acknowledged."""
        since_s = time.monotonic() - self._made_at
        if self._failed:
            return since_s >= SOONEST_S
        if urgent or since_s >= PERIOD_S or (wanted and (since_s >= WANTED_S or awaited)):
            return True
        if since_s < SOONEST_S:
            return False
        # A backlog comes faster than real time. The median is not moved by a few collars, nor by new ones.
        known = np.flatnonzero(np.isfinite(self._progress))
        if not len(known):
            return bool(np.isfinite(progress).any())
        advance_s = np.sort(progress[known] - self._progress[known])
        return bool(advance_s[len(known) // 2] >= PERIOD_S)

    def made(self, progress: Array, *, saved: bool) -> None:
        self._made_at, self._progress, self._failed = time.monotonic(), progress, not saved
