"""A fever or a chill. A collar feels the weather as much as the cow, so she is judged only in a group."""

import numpy as np

from herdgate.core.alerts.measures import Comparison, Rule, beyond
from herdgate.core.alerts.signals import TEMPERATURE, Measure
from herdgate_bridge.readings import Array

WARMTH = Measure("temperature", TEMPERATURE, 8, "difference", 0.2)
SPREADS = 8
MIN_CHANGE_C = 1.0


def score(cows: Comparison) -> Array:
    own, departure, spread = cows.of(WARMTH)
    scatter = np.maximum(spread, cows.group_scatter(WARMTH))
    limit = np.maximum(SPREADS * scatter, MIN_CHANGE_C) + abs(cows.group_change(WARMTH))
    return beyond(own * np.sign(departure), np.abs(departure), limit)


RULE = Rule("health", "change in temperature", score, (WARMTH,), needs_group=True)
