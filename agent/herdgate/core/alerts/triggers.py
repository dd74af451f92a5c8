"""Scores to episodes: one begins when its score reaches 1, and ends once the score has stayed low."""

import zlib
from typing import NamedTuple

import numpy as np

from herdgate.core.totals.hours import HOUR_S
from herdgate_bridge.readings import Array

LOW = 0.5
CALM_H = {"heat": 24, "health": 18, "calving": 48, "herd": 24}
UNJUDGED_H = 72  # a gap in her data does not end an episode sooner than this
# What is kept of an episode: when its score was last high, the calm hours since, and the rule and sensor
# that raised it. Another rule may never have seen anything amiss, so its calm says nothing.
WATCH = np.array([-np.inf, 0, 0, 0])


class Turn(NamedTuple):
    begins: Array
    ends: Array
    calm: Array  # whether it ends because all is well, not for want of data
    watch: Array


def trigger(
    kind: str, score: Array, by_rule: Array, is_open: Array, watch: Array, time: float, sensor: str
) -> Turn:
    """One hour of episodes, in any one shape. `by_rule` has a first axis more, and `watch` a last."""
    high_at, calm_h, rule, source = np.moveaxis(watch, -1, 0)
    begins, high, own = ~is_open & (score >= 1), score >= LOW, zlib.crc32(sensor.encode())
    rule = np.where(begins, np.fmax(by_rule, -np.inf).argmax(axis=0), rule)
    source, high_at = np.where(begins, own, source), np.where(high, time, high_at)
    judged = np.isfinite(score) & (source == own) & np.isfinite(np.choose(rule.astype(np.intp), by_rule))
    calm_h = np.where(high, 0, calm_h + judged)
    calm = calm_h >= CALM_H[kind]
    lapsed = ~judged & (np.abs(time - high_at) >= UNJUDGED_H * HOUR_S)
    return Turn(begins, is_open & (calm | lapsed), calm, np.stack([high_at, calm_h, rule, source], axis=-1))
