"""Fixes to believable tracks and the distance walked along them.

Positions are worked as points in space (meters from the Earth's center), so the date line and the poles
need no care.
"""

import math
from itertools import pairwise

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_S
from herdgate.core.geo import to_space
from herdgate.core.state import HerdState
from herdgate.core.streams import Progress
from herdgate_bridge.readings import Rows

FIX_PERIOD_S = 20  # a track takes the first fix of each such period; more would add only noise and cost
GALLOP_M_S = 7
FIX_ERROR_M = 100  # a receiver that has just found a fix may correct it by this much
JUMPS_UNTIL_BELIEVED = 3
MAX_GAP_S = 1800  # or three of her last steps, for a collar that is slower than that
SMOOTHING_S = 40
STRIDE_M = (12, 30)  # what counts as having moved, for dense fixes (smoothed) and sparse ones (not)

Step = tuple[float, float]  # its seconds and its meters


class Tracks:
    """Follows each animal from fix to fix."""

    def __init__(self, herd: HerdState) -> None:
        self._herd = herd
        self._previous = herd.column("track.previous", 0.0)
        self._latest = herd.column("track.latest", -np.inf, durable=True)
        self._jumps = herd.column("track.jumps", 0, durable=True)  # impossible ones, in a row
        self.step_s = herd.column("track.step_s", 0.0, durable=True)  # between her last two fixes
        # `last` and `before` are her last two believed fixes, whether or not the track took them.
        points = [("last", "before", "smooth", "anchor"), "xyz"]
        self._points = herd.column("track.points", 0.0, points, durable=True)
        self._believed_at = herd.column("track.believed_at", -np.inf, durable=True)

    def advance(self, progress: Progress) -> tuple[Rows, Progress]:
        """All believable fixes, and the progress of the tracks through those that they take.

        A track's rows have `point`, and the `step_s` and `distance_m` since the row before: NaN over a gap.
        """
        fixes, after = progress.rows, self._latest[: len(progress.after)].copy()
        before = grouped.carry(fixes.who, fixes.time, self._previous)
        needed = (fixes.time // FIX_PERIOD_S != before // FIX_PERIOD_S) | (
            fixes.time - before >= FIX_PERIOD_S / 2
        )
        point = to_space(fixes["lat"], fixes["lon"])
        fastest = np.fmax(GALLOP_M_S, 1.5 * fixes["speed_m_s"])  # she may be on a truck
        doubt = np.fmax(1, fixes["hdop"] / 2)
        columns = (fixes.time, point, needed, fastest, doubt)
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        steps: list[Step | None] = []
        for start, stop in pairwise([*grouped.starts(fixes.who).tolist(), len(fixes)]):
            steps += self._follow(fixes.who[start], rows[start:stop])
        possible = [step is not None for step in steps]
        step_s, distance_m = np.array([step or (0, 0) for step in steps], float).reshape(-1, 2).T
        believed = np.array(possible, bool)
        self._herd.counts["impossible_fixes"] += int((~believed).sum())
        until = np.where(progress.until == np.inf, np.inf, self._latest[: len(after)])
        self._latest[np.flatnonzero(until == np.inf)] = -np.inf
        fixes = Rows(fixes.who, fixes.time, fixes.columns | {"needed": needed})
        track = Rows(fixes.who, fixes.time, {"point": point, "step_s": step_s, "distance_m": distance_m})
        return fixes.take(believed), Progress(track.take(believed & needed), after, until)

    def _follow(
        self, slot: int, fixes: list[tuple[float, list[float], bool, float, float]]
    ) -> list[Step | None]:
        """One animal's step to each fix, or None for an impossible jump.

        Distance is counted in strides of the smoothed position, which a receiver's wander does not make.
        """
        latest = float(self._latest[slot])
        jumps, usual_s = int(self._jumps[slot]), float(self.step_s[slot])
        last, before, smooth, anchor = self._points[slot].tolist()
        believed_at = float(self._believed_at[slot]) if latest > -math.inf else -math.inf
        steps: list[Step | None] = []
        for time, point, needed, fastest, doubt in fixes:
            step_s = time - latest
            jumped = math.dist(point, last) > FIX_ERROR_M + fastest * (time - believed_at)
            if jumped:
                jumps += needed
                is_back = math.dist(point, before) < FIX_ERROR_M  # so the last fix was the wrong one
                if not is_back and jumps < JUMPS_UNTIL_BELIEVED:
                    steps.append(None)
                    continue
                last = smooth = anchor = point
            before, last, believed_at = last, point, time
            if not needed:
                steps.append((0.0, 0.0))
                continue
            if jumped or step_s > max(MAX_GAP_S, 3 * usual_s):
                steps.append((math.nan, math.nan))
                smooth = anchor = point
            else:
                weight = 1 - math.exp(-step_s / SMOOTHING_S)
                smooth = [old + weight * (new - old) for old, new in zip(smooth, point, strict=True)]
                stride_m = math.dist(smooth, anchor)
                if stride_m > doubt * (STRIDE_M[0] + weight**2 * (STRIDE_M[1] - STRIDE_M[0])):
                    anchor = smooth
                else:
                    stride_m = 0.0
                steps.append((step_s, stride_m))
            latest, jumps, usual_s = time, 0, step_s if step_s < DAY_S else 0
        self._latest[slot], self._jumps[slot], self.step_s[slot] = latest, jumps, usual_s
        self._points[slot] = last, before, smooth, anchor
        self._believed_at[slot] = believed_at
        return steps
