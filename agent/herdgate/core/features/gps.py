"""Tracks to movement metrics on a grid of equal steps."""

from collections.abc import Callable

import numpy as np

from herdgate.core import grouped
from herdgate.core.features.gps_medians import median_metrics
from herdgate.core.features.gps_paper import paper_metrics, turning_angles
from herdgate.core.features.paths import Paths
from herdgate.core.features.recipe import GpsRecipe
from herdgate.core.features.windows import Features
from herdgate.core.state import HerdState
from herdgate.core.streams import Progress
from herdgate_bridge.readings import Array, Rows

GPS_SETS: dict[str, Callable[[Paths], Features]] = {
    "paper": paper_metrics,
    "medians": median_metrics,
}
# What a step's row has besides its features.
ABOUT_STEP = ("speed_m_s", "turning_angle")
STEPS_AT_ONCE = 500  # their paths overlap, and take a hundred times the memory of their fixes
FIXES_LEAD_S = 600  # how far fixes may run ahead of the windows that look back on them
FIXES_LAG_S = 5  # a window uses no fix newer than this, which might still be on its way


class GpsFeatures:
    """Keeps each animal's recent track, and gives the recipe's metrics for each step along it."""

    def __init__(self, herd: HerdState, recipe: GpsRecipe) -> None:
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
        kept_s = recipe.span_s + max(recipe.span_s, recipe.past_s) + recipe.step_s
        kept_s += recipe.longest_gap_s + FIXES_LEAD_S
        self._track.add(track.take(track.time > progress.until[track.who] - kept_s))
        grid = self._grid(track)
        due = grid.take(progress.covers(grid.who, grid.time + recipe.span_s))
        pieces = (
            due.take(slice(first, first + STEPS_AT_ONCE)) for first in range(0, len(due), STEPS_AT_ONCE)
        )
        return Rows.concat(
            Rows(each.who, each.time, self._metrics(self._paths(grid, each.who, each.time)))
            for each in pieces
        )

    def past(self, windows: Rows, slots: int) -> Features:
        """The metrics that need no later fix, at the last step that was known when each window ended."""
        track = self._track.pull(np.bincount(windows.who, minlength=slots) > 0)
        self._track.add(track)
        grid = self._grid(track) if len(track) else Rows()
        if not len(grid):
            return {}
        moment = grouped.key(windows.who, windows.time - FIXES_LAG_S)
        known = grouped.key(grid.who, grid["known"])
        latest = np.searchsorted(known, moment, "right") - 1
        paths = self._paths(grid, windows.who, grid.time[latest])
        age_ms = moment - known[latest]
        paths.points[(age_ms < 0) | (age_ms > 1000 * self.recipe.longest_gap_s)] = np.nan
        paths.points[:, paths.now + 1 :] = np.nan
        return {name: values for name, values in self._metrics(paths).items() if name not in ABOUT_STEP}

    def _grid(self, track: Rows) -> Rows:
        """Positions at each multiple of the step, on the line between the fixes on either side."""
        step_s = self.recipe.step_s
        bridged = track["step_s"] <= self.recipe.longest_gap_s
        bridged[grouped.starts(track.who)] = False
        gap_s = np.where(bridged, track.time - np.roll(track.time, 1), 1e-3)
        first = np.where(bridged, np.roll(track.time, 1), track.time - gap_s) // step_s + 1
        fix, nth = grouped.expand((track.time // step_s + 1 - first).astype(np.intp))
        time = (first[fix] + nth) * step_s
        back = np.where(bridged[fix], (track.time[fix] - time) / gap_s[fix], 0)[:, None]
        point = track["point"][fix] + back * (track["point"][fix - 1] - track["point"][fix])
        columns = {"point": point, "known": track.time[fix], "gap_s": gap_s[fix]}
        return Rows(track.who[fix], time, columns | {"key": grouped.key(track.who[fix], time)})

    def _paths(self, grid: Rows, who: Array, time: Array) -> Paths:
        recipe = self.recipe
        now = max(recipe.span_s, recipe.past_s) // recipe.step_s
        offsets = np.arange(-now * recipe.step_s, recipe.span_s + 1, recipe.step_s)
        index = grouped.find(grid["key"], grouped.key(who[:, None], time[:, None] + offsets))
        points, gap_s = grid["point"].take(index, axis=0), grid["gap_s"][index]
        points[index < 0] = gap_s[index < 0] = np.nan
        return Paths(points, gap_s, now, recipe.step_s)

    def _metrics(self, paths: Paths) -> Features:
        legs = np.diff(paths.points[:, paths.now - 1 : paths.now + 2], axis=1)
        metrics = {
            "speed_m_s": np.linalg.norm(legs[:, 0], axis=1) / paths.step_s,
            "turning_angle": turning_angles(legs)[:, 0],
        }
        for name in self.recipe.sets:
            metrics |= GPS_SETS[name](paths)
        return {name: values.astype(np.float32) for name, values in metrics.items()}
