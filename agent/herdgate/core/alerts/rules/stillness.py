"""She has all but stopped, in hours in which she and her group would be moving."""

from herdgate.core.alerts.measures import Comparison, Rule, beyond
from herdgate.core.alerts.signals import ACTIVITY, Measure
from herdgate_bridge.readings import Array

STILLNESS = Measure("stillness", ACTIVITY, 8, "excess", 0.2)
MIN_DROP = 0.9  # of her mean for the whole day
STILL_SHARE = 0.1  # of her usual for those hours


def score(cows: Comparison) -> Array:
    own, departure, _ = cows.of(STILLNESS)
    seen, usual = cows.recent.means(STILLNESS)
    return beyond(-own, -departure, MIN_DROP) * (seen <= STILL_SHARE * usual)


RULE = Rule("health", "long stillness", score, (STILLNESS,), "critical", "hardly moving")
