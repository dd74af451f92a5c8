"""What the rules look at: how far an animal is from her usual, and how far her group is from its own."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from herdgate.core.alerts.baselines import DAY_H, WINDOWS_H, Recent
from herdgate.core.totals.hours import SIGNALS
from herdgate_bridge.readings import Array

MIN_PEERS = 5
PLAUSIBLE_RUMINATION_MIN = (250, 650)


class Measure(NamedTuple):
    signal: str
    window_h: int
    # A "ratio" is a share of her usual for those hours. An "excess" is a share of her usual for the whole
    # day, so that getting up at night is no great rise. A "difference" is in the signal's unit.
    form: Literal["ratio", "excess", "difference"]
    first_spread: float  # the mean size of a healthy cow's departures, until her own is known
    least_usual: float = 0  # an hour; with less, a share of it means nothing


MEASURES = {
    "restlessness": Measure("activity", 15, "excess", 0.14),
    "activity": Measure("activity", DAY_H, "ratio", 0.11),
    "stillness": Measure("activity", 8, "excess", 0.2),
    "rumination": Measure("ruminating_min", 15, "ratio", 0.11, least_usual=5),
    "eating": Measure("grazing_min", DAY_H, "ratio", 0.13, least_usual=3),
    "lying": Measure("lying_min", 8, "difference", 6),
    "bouts": Measure("lying_bouts", 15, "excess", 0.25, least_usual=0.05),
    "temperature": Measure("temperature", 8, "difference", 0.2),
}
FIRST_SPREADS = np.array([measure.first_spread for measure in MEASURES.values()])
INDEX = {name: index for index, name in enumerate(MEASURES)}
_SIGNAL = np.array([SIGNALS.index(measure.signal) for measure in MEASURES.values()])
_WINDOW = np.array([WINDOWS_H.index(measure.window_h) for measure in MEASURES.values()])
_MIN_USUAL = np.array([[measure.least_usual] for measure in MEASURES.values()], np.float32)
_FORM = np.array([measure.form for measure in MEASURES.values()])
_EXCESSES, _DIFFERENCES = (np.flatnonzero(form == _FORM) for form in ("excess", "difference"))
_FORMS = {"ratio": (-0.3, np.inf), "excess": (0, np.inf), "difference": (0, 0)}
_SCALING = np.array([_FORMS[form] for form in _FORM], np.float32).T


class Norm(NamedTuple):
    """A group's medians in one hour. NaN where fewer than five peers had a value."""

    levels: list[float]  # the usual hourly mean of each signal
    changes: list[float]  # of each measure
    scatters: list[float]  # the size of the animals' departures from those


@dataclass
class Comparison:
    """Some animals of one group in one hour. Arrays are (measures, animals), NaN while she is learned."""

    recent: Recent
    norm: Norm
    own: Array  # her change from her usual
    departure: Array  # and that, less her group's change
    spread: Array
    rumination_min: Array  # a day: her group's usual, or without a group her own

    def of(self, name: str) -> tuple[Array, Array, Array]:
        """One measure's own change, departure and spread."""
        index = INDEX[name]
        return self.own[index], self.departure[index], self.spread[index]

    def group_change(self, name: str) -> float:
        return self.norm.changes[INDEX[name]]


def compare(recent: Recent, spread: Array, stored: Norm | None, synchronized: Array) -> Comparison:
    """Against the `stored` norm if the hour has been judged before, and otherwise against one another."""
    level = recent.usual[-1]
    levels = np.array(stored.levels, np.float32) if stored else _medians(level)
    scale = np.fmax(level, levels[:, None])  # a quiet cow's small rise is not a large one
    seen, usual = recent.seen[_WINDOW, _SIGNAL], recent.usual[_WINDOW, _SIGNAL]
    base = usual.copy()
    base[_EXCESSES], base[_DIFFERENCES] = scale[_SIGNAL[_EXCESSES]], 1
    own = (seen - usual) / np.where(base > _MIN_USUAL, base, np.nan)
    ruminating = SIGNALS.index("ruminating_min")
    rumination_min = DAY_H * np.where(np.isnan(levels[ruminating]), level[ruminating], levels[ruminating])
    own[INDEX["rumination"]][implausible(rumination_min)] = np.nan

    changes = np.array(stored.changes, np.float32) if stored else _medians(own)
    own[~recent.ready[_SIGNAL]] = np.nan
    shared = np.where(np.isnan(changes), 0, changes)
    # When a whole group does twice as much, its members also differ by twice as much.
    departure = (own - shared[:, None]) / (1 + shared.clip(*_SCALING))[:, None]
    np.copyto(departure[INDEX["restlessness"]], own[INDEX["restlessness"]], where=synchronized)
    norm = stored or Norm(levels.tolist(), changes.tolist(), _medians(np.abs(departure)).tolist())
    return Comparison(recent, norm, own, departure, spread, rumination_min)


def implausible(rumination_min: Array) -> Array:
    return (rumination_min < PLAUSIBLE_RUMINATION_MIN[0]) | (rumination_min > PLAUSIBLE_RUMINATION_MIN[1])


def _medians(values: Array) -> Array:
    """Of each row."""
    if values.shape[1] <= MIN_PEERS:
        return np.full(len(values), np.nan, np.float32)
    ordered, rows = np.sort(values), np.arange(len(values))  # NaN sorts last
    count = np.isfinite(ordered).sum(axis=1)
    middle = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    return np.where(count > MIN_PEERS, middle, np.nan)
