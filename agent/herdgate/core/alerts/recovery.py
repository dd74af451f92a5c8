"""How far a sick cow still is from how she was before, once her usual has moved toward her illness."""

import math
from typing import NamedTuple

from herdgate.core.alerts.episode import Level
from herdgate.core.alerts.rules import cow_down, drops, temperature
from herdgate.core.alerts.scores import AnimalHour
from herdgate.core.alerts.signals import Measure

# The smallest change in each measure that is an alert.
LIMITS = {measure: -least for measure, (least, _) in drops.LIMITS.items()} | {
    cow_down.LYING_TIME: cow_down.MORE_THAN_USUAL_MIN,
    temperature.WARMTH: temperature.MIN_CHANGE_C,
}
MIN_DRIFT = 0.2  # of the limit; a usual that has moved less is still the one from before


class Shortfall(NamedTuple):
    """A measure's change from her usual before the illness, and that change as a score."""

    measure: Measure
    change: float
    score: float


def levels(cow: AnimalHour) -> dict[str, Level]:
    """By signal, for those that are known."""
    found = {measure.signal.column: cow.level(measure.signal.column) for measure in LIMITS}
    return {signal: level for signal, level in found.items() if level.own > 0}


def shortfall(before: dict[str, Level], cow: AnimalHour) -> Shortfall | None:
    """The worst among the measures whose usual has drifted, both by itself and against her group's."""
    found = []
    for measure, limit in LIMITS.items():
        if not (then := before.get(measure.signal.column)):
            continue
        now, departure = cow.level(measure.signal.column), cow.departure(measure)
        if measure.form == "difference":
            drifts = [now.own - then.own, (now.own - now.group) - (then.own - then.group)]
        else:
            drifts = [now.own / then.own - 1, (now.own / now.group) / (then.own / then.group) - 1]
        drift = limit * min((each / limit for each in drifts if math.isfinite(each)), default=0)
        if drift / limit >= MIN_DRIFT and math.isfinite(departure):
            change = drift + departure * (1 if measure.form == "difference" else 1 + drift)
            found.append(Shortfall(measure, change, change / limit))
    return max(found, key=lambda each: each.score, default=None)
