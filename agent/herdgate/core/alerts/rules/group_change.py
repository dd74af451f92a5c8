"""What a whole group does is said once, of the group."""

import math

from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.measures import GroupComparison
from herdgate.core.alerts.signals import DAY_ACTIVITY, DAY_EATING, RUMINATING, Measure
from herdgate.core.alerts.words import change_in, figure_name, whole_group
from herdgate.core.durations import HOUR_S

# The rise and the drop in the group's median that are an alert.
LIMITS = {DAY_ACTIVITY: (0.6, 0.45), RUMINATING: (math.inf, 0.3), DAY_EATING: (math.inf, 0.4)}


def scores(cows: GroupComparison) -> dict[Measure, float]:
    """For each measure that is known of most of the group."""
    found = {}
    for measure, (rise, drop) in LIMITS.items():
        change = cows.group_change(measure)
        if math.isfinite(change) and cows.is_mostly_known(measure):
            found[measure] = max(change / rise, -change / drop)
    return found


def finding(cows: GroupComparison, measure: Measure, group: str, time: float) -> Finding:
    change, hours = cows.group_change(measure), measure.window_h
    reason = f"{whole_group(group)}: {change_in(measure.signal, change, 'its')} over {hours} h"
    return Finding(
        reason, time - hours * HOUR_S, {figure_name(measure.signal): round(change, 2), "hours": hours}
    )
