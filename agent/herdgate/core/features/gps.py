"""Tracks to movement metrics on a grid of equal steps.

The grid's points lie on the line between the fixes on either side. Most sets of metrics see only the points
between fixes that are close in time (the recipe's `longest_gap_s`). The set for slow receivers sees the rest
too, so a recipe that has it gets steps all along a track whose fixes are half an hour apart.
"""

from collections.abc import Callable

import numpy as np

from herdgate.core import grouped
from herdgate.core.features import gps_displacements
from herdgate.core.features.gps_medians import median_metrics
from herdgate.core.features.gps_paper import paper_metrics, turning_angles
from herdgate.core.features.paths import Paths
from herdgate.core.features.recipe import GpsRecipe
from herdgate.core.features.tracks import MAX_GAP_S
from herdgate.core.features.windows import Features, merge_features
from herdgate.core.state import HerdState
from herdgate.core.streams import Progress
from herdgate_bridge.readings import Array, Rows

SLOW_SET = "displacements"
GPS_SETS: dict[str, Callable[[Paths], Features]] = {
    "paper": paper_metrics,
    "medians": median_metrics,
    SLOW_SET: gps_displacements.displacement_metrics,
}
# What a step's row has besides its features.
ABOUT_STEP = ("speed_m_s", "turning_angle")
STEPS_AT_ONCE = 500  # their paths overlap, and take a hundred times the memory of their fixes
FIXES_LEAD_S = 600  # how far fixes may run ahead of the windows that look back on them
FIXES_LAG_S = 5  # a window uses no fix newer than this, which might still be on its way
SLOW_GAP_S = 2400  # the slow set bridges this much for any receiver: half an hour, and a fix that is late
MISSED_FIX_GAP_S = 3900  # and this much for one that is usually slow, and has missed a fix


def longest_bridge_s(recipe: GpsRecipe) -> int:
    """Between fixes that are further apart than this, there are no steps."""
    return max(recipe.longest_gap_s, MISSED_FIX_GAP_S if SLOW_SET in recipe.sets else 0)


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
        self._track.add(self._still_needed(track, progress.until))
        grid = self._grid(track)
        due = grid.take(progress.covers(grid.who, grid.time + recipe.span_s))
        return Rows(due.who, due.time, self._metrics(grid, due, looks_ahead=True))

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
        age_ms = moment - known[latest]
        stale = (age_ms < 0) | (age_ms > 1000 * self.recipe.longest_gap_s)
        metrics = self._metrics(grid, grid.take(latest), looks_ahead=False)
        return {
            name: np.where(stale, np.nan, values)
            for name, values in metrics.items()
            if name not in ABOUT_STEP
        }

    def _still_needed(self, track: Rows, until: Array) -> Rows:
        """The fixes that steps to come will look back on, and the one before those."""
        recipe = self.recipe
        past_s = max(recipe.span_s, recipe.past_s, gps_displacements.PAST_S if SLOW_SET in recipe.sets else 0)
        needed_from = until[track.who] - (recipe.span_s + past_s + recipe.step_s + FIXES_LEAD_S)
        next_time = np.where(np.roll(track.who, -1) == track.who, np.roll(track.time, -1), -np.inf)
        return track.take(np.maximum(track.time, next_time) > needed_from)

    def _grid(self, track: Rows) -> Rows:
        """Positions at each multiple of the step. `close` marks those that every set of metrics may see."""
        step_s, apart_s = self.recipe.step_s, np.diff(track.time, prepend=0)
        bridged = close = track["step_s"] <= self.recipe.longest_gap_s
        if SLOW_SET in self.recipe.sets:
            # A track gives no `step_s` over a jump, nor over a gap that is long for her.
            bridged = close | (np.isfinite(track["step_s"]) & (apart_s <= MISSED_FIX_GAP_S))
            bridged |= (apart_s > MAX_GAP_S) & (apart_s <= SLOW_GAP_S)
        bridged[grouped.starts(track.who)] = False
        gap_s = np.where(bridged, apart_s, 1e-3)
        first = np.where(bridged, np.roll(track.time, 1), track.time - gap_s) // step_s + 1
        fix, nth = grouped.expand((track.time // step_s + 1 - first).astype(np.intp))
        who, time = track.who[fix], (first[fix] + nth) * step_s
        back = np.where(bridged[fix], (track.time[fix] - time) / gap_s[fix], 0)[:, None]
        leg = track["point"][np.column_stack([fix - bridged[fix], fix])]
        columns = {"point": leg[:, 1] + back * (leg[:, 0] - leg[:, 1]), "leg": leg, "gap_s": gap_s[fix]}
        columns |= {"known": track.time[fix], "key": grouped.key(who, time), "close": (close | ~bridged)[fix]}
        return Rows(who, time, columns)

    def _metrics(self, grid: Rows, steps: Rows, *, looks_ahead: bool) -> Features:
        """The recipe's metrics at some of the grid's points."""
        if not len(steps):
            return {}
        recipe = self.recipe

        def measure(
            sets: list[Callable[[Paths], Features]], seen: Rows, wanted: Array, offsets_s: Array
        ) -> Features:
            parts = []
            for first in range(0, len(wanted), STEPS_AT_ONCE):
                index = wanted[first : first + STEPS_AT_ONCE]
                paths = _paths(seen, steps.who[index], steps.time[index], offsets_s)
                if not looks_ahead:
                    paths.points[:, paths.now + 1 :] = paths.last_leg[:] = np.nan
                parts.append((index, {name: each for one in sets for name, each in one(paths).items()}))
            return merge_features(parts, len(steps))

        every = np.arange(len(steps))
        metrics = measure([_about], grid, every, _offsets(recipe.step_s, recipe.step_s, recipe.step_s))
        if sets := [GPS_SETS[name] for name in recipe.sets if name != SLOW_SET]:
            offsets_s = _offsets(recipe.step_s, max(recipe.span_s, recipe.past_s), recipe.span_s)
            # One step is always measured, so that every batch has the same columns.
            metrics |= measure(
                sets, _only_close(grid), np.flatnonzero(steps["close"] | (every == 0)), offsets_s
            )
        if SLOW_SET in recipe.sets:
            step_s = recipe.step_s * max(
                min(gps_displacements.PATH_STEP_S, recipe.span_s) // recipe.step_s, 1
            )
            offsets_s = _offsets(step_s, gps_displacements.PAST_S, recipe.span_s)
            metrics |= measure([GPS_SETS[SLOW_SET]], grid, every, offsets_s)
        return metrics


def _only_close(grid: Rows) -> Rows:
    """The grid with the points between distant fixes unknown."""
    if grid["close"].all():
        return grid
    point = np.where(grid["close"][:, None], grid["point"], np.nan)
    return Rows(grid.who, grid.time, grid.columns | {"point": point})


def _offsets(step_s: int, past_s: int, ahead_s: int) -> Array:
    return np.arange(-(past_s // step_s) * step_s, ahead_s + 1, step_s)


def _paths(grid: Rows, who: Array, time: Array, offsets_s: Array) -> Paths:
    index = grouped.find(grid["key"], grouped.key(who, time)[:, None] + 1000 * offsets_s)
    points, gap_s, last_leg = (
        grid["point"].take(index, axis=0),
        grid["gap_s"][index],
        grid["leg"][index[:, -1]],
    )
    points[index < 0] = gap_s[index < 0] = last_leg[index[:, -1] < 0] = np.nan
    now, step_s = int((offsets_s < 0).sum()), int(offsets_s[1] - offsets_s[0])
    return Paths(points, gap_s, now, step_s, time, last_leg)


def _about(paths: Paths) -> Features:
    legs = np.diff(paths.points, axis=1)
    return {
        "speed_m_s": np.linalg.norm(legs[:, 0], axis=1) / paths.step_s,
        "turning_angle": turning_angles(legs)[:, 0],
    }
