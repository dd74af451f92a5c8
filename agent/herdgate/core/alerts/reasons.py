"""Why a score raised an alert, in a farmer's words and with the numbers."""

import math
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.measures import Rule
from herdgate.core.alerts.recovery import Shortfall
from herdgate.core.alerts.scoring import HourScores
from herdgate.core.alerts.signals import Measure
from herdgate.core.alerts.words import change_in, figure_name
from herdgate.core.durations import DAY_H, DAY_S, HOUR_S

WORTH_TELLING = 0.15  # a smaller change in another measure is left out
MIN_H = 3
ROOT_OF_HOURS = np.sqrt(np.arange(1, DAY_H + 1))


def explain(rule: Rule, scores: HourScores, row: int, zone: ZoneInfo, onset: float | None = None) -> Finding:
    """`onset` is given for an episode that is already open."""
    cows = scores.cows
    main, *others = _known_measures(rule, scores, row)
    signal = main.signal
    hours = clearest_hours(rule, scores, row)
    seen, usual = _means(main, scores, row, hours)
    change = seen - usual if main.form == "difference" else seen / max(usual, 1e-9) - 1
    parts = [f"{change_in(signal, change, 'her')} for {hours} h"]
    figures = {"score": float(scores.by_kind[rule.kind][row]), "hours": hours, figure_name(signal): change}
    for other in others:
        if abs(change := cows.own_change(other, row)) >= WORTH_TELLING:
            parts.append(change_in(other.signal, change, "her"))
            figures[figure_name(other.signal)] = change
    if rule.headline:
        parts[0] = f"{rule.headline}: {parts[0]}"
    if rule.kind == "heat" and scores.in_calf[row]:
        parts[0] = f"possible abortion, as she is in calf and shows a heat: {parts[0]}"
    onset = onset or scores.time - hours * HOUR_S
    if rule.kind == "heat" or scores.time - onset > DAY_S:
        parts[0] += f", since {_when(onset, scores.time, zone)}"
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


def explain_shortfall(shortfall: Shortfall, onset: float, time: float, zone: ZoneInfo) -> Finding:
    signal = shortfall.measure.signal
    reason = (
        f"not recovered: {change_in(signal, shortfall.change, 'her')} from before {_when(onset, time, zone)}"
    )
    figures = {"score": round(shortfall.score, 2), figure_name(signal): round(shortfall.change, 2)}
    return Finding(reason, onset, figures)


def explain_easing(raised: Finding, score: float, calm_h: int) -> Finding:
    reason = f"the signs have eased for {max(calm_h, 1)} h; when raised, {raised.reason}"
    return Finding(reason, raised.onset, {"score": round(max(score, 0), 2)})


def clearest_hours(rule: Rule, scores: HourScores, row: int) -> int:
    """Over how many of her last hours the change stands out most. Each sensitivity of a backtest asks."""
    if (rule.sign, row) not in scores.clearest_h:
        main = _known_measures(rule, scores, row)[0]
        direction = scores.cows.of(main).departure[row]
        seen, usual = scores.baselines.last_day(scores.slots[row], main.signal.column)
        change = (seen - usual) * np.sign(direction)
        evidence = np.where(np.isnan(change), 0, change).cumsum() / ROOT_OF_HOURS
        scores.clearest_h[rule.sign, row] = MIN_H + int(evidence[MIN_H - 1 :].argmax())
    return scores.clearest_h[rule.sign, row]


def _means(measure: Measure, scores: HourScores, row: int, hours: int) -> tuple[float, float]:
    """What was seen and what is usual, as hourly means over her last hours."""
    seen, usual = scores.baselines.last_day(scores.slots[row], measure.signal.column)
    (known,) = np.isfinite(usual[:hours]).nonzero()
    count = max(len(known), 1)
    return float(seen[known].sum()) / count, float(usual[known].sum()) / count


def _known_measures(rule: Rule, scores: HourScores, row: int) -> list[Measure]:
    """The one that leads comes first: the first of the rule's that has changed, if any has."""
    changes = {measure: abs(scores.cows.own_change(measure, row)) for measure in rule.measures}
    known = [measure for measure, change in changes.items() if math.isfinite(change)]
    return sorted(known, key=lambda each: changes[each] < WORTH_TELLING) if rule.fed_by > 1 else known


def _when(moment: float, now: float, zone: ZoneInfo) -> str:
    local = datetime.fromtimestamp(moment, zone)
    return f"{local:%a %H:%M}" if now - moment < 6 * DAY_S else f"{local.day} {local:%b}"
