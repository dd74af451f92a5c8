"""The geometry of charts, which templates/charts.html draws.

Places are in percent of the plot, from its top left. The lines stretch with the screen and the text does not,
so one drawing suits a phone, a laptop and paper.
"""

import math
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from herdgate.alert_kinds import SCORED_KINDS
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.lists.cow import Calendar
from herdgate.core.herd.records import Record
from herdgate.core.history import EpisodeRow
from herdgate.core.totals.accumulator import QUARTER_S
from herdgate.store.series import StoredRows
from herdgate.web.book_words import EVENT_WORDS, EventWords
from herdgate.web.trends import HOURS, INDEX, MEASURES, Trend
from herdgate_bridge.readings import BEHAVIORS, Array

MAX_GRID_STEPS = 4
MAX_BAND_INTERVAL_S = 4 * HOUR_S  # what she did most over a longer time says nothing
MIN_BAND_SHARE = 0.25


class Tick(NamedTuple):
    """A label on an axis."""

    at: float
    label: str


class Chart(NamedTuple):
    """One trend. Its lines are the data of SVG paths."""

    title: str
    unit: str
    own: str
    usual: str
    group: str
    levels: list[Tick]
    times: list[Tick]
    start: float
    end: float

    def x(self, time: float) -> float:
        return round(min(max((time - self.start) / (self.end - self.start), 0), 1) * 100, 2)


class Marks(NamedTuple):
    """What is marked on each of an animal's charts."""

    alerts: list[tuple[float, float, str]]  # from when and until when, and the kind
    records: list[tuple[float, EventWords]]


class Band(NamedTuple):
    """One day, from midnight to midnight."""

    label: str
    paths: dict[str, str]  # by behavior


def chart_of(trend: Trend, calendar: Calendar) -> Chart:
    is_hourly = trend.edges[1] - trend.edges[0] == HOUR_S
    lines = [trend.own, trend.usual, trend.group]
    if is_hourly:  # single hours leap between all and nothing
        lines = [_smoothed(line) for line in lines]
    unit = "0 is idle, 1 the herd's busiest" if trend.measure == INDEX else "on her collar's scale"
    if trend.is_minutes:
        lines, unit = (
            (lines, "minutes an hour") if is_hourly else ([each / 60 for each in lines], "hours a day")
        )
    highest = 1 if trend.measure == INDEX else float(np.nanmax(np.concatenate([*lines, [0]]))) or 1
    step = _round_step(highest / MAX_GRID_STEPS)
    steps = math.ceil(highest / step)
    start, end = float(trend.edges[0]), float(trend.edges[-1])
    x = ((trend.edges[:-1] + trend.edges[1:]) / 2 - start) / (end - start) * 100
    own, usual, group = (_path(x, 100 - line / (steps * step) * 100) for line in lines)
    levels = [Tick(round(100 - 100 * each / steps, 1), f"{each * step:g}") for each in range(steps + 1)]
    times = [
        Tick(round((edge - start) / (end - start) * 100, 2), label)
        for edge in trend.edges[1:-1].tolist()
        if (label := _time_label(datetime.fromtimestamp(edge, calendar.zone), end - start))
    ]
    return Chart(MEASURES[trend.measure], unit, own, usual, group, levels, times, start, end)


def marks_of(records: list[Record], episodes: list[EpisodeRow], start: float, now: float) -> Marks:
    """Of alerts, only those that rest on these measures."""
    spans = [(each.raised, each.cleared or now, each.kind) for each in episodes if each.kind in SCORED_KINDS]
    shown = [each for each in records if each.event in EVENT_WORDS and start <= each.time <= now]
    return Marks(
        [span for span in spans if span[1] > start], [(each.time, EVENT_WORDS[each.event]) for each in shown]
    )


def bands_of(rows: StoredRows, calendar: Calendar, days: int) -> list[Band]:
    """What she did most in each interval, newest day first. It is empty if her totals do not tell."""
    minutes = np.nan_to_num(np.column_stack([rows[f"{behavior}_min"] for behavior in BEHAVIORS]))
    is_told = (minutes.max(axis=1) * 60 >= MIN_BAND_SHARE * rows["interval_s"]) & (
        rows["interval_s"] <= MAX_BAND_INTERVAL_S
    )
    if not is_told.any():
        return []
    most, today, bands = minutes.argmax(axis=1), calendar.date_of(calendar.now), []
    # They stand where the clock showed, so a skipped hour is blank, and a repeated one is drawn twice.
    starts = rows.time + _utc_offsets_s(rows.time, calendar)
    ends = rows.time + rows["interval_s"]
    ends += _utc_offsets_s(ends - 1, calendar)
    for day in (today - timedelta(days=back) for back in range(days)):
        midnight = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
        left, right = (np.clip((each - midnight) / DAY_S, 0, 1) * 100 for each in (starts, ends))
        paths = {}
        for number, behavior in enumerate(BEHAVIORS):
            shown = is_told & (most == number) & (left < right)
            spans = zip(left[shown].tolist(), right[shown].tolist(), strict=True)
            paths[behavior] = "".join(f"M{first:.1f} 1H{last:.1f}" for first, last in spans)
        bands.append(Band(f"{day:%a} {day.day}", paths))
    return bands


def _utc_offsets_s(times: Array, calendar: Calendar) -> Array:
    quarters, nth = np.unique(times // QUARTER_S * QUARTER_S, return_inverse=True)
    offsets = [datetime.fromtimestamp(each, calendar.zone).utcoffset() for each in quarters.tolist()]
    return np.array([each.total_seconds() if each else 0 for each in offsets])[nth]


def _smoothed(line: Array) -> Array:
    """The mean of each value and its two neighbors. A gap stays a gap."""
    known = np.isfinite(line)
    sums, counts = (np.convolve(each, [1, 1, 1], "same") for each in (np.nan_to_num(line), known))
    return sums / np.where(known, counts, np.nan)


def _round_step(least: float) -> float:
    power = 10 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 2.5, 5, 10) if factor * power >= least)


def _path(x: Array, y: Array) -> str:
    """A lone value shows as a dot, since every stretch begins with a line of no length."""
    steps, is_drawing = [], False
    for across, down in zip(x.tolist(), y.tolist(), strict=True):
        if not math.isnan(down):
            steps.append(f"L{across:.1f} {down:.0f}" if is_drawing else f"M{across:.1f} {down:.0f}h0")
        is_drawing = not math.isnan(down)
    return "".join(steps)


def _time_label(moment: datetime, span_s: float) -> str | None:
    if span_s <= HOURS * HOUR_S:
        return {0: f"{moment:%a}", 12: "12:00"}.get(moment.hour)
    if span_s < 100 * DAY_S:
        return f"{moment.day} {moment:%b}" if moment.weekday() == 0 else None
    return f"{moment:%b}" if moment.day == 1 and moment.month % 2 else None
