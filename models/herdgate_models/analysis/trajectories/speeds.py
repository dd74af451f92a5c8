"""Movement that is too fast for a cow: a wild fix, or a ride on a truck."""

import numpy as np

from herdgate.core.features.tracks import FIX_ERROR_M, GALLOP_M_S
from herdgate_bridge.readings import Array

# The speed that a cow cannot keep up, by the seconds that she would have to: a trot, and a hard drive.
SUSTAINED_M_S = {540: 2.5, 3300: 1.6}


def wild_fixes(time: Array, points: Array) -> Array:
    """The fixes that no cow could have both reached and left."""
    step_m, step_s = np.hypot(*np.diff(points, axis=0).T), np.diff(time)
    jump = step_m > FIX_ERROR_M + GALLOP_M_S * step_s
    wild = np.append(False, jump) & np.append(jump, False)
    # Between slow fixes, it is wild enough to be far off and then back where she was.
    too_fast = np.any(
        [(step_s >= span_s) & (step_m > m_s * step_s) for span_s, m_s in SUSTAINED_M_S.items()], 0
    )
    came_back = np.hypot(*(points[2:] - points[:-2]).T) < np.minimum(step_m[:-1], step_m[1:]) / 2
    wild[1:-1] |= (too_fast[:-1] | too_fast[1:]) & came_back
    return wild


def was_carried(time: Array, points: Array) -> bool:
    """Whether she went further in some stretch of time than a cow can on foot."""
    for span_s, m_s in SUSTAINED_M_S.items():
        later = np.searchsorted(time, time + span_s)
        start = np.flatnonzero(later < len(time))
        end = later[start]
        if (np.hypot(*(points[end] - points[start]).T) > m_s * (time[end] - time[start])).any():
            return True
    return False
