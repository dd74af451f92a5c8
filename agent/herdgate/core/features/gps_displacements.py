"""Movement metrics for a receiver that fixes seldom: how far she is from where she was, and will be.

With ten minutes or more between fixes there are too few for medians, and the path between them is unknown.
What is left is the straight line from here to her place at a few other times.
"""

import numpy as np

from herdgate.core.features.paths import Paths
from herdgate.core.features.windows import Features
from herdgate_bridge.readings import Array

BOTH_WAYS_MIN = (5, 10, 20, 30)
ONLY_BACK_MIN = (45, 60, 90, 120)
PATH_STEP_S = 300  # each of those is a multiple of it
PAST_S = 60 * max(ONLY_BACK_MIN)
FLOOR_M = 5  # distances are logarithms, which would magnify a receiver's error below this


def displacement_metrics(paths: Paths) -> Features:
    """The distances from here to her place some minutes before and after, and the time between her fixes.

    Near a gap or a track's end, the side that is known stands in for the other; with neither, the metrics are
    NaN. Further back than half an hour, the last distance that is known stands in.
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
    for minutes in ONLY_BACK_MIN:
        before = meters[f"before_{minutes}min"] = _known_or(_distance(_place(paths, -minutes), here), before)
    metrics = {f"moved_{name}": np.log(each + FLOOR_M) for name, each in meters.items()}
    return metrics | {"fix_gap": np.log1p(paths.gap_s[:, paths.now] / 60)}


def _place(paths: Paths, minutes: int) -> Array:
    """Where she is at the step that is nearest to so many minutes from now, but is not now."""
    steps = np.sign(minutes) * max(round(abs(minutes) * 60 / paths.step_s), 1)
    return paths.points[:, np.clip(paths.now + steps, 0, paths.points.shape[1] - 1)]


def _distance(start: Array, end: Array) -> Array:
    leg = end - start
    return np.sqrt(np.einsum("sx,sx->s", leg, leg))


def _known_or(values: Array, otherwise: Array) -> Array:
    return np.where(np.isnan(values), otherwise, values)
