"""What the rules look at: how far an animal is from her usual, and how far her group is from its own."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from herdgate.core.alerts.baselines import Recent
from herdgate.core.alerts.signals import (
    DAY_RUMINATING,
    RESTLESSNESS,
    RUMINATING,
    RUMINATION,
    WINDOWS_H,
    Measure,
)
from herdgate.core.durations import DAY_H
from herdgate_bridge.readings import Array

MIN_PEERS = 5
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
    """One measure of some animals. NaN while an animal is being learned."""

    own: Array  # her change from her usual
    departure: Array  # that, less her group's change
    spread: Array  # how large her departures usually are


@dataclass
class Comparison:
    """Some animals of one group in one hour. Arrays are (measures, animals)."""

    places: dict[str, int]  # of the measures
    recent: Recent
    norm: Norm
    own: Array
    departure: Array
    spread: Array
    rumination_min: Array  # a day, to tell whether it is plausible: her group's usual, or else her own
    days_to_due: Array  # NaN without a due date

    def of(self, measure: Measure) -> Change:
        place = self.places[measure.name]
        return Change(self.own[place], self.departure[place], self.spread[place])

    def own_change(self, measure: Measure, row: int) -> float:
        return self.own.item(self.places[measure.name], row)

    def group_change(self, measure: Measure) -> float:
        return self.norm.changes.get(measure.name, math.nan)

    def group_scatter(self, measure: Measure) -> float:
        return self.norm.scatters.get(measure.name, math.nan)


class Rule(NamedTuple):
    """A rule that works from hourly totals."""

    kind: str
    sign: str  # what it looks for, which is also its name
    # A score for each animal: 1 raises an alert at the default sensitivity, and NaN means that it cannot
    # tell.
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


def implausible(rumination_min: Array) -> Array:
    return (rumination_min < PLAUSIBLE_RUMINATION_MIN[0]) | (rumination_min > PLAUSIBLE_RUMINATION_MIN[1])


class Measuring:
    """Works out all measures at once."""

    def __init__(self, signals: Sequence[str], measures: Sequence[Measure]) -> None:
        self._signals, self._places = signals, {each.name: place for place, each in enumerate(measures)}
        self._signal = np.array([signals.index(each.signal.column) for each in measures])
        self._window = np.array([WINDOWS_H.index(each.window_h) for each in measures])
        self._min_usual = np.array([[each.min_usual] for each in measures], np.float32)
        self._excesses = np.flatnonzero([each.form == "excess" for each in measures])
        self._differences = np.flatnonzero([each.form == "difference" for each in measures])
        self._scaling = np.array([SCALING[each.form] for each in measures], np.float32).T

    def compare(
        self, recent: Recent, spread: Array, stored: Norm | None, synchronized: Array, days_to_due: Array
    ) -> Comparison:
        """Against the `stored` norm if the hour has been judged before, and otherwise against one another."""
        places, level = self._places, recent.usual[-1]
        levels = _listed(stored.levels, self._signals) if stored else _medians(level)
        scale = np.fmax(level, levels[:, None])  # a quiet cow's small rise is not a large one
        seen, usual = recent.seen[self._window, self._signal], recent.usual[self._window, self._signal]
        base = usual.copy()
        base[self._excesses], base[self._differences] = scale[self._signal[self._excesses]], 1
        own = (seen - usual) / np.where(base > self._min_usual, base, np.nan)
        chewing = self._signals.index(RUMINATION.column)
        rumination_min = DAY_H * np.where(np.isnan(levels[chewing]), level[chewing], levels[chewing])
        if np.isnan(levels[chewing]):
            low, high = PLAUSIBLE_RUMINATION_MIN
            like_a_cow = (rumination_min > low - ONE_COW_MIN) & (rumination_min < high + ONE_COW_MIN)
            rumination_min = np.where(like_a_cow, rumination_min.clip(low, high), rumination_min)
        if (unlikely := implausible(rumination_min)).any():
            for measure in (RUMINATING, DAY_RUMINATING):
                own[places[measure.name], unlikely] = np.nan

        changes = _listed(stored.changes, list(places)) if stored else self._group_changes(recent, own)
        own[~recent.ready[self._signal]] = np.nan
        shared = np.where(np.isnan(changes), 0, changes)
        departure = (own - shared[:, None]) / (1 + shared.clip(*self._scaling))[:, None]
        restlessness = places[RESTLESSNESS.name]
        np.copyto(departure[restlessness], own[restlessness], where=synchronized)
        norm = stored or Norm(
            _named(levels, self._signals),
            _named(changes, list(places)),
            _named(_medians(np.abs(departure)), list(places)),
        )
        return Comparison(places, recent, norm, own, departure, spread, rumination_min, days_to_due)

    def patchy(self, recent: Recent) -> Array:
        """(measures, animals)."""
        return recent.patchy[self._window, self._signal]

    def _group_changes(self, recent: Recent, own: Array) -> Array:
        """A gap makes a change look smaller, so animals with one count only if too few are without."""
        patchy = self.patchy(recent) & np.isfinite(own)
        if not patchy.any():
            return _medians(own)
        changes = _medians(np.where(patchy, np.nan, own))
        return np.where(np.isnan(changes), _medians(own), changes)


def _named(values: Array, names: Sequence[str]) -> dict[str, float]:
    return {name: value for name, value in zip(names, values.tolist(), strict=True) if not math.isnan(value)}


def _listed(values: dict[str, float], names: Sequence[str]) -> Array:
    return np.array([values.get(name, math.nan) for name in names], np.float32)


def _medians(values: Array) -> Array:
    """Of each row."""
    if values.shape[1] <= MIN_PEERS:
        return np.full(len(values), np.nan, np.float32)
    ordered, rows = np.sort(values), np.arange(len(values))  # NaN sorts last
    count = np.isfinite(ordered).sum(axis=1)
    middle = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    return np.where(count > MIN_PEERS, middle, np.nan)
