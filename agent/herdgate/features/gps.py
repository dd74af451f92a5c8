"""Tracks to movement metrics on a grid of equal steps."""

from collections.abc import Callable

import numpy as np

from herdgate import runs
from herdgate.features.gps_paper import paper_metrics, turning_angles
from herdgate.features.recipe import GpsRecipe
from herdgate.features.windows import Features
from herdgate.herd import Herd
from herdgate.streams import Progress
from herdgate_bridge.readings import Array, Rows

GPS_SETS: dict[str, Callable[[Array, GpsRecipe], Features]] = {
    "paper": paper_metrics,
}
# What a step's row has besides its features.
ABOUT_STEP = ("speed_m_s", "turning_angle")
FIXES_LEAD_S = 600  # how far fixes may run ahead of the windows that look back on them
FIXES_LAG_S = 5  # and how far behind


class GpsFeatures:
    def __init__(self, herd: Herd, recipe: GpsRecipe) -> None:
        self.recipe = recipe
        self._track = herd.buffer("track")

    def advance(self, progress: Progress) -> Rows:
        """The steps whose look-ahead is now complete."""
        recipe = self.recipe
        if not recipe.sets:
            return Rows()
        self._track.add(progress.rows.only(("point", "step_s")))
        track = self._track.pull(progress.crossed(recipe.step_s))
        if not len(track):
            return Rows()
        kept_s = 2 * recipe.span_s + recipe.step_s + recipe.longest_gap_s + FIXES_LEAD_S
        self._track.add(track.take(track.time > progress.until[track.who] - kept_s))
        grid = self._grid(track)
        due = grid.take(progress.covers(grid.who, grid.time + recipe.span_s))
        return (
            Rows(due.who, due.time, self._metrics(self._paths(grid, due.who, due.time)))
            if len(due)
            else Rows()
        )

    def past(self, windows: Rows, slots: int) -> Features:
        """The metrics that need no later fix, at the last step that was known when each window ended."""
        track = self._track.pull(np.bincount(windows.who, minlength=slots) > 0)
        self._track.add(track)
        grid = self._grid(track) if len(track) else Rows()
        if not len(grid):
            return {}
        moment = runs.key(windows.who, windows.time - FIXES_LAG_S)
        known = runs.key(grid.who, grid["known"])
        latest = np.searchsorted(known, moment, "right") - 1
        paths = self._paths(grid, windows.who, grid.time[latest])
        age_ms = moment - known[latest]
        paths[(age_ms < 0) | (age_ms > 1000 * self.recipe.longest_gap_s)] = np.nan
        paths[:, paths.shape[1] // 2 + 1 :] = np.nan
        return {name: values for name, values in self._metrics(paths).items() if name not in ABOUT_STEP}

    def _grid(self, track: Rows) -> Rows:
        """Positions at each multiple of the step, on the line between the fixes on either side."""
        step_s = self.recipe.step_s
        bridged = track["step_s"] <= self.recipe.longest_gap_s
        bridged[runs.starts(track.who)] = False
        gap_s = np.where(bridged, track.time - np.roll(track.time, 1), 1e-3)
        first = np.where(bridged, np.roll(track.time, 1), track.time - gap_s) // step_s + 1
        fix, nth = runs.expand((track.time // step_s + 1 - first).astype(np.intp))
        time = (first[fix] + nth) * step_s
        back = np.where(bridged[fix], (track.time[fix] - time) / gap_s[fix], 0)[:, None]
        point = track["point"][fix] + back * (track["point"][fix - 1] - track["point"][fix])
        return Rows(track.who[fix], time, {"point": point, "known": track.time[fix]})

    def _paths(self, grid: Rows, who: Array, time: Array) -> Array:
        offsets = np.arange(-self.recipe.span_s, self.recipe.span_s + 1, self.recipe.step_s)
        index = runs.find(runs.key(grid.who, grid.time), runs.key(who[:, None], time[:, None] + offsets))
        return np.vstack([grid["point"], np.full(3, np.nan)])[index]

    def _metrics(self, paths: Array) -> Features:
        middle = paths.shape[1] // 2
        legs = np.diff(paths[:, middle - 1 : middle + 2], axis=1)
        metrics = {
            "speed_m_s": np.linalg.norm(legs[:, 0], axis=1) / self.recipe.step_s,
            "turning_angle": turning_angles(legs)[:, 0],
        }
        for name in self.recipe.sets:
            metrics |= GPS_SETS[name](paths, self.recipe)
        return {name: values.astype(np.float32) for name, values in metrics.items()}
