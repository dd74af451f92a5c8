"""Why a score raised an alert, in a farmer's words and with the numbers."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.alerts.baselines import Baselines
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.measures import Rule
from herdgate.core.alerts.scoring import HourScores
from herdgate.core.alerts.words import change_in, figure_name
from herdgate.core.durations import DAY_H, HOUR_S

WORTH_TELLING = 0.15  # a smaller change in another measure is left out
MIN_H = 3


def explain(rule: Rule, scores: HourScores, row: int, zone: ZoneInfo) -> Finding:
    cows = scores.cows
    main, *others = (measure for measure in rule.measures if np.isfinite(cows.of(measure).own[row]))
    signal, direction = main.signal, cows.of(main).departure[row]
    hours, seen, usual = _clearest_hours(scores.baselines, int(scores.slots[row]), signal.column, direction)
    onset = scores.time - hours * HOUR_S
    change = seen - usual if main.form == "difference" else seen / max(usual, 1e-9) - 1
    parts = [f"{change_in(signal, change, 'her')} for {hours} h"]
    figures = {"score": float(scores.by_rule[rule.sign][row]), "hours": hours, figure_name(signal): change}
    for other in others:
        if abs(change := float(cows.of(other).own[row])) >= WORTH_TELLING:
            parts.append(change_in(other.signal, change, "her"))
            figures[figure_name(other.signal)] = change
    if rule.headline:
        parts[0] = f"{rule.headline}: {parts[0]}"
    if rule.kind == "heat":
        parts[0] += f", since {datetime.fromtimestamp(onset, zone):%a %H:%M}"
    shared = cows.group_change(main)
    if math.isnan(shared):
        herd = "no group to compare with"
    else:
        herd = (
            "herd normal"
            if abs(shared) < signal.worth_telling
            else f"herd's {change_in(signal, shared, 'its')}"
        )
        figures[f"herd_{figure_name(signal)}"] = shared
    rounded = {name: round(value, 2) for name, value in figures.items()}
    return Finding(f"{', '.join(parts)}; {herd}", onset, rounded, rule.severity)


def _clearest_hours(
    baselines: Baselines, slot: int, signal: str, direction: float
) -> tuple[int, float, float]:
    """The last hours over which the change stands out most, and the hourly means seen and usual in them."""
    seen, usual = baselines.last_day(slot, signal)
    evidence = np.nancumsum((seen - usual) * np.sign(direction)) / np.sqrt(np.arange(1, DAY_H + 1))
    hours = MIN_H + int(evidence[MIN_H - 1 :].argmax())
    known = np.flatnonzero(np.isfinite(usual[:hours]))
    count = max(len(known), 1)
    return hours, float(seen[known].sum()) / count, float(usual[known].sum()) / count
