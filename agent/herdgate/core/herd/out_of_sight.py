"""A group that has gone where it is not heard, as to a yard beyond the radio's reach.

Only a few of it are then seen outside: those caught on the way, and those who are first back, with the fixes
that their collars held. They seem to be alone, but the others left, or fell silent, when they did.
"""

import numpy as np

from herdgate.core.durations import HOUR_S
from herdgate.core.herd.routine import LONGEST_S, MIN_TOGETHER, STRAGGLER_S, Absences, few_of
from herdgate.core.herd.whereabouts import Whereabouts
from herdgate_bridge.readings import Array

SAME_TIME_S = HOUR_S  # and a step between fixes


def went_out_of_sight(whereabouts: Whereabouts, members: Array, absences: Absences, time: float) -> Array:
    """For each member, whether she went with most of her group, which is out of sight or coming back."""
    is_lost = ~whereabouts.is_fresh(members, time)
    gap_from, gap_to = whereabouts.gap[members].T
    went_at = np.where(gap_to >= absences.left_at, gap_from, absences.left_at)
    went_at = np.where(is_lost, whereabouts.fixed_at[members], went_at).clip(min=0)
    usual_at = np.median(went_at)
    step_s = min(float(np.median(whereabouts.step_s[members])), HOUR_S)
    went = np.abs(went_at - usual_at) <= SAME_TIME_S + step_s

    most = max(MIN_TOGETHER, len(members) // 2 + 1)
    is_seen_outside = (absences.away & ~is_lost).sum() >= most
    returned_at = np.maximum(absences.back_at, gap_to)[went].max(initial=-np.inf)
    is_under_way = (went & is_lost).sum() > few_of(len(members)) or time < returned_at + STRAGGLER_S + step_s
    holds = went.sum() >= most and not is_seen_outside and is_under_way and time < usual_at + LONGEST_S
    return np.asarray(went & holds)
