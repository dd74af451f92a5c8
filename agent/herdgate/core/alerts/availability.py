"""Which rules can work, for a model and for each animal."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from herdgate.core.alerts.measures import PLAUSIBLE_RUMINATION_MIN, implausible
from herdgate.core.alerts.rules.table import OF_KIND, RULES
from herdgate.core.alerts.scoring import HourScores
from herdgate.core.totals.hours import SIGNALS
from herdgate.messages import iso_time
from herdgate_bridge.readings import TOTALS, Array

# What keeps a rule from judging her. Of two sensors, the one that comes earlier here counts.
HINDRANCES = (
    NOTHING := "",
    UNWORN := "her collar is off, stuck or erratic",
    GAP := "too few of her last 24 hours were observed",
    ALONE := "she has no group to compare with",
    SELDOM := "she usually shows too little of it",
    UNLEARNED := "her usual is not yet known",
)
_FEEDS = np.array([[signal in rule.needs for signal in SIGNALS] for rule in RULES], np.float32)
_NEEDS_GROUP = np.array([[rule.needs == ("temperature",)] for rule in RULES])


def hindrances(judged: HourScores) -> Array:
    """(rules, animals), as places in `HINDRANCES`."""
    recent, wear = judged.cows.recent, judged.wear
    tests = {  # the first that holds is the cause
        UNLEARNED: _FEEDS @ recent.ready == 0,
        UNWORN: wear["off"] | wear["stuck"] | wear["erratic"],
        NOTHING: np.isfinite(judged.by_rule),
        GAP: _FEEDS @ (recent.ready & np.isnan(recent.seen).any(axis=0)) > 0,
        ALONE: _NEEDS_GROUP,
    }
    return np.select(list(tests.values()), [*map(HINDRANCES.index, tests)], HINDRANCES.index(SELDOM))


def unfed(totals: Collection[str]) -> list[str]:
    """A sentence for each rule that these totals cannot feed."""
    return [
        f"{rule.kind}: no {rule.sign}, without {' or '.join(rule.needs)}"
        for rule in RULES
        if set(rule.needs) <= set(TOTALS) and not set(rule.needs) & set(totals)
    ]


def status(state: str, why: str | None = None, until: float | None = None) -> dict[str, Any]:
    return {"status": state, "until": iso_time(until) if until else None, "why": why}


def status_from_totals(
    kind: str, usable_from: Array, rumination_min: float, hindered: Array
) -> dict[str, Any]:
    """`usable_from` is by signal, as the baselines give it, and `hindered` by rule."""
    times, why = dict(zip(SIGNALS, usable_from.tolist(), strict=True)), None
    if implausible(np.array(rumination_min)):
        times["ruminating_min"] = math.nan
        low, high = PLAUSIBLE_RUMINATION_MIN
        off = f"under {low}" if rumination_min < low else f"over {high}"
        why = f"rumination is left out: the herd's is {off} min a day, which is not plausible"
    elif times["ruminating_min"] > 0 and times["activity"] == 0:
        why = f"rumination is left out until {iso_time(times['ruminating_min'])}, while it is learned"
    needs = list(dict.fromkeys(signal for rule in RULES if rule.kind == kind for signal in rule.needs))
    fed = [times[signal] for signal in needs if not math.isnan(times[signal])]
    if not fed:
        return status("unavailable", why or f"her collar gives no {' or '.join(needs)}")
    if min(fed):
        return status("learning", why, min(fed))
    signs: dict[str, list[str]] = {}  # by hindrance
    for index in OF_KIND[kind]:
        if any(times[signal] == 0 for signal in RULES[index].needs):
            signs.setdefault(HINDRANCES[hindered[index]], []).append(RULES[index].sign)
    if not signs.pop(NOTHING, None):
        return status("unavailable", "; ".join(signs))
    blind = [f"no {' or '.join(each)} can be told: {hindrance}" for hindrance, each in signs.items()]
    return status("active", "; ".join(filter(None, [why, *blind])) or None)
