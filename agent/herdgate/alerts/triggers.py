"""Scores to episodes: one begins when its score reaches 1, and ends once the score has stayed low."""

import numpy as np

from herdgate.alerts.hours import HOUR_S
from herdgate_bridge.readings import Array

LOW = 0.5
CALM_H = {"heat": 24, "health": 18, "calving": 48, "herd": 24}
UNJUDGED_H = 72  # a gap in her data does not end an episode sooner than this


def trigger(
    kind: str, score: Array, is_open: Array, high_at: Array, time: float
) -> tuple[Array, Array, Array]:
    """Which episodes begin, which end, and when each score was last high. Arrays are of any one shape."""
    high_at = np.where(score >= LOW, time, high_at)
    calm_h = np.abs(time - high_at) / HOUR_S
    ends = is_open & (calm_h >= np.where(np.isnan(score), UNJUDGED_H, CALM_H[kind]))
    return ~is_open & (score >= 1), ends, high_at
