"""Why a score raised an alert, in a farmer's words and with the numbers."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.measures import Rule
from herdgate.core.alerts.recovery import Shortfall
from herdgate.core.alerts.scores import AnimalHour
from herdgate.core.alerts.signals import Measure
from herdgate.core.alerts.words import change_in, figure_name
from herdgate.core.durations import DAY_S, HOUR_S

WORTH_TELLING = 0.15  # a smaller change in another measure is left out


def explain(rule: Rule, cow: AnimalHour, zone: ZoneInfo, onset: float | None = None) -> Finding:
    """`onset` is given for an episode that is already open."""
    main, *others = _known_measures(rule, cow)
    signal = main.signal
    hours = clearest_hours(rule, cow)
    seen, usual = _means(main, cow, hours)
    change = seen - usual if main.form == "difference" else seen / max(usual, 1e-9) - 1
    # By now it may have lasted longer than the hours that the figure is for, or have begun within them.
    span = f"for {hours} h" if onset is None else f"over the last {hours} h"
    parts = [f"{change_in(signal, change, 'her')} {span}"]
    figures = {"score": cow.score, "hours": hours, figure_name(signal): change}
    for other in others:
        if abs(change := cow.own_change(other)) >= WORTH_TELLING:
            parts.append(change_in(other.signal, change, "her"))
            figures[figure_name(other.signal)] = change
    if rule.headline:
        parts[0] = f"{rule.headline}: {parts[0]}"
    if rule.kind == "heat" and cow.in_calf:
        parts[0] = f"possible abortion, as she is in calf and shows a heat: {parts[0]}"
    since = ", since {}" if onset is None else " (it began {})"
    onset = onset or cow.time - hours * HOUR_S
    if rule.kind == "heat" or cow.time - onset > DAY_S:
        parts[0] += since.format(_when(onset, cow.time, zone))
    shared = cow.group_change(main)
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


def explain_shortfall(shortfall: Shortfall, onset: float, time: float, zone: ZoneInfo) -> Finding:
    signal = shortfall.measure.signal
    reason = (
        f"not recovered: {change_in(signal, shortfall.change, 'her')} from before {_when(onset, time, zone)}"
    )
    figures = {"score": round(shortfall.score, 2), figure_name(signal): round(shortfall.change, 2)}
    return Finding(reason, onset, figures)


def explain_easing(raised: Finding, score: float, calm_h: int) -> Finding:
    reason = f"the signs have eased for {max(calm_h, 1)} h; when raised, {raised.reason}"
    return Finding(reason, raised.onset, {"score": round(max(0.0, score), 2)})


def clearest_hours(rule: Rule, cow: AnimalHour) -> int:
    """Over how many of her last hours the change that a rule looks for stands out most."""
    return cow.clearest_hours(_known_measures(rule, cow)[0])


def _means(measure: Measure, cow: AnimalHour, hours: int) -> tuple[float, float]:
    """What was seen and what is usual, as hourly means over her last hours."""
    seen, usual = cow.last_day(measure.signal.column)
    (known,) = np.isfinite(usual[:hours]).nonzero()
    count = max(len(known), 1)
    return float(seen[known].sum()) / count, float(usual[known].sum()) / count


def _known_measures(rule: Rule, cow: AnimalHour) -> list[Measure]:
    """The one that leads comes first: the first of the rule's that has changed, if any has."""
    changes = {measure: abs(cow.own_change(measure)) for measure in rule.measures}
    known = [measure for measure, change in changes.items() if math.isfinite(change)]
    return sorted(known, key=lambda each: changes[each] < WORTH_TELLING) if rule.fed_by > 1 else known


def _when(moment: float, now: float, zone: ZoneInfo) -> str:
    local = datetime.fromtimestamp(moment, zone)
    return f"{local:%a %H:%M}" if now - moment < 6 * DAY_S else f"{local.day} {local:%b}"
