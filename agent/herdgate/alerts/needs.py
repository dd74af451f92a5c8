"""Which rules can work, for a model and for each animal."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from herdgate.alerts.hours import SIGNALS
from herdgate.alerts.measures import PLAUSIBLE_RUMINATION_MIN, implausible
from herdgate.alerts.rules import RULES
from herdgate.messages import iso_time
from herdgate_bridge.readings import TOTALS, Array


def unfed(totals: Collection[str]) -> list[str]:
    """A sentence for each rule that these totals cannot feed."""
    return [
        f"{rule.kind}: no {rule.sign}, without {' or '.join(rule.needs)}"
        for rule in RULES
        if set(rule.needs) <= set(TOTALS) and not set(rule.needs) & set(totals)
    ]


def status(state: str, why: str | None = None, until: float | None = None) -> dict[str, Any]:
    return {"status": state, "until": iso_time(until) if until else None, "why": why}


def status_from_totals(kind: str, usable_from: Array, rumination_min: float) -> dict[str, Any]:
    """`usable_from` is by signal, as the baselines give it."""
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
    return status("learning" if min(fed) else "active", why, min(fed))
