"""Totals that no cow can have, such as the 16777215 of a corrupt record. They are taken as unknown.

The limits are fixed and generous, so that they cut no vendor's scale, and the order in which totals come
cannot matter. Absurd activity is kept until it has been scored, since it is what shows an erratic collar.
"""

import numpy as np

from herdgate.core.durations import DAY_S
from herdgate_bridge.readings import OWN_SENSOR, TOTALS, Array, Rows

MAX_ACTIVITY_MG = 5000  # a mean of 5 g
MAX_VENDORS_ACTIVITY = 10_000_000
ALL_ONES = 0xFFFF  # which is how many loggers write that they have no value
# Some vendors tell each hour what she did in the last 24, so a shorter interval may hold a day's worth.
MAX_PER_DAY = {name: 1600 for name in TOTALS if name.endswith("_min")}
MAX_PER_DAY |= {"lying_bouts": 1000, "distance_m": 2_000_000}
MAX_TEMPERATURE_C = 150


def is_absurd_activity(activity: Array, sensor: str) -> Array:
    most = MAX_ACTIVITY_MG if sensor == OWN_SENSOR else MAX_VENDORS_ACTIVITY
    return (activity > most) | (activity == ALL_ONES)


def blank_absurd_activity(totals: Rows, sensor: str) -> int:
    """With the index and the level that rest on it. Returns how many there were."""
    if (is_absurd := is_absurd_activity(totals["activity"], sensor)).any():
        for name, unknown in ("activity", np.nan), ("activity_index", np.nan), ("level", np.array(None)):
            totals.columns[name] = np.where(is_absurd, unknown, totals[name])
    return int(is_absurd.sum())


def blank_absurd_amounts(totals: Rows) -> int:
    """Minutes, bouts, distance and temperature. Returns how many there were."""
    days, count = np.maximum(totals["interval_s"] / DAY_S, 1), 0
    for name in {*MAX_PER_DAY, "temperature"} & totals.columns.keys():
        most = MAX_TEMPERATURE_C if name == "temperature" else MAX_PER_DAY[name] * days
        if (is_absurd := totals[name] > most).any():
            totals.columns[name] = np.where(is_absurd, np.nan, totals[name])
            count += int(is_absurd.sum())
    return count
