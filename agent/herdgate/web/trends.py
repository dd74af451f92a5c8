"""One animal's measures over time, beside her usual and her group.

Minutes are counted only while a collar is heard, so an hour or a day that was mostly observed is scaled to a
whole one, and any other is unknown. "Her group" is the median of a sample of those who are in it now, so that
the cost does not grow with the herd.
"""

import math
from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from herdgate.core.durations import DAY_H, DAY_S, HOUR_S
from herdgate.core.medians import known_median
from herdgate.store.history import History
from herdgate.store.series import TOTAL_SERIES, StoredRows
from herdgate.web.farm import Farm
from herdgate_bridge.readings import Array

INDEX = "activity_index"
MEASURES = {
    "activity": "Activity",
    "ruminating_min": "Rumination",
    "grazing_min": "Eating",
    INDEX: "Activity index",
}
HOURS = 2 * DAY_H
MIN_HOUR_COVERAGE, MIN_DAY_COVERAGE = 0.5, 0.75
USUAL_DAYS = 7
MAX_MATES = 15
# Days have no index, so it comes from the far more numerous totals, of fewer mates on fewer days.
MAX_INDEX_MATES, MAX_INDEX_DAYS = 5, 40


class Trend(NamedTuple):
    """One measure, with a value for each span between two `edges`. An unknown value is NaN."""

    measure: str
    edges: Array
    own: Array
    usual: Array
    group: Array

    @property
    def is_minutes(self) -> bool:
        return self.measure.endswith("_min")

    @property
    def is_known(self) -> bool:
        return bool(np.isfinite(self.own).any())


class LastDay(NamedTuple):
    """A measure over the last 24 hours, and her usual for the same hours. Either may be NaN."""

    own: float
    usual: float
    known_hours: int


def mates_of(farm: Farm, name: str) -> list[str]:
    group = farm.animals[name].facts.group
    others = [
        each.name
        for each in farm.animals.values()
        if each.facts.group == group and each.name != name and farm.now < each.facts.watched_until
    ]
    return others[:: math.ceil(len(others) / MAX_MATES) or 1]


def hourly_trends(
    farm: Farm, history: History, name: str, mates: list[str], measures: Collection[str] = MEASURES.keys()
) -> dict[str, Trend]:
    """Her last two days. Minutes are for each hour, and her usual is the one that the rules go by."""
    midnight = farm.calendar.midnight(0)
    edges = midnight + (math.ceil((farm.now - midnight) / HOUR_S) + np.arange(-HOURS, 1)) * HOUR_S
    hours = [datetime.fromtimestamp(edge, farm.calendar.zone).hour for edge in edges[:-1].tolist()]
    rows = _totals(history, [name, *mates], edges, measures)
    hers, theirs = _split(rows, name)
    usuals, trends = farm.usual(name), {}
    for measure in measures:
        sensor = _best_sensor(hers, measure)
        if measure == INDEX:
            usual = _usual_index(history, name, sensor, edges[0], farm.calendar.zone)[hours]
        else:
            learned = usuals[rows.names[sensor]].own if rows.names[sensor] in usuals else {}
            usual = np.array(learned.get(measure, [None] * DAY_H), float)[hours]
        group = _median([_by_hour(each, measure, sensor, edges) for each in theirs], HOURS)
        trends[measure] = Trend(measure, edges, _by_hour(hers, measure, sensor, edges), usual, group)
    return trends


def daily_trends(farm: Farm, history: History, name: str, mates: list[str], days: int) -> dict[str, Trend]:
    """Her last whole days. Her usual is the median of the week before each."""
    edges = np.array([farm.calendar.midnight(day) for day in range(-days - USUAL_DAYS, 1)])
    measures = [measure for measure in MEASURES if measure != INDEX]
    rows = history.days_of([name, *mates], edges[0], edges[-1], [*measures, "coverage"])
    hers, theirs = _split(rows, name)
    lines = {}
    for measure in measures:
        sensor = _best_sensor(hers, measure)
        group = _median([_by_day(each, measure, sensor, edges) for each in theirs], len(edges) - 1)
        lines[measure] = _by_day(hers, measure, sensor, edges), group
    lines[INDEX] = (
        _index_by_day(history, [name], edges, every=1),
        _index_by_day(history, mates[:MAX_INDEX_MATES], edges, every=math.ceil(days / MAX_INDEX_DAYS)),
    )
    return {
        measure: Trend(
            measure,
            edges[USUAL_DAYS:],
            own[USUAL_DAYS:],
            _median(list(sliding_window_view(own[:-1], USUAL_DAYS).T), days),
            group[USUAL_DAYS:],
        )
        for measure, (own, group) in lines.items()
    }


def with_today(daily: Trend, hourly: Trend, end: float) -> Trend:
    """Her last 24 hours stand for the day that is under way, and her usual is yesterday's."""
    return Trend(
        daily.measure,
        np.append(daily.edges, end),
        np.append(daily.own, last_day(hourly).own),
        np.append(daily.usual, daily.usual[-1]),
        np.append(daily.group, np.nan),
    )


def last_day(hourly: Trend) -> LastDay:
    """The hour that is under way is left out."""
    own, usual = hourly.own[-DAY_H - 1 : -1], hourly.usual[-DAY_H - 1 : -1]
    known = np.isfinite(own)
    if known.mean() < MIN_DAY_COVERAGE:
        return LastDay(math.nan, math.nan, int(known.sum()))
    scale, both = DAY_H if hourly.is_minutes else 1, known & np.isfinite(usual)
    if both.mean() < MIN_HOUR_COVERAGE:
        return LastDay(own[known].mean() * scale, math.nan, int(known.sum()))
    return LastDay(own[both].mean() * scale, usual[both].mean() * scale, int(known.sum()))


def _totals(history: History, animals: list[str], edges: Array, measures: Collection[str]) -> StoredRows:
    """A daily total may have begun a day before the first hour."""
    return history.totals_of(animals, edges[0] - DAY_S, edges[-1], [*measures, "interval_s", "coverage"])


def _usual_index(history: History, name: str, sensor: int, start: float, zone: ZoneInfo) -> Array:
    """By the local hour. The rules learn no usual of the index, so it is the median of the week before."""
    edges = start + np.arange(-USUAL_DAYS * DAY_H, 1) * HOUR_S
    week = _by_hour(_totals(history, [name], edges, [INDEX]), INDEX, sensor, edges)
    hours = [datetime.fromtimestamp(edge, zone).hour for edge in edges[:-1].tolist()]
    days = np.full((USUAL_DAYS, DAY_H), np.nan)
    days[np.arange(len(week)) // DAY_H, hours] = week
    return _median(list(days), DAY_H)


def _split(rows: StoredRows, name: str) -> tuple[StoredRows, list[StoredRows]]:
    """Her rows, and those of each of the others."""
    by_name = {rows.names[who]: rows.take(rows.who == who) for who in set(rows.who.tolist())}
    return by_name.pop(name, rows.take(slice(0))), list(by_name.values())


def _best_sensor(rows: StoredRows, measure: str) -> int:
    """The last that told of it. Another's activity is on another scale, so they are never mixed."""
    sensors = rows["sensor"][np.isfinite(rows[measure])]
    return int(sensors[-1]) if len(sensors) else 0


def _by_hour(rows: StoredRows, measure: str, sensor: int, edges: Array) -> Array:
    """An interval is shared among the hours that it touches."""
    rows = rows.take((rows["sensor"] == sensor) & np.isfinite(rows[measure] + rows["interval_s"]))
    if not len(rows):
        return np.full(len(edges) - 1, np.nan)
    observed_h = rows["interval_s"] * np.nan_to_num(rows["coverage"], nan=1) / HOUR_S
    amounts = rows[measure] if measure.endswith("_min") else rows[measure] * observed_h
    ends = np.maximum.accumulate(np.column_stack([rows.time, rows.time + rows["interval_s"]]).ravel())

    def shared(values: Array) -> Array:
        running = np.concatenate([[0], values.cumsum()]).repeat(2)[1:-1]  # at each interval's start and end
        return np.diff(np.interp(edges, ends, running))

    observed = shared(observed_h)
    return shared(amounts) / np.where(observed >= MIN_HOUR_COVERAGE, observed, np.nan)


def _by_day(rows: StoredRows, measure: str, sensor: int, edges: Array) -> Array:
    rows = rows.take((rows["sensor"] == sensor) & (rows["coverage"] >= MIN_DAY_COVERAGE))
    values = np.full(len(edges) - 1, np.nan)
    scaled = rows[measure] / rows["coverage"] if measure.endswith("_min") else rows[measure]
    values[np.searchsorted(edges, rows.time, "right") - 1] = scaled
    return values


def _index_by_day(history: History, animals: list[str], edges: Array, every: int) -> Array:
    """Their mean on every so many days, counted back from the last. The days before one take its value."""
    count, block_s = len(edges) - 1, TOTAL_SERIES.block_s
    blocks = np.arange(round(edges[0] / block_s), round(edges[-1] / block_s))
    days_back = count - np.searchsorted(edges, (blocks + 0.5) * block_s).clip(1, count)
    wanted = days_back % every == 0
    means = history.block_means(animals, INDEX, blocks[wanted].tolist())
    known = np.isfinite(means)
    sums, counts = (np.bincount(days_back[wanted][known], each, count) for each in (means[known], None))
    by_days_back = sums / np.where(counts, counts, np.nan)
    return by_days_back[np.arange(count) // every * every][::-1]


def _median(lines: list[Array], length: int) -> Array:
    """Unknown where fewer than three are known."""
    return known_median(np.transpose(lines), fewest=3) if lines else np.full(length, np.nan)
