"""Each animal's usual day and her group's, for the live view."""

import warnings

import numpy as np

from herdgate.core.alerts.baselines import Baselines
from herdgate.core.alerts.measures import MIN_PEERS
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.live import SensorUsuals
from herdgate.core.state import HerdState

MAX_SAMPLED = 200  # of a group, whose median more would hardly change


def usuals(herd: HerdState, facts: HerdFacts, baselines: Baselines, now: float) -> SensorUsuals:
    slots = np.flatnonzero(baselines.latest[: len(herd)] >= 0)
    days, group = baselines.usual_days(slots), facts.at(now).group[slots]
    animals = {
        herd.names[slot]: (facts.groups[number], day.tobytes())
        for slot, number, day in zip(slots.tolist(), group.tolist(), days, strict=True)
    }
    groups, is_watched = {}, now < facts.watched_until[slots]
    for number in np.unique(group).tolist():
        members = np.flatnonzero((group == number) & is_watched)
        if len(members) > MIN_PEERS:
            sample = days[members[:: 1 + len(members) // MAX_SAMPLED]]
            # NumPy warns of a signal that none of them has.
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                groups[facts.groups[number]] = np.nanmedian(sample, axis=0).astype(np.float32).tobytes()
    return SensorUsuals(list(baselines.signals), animals, groups)
