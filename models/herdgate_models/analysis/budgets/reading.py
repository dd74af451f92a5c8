"""Interval totals to time budgets."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date
from pathlib import Path

import numpy as np

from herdgate.config import ActivitySettings
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.totals.gamma import LEVELS, GammaSums, levels
from herdgate.playback import Playback
from herdgate_bridge.columns.zones import local_time
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import BEHAVIORS, TOTALS, Array
from herdgate_models.analysis.budgets.states import read_state_minutes
from herdgate_models.analysis.budgets.tensor import TimeBudgets
from herdgate_models.analysis.trees import check_herd_size
from herdgate_models.data.observations import Observations, interval_lengths, read_observations, within_dates

ENOUGH_MIN = 2 * 1440  # an animal seen for less than this, and for under half as long as most, is left out
STATE_COLUMNS = ("behavior", "state", "posture")


def read_budgets(
    paths: Sequence[Path],
    playback: Playback | None = None,
    *,
    behaviors: Sequence[str] = (),
    first: date | None = None,
    last: date | None = None,
) -> TimeBudgets:
    """`behaviors` names columns in place of the standard ones; a single one is a column of states.

    Days are those of the playback's zone.
    """
    playback = playback or Playback()
    rows, of_states = _read(paths, playback, behaviors)
    rows = rows.take(within_dates(local_time(rows.time, playback.timezone) // DAY_S, first, last))
    if not len(rows):
        raise InputError(f"{paths[0]}: nothing was recorded on those dates; widen --from and --to")
    notes: list[str] = []
    if of_states:
        minutes = rows.columns
    else:
        minutes = _named(rows, behaviors, notes) if behaviors else _standard(rows, notes)
    rows.refuse_negative(minutes)
    known = np.isfinite(sum(minutes.values()))
    rows.columns = minutes
    rows = rows.take(known).in_order()

    observed_min = np.bincount(rows.who, sum(rows.columns.values()), len(rows.animals))
    usual_min = np.median(observed_min[observed_min > 0]) if observed_min.any() else np.inf
    kept = observed_min >= min(ENOUGH_MIN, usual_min / 2)
    if left_out := [name for name, keep in zip(rows.animals, kept, strict=True) if not keep]:
        notes.append(f"Left out for too little data: {', '.join(left_out)}.")
    check_herd_size(int(kept.sum()), paths[0])
    rows = rows.take(kept[rows.who])

    # Shorter intervals are summed to hours, so that a herd's result does not depend on how often it reports.
    hours, hour = np.unique(local_time(rows.time, playback.timezone) // HOUR_S, return_inverse=True)
    cell = (np.cumsum(kept) - 1)[rows.who] * len(hours) + hour
    sums = [
        np.bincount(cell, column, kept.sum() * len(hours)).astype(np.float32)
        for column in rows.columns.values()
    ]
    animals = [name for name, keep in zip(rows.animals, kept, strict=True) if keep]
    tensor = np.stack(sums, axis=-1).reshape(len(animals), len(hours), -1)
    return TimeBudgets(animals, list(minutes), tensor, hours // 24, notes)


def _read(paths: Sequence[Path], playback: Playback, behaviors: Sequence[str]) -> tuple[Observations, bool]:
    """The files' totals or, if they have a state in each row, the minutes of each state; and which it is."""
    if len(behaviors) == 1:
        return read_state_minutes(paths, playback, behaviors[0]), True
    try:
        rows = read_observations(paths, playback, "activity", behaviors)
    except InputError:
        if behaviors or not (states := _usual_states(paths, playback)):
            raise
        return states, True
    has_totals = behaviors or any(np.isfinite(rows[name]).any() for name in TOTALS)
    if not has_totals and (states := _usual_states(paths, playback)):
        return states, True
    rows.columns["interval_s"] = interval_lengths(rows)
    return rows, False


def _usual_states(paths: Sequence[Path], playback: Playback) -> Observations | None:
    """The minutes of each state, if the files are tables with a column of states under a usual name."""
    for column in STATE_COLUMNS:
        with suppress(InputError):
            return read_state_minutes(paths, playback, column)
    return None


def _observed_min(rows: Observations) -> Array:
    return rows["interval_s"] / 60 * np.where(np.isnan(rows["coverage"]), 1, rows["coverage"])


def _standard(rows: Observations, notes: list[str]) -> dict[str, Array]:
    """Minutes of the standard behaviors that the files mostly have."""
    known = {name: np.isfinite(rows[f"{name}_min"]).sum() for name in (*BEHAVIORS, "lying")}
    enough = max(*(known[name] / 2 for name in BEHAVIORS), len(rows) / 20)
    # Lying overlaps the behaviors, so it is a budget only where there is no other.
    names = [name for name in BEHAVIORS if known[name] > enough] or (["lying"] if known["lying"] else [])
    if not names:
        return _activity_levels(rows, notes)
    minutes = {name: rows[f"{name}_min"] for name in names}
    rest_min = _observed_min(rows) - sum(minutes.values())
    unfilled = (rest_min > _observed_min(rows) / 100).sum() > np.isfinite(rest_min).sum() / 4
    if len(names) == 1 or (unfilled and len(names) < len(BEHAVIORS)):
        notes.append(f"The time not spent {' or '.join(names)} counts as other; see --behaviors.")
        minutes["other"] = rest_min.clip(min=0)
    return minutes


def _named(rows: Observations, names: Sequence[str], notes: list[str]) -> dict[str, Array]:
    """Minutes in the columns that the user names.

    Their unit is not known, so a usual row is taken to fill its interval.
    """
    if len(set(names)) < 2:
        raise InputError("--behaviors: a time budget needs two columns or more, with commas between them")
    filled = sum(rows.get(name) for name in names) / _observed_min(rows)
    if not (filled > 0).any():
        raise InputError(
            f"{rows.sources[0].path}: no row has time in all of {', '.join(names)}; check the names"
        )
    per_minute = np.median(filled[filled > 0])
    if abs(per_minute - 1) > 0.1:
        notes.append(
            f"A usual row is taken to fill its interval, which makes {per_minute:.3g} units a minute."
        )
    return {name: rows.get(name) / per_minute for name in names}


def _activity_levels(rows: Observations, notes: list[str]) -> dict[str, Array]:
    """Minutes at each level of the activity index, for sensors that tell no behaviors."""
    rows.refuse_negative({"activity": rows["activity"]})
    index = np.full(len(rows), np.nan)
    # Each sensor and interval length is a scale, with a fit of its own.
    _, sensor_of_source = np.unique([source.sensor for source in rows.sources], return_inverse=True)
    _, length = np.unique(rows["interval_s"], return_inverse=True)
    scale = sensor_of_source[rows["source"]] * (length.max() + 1) + length
    for number in np.unique(scale):
        values = rows["activity"][scale == number]
        if fit := GammaSums.of(values).fit():
            index[scale == number] = fit.index(values)
    if np.isnan(index).all():
        raise InputError(
            f"{rows.sources[0].path}: no minutes of grazing, ruminating, resting or walking were found or "
            "could be classified; give totals, or name their columns, as in --behaviors eat,rest,active, "
            "or the one column that has a state in each row, as in --behaviors state"
        )
    notes.append(
        "The files have activity but no behaviors, so the budget is the time at each activity level."
    )
    usual = ActivitySettings()
    level = levels(index, usual.idle_below, usual.active_from)
    observed_min = np.where(np.isnan(index), np.nan, _observed_min(rows))
    elsewhere_min = np.where(np.isnan(observed_min), np.nan, 0)
    return {name: np.where(level == name, observed_min, elsewhere_min) for name in LEVELS[:3]}
