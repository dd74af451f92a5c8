"""Debouncing: an episode begins or ends only after several readings in a row have said so."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from herdgate.alert_kinds import Cause
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Rows

SPARSE_S = 1200  # two readings this far apart are a streak too


class Lasting(NamedTuple):
    """How long a streak must be."""

    readings: int
    span_s: float


class Debounce:
    """Each animal's streak of readings that speak for raising one cause, or for clearing it if it is open."""

    def __init__(
        self, herd: HerdState, episodes: Episodes, cause: Cause, begins: Lasting, ends: Lasting
    ) -> None:
        self._episodes, self._cause, self._begins, self._ends = episodes, cause, begins, ends
        self._count = herd.column(f"alerts.{cause.fault}.count", np.int32(0))
        self._since = herd.column(f"alerts.{cause.fault}.since", 0.0)

    def follow(
        self, rows: Rows, bad: Array, good: Array, find: Callable[[int, float], Finding | None]
    ) -> None:
        """A row that is neither `bad` nor `good` breaks a streak.

        `find` takes a row and the onset. If it finds nothing, the streak goes on and it is asked again.
        """
        is_open = self._episodes.is_open(self._cause)
        in_streak = np.where(is_open[rows.who], good, bad) | (self._count[rows.who] > 0)
        if not in_streak.any():
            return
        for row in np.flatnonzero(np.isin(rows.who, rows.who[in_streak])).tolist():
            slot, time = int(rows.who[row]), float(rows.time[row])
            if not (good[row] if is_open[slot] else bad[row]):
                self._count[slot] = 0
                continue
            if not self._count[slot] or time < self._since[slot]:
                self._since[slot] = time
            self._count[slot] += 1
            readings, span_s = self._ends if is_open[slot] else self._begins
            lasted_s = time - self._since[slot]
            if lasted_s >= span_s and (self._count[slot] >= readings or lasted_s >= SPARSE_S):
                if is_open[slot]:
                    self._episodes.end(slot, self._cause, time, origin="")
                elif finding := find(row, float(self._since[slot])):
                    self._episodes.begin(slot, self._cause, time, finding)
                else:
                    continue
                self._count[slot] = 0

    def renew(self, rows: Rows, bad: Array, describe: Callable[[int, float], Finding]) -> None:
        """Keep the words of open episodes true. `describe` takes a row and the onset."""
        for row in np.flatnonzero(bad & self._episodes.is_open(self._cause)[rows.who]).tolist():
            slot = int(rows.who[row])
            if episode := self._episodes.find(slot, self._cause):
                finding = describe(row, episode.finding.onset)
                self._episodes.renew(slot, self._cause, float(rows.time[row]), finding)
