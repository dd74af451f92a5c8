"""What the rules look at: how far an animal is from her usual, and how far her group is from its own."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from herdgate.core.alerts.recent import Recent
from herdgate.core.alerts.signals import (
    DAY_RUMINATING,
    RESTLESSNESS,
    RUMINATING,
    RUMINATION,
    WINDOWS_H,
    Measure,
)
from herdgate.core.durations import DAY_H
from herdgate.core.medians import known_median
from herdgate_bridge.readings import Array

MIN_PEERS = 5
NORMS_KEPT = 7 * 24
PLAUSIBLE_RUMINATION_MIN = (250, 650)  # for the median of a group
ONE_COW_MIN = 100  # a cow without a group may be this much further out
# When a whole group does twice as much, its members also differ by twice as much. By form, these are the
# bounds within which a group's change scales its members' departures.
SCALING = {"ratio": (-0.3, np.inf), "excess": (0, np.inf), "difference": (0, 0)}


class Norm(Struct):
    """A group's medians in one hour. One is left out if fewer than five peers had a value."""

    levels: dict[str, float]  # by signal: its usual hourly mean
    changes: dict[str, float]  # by measure
    scatters: dict[str, float]  # by measure: the size of the animals' departures from that change


class Change(NamedTuple):
    """One measure, as (hours, animals). NaN while an animal is being learned."""

    own: Array  # her change from her usual
    departure: Array  # that, less her group's change
    spread: Array  # how large her departures usually are


class Medians(NamedTuple):
    """The norms of a stretch, each as (signals or measures, hours, 1), with NaN for what they lack."""

    levels: Array
    changes: Array
    scatters: Array


@dataclass
class Comparison:
    """Some animals of one group, in the hours of a stretch. Arrays end in (hours, animals)."""

    places: dict[str, int]  # of the measures
    recent: Recent
    medians: Medians
    # These three are by measure.
    own: Array
    departure: Array
    spread: Array
    rumination_min: Array  # a day, to tell whether it is plausible: her group's usual, or else her own
    days_to_due: Array  # NaN without a due date

    def of(self, measure: Measure) -> Change:
        place = self.places[measure.name]
        return Change(self.own[place], self.departure[place], self.spread[place])

    def group_change(self, measure: Measure) -> Array:
        return self.medians.changes[self.places[measure.name]]

    def group_scatter(self, measure: Measure) -> Array:
        return self.medians.scatters[self.places[measure.name]]

    def norms(self) -> list[Norm]:
        """By hour."""
        levels, changes, scatters = (each[..., 0].T.tolist() for each in self.medians)
        return [
            Norm(
                _named(level, self.recent.signals), _named(change, self.places), _named(scatter, self.places)
            )
            for level, change, scatter in zip(levels, changes, scatters, strict=True)
        ]


class GroupComparison(NamedTuple):
    """One hour of a comparison, for the rules about a whole group."""

    whole: Comparison
    norm: Norm
    hour: int
    rows: Array  # of the animals that have this hour

    def group_change(self, measure: Measure) -> float:
        return self.norm.changes.get(measure.name, math.nan)

    def is_mostly_known(self, measure: Measure) -> bool:
        return 2 * int(np.count_nonzero(np.isfinite(self.whole.of(measure).own[self.hour]))) > len(self.rows)

    def seen(self, measure: Measure) -> Array:
        return self.whole.recent.means(measure)[0][self.hour, self.rows]


class Rule(NamedTuple):
    """A rule that works from hourly totals."""

    kind: str
    sign: str  # what it looks for, which is also its name
    # A score for each hour and animal: 1 raises an alert at the default sensitivity, and NaN means that it
    # cannot tell. It must not look from one hour to another, since a stretch may be cut anywhere.
    score: Callable[[Comparison], Array]
    measures: tuple[Measure, ...]  # what its reason tells of; the first that is known gives the onset
    severity: str = "warning"
    headline: str = ""
    also_reads: tuple[Measure, ...] = ()
    fed_by: int = 1  # it can work with any one of this many of its first measures
    needs_group: bool = False
    critical_drop: float = math.inf  # a drop this deep in its first measure is critical

    @property
    def needs(self) -> tuple[str, ...]:
        """The totals, any one of which feeds it."""
        return tuple(measure.signal.column for measure in self.measures[: self.fed_by])


def beyond(own: Array, departure: Array, limit: Array | float) -> Array:
    """A score. Her own change counts too: a cow who stays as she was while her group changes is well."""
    return np.minimum(departure, 2 * own) / limit


def implausible(rumination_min: Any) -> Any:
    """For one number, or for an array."""
    return (rumination_min < PLAUSIBLE_RUMINATION_MIN[0]) | (rumination_min > PLAUSIBLE_RUMINATION_MIN[1])


class Measuring:
    """Works out all measures at once."""

    def __init__(self, signals: Sequence[str], measures: Sequence[Measure]) -> None:
        self._signals, self._places = signals, {each.name: place for place, each in enumerate(measures)}
        self._signal = np.array([signals.index(each.signal.column) for each in measures])
        self._window = np.array([WINDOWS_H.index(each.window_h) for each in measures])
        self._min_usual = np.array([each.min_usual for each in measures], np.float32)[:, None, None]
        self._excesses = np.flatnonzero([each.form == "excess" for each in measures])
        self._differences = np.flatnonzero([each.form == "difference" for each in measures])
        self._scaling = np.array([SCALING[each.form] for each in measures], np.float32).T[..., None, None]

    def compare(
        self,
        recent: Recent,
        spread: Array,
        stored: list[Norm | None],
        synchronized: Array,
        days_to_due: Array,
    ) -> Comparison:
        """Against its `stored` norm if an hour has been judged before, and otherwise against one another."""
        places, known = self._places, {hour: norm for hour, norm in enumerate(stored) if norm}
        levels = _medians(recent.level)
        for hour, norm in known.items():
            levels[:, hour] = _listed(norm.levels, self._signals)
        own = self._own_changes(recent, levels)
        chewing = self._signals.index(RUMINATION.column)
        rumination_min = _rumination_min(recent.level[chewing], levels[chewing])
        if (unlikely := implausible(rumination_min)).any():
            for measure in (RUMINATING, DAY_RUMINATING):
                own[places[measure.name], unlikely] = np.nan

        changes = self._group_changes(recent, own)
        for hour, norm in known.items():
            changes[:, hour] = _listed(norm.changes, places)
        np.copyto(own, np.nan, where=~recent.ready[self._signal])
        shared = np.where(np.isnan(changes), 0, changes)
        departure = (own - shared) / (1 + shared.clip(*self._scaling))
        restlessness = places[RESTLESSNESS.name]
        np.copyto(departure[restlessness], own[restlessness], where=synchronized)
        scatters = _medians(np.abs(departure))
        for hour, norm in known.items():
            scatters[:, hour] = _listed(norm.scatters, places)
        medians = Medians(levels, changes, scatters)
        return Comparison(places, recent, medians, own, departure, spread, rumination_min, days_to_due)

    def patchy(self, recent: Recent) -> Array:
        """(measures, hours, animals)."""
        return recent.patchy[self._signal, self._window]

    def _own_changes(self, recent: Recent, levels: Array) -> Array:
        change, base = recent.seen[self._signal, self._window], recent.usual[self._signal, self._window]
        change -= base
        signals = self._signal[self._excesses]
        # A quiet cow's small rise is not a large one.
        base[self._excesses], base[self._differences] = np.fmax(recent.level[signals], levels[signals]), 1
        np.copyto(base, np.nan, where=base <= self._min_usual)
        return np.divide(change, base, out=change)

    def _group_changes(self, recent: Recent, own: Array) -> Array:
        """A gap makes a change look smaller, so animals with one count only if too few are without."""
        patchy = self.patchy(recent) & np.isfinite(own)
        if not patchy.any():
            return _medians(own)
        changes = _medians(np.where(patchy, np.nan, own))
        return np.where(np.isnan(changes), _medians(own), changes)


def _rumination_min(own: Array, of_group: Array) -> Array:
    """A day's, from hourly means. Without a group, her own is plausible if it is nearly so."""
    if not np.isnan(of_group).any():
        return np.broadcast_to(DAY_H * of_group, own.shape)
    own_min, (low, high) = DAY_H * own, PLAUSIBLE_RUMINATION_MIN
    like_a_cow = (own_min > low - ONE_COW_MIN) & (own_min < high + ONE_COW_MIN)
    own_min = np.where(like_a_cow, own_min.clip(low, high), own_min)
    return np.where(np.isnan(of_group), own_min, DAY_H * of_group)


def _named(values: list[float], names: Iterable[str]) -> dict[str, float]:
    return {name: value for name, value in zip(names, values, strict=True) if not math.isnan(value)}


def _listed(values: dict[str, float], names: Iterable[str]) -> list[list[float]]:
    return [[values.get(name, math.nan)] for name in names]


def _medians(values: Array) -> Array:
    """Over the animals, whose axis is kept."""
    return known_median(values, fewest=MIN_PEERS + 1)[..., None]
