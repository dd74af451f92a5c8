"""Calving: a day's drop in rumination, or several signs together.

The signs are the rise in lying bouts, the drop in rumination and half the rise in activity, added up. They
show within hours. The day's drop is all that daily totals can show.
"""

import numpy as np

from herdgate.core.alerts.measures import Comparison, Rule
from herdgate.core.alerts.rules import drops
from herdgate.core.alerts.signals import (
    DAY_EATING,
    DAY_RUMINATING,
    LYING_BOUTS,
    RESTLESSNESS,
    RUMINATING,
    Measure,
)
from herdgate_bridge.readings import Array

BOUTS = Measure("bouts", LYING_BOUTS, 15, "excess", 0.25, min_usual=0.05)
SIGNS = (BOUTS, RUMINATING, RESTLESSNESS)
LIMIT_WITH_BOUTS, LIMIT_WITHOUT_BOUTS = 1.0, 0.6
DAY_DROP = 0.265  # from her due date on
EARLY_PER_DAY, MAX_EARLY_DAYS = 0.03, 10  # before it calving is less likely, and the limit this much higher
SPREADS = 2  # which only a noisy sensor makes the higher limit
HERS = 0.5  # of the drop; the rest she may share with her group, in which others are near calving too
LASTING = 0.85  # of the drop over 15 h, which the whole day must show


def score(cows: Comparison) -> Array:
    if np.isnan(cows.days_to_due).all():
        return cows.days_to_due  # without a due date it cannot tell, and this is the slowest rule
    # Lying bouts tell calving from an off day far better than a modest drop does.
    own_signs = np.fmax(_signs(cows), np.where(np.isnan(cows.of(BOUTS).own), _day_drop(cows), np.nan))
    # A drop that would be an illness in another cow must not pass unsaid.
    drop = np.fmax(drops.rumination_score(cows), drops.eating_score(cows))
    return np.maximum(own_signs, np.nan_to_num(drop))


def _signs(cows: Comparison) -> Array:
    bouts, rumination, activity = (cows.of(measure).departure for measure in SIGNS)
    # A cow has few bouts, so they come and go by chance. The more hers do, the less they count.
    bouts = bouts * np.minimum(BOUTS.first_spread / cows.of(BOUTS).spread, 1)
    signs = np.nansum([bouts, -rumination, activity / 2], axis=0)
    without_bouts = np.where(np.isnan(rumination), np.nan, signs / LIMIT_WITHOUT_BOUTS)
    return np.where(np.isnan(bouts), without_bouts, signs / LIMIT_WITH_BOUTS)


def _day_drop(cows: Comparison) -> Array:
    own, departure, _ = cows.of(RUMINATING)
    day = cows.of(DAY_RUMINATING)
    drop = np.min([-own, -departure / HERS, -day.own / LASTING], axis=0)
    limit = DAY_DROP * (1 + EARLY_PER_DAY * cows.days_to_due.clip(0, MAX_EARLY_DAYS))
    return drop / np.maximum(limit, SPREADS * day.spread)


RULE = Rule(
    "calving",
    "signs of calving",
    score,
    (*SIGNS, DAY_EATING),
    "critical",
    "likely to calve",
    also_reads=(DAY_RUMINATING, *drops.CALM),
    fed_by=2,
)
