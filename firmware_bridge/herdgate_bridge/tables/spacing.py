"""How long the intervals of a table's totals are."""

from collections import defaultdict

import numpy as np

from herdgate_bridge.columns.spacing import steps, usual_step_s
from herdgate_bridge.readings import TOTALS, Array
from herdgate_bridge.tables.cells import BadCell
from herdgate_bridge.tables.external_sort import Columns

MIN_STEPS = 10  # for an animal to have a spacing of her own, rather than the herd's
LASTING_STEPS = 10  # this many alike in a row are a new spacing, not lost rows
CHANGED = 0.2  # of her spacing, by which a new one differs


class Spacing:
    """The usual step between rows for each sensor and animal. It follows a change that lasts."""

    def __init__(self, animals: int, stated_s: float | None) -> None:
        self._stated = bool(stated_s)
        self._known_s: dict[int, Array] = defaultdict(lambda: np.full(animals, stated_s or np.nan))

    def intervals_s(self, columns: Columns) -> Array:
        """Each row's `interval_s`: its own, or else the spacing. NaN where neither tells."""
        who, time, counted = columns["animal"], columns["time"], _has_totals(columns)
        interval_s = np.array(columns.get("interval_s", np.full(len(who), np.nan)))
        sensors = columns.get("sensor", np.zeros(len(who), np.int32))
        for sensor in np.flatnonzero(np.bincount(sensors)).tolist():
            known_s, own = self._known_s[sensor], sensors == sensor
            unstated = own & ~(interval_s > 0)
            fresh = np.isnan(known_s)
            if len(new := np.unique(who[unstated & counted & np.isnan(known_s[who])])):
                whose, steps_s = steps(who[own & counted], time[own & counted])
                herd_s = usual_step_s(steps_s) if len(steps_s) else np.fmin.reduce(known_s)
                for animal, first, last in zip(new, *np.searchsorted(whose, [new, new + 1]), strict=True):
                    known_s[animal] = (
                        usual_step_s(steps_s[first:last]) if last - first >= MIN_STEPS else herd_s
                    )
            interval_s[unstated] = known_s[who[unstated]]
            if not self._stated and len(rows := np.flatnonzero(unstated & counted)):
                narrow = who[rows].astype(np.min_scalar_type(len(known_s)))  # 16 bits get a radix sort
                in_order = (time[1:] >= time[:-1]).all()
                rows = rows[narrow.argsort(kind="stable") if in_order else np.lexsort((time[rows], narrow))]
                interval_s[rows] = _followed_s(who[rows], time[rows], known_s, fresh)
        return interval_s


def _followed_s(who: Array, time: Array, known_s: Array, fresh: Array) -> Array:
    """For rows sorted by animal and time: the step of her latest lasting run, which `known_s` keeps."""
    interval_s = known_s[who]
    steps_s = np.diff(time)
    (at,) = np.nonzero((who[1:] == who[:-1]) & (steps_s > 0))
    whose, steps_s = who[at], steps_s[at]
    breaks = (whose[1:] != whose[:-1]) | (abs(np.diff(steps_s)) > 0.1 * steps_s[1:])
    edges = np.r_[0, np.flatnonzero(breaks) + 1, len(at)]
    runs = np.flatnonzero(np.diff(edges) >= LASTING_STEPS)
    animals = whose[edges[runs]]
    differing = animals[abs(steps_s[edges[runs]] - known_s[animals]) > CHANGED * known_s[animals]]
    for run in runs[np.isin(animals, differing)]:
        first, last = edges[run : run + 2]
        animal = whose[first]
        changed = abs(steps_s[first] - known_s[animal]) > CHANGED * known_s[animal]
        if changed and np.isfinite(step_s := usual_step_s(steps_s[first:last])):
            start, stop = np.searchsorted(who, [animal, animal + 1])
            interval_s[start if fresh[animal] else at[first] : stop] = known_s[animal] = step_s
        fresh[animal] = False
    return interval_s


def refuse_many_negatives(columns: Columns) -> None:
    """A stray negative total, such as -999, is passed on. A column of many is on some other scale."""
    for name in (name for name in TOTALS if name in columns):
        values = columns[name]
        if (negative := values < 0).any() and negative.sum() > max(2, np.isfinite(values).sum() / 4):
            cure = (
                f"if it is a signed index, set zero.{name} in a mapping to its lowest possible value; "
                "if those cells mean no reading, empty them"
            )
            raise BadCell(
                negative, f"the column {name} is often negative, here {values[negative][0]:g}; {cure}"
            )


def check_intervals(columns: Columns) -> None:
    interval_s = columns["interval_s"]
    if np.isnan(interval_s).any() and (unknown := _has_totals(columns) & np.isnan(interval_s)).any():
        raise BadCell(unknown, "the rows' spacing does not show their interval; add a column interval_s")
    most_min = 1.5 * interval_s / 60
    for name in (name for name in TOTALS if name.endswith("_min") and name in columns):
        if np.count_nonzero(over := columns[name] > most_min) > 0.1 * len(over):
            found = f"{name} is {columns[name][over][0]:g} out of {interval_s[over][0] / 60:g} minutes"
            raise BadCell(over, f'{found}; in a mapping, set units.minutes (such as "s") or interval_s')


def _has_totals(columns: Columns) -> Array:
    return np.any([np.isfinite(columns[name]) for name in TOTALS if name in columns], axis=0)
