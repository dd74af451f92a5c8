"""Calving: the rise in lying bouts, the drop in rumination and half the rise in activity, added up."""

import numpy as np

from herdgate.core.alerts.measures import Comparison, Rule
from herdgate.core.alerts.signals import LYING_BOUTS, RESTLESSNESS, RUMINATING, Measure
from herdgate_bridge.readings import Array

BOUTS = Measure("bouts", LYING_BOUTS, 15, "excess", 0.25, min_usual=0.05)
SIGNS = (BOUTS, RUMINATING, RESTLESSNESS)
LIMIT_WITH_BOUTS, LIMIT_WITHOUT_BOUTS = 1.0, 0.6


def score(cows: Comparison) -> Array:
    bouts, rumination, activity = (cows.of(measure).departure for measure in SIGNS)
    signs = np.nansum([bouts, -rumination, activity / 2], axis=0)
    without_bouts = np.where(np.isnan(rumination), np.nan, signs / LIMIT_WITHOUT_BOUTS)
    return np.where(np.isnan(bouts), without_bouts, signs / LIMIT_WITH_BOUTS)


RULE = Rule("calving", "signs of calving", score, SIGNS, "critical", "likely to calve", fed_by=2)
