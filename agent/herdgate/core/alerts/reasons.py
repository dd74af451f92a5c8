"""Why an alert was raised, in a farmer's words and with the numbers."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.alerts.baselines import DAY_H, Baselines
from herdgate.core.alerts.kinds import Finding
from herdgate.core.alerts.measures import INDEX, MEASURES
from herdgate.core.alerts.rules.table import OF_KIND, RULES
from herdgate.core.alerts.scoring import HourScores
from herdgate.core.totals.hours import HOUR_S

NOUNS = {
    "activity": "activity",
    "ruminating_min": "rumination",
    "grazing_min": "eating",
    "lying_min": "lying",
    "lying_bouts": "lying bouts",
    "temperature": "temperature",
}
WORTH_TELLING = 0.15  # a smaller change is normal
WORTH_TELLING_C = 1
MIN_H = 3


def about_animal(kind: str, judged: HourScores, row: int, baselines: Baselines, zone: ZoneInfo) -> Finding:
    strongest = OF_KIND[kind][np.nanargmax(judged.by_rule[OF_KIND[kind], row])]
    rule, own = RULES[strongest], judged.cows.own[:, row]
    main, *others = (name for name in rule.measures if np.isfinite(own[INDEX[name]]))
    signal = MEASURES[main].signal
    hours, seen, usual = _run(
        baselines, int(judged.slots[row]), signal, judged.cows.departure[INDEX[main], row]
    )
    onset = judged.time - hours * HOUR_S
    change = seen - usual if MEASURES[main].form == "difference" else seen / max(usual, 1e-9) - 1
    parts = [f"{_change(signal, change, 'her')} for {hours} h"]
    figures = {"score": float(judged.by_rule[strongest, row]), "hours": hours, _key(signal): change}
    for name in others:
        if abs(change := float(own[INDEX[name]])) >= WORTH_TELLING:
            parts.append(_change(MEASURES[name].signal, change, "her"))
            figures[_key(MEASURES[name].signal)] = change
    if rule.headline:
        parts[0] = f"{rule.headline}: {parts[0]}"
    if kind == "heat":
        parts[0] += f", since {datetime.fromtimestamp(onset, zone):%a %H:%M}"
    shared = judged.cows.group_change(main)
    if math.isnan(shared):
        herd = "no group to compare with"
    else:
        normal = {"temperature": WORTH_TELLING_C, "lying_min": 60 * WORTH_TELLING}.get(signal, WORTH_TELLING)
        herd = "herd normal" if abs(shared) < normal else f"herd's {_change(signal, shared, 'its')}"
        figures[f"herd_{_key(signal)}"] = shared
    rounded = {name: round(value, 2) for name, value in figures.items()}
    return Finding(f"{', '.join(parts)}; {herd}", onset, rounded, rule.severity)


def about_group(judged: HourScores, measure: str) -> Finding:
    signal, hours = MEASURES[measure][:2]
    change = judged.cows.group_change(measure)
    who = f"group {judged.group}" if judged.group else "the whole herd"
    reason = f"{who}: {_change(signal, change, 'its')} over {hours} h"
    return Finding(reason, judged.time - hours * HOUR_S, {_key(signal): round(change, 2), "hours": hours})


def _run(baselines: Baselines, slot: int, signal: str, direction: float) -> tuple[int, float, float]:
    """The last hours over which the change stands out most, and the hourly means seen and usual in them."""
    seen, usual = baselines.last_day(slot, signal)
    evidence = np.nancumsum((seen - usual) * np.sign(direction)) / np.sqrt(np.arange(1, DAY_H + 1))
    hours = MIN_H + int(evidence[MIN_H - 1 :].argmax())
    known = np.flatnonzero(np.isfinite(usual[:hours]))
    count = max(len(known), 1)
    return hours, float(seen[known].sum()) / count, float(usual[known].sum()) / count


def _change(signal: str, change: float, whose: str) -> str:
    if signal == "temperature":
        amount = f"{abs(change):.1f} °C"
    elif signal == "lying_min":
        amount = f"{abs(change):.0f} min an hour"
    else:
        amount = f"{abs(change):.0%}" if change < 10 else "far"
    return f"{NOUNS[signal]} {amount} {'above' if change > 0 else 'below'} {whose} usual"


def _key(signal: str) -> str:
    return f"{NOUNS[signal].replace(' ', '_')}_change"
