"""What a state adds to the model's verdict: the posture that a behavior implies, and why it is unknown."""

import numpy as np

from herdgate.bundles.classifier import Verdicts
from herdgate.features import motion
from herdgate.features.recipe import Recipe
from herdgate_bridge.readings import Array, Rows


def stand_up(posture: Verdicts, behavior: Verdicts) -> None:
    """A cow that grazes or walks is standing, whatever a posture head says, and without one."""
    afoot = (behavior.total == "grazing") | (behavior.total == "walking")
    corrected = afoot & (posture.total != "standing")
    posture.label[corrected] = posture.total[corrected] = "standing"


def state_rows(rows: Rows, behavior: Verdicts, posture: Verdicts, reason: Array) -> Rows:
    columns = {"behavior": behavior.label, "confidence": behavior.confidence, "posture": posture.label}
    return Rows(rows.who, rows.time, columns | {"reason": reason})


def window_reasons(windows: Rows, behavior: Verdicts, posture: Verdicts, recipe: Recipe) -> Array:
    """Why each window has no state, or None."""
    reasons = np.full(len(windows), None)
    needs = ", ".join(recipe.imu.channels) + (" and recent fixes" if recipe.mixed else "")
    for row in np.flatnonzero(np.isnan(behavior.confidence) & np.isnan(posture.confidence)).tolist():
        gravity_g, rate_hz = float(windows["gravity_g"][row]), windows["rate_hz"][row]
        too_slow = f"the collar sends {rate_hz:.2g} Hz; the model needs {recipe.imu.rate_hz:g} Hz"
        if np.isfinite(gravity_g) and not motion.believable(np.array(gravity_g)):
            reasons[row] = motion.unit_fault(gravity_g)
        elif not windows["usable"][row] and (np.isfinite(gravity_g) or np.isnan(rate_hz)):
            reasons[row] = f"too few samples: {windows['samples'][row]} in {recipe.imu.window_s:g} s"
        else:
            reasons[row] = too_slow if rate_hz < 0.9 * recipe.imu.rate_hz else f"the model needs {needs}"
    return reasons
