"""How well a fit holds, how well two sensors agree, and what an upper threshold makes of known heats."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from pathlib import Path

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.totals.activity_index import MIN_COVERAGE
from herdgate.core.totals.gamma import GammaFit, GammaSums, levels
from herdgate.playback import Playback
from herdgate_bridge.columns.zones import local_time
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.tables.sheet import read_sheet
from herdgate_models.backtest.events import KIND_OF
from herdgate_models.standardize.scales import Standardized

FOLDS = 10
THRESHOLDS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3)  # idle below one, and active from 1 minus it
UPPER_THRESHOLDS = (0.7, 0.75, 0.8, 0.85, 0.9, 0.95)


def misfit(fit: GammaFit, values: Array) -> float:
    """The Kolmogorov-Smirnov distance: the most by which an index misses the true share below."""
    distinct, counts = np.unique(values, return_counts=True)
    share_up_to = counts.cumsum() / len(values)
    share_below = share_up_to - counts / len(values)
    index = np.where(distinct == 0, fit.zero_share, fit.index(distinct))
    # The fit has a step of its own at zero, so only the top of that step is compared.
    miss_below = np.abs(share_below - index)[distinct > 0].max(initial=0)
    return float(max(np.abs(share_up_to - index).max(), miss_below))


def cross_validate(values: Array, seed: int = 0) -> Array:
    """(folds, 3): shape and scale fitted without each tenth of the values, and the misfit on that tenth."""
    folds = np.array_split(np.random.default_rng(seed).permutation(values), min(FOLDS, len(values)))
    sums = [GammaSums.of(fold) for fold in folds]
    fits = [reduce(add, sums[:nth] + sums[nth + 1 :], GammaSums()).fit() for nth in range(len(folds))]
    rows = [(fit.shape, fit.scale, misfit(fit, fold)) for fit, fold in zip(fits, folds, strict=True) if fit]
    return np.array(rows).reshape(-1, 3)


def level_shares(index: Array, idle_below: float, active_from: float) -> tuple[float, float, float]:
    idle, active = float((index < idle_below).mean()), float((index >= active_from).mean())
    return idle, 1 - idle - active, active


@dataclass(frozen=True)
class Sensor:
    """One sensor's indexed rows, whether it was fitted as a whole or for each animal."""

    name: str
    interval_s: float
    rows: Rows  # by animal, then time; with `value` and `activity_index`
    animals: list[str]


def sensors(result: Standardized) -> Iterator[Sensor]:
    parts: dict[tuple[str, float], list[Array]] = {}
    for series in result.series:
        if series.fit:
            parts.setdefault((series.sensor, series.interval_s), []).append(series.rows)
    names = [name for name, _ in parts]
    for (name, interval_s), own in parts.items():
        rows = result.rows.take(np.concatenate(own))
        usable = np.isfinite(rows["value"] + rows.time) & ~(rows["coverage"] < MIN_COVERAGE)
        rows = rows.take(usable).in_order()
        if len(rows):
            title = name if names.count(name) == 1 else f"{name}, {interval_s / 60:g} min"
            yield Sensor(title, interval_s, rows, rows.animals)


def daily_curve(sensor: Sensor, timezone: str | None) -> tuple[Array, Array, Array]:
    """Hours of the day, and at each the mean standard score and the mean index."""
    rows, step_s = sensor.rows, max(sensor.interval_s, HOUR_S)
    steps, step = np.unique(local_time(rows.time, timezone) % DAY_S // step_s, return_inverse=True)
    score = (rows["value"] - rows["value"].mean()) / (rows["value"].std() or 1)
    z, index = (np.bincount(step, values) / np.bincount(step) for values in (score, rows["activity_index"]))
    return (steps + 0.5) * step_s / HOUR_S, z, index


@dataclass(frozen=True)
class Agreement:
    """The values and indices of two sensors on the same animals and intervals, each fitted anew."""

    names: tuple[str, str]
    interval_s: float
    values: Array  # (2, intervals)
    index: Array

    @property
    def correlations(self) -> tuple[float, float]:
        """Pearson's r of the values, and of the indices."""
        return np.corrcoef(self.values)[0, 1], np.corrcoef(self.index)[0, 1]

    def same_level(self, idle_below: float, active_from: float) -> tuple[float, float]:
        """The share of intervals that both put at one level, and Cohen's kappa, which discounts chance."""
        one, other = levels(self.index, idle_below, active_from)
        same = float((one == other).mean())
        chance = np.prod([level_shares(index, idle_below, active_from) for index in self.index], axis=0).sum()
        return same, (same - chance) / (1 - chance) if chance < 1 else math.nan


def agreement(one: Sensor, other: Sensor, interval_s: float) -> Agreement | None:
    """How two sensors agree, or None if they have too few animals and intervals in common."""
    animals = sorted({*one.animals, *other.animals})
    (keys, means), (other_keys, other_means) = (
        _on_interval(each, animals, interval_s) for each in (one, other)
    )
    _, own, others = np.intersect1d(keys, other_keys, assume_unique=True, return_indices=True)
    values = np.array([means[own], other_means[others]])
    first, second = (GammaSums.of(each).fit() for each in values)
    if not (first and second):
        return None
    return Agreement(
        (one.name, other.name),
        interval_s,
        values,
        np.array([first.index(values[0]), second.index(values[1])]),
    )


def common_interval_s(all_sensors: Sequence[Sensor]) -> float:
    """The shortest interval that each sensor's fills evenly, or the longest if that would be over a day."""
    lengths = [max(round(sensor.interval_s), 1) for sensor in all_sensors]
    return math.lcm(*lengths) if math.lcm(*lengths) <= DAY_S else max(lengths)


def _on_interval(sensor: Sensor, animals: list[str], interval_s: float) -> tuple[Array, Array]:
    """A key for each animal and interval that is well covered, and the sensor's mean there.

    Means serve for sensors that sum as well, since neither an index nor a correlation depends on scale.
    """
    rows = sensor.rows
    key = grouped.key(
        np.searchsorted(animals, sensor.animals)[rows.who], rows.time // interval_s * interval_s
    )
    keys, which, counts = np.unique(key, return_inverse=True, return_counts=True)
    covered = counts * (sensor.interval_s or interval_s) >= MIN_COVERAGE * interval_s
    return keys[covered], (np.bincount(which, rows["value"]) / counts)[covered]


@dataclass(frozen=True)
class Heats:
    """Known heats, against which an upper threshold of the index is judged."""

    animals: list[str]
    start: Array
    by_date: bool  # whether each is a whole day, and not an alert at a moment
    sensors: list[str]  # whose alert it was, or ""

    def index_at(self, sensor: Sensor) -> Array:
        """The index of the interval that each alert fell in, or the highest of its day; NaN if unobserved."""
        rows, slot = sensor.rows, {animal: number for number, animal in enumerate(sensor.animals)}
        own = [nth for nth, name in enumerate(self.sensors) if sensor.name.lower().startswith(name.lower())]
        who = np.array([slot.get(self.animals[nth], -1) for nth in own], np.intp)
        keys, start = grouped.key(rows.who, rows.time), self.start[own]
        first = np.searchsorted(keys, grouped.key(who, start - max(sensor.interval_s, 1e-3)), side="right")
        last = np.searchsorted(keys, grouped.key(who, start + (DAY_S if self.by_date else 1e-3)))
        return np.array(
            [rows["activity_index"][a:b].max() if a < b else np.nan for a, b in zip(first, last, strict=True)]
        )

    def usual_index(self, sensor: Sensor) -> Array:
        """The same measure at every interval or day, to judge the heats against."""
        rows = sensor.rows
        days = grouped.starts(rows.who, (rows.time - self.start[0]) // DAY_S)
        return np.maximum.reduceat(rows["activity_index"], days) if self.by_date else rows["activity_index"]


def read_heats(path: Path, playback: Playback) -> Heats:
    """`animal` with `time` or `date`, and perhaps the `event` and the `sensor` whose alert it was."""
    aliases = {"event": ["kind", "type"]}
    sheet = read_sheet(
        path,
        ["animal", "time", "date"],
        aliases,
        timezone=playback.timezone or "UTC",
        date_order=playback.date_order,
        encoding=playback.encoding,
    )
    when = "time" if "time" in sheet else "date"
    sheet.require("animal", when)
    animals, start = sheet.text("animal"), sheet.times(when)
    events = sheet.labels("event") if "event" in sheet else ["heat"] * len(sheet)
    owners = sheet.text("sensor") if "sensor" in sheet else [""] * len(sheet)
    heats = [row for row, event in enumerate(events) if KIND_OF.get(event) == "heat"]
    if not heats:
        raise InputError(f"{path}: it has no heats; write heat in the column event")
    for row in heats:
        if not animals[row] or np.isnan(start[row]):
            raise sheet.error(row, f"a heat needs an animal and a {when}; fill them in, or delete the row")
    by_date = not (local_time(start[heats], playback.timezone) % DAY_S).any()
    return Heats([animals[row] for row in heats], start[heats], by_date, [owners[row] for row in heats])
