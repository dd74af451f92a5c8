"""Movement metrics for a receiver that fixes seldom: how far she is from where she was, and will be.

With ten minutes or more between fixes there are too few for medians, and the path between them is unknown.
What is left is the straight line from here to her place at a few other times.
"""

import numpy as np

from herdgate.core.durations import DAY_S
from herdgate.core.features.paths import Paths
from herdgate.core.features.windows import Features
from herdgate.core.geo import EARTH_RADIUS_M, to_space
from herdgate_bridge.readings import Array

BOTH_WAYS_MIN = (5, 10, 20, 30)
ONLY_BACK_MIN = (45, 60, 90, 120)
PATH_STEP_S = 300  # each of those is a multiple of it
PAST_S = 60 * max(ONLY_BACK_MIN)
FLOOR_M = 5  # distances are logarithms, which would magnify a receiver's error below this
HEAT_LAG_S = 5400  # cattle rest in the heat of the day, which follows the sun


def displacement_metrics(paths: Paths) -> Features:
    """Her distances from here, how some of them compare, the time between her fixes, and the sun."""
    moved = {name: np.log(meters + FLOOR_M) for name, meters in _distances(paths).items()}
    metrics = {f"moved_{name}": each for name, each in moved.items()}
    # Trees cannot subtract, so they are given these ratios.
    for minutes in (10, 30):
        further = np.maximum(moved[f"before_{minutes}min"], moved[f"after_{minutes}min"])
        metrics[f"onward_{minutes}min"] = moved[f"across_{minutes}min"] - further
    for side in ("before", "after"):
        metrics[f"spreading_{side}"] = moved[f"{side}_30min"] - moved[f"{side}_10min"]
    metrics["speeding_up"] = moved["after_30min"] - moved["before_30min"]
    metrics["settling"] = moved["before_120min"] - moved["across_30min"]
    metrics["fix_gap"] = np.log1p(paths.gap_s[:, paths.now] / 60)
    metrics["sun"] = sun_height(paths.points[:, paths.now], paths.time - HEAT_LAG_S)
    return metrics


def _distances(paths: Paths) -> Features:
    """The meters from here to her place some minutes before and after, and to the last fix that is known.

    Near a gap or a track's end, the side that is known stands in for the other; with neither, the distances
    are NaN. Further back than half an hour, the last distance that is known stands in.
    """
    here = paths.points[:, paths.now]
    meters: Features = {}
    for minutes in BOTH_WAYS_MIN:
        was, will_be = _place(paths, -minutes), _place(paths, minutes)
        before, after = _distance(was, here), _distance(here, will_be)
        before, after = _known_or(before, after), _known_or(after, before)
        meters |= {f"before_{minutes}min": before, f"after_{minutes}min": after}
        meters[f"least_{minutes}min"] = np.minimum(before, after)
        meters[f"across_{minutes}min"] = _known_or(_distance(was, will_be), before + after)
    meters["to_last_fix"] = _known_or(_distance(here, paths.last_leg[:, 1]), after)
    meters["last_leg"] = _known_or(_distance(paths.last_leg[:, 0], paths.last_leg[:, 1]), after)
    for minutes in ONLY_BACK_MIN:
        before = meters[f"before_{minutes}min"] = _known_or(_distance(_place(paths, -minutes), here), before)
    return meters


def sun_height(points: Array, time: Array) -> Array:
    """The sine of the sun's elevation over points in space, at Unix times. It is right to about 4 degrees."""
    days = time / DAY_S
    declination = np.radians(-23.44) * np.cos(2 * np.pi * (days + 10) / 365.2422)
    sun = to_space(np.degrees(declination), 180 - 360 * (days % 1))
    return np.einsum("sx,sx->s", sun, points) / EARTH_RADIUS_M**2


def _place(paths: Paths, minutes: int) -> Array:
    """Where she is at the step that is nearest to so many minutes from now, but is not now."""
    steps = np.sign(minutes) * max(round(abs(minutes) * 60 / paths.step_s), 1)
    return paths.points[:, np.clip(paths.now + steps, 0, paths.points.shape[1] - 1)]


def _distance(start: Array, end: Array) -> Array:
    leg = end - start
    return np.sqrt(np.einsum("sx,sx->s", leg, leg))


def _known_or(values: Array, otherwise: Array) -> Array:
    return np.where(np.isnan(values), otherwise, values)
