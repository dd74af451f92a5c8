"""She has lain for eight hours, of which she and her group would have stood for more than two."""

from herdgate.core.alerts.measures import Comparison, Rule, beyond
from herdgate.core.alerts.signals import LYING, Measure
from herdgate_bridge.readings import Array

LYING_TIME = Measure("lying", LYING, 8, "difference", 6)
DOWN_MIN = 59  # of each hour
MORE_THAN_USUAL_MIN = 18


def score(cows: Comparison) -> Array:
    own, departure, _ = cows.of(LYING_TIME)
    seen, _ = cows.recent.means(LYING_TIME)
    return beyond(own, departure, MORE_THAN_USUAL_MIN) * (seen >= DOWN_MIN)


RULE = Rule("health", "cow down", score, (LYING_TIME,), "critical", "down for 8 h")
