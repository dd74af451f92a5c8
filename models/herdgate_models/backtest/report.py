"""The backtest's table and its page."""

from importlib import import_module
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.alert_kinds import SCORED_KINDS
from herdgate.core.durations import HOUR_S
from herdgate_bridge.readings import Array
from herdgate_models.backtest.events import Event
from herdgate_models.backtest.run import Outcome
from herdgate_models.backtest.scoring import EventScorer, Score
from herdgate_models.backtest.sweep import Alerts
from herdgate_models.reports import COLORS, GRAY, Page

COLUMNS = {  # by heading: the field, and its format
    "Alerts": ("alerts", "d"),
    "Found": ("found", "d"),
    "Share found": ("sensitivity", ".0%"),
    "Precision": ("precision", ".0%"),
    "False": ("false_alerts", "d"),
    "False/100 cow-days": ("false_per_100_cow_days", ".2f"),
    "Lead (h)": ("lead_h", ".0f"),
}
UNSCORED = {"Alerts": ("alerts", "d"), "Alerts/100 cow-days": ("alerts_per_100_cow_days", ".2f")}
MAX_TIMELINES = 40
TIMELINES_PER_PLOT = 8
MAX_DRAWN_SCORE = 2.2


def headline(score: Score) -> str:
    if score.found is None:
        return (
            f"{score.alerts} alerts, {score.alerts_per_100_cow_days:.2f} per 100 cow-days; no event is known"
        )
    false = f"{score.false_alerts} false alerts ({score.false_per_100_cow_days:.2f} per 100 cow-days)"
    return f"{score.found} of {score.events} found, with {false}"


def table(scores: list[Score]) -> tuple[list[str], list[list[str]]]:
    columns = UNSCORED if scores[0].found is None else COLUMNS
    rows = []
    for score in scores:
        row = [f"{score.rule} (in use)" if score.in_use else score.rule]
        for name, spec in columns.values():
            value = getattr(score, name)
            row.append("-" if value is None else format(value, spec))
        rows.append(row)
    return ["Rule", *columns], rows


def write_page(
    path: Path,
    outcome: Outcome,
    scorer: EventScorer,
    scores: dict[str, list[Score]],
    raised: dict[str, Alerts],
    notes: list[str],
    zone: ZoneInfo,
) -> None:
    page = Page(
        "Backtest", "The gateway's alert rules, run over recorded totals and scored against known events."
    )
    facts: dict[str, Any] = {"Animals scored": int(scorer.scored.sum()), "Cow-days": round(scorer.cow_days)}
    for score in (each for kind in scores.values() for each in kind if each.in_use and each.events):
        facts[f"{score.kind.capitalize()} found"] = f"{score.found} of {score.events}"
        facts[f"False {score.kind} alerts per 100 cow-days"] = f"{score.false_per_100_cow_days:.2f}"
    page.facts(facts)
    for note in notes:
        page.note(note)
    for kind, own in scores.items():
        page.section(kind.capitalize())
        in_use = [index for index, score in enumerate(own) if score.in_use]
        page.table(*table(own), headline(own[in_use[0]]), highlight=in_use)
        if own[0].events:
            with page.plot("Events found against false alerts, as the setting rises.", height_in=3) as axes:
                _trade_off(axes, own)
    _timelines(page, outcome, scorer, raised, zone)
    page.write(path)


def _trade_off(axes: Any, scores: list[Score]) -> None:
    ours = [score for score in scores if score.setting is not None]
    points = [(score.false_per_100_cow_days, score.sensitivity) for score in ours]
    axes.plot(*zip(*points, strict=True), "o-", color=COLORS[0], label="herdgate", clip_on=False)
    for score, point in zip(ours, points, strict=True):
        if score.in_use or score in (ours[0], ours[-1]):
            axes.annotate(f"{score.setting:g}", point, (0, 7), textcoords="offset points", ha="center")
    for score, color in zip((each for each in scores if each.setting is None), COLORS[1:], strict=False):
        axes.plot(
            score.false_per_100_cow_days, score.sensitivity, "s", color=color, label=score.rule, clip_on=False
        )
    axes.set(xlabel="False alerts per 100 cow-days", ylabel="Events found", ylim=(0, 1.05), xlim=(0, None))
    axes.yaxis.set_major_formatter("{x:.0%}")
    axes.legend(loc="lower right")


def _timelines(
    page: Page, outcome: Outcome, scorer: EventScorer, raised: dict[str, Alerts], zone: ZoneInfo
) -> None:
    dates: Any = import_module("matplotlib.dates")  # slow to import, and untyped
    count = len(outcome.animals)
    events = np.bincount([slot for each in scorer.events.values() for slot, _ in each], minlength=count)
    alerts = np.bincount(np.concatenate([each.who for each in raised.values()]), minlength=count)
    order = np.lexsort((-alerts, events == 0))
    shown = order[scorer.scored[order]][:MAX_TIMELINES].tolist()
    page.section("Timelines")
    page.text(
        "Each line is a rule's score, and the dotted line is where it raises an alert at a setting of 1. "
        "Gray is her activity over six hours. A band is the time in which an alert counts for a known event. "
        "A filled triangle is an alert in such a band, and a hollow one any other."
    )
    if len(shown) < scorer.scored.sum():
        page.text(
            f"These are the first {len(shown)} animals: those with events, then those with most alerts."
        )
    # A broken clock's stray dates would squeeze the rest into a sliver.
    span = np.quantile(np.repeat(outcome.hours, outcome.observed.any(axis=1)), [0.01, 0.99])
    near = outcome.hours[np.abs(outcome.hours - span.mean()) <= np.ptp(span)]
    grid = np.arange(near[0], near[-1] + HOUR_S, HOUR_S)
    true = {kind: scorer.match(kind, each)[0] for kind, each in raised.items()}
    for start in range(0, len(shown), TIMELINES_PER_PLOT):
        slots = shown[start : start + TIMELINES_PER_PLOT]
        caption = f"Animals {start + 1} to {start + len(slots)}."
        with page.plot(
            caption, len(slots), 1, height_in=0.6 + 0.8 * len(slots), sharex=True, squeeze=False
        ) as rows:
            for (axes,), slot in zip(rows, slots, strict=True):
                _timeline(axes, outcome, slot, grid)
                for kind, each in raised.items():
                    color = COLORS[SCORED_KINDS.index(kind)]
                    _event_bands(axes, [event for who, event in scorer.events[kind] if who == slot], color)
                    own = each.who == slot
                    _alert_marks(axes, each.time[own], true[kind][own], color)
            rows[0, 0].legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
            axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(tz=zone))
            axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, tz=zone))


def _event_bands(axes: Any, events: list[Event], color: str) -> None:
    for event in events:
        if event.happened:
            axes.axvspan(*_moments(np.array([event.start, event.end])), color=color, alpha=0.15, lw=0)


def _alert_marks(axes: Any, times: Array, is_true: Array, color: str) -> None:
    for fill, own in ((color, times[is_true]), ("white", times[~is_true])):
        heights = np.full(len(own), MAX_DRAWN_SCORE - 0.2)
        axes.plot(_moments(own), heights, "v", color=color, markerfacecolor=fill)


def _timeline(axes: Any, outcome: Outcome, slot: int, grid: Array) -> None:
    row = np.searchsorted(outcome.hours, grid).clip(max=len(outcome.hours) - 1)
    there, moments = outcome.hours[row] == grid, _moments(grid + HOUR_S)
    activity = max(
        (each[row, slot] for each in outcome.activity.values()), key=lambda a: np.isfinite(a).sum()
    )
    smooth = np.convolve(np.where(there, activity, np.nan), np.ones(6))[: len(grid)]
    if (smooth > 0).any():
        axes.fill_between(
            moments, 0.6 * smooth / smooth[smooth > 0].mean(), color=GRAY, alpha=0.3, lw=0, rasterized=True
        )
    for index, kind in enumerate(SCORED_KINDS):
        if np.isfinite(score := np.where(there, outcome.scores[index, row, slot], np.nan)).any():
            axes.plot(moments, score, color=COLORS[index], lw=0.9, label=kind, rasterized=True)
    axes.axhline(1, color=GRAY, lw=0.8, ls=":")
    axes.set(ylim=(0, MAX_DRAWN_SCORE), yticks=[], xlim=(moments[0], moments[-1] + 1))
    axes.set_ylabel(outcome.animals[slot][:16], rotation=0, ha="right", va="center")


def _moments(times: Array) -> Array:
    return times.astype("datetime64[s]")
