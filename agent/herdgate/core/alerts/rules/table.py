"""The rules that work from totals. Each gives every animal a score for the hour: 1 raises an alert at the
default sensitivity, and NaN means that the rule cannot judge her."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from herdgate.core.alerts.measures import INDEX, Comparison
from herdgate.core.totals.hours import SIGNALS
from herdgate_bridge.readings import Array

HEAT_SPREADS = 4.2
MIN_HEAT_RISE = 0.35
RUMINATION_HELP = 0.5  # a cow in heat who ruminates 40% less scores 20% higher
DROP_SPREADS = 4.5
# A smaller drop is never an alert, and a larger one always is.
DROP_RANGES = {"activity": (0.35, 0.47), "rumination": (0.3, 0.6), "eating": (0.5, 0.7)}
STILL_SHARE = 0.1
DOWN_MIN = 59  # of each hour
FEVER_SPREADS = 8
MIN_FEVER_C = 1.0
CALVING_SIGNS = {"with bouts": 1.0, "without bouts": 0.6}
EXCITED = 0.15  # a cow who is this much more active has a reason to ruminate and eat less


def _beyond(own: Array, departure: Array, limit: Array | float) -> Array:
    """A cow who stays as she was while her group changes has not changed, so her own change counts too."""
    return np.minimum(departure, 2 * own) / limit


def _heat(cows: Comparison) -> Array:
    own, departure, spread = cows.of("restlessness")
    score = _beyond(own, departure, np.maximum(HEAT_SPREADS * spread, MIN_HEAT_RISE))
    score[np.isnan(cows.of("activity")[0])] = np.nan  # back from an absence, any cow is restless
    return score * (1 + RUMINATION_HELP * np.minimum(np.fmax(-cows.of("rumination")[1], 0), 0.5))


def _drop(name: str) -> Callable[[Comparison], Array]:
    def score(cows: Comparison) -> Array:
        own, departure, spread = cows.of(name)
        drop = _beyond(-own, -departure, (DROP_SPREADS * spread).clip(*DROP_RANGES[name]))
        if name == "activity":
            return drop
        excited = (cows.of("activity")[1] > EXCITED) | (cows.of("restlessness")[1] > EXCITED)
        return drop * ~excited

    return score


def _still(cows: Comparison) -> Array:
    """She has all but stopped, in hours in which she and her group would be moving."""
    own, departure, _ = cows.of("stillness")
    seen, usual = cows.recent.means("activity", 8)
    return _beyond(-own, -departure, 0.9) * (seen <= STILL_SHARE * usual)


def _down(cows: Comparison) -> Array:
    """She has lain for eight hours, of which she and her group would have stood for more than two."""
    own, departure, _ = cows.of("lying")
    return _beyond(own, departure, 18) * (cows.recent.means("lying_min", 8)[0] >= DOWN_MIN)


def _temperature(cows: Comparison) -> Array:
    """A collar feels the weather as much as the cow, so there is no judging her without a group."""
    own, departure, spread = cows.of("temperature")
    scatter = np.maximum(spread, cows.norm.scatters[INDEX["temperature"]])
    limit = np.maximum(FEVER_SPREADS * scatter, MIN_FEVER_C) + abs(cows.group_change("temperature"))
    return _beyond(own * np.sign(departure), np.abs(departure), limit)


def _calving(cows: Comparison) -> Array:
    """The rise in lying bouts, the drop in rumination and half the rise in activity, added up."""
    bouts, rumination, activity = (cows.of(name)[1] for name in ("bouts", "rumination", "restlessness"))
    signs = np.nansum([bouts, -rumination, activity / 2], axis=0)
    without_bouts = np.where(np.isnan(rumination), np.nan, signs / CALVING_SIGNS["without bouts"])
    return np.where(np.isnan(bouts), without_bouts, signs / CALVING_SIGNS["with bouts"])


class Rule(NamedTuple):
    kind: str
    sign: str  # what it looks for
    score: Callable[[Comparison], Array]
    measures: tuple[str, ...]  # what its reason tells of; the first gives the onset
    needs: tuple[str, ...]  # totals, any one of which feeds it
    severity: str = "warning"
    headline: str = ""


RULES = (
    Rule("heat", "rise in activity", _heat, ("restlessness", "rumination"), ("activity",)),
    Rule(
        "health", "drop in activity", _drop("activity"), ("activity", "rumination", "eating"), ("activity",)
    ),
    Rule("health", "drop in rumination", _drop("rumination"), ("rumination", "eating"), ("ruminating_min",)),
    Rule("health", "drop in eating", _drop("eating"), ("eating", "rumination"), ("grazing_min",)),
    Rule("health", "long stillness", _still, ("stillness",), ("activity",), "critical", "hardly moving"),
    Rule("health", "cow down", _down, ("lying",), ("lying_min",), "critical", "down for 8 h"),
    Rule("health", "change in temperature", _temperature, ("temperature",), ("temperature",)),
    Rule(
        "calving",
        "signs of calving",
        _calving,
        ("bouts", "rumination", "restlessness"),
        ("lying_bouts", "ruminating_min"),
        "critical",
        "likely to calve",
    ),
)
KINDS = ("heat", "health", "calving")
OF_KIND = {kind: [index for index, rule in enumerate(RULES) if rule.kind == kind] for kind in KINDS}

# The change in a group's median, up and down, that is an alert about the group.
GROUP_LIMITS = {"activity": (0.6, 0.45), "rumination": (np.inf, 0.3), "eating": (np.inf, 0.4)}


def rule_scores(cows: Comparison) -> Array:
    """(rules, animals). Few sensors give every signal, and a rule that none feeds is not worked out."""
    fed = {SIGNALS[index] for index in np.flatnonzero(cows.recent.ready.any(axis=1))}
    scores = np.full((len(RULES), cows.own.shape[1]), np.nan, np.float32)
    for index, rule in enumerate(RULES):
        if fed.intersection(rule.needs):
            scores[index] = rule.score(cows)
    return scores


def group_scores(cows: Comparison) -> Array:
    """For each of `GROUP_LIMITS`."""
    scores = np.full(len(GROUP_LIMITS), np.nan)
    for index, (name, (rise, drop)) in enumerate(GROUP_LIMITS.items()):
        change = cows.group_change(name)
        if np.isfinite(change) and np.isfinite(cows.of(name)[0]).mean() > 0.5:
            scores[index] = max(change / rise, -change / drop)
    return scores
