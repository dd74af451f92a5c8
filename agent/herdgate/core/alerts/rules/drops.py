"""Illness, as a drop in activity, rumination or eating. It is one rule with three sets of limits."""

from herdgate.core.alerts.measures import Comparison, Rule, beyond
from herdgate.core.alerts.signals import DAY_ACTIVITY, DAY_EATING, RESTLESSNESS, RUMINATING, Measure
from herdgate_bridge.readings import Array

SPREADS = 4.5
# A smaller drop is never an alert, and a larger one always is.
LIMITS = {DAY_ACTIVITY: (0.35, 0.47), RUMINATING: (0.3, 0.6), DAY_EATING: (0.5, 0.7)}
CRITICAL_DROP = 0.8  # not in eating, which healthy cows have been seen to cut as far
EXCITED = 0.15  # a cow who is this much more active has a reason to ruminate and eat less


def _drop(cows: Comparison, measure: Measure) -> Array:
    own, departure, spread = cows.of(measure)
    return beyond(-own, -departure, (SPREADS * spread).clip(*LIMITS[measure]))


def _is_calm(cows: Comparison) -> Array:
    return ~((cows.of(DAY_ACTIVITY).departure > EXCITED) | (cows.of(RESTLESSNESS).departure > EXCITED))


def activity_score(cows: Comparison) -> Array:
    return _drop(cows, DAY_ACTIVITY)


def rumination_score(cows: Comparison) -> Array:
    return _drop(cows, RUMINATING) * _is_calm(cows)


def eating_score(cows: Comparison) -> Array:
    return _drop(cows, DAY_EATING) * _is_calm(cows)


CALM = (DAY_ACTIVITY, RESTLESSNESS)
ACTIVITY_RULE = Rule(
    "health",
    "drop in activity",
    activity_score,
    (DAY_ACTIVITY, RUMINATING, DAY_EATING),
    critical_drop=CRITICAL_DROP,
)
RUMINATION_RULE = Rule(
    "health",
    "drop in rumination",
    rumination_score,
    (RUMINATING, DAY_EATING),
    also_reads=CALM,
    critical_drop=CRITICAL_DROP,
)
EATING_RULE = Rule("health", "drop in eating", eating_score, (DAY_EATING, RUMINATING), also_reads=CALM)
