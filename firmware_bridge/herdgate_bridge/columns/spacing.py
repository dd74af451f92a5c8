"""How long an interval of totals is where nothing says so: the usual step between an animal's rows."""

import numpy as np

from herdgate_bridge.columns.times import DAY_S
from herdgate_bridge.readings import Array

MAX_INTERVAL_S = 7 * DAY_S  # a longer step is a gap


def steps(who: Array, time: Array) -> tuple[Array, Array]:
    """Whose they are, and the times between each animal's rows."""
    order = np.lexsort((time, who))
    who, steps_s = who[order], np.diff(time[order])
    own = (who[1:] == who[:-1]) & (steps_s > 0)
    return who[1:][own], steps_s[own]


def usual_step_s(steps_s: Array) -> float:
    """The commonest step, or NaN if that is a gap. Where a logger's clock jitters, it is rounded."""
    grain_s = _grain_s(float(np.median(steps_s)))
    grains = (steps_s / grain_s).round().clip(1)
    values, count = np.unique(grains, return_counts=True)
    usual_grains = values[count.argmax()]
    exact_s, count = np.unique(steps_s[grains == usual_grains].round(3), return_counts=True)
    # A step seen once may have jitter in it, unless it is whole half minutes.
    is_exact = count.max() > 0.8 * count.sum() and (count.max() > 1 or exact_s[0] % 30 == 0)
    usual_s = exact_s[count.argmax()] if is_exact else usual_grains * grain_s
    return float(usual_s) if usual_s <= MAX_INTERVAL_S else np.nan


def _grain_s(step_s: float) -> float:
    """What steps of about this length are set in: minutes, seconds or milliseconds."""
    if step_s > 200:
        return 60
    return 1 if step_s > 0.9 else 1e-3
