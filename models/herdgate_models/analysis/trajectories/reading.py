"""Positions to trials on a plane: x and y as they are, and degrees as meters east and north."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import date, timedelta
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
import shapely

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.geo import east_north, to_space
from herdgate.playback import Playback
from herdgate_bridge.columns.dates import EPOCH
from herdgate_bridge.columns.mapping import find
from herdgate_bridge.columns.zones import local_time
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array, Rows, is_position
from herdgate_bridge.tables.layout import TableLayout
from herdgate_bridge.tables.sheet import Sheet, read_sheet
from herdgate_models.analysis.trajectories.speeds import was_carried, wild_fixes
from herdgate_models.analysis.trajectories.trials import Arena, Trial
from herdgate_models.data.observations import (
    Observations,
    SourceFile,
    holds_messages,
    joined,
    read_observations,
    within_dates,
)

ALIASES = {
    "x": ["pos_x", "x_pos", "position_x", "center_x", "x_center", "x_m", "x_px", "x_cm", "easting"],
    "y": ["pos_y", "y_pos", "position_y", "center_y", "y_center", "y_m", "y_px", "y_cm", "northing"],
    "trial": ["trial_id", "session", "test", "video"],
    "frame": ["frame_number", "frame_id"],
}
MIN_FIXES = 3
MAX_DATES_TOLD = 8
PADDOCK_RADIUS_M = 30
ARENA_RADIUS = 0.15  # of the arena's shorter side

Projection = Callable[[Array], Array]  # (n, 2) as the files have them, with longitude first


def read_arena(
    paths: Sequence[Path],
    playback: Playback | None = None,
    *,
    target: tuple[float, float] | None = None,
    area: Path | None = None,
    radius: float | None = None,
    by: str | None = None,
    first: date | None = None,
    last: date | None = None,
) -> Arena:
    """`target` is (x, y) or (latitude, longitude); `area` is GeoJSON; `by` is "trial" or "day"."""
    playback = playback or Playback()
    rows = _positions(paths, playback)
    on_earth = "x" not in rows.columns
    rows = rows.take(
        is_position(rows["lat"], rows["lon"]) if on_earth else np.isfinite(rows["x"] + rows["y"] + rows.time)
    )
    rows.columns["day"] = local_time(rows.time, playback.timezone) // DAY_S
    rows = rows.take(within_dates(rows["day"], first, last))
    if not len(rows):
        raise InputError(
            f"{paths[0]}: no positions found; it needs lat and lon, or x and y, on the dates asked for"
        )
    places = np.column_stack([rows["lon"], rows["lat"]] if on_earth else [rows["x"], rows["y"]])
    project = _to_meters(places[len(places) // 2]) if on_earth else np.asarray
    rows.columns["point"] = project(places)
    notes: list[str] = []
    trials = _trials(rows, by, on_earth, notes)
    if not trials:
        raise InputError(
            f"{paths[0]}: no trial has {MIN_FIXES} positions at different times; check its time column"
        )

    low, high = np.quantile(rows["point"], [0.005, 0.995], axis=0)
    if radius is None and area:
        radius = 0
    elif radius is None:
        radius = PADDOCK_RADIUS_M if on_earth else float(f"{ARENA_RADIUS * (high - low).min():.2g}")
    if area:
        shape = shapely.transform(_read_area(area), project)
    elif target:
        if on_earth and not is_position(*target):
            raise InputError(
                f"--target {target[0]:g},{target[1]:g} is not a place; give the latitude, then the longitude"
            )
        shape = shapely.Point(project(np.array([target[::-1] if on_earth else target]))[0])
    elif on_earth:
        shape = shapely.Point(_most_visited(trials, radius or PADDOCK_RADIUS_M))
        lon, lat = places[np.hypot(*(rows["point"] - shape.coords[0]).T).argmin()]
        notes.append(
            f"No --target was given, so it is the spot visited in most trials, near {lat:.5f},{lon:.5f}."
        )
    else:
        shape = shapely.Point((low + high) / 2)
        notes.append(
            f"No --target was given, so it is the middle of all positions, {shape.x:.4g},{shape.y:.4g}."
        )
    return Arena(trials, shape, radius, "m" if on_earth else "units", notes)


def _positions(paths: Sequence[Path], playback: Playback) -> Observations:
    """Tables with x and y, or with trials, are read whole; anything else is a recording of fixes."""
    if not _is_of_trials(paths[0], playback):
        return read_observations(paths, playback, "position")
    options = {name: getattr(playback, name) for name in ("mapping", "timezone", "date_order", "encoding")}
    parts = [
        _from_sheet(read_sheet(path, aliases=ALIASES, **options), path, playback, len(paths) == 1)
        for path in paths
    ]
    if len({tuple(rows.columns) for rows, _, _ in parts}) > 1:
        raise InputError(f"{paths[0]}: some files have degrees and some have x and y; analyze them apart")
    return joined(parts)


def _is_of_trials(path: Path, playback: Playback) -> bool:
    if not playback.is_table(path) or holds_messages(path):
        return False
    layout = TableLayout(path, playback.mapping, None, None, expected=[*ALIASES, *chain(*ALIASES.values())])
    has = {
        name: any(find(layout.header, each) is not None for each in [name, *ALIASES[name]])
        for name in ALIASES
    }
    # A sensor's X and Y may be counts of activity.
    return has["trial"] or (has["x"] and layout.terms().keys().isdisjoint(["lat", "activity"]))


def _from_sheet(
    sheet: Sheet, path: Path, playback: Playback, alone: bool
) -> tuple[Rows, list[str], SourceFile]:
    axes = ("lat", "lon") if "lat" in sheet else ("x", "y")
    sheet.require(*axes)
    if "time" in sheet or "frame" not in sheet:
        sheet.require("time")
        time = sheet.numbers("time") if sheet.is_numeric("time") else sheet.times("time")
    elif playback.rate_hz:
        time = sheet.numbers("frame") / playback.rate_hz
    else:
        raise InputError(f"{path}: it has frames but no time; give the frames per second with --rate")
    named = sheet.labels("trial") if "trial" in sheet else [""] * len(sheet)
    # With no animal named, a file is an animal's, or if it is the only file, each trial is.
    if "animal" in sheet:
        owners = sheet.text("animal")
    elif alone and not playback.animal:
        owners = [name or path.stem for name in named]
    else:
        owners = [playback.animal or path.stem] * len(sheet)
    if "" in owners:
        raise sheet.error(owners.index(""), "the animal is missing; fill it in, or delete the row")
    animals, who = np.unique(owners, return_inverse=True)
    columns = {axis: sheet.numbers(axis) for axis in axes} | {"trial": np.array(named)}
    if len(timeless := np.flatnonzero(np.isnan(time) & np.isfinite(columns[axes[0]]))):
        raise sheet.error(timeless[0], "the position has no time; fill it in, or delete the row")
    return Rows(who, time, columns), animals.tolist(), SourceFile(path, "")


def _to_meters(origin: Array) -> Projection:
    """Onto the plane that touches the Earth at the origin."""
    center = to_space(origin[1], origin[0])
    return lambda places: np.column_stack(east_north(to_space(places[:, 1], places[:, 0]), center))


def _trials(rows: Observations, by: str | None, on_earth: bool, notes: list[str]) -> list[Trial]:
    named = rows["trial"] if "trial" in rows.columns else np.full(len(rows), "")
    if by is None:  # by day, if the usual animal is followed for longer than one
        earliest, latest = np.full(len(rows.animals), np.inf), np.full(len(rows.animals), -np.inf)
        np.minimum.at(earliest, rows.who, rows.time)
        np.maximum.at(latest, rows.who, rows.time)
        followed_s = np.median((latest - earliest)[np.isfinite(latest)])
        by = "day" if not any(named) and followed_s > DAY_S else "trial"
    names, trial = np.unique(rows["day"] if by == "day" else named, return_inverse=True)
    labels = [str(EPOCH + timedelta(name)) if by == "day" else name for name in names.tolist()]
    order = np.lexsort((rows.time, trial, rows.who))
    order = order[grouped.starts(rows.who[order], trial[order], rows.time[order])]
    groups = np.split(order, grouped.starts(rows.who[order], trial[order])[1:])
    if on_earth:
        groups = [group[~wild_fixes(rows.time[group], rows["point"][group])] for group in groups]
    trials = [
        Trial(rows.animals[rows.who[each[0]]], labels[trial[each[0]]], rows.time[each], rows["point"][each])
        for each in groups
    ]
    enough = [
        each for each in trials if len(each.time) >= MIN_FIXES and (by != "day" or _covers_half_a_day(each))
    ]
    if len(enough) < len(trials):
        why = "that cover under half of the day" if by == "day" else f"with under {MIN_FIXES} positions"
        notes.append(f"Left out {len(trials) - len(enough)} of {len(trials)} trials {why}.")
    return _on_foot(enough, notes) if on_earth and by == "day" else enough


def _on_foot(days: list[Trial], notes: list[str]) -> list[Trial]:
    """The days less those with a ride in them, whose kilometers would outweigh all else."""
    carried = [was_carried(each.time, each.points) for each in days]
    if all(carried):
        return days  # then these are no cattle
    if dates := Counter(each.name for each in compress(days, carried)):
        listed = ", ".join(f"{day} ({count})" for day, count in sorted(dates.most_common(MAX_DATES_TOLD)))
        notes.append(
            f"Set aside {dates.total()} of {len(days)} days on which she moved faster than a cow can, "
            f"as on a truck or by bad fixes: {listed}{' and others' if len(dates) > MAX_DATES_TOLD else ''}."
        )
    return [each for each, rode in zip(days, carried, strict=True) if not rode]


def _covers_half_a_day(trial: Trial) -> bool:
    steps_s = np.diff(trial.time)
    return bool(steps_s.clip(max=max(HOUR_S, 1.5 * np.median(steps_s))).sum() >= DAY_S / 2)


def _most_visited(trials: list[Trial], cell_m: float) -> Array:
    """The median position in the grid cell that the most trials enter."""

    def cells_of(points: Array) -> Array:
        """As complex numbers, which `np.unique` sorts far faster than it sorts rows."""
        east, north = (points // cell_m).T
        return east + 1j * north

    visits = [np.unique(cells_of(trial.points)) for trial in trials]
    cells, counts = np.unique(np.concatenate(visits), return_counts=True)
    points = np.concatenate([trial.points for trial in trials])
    return np.median(points[cells_of(points) == cells[counts.argmax()]], axis=0)


def _read_area(path: Path) -> Any:
    try:
        shape = shapely.from_geojson(path.read_text("utf-8-sig"))
    except (shapely.errors.GEOSException, ValueError) as error:
        raise InputError(
            f"{path}: not GeoJSON ({error}); draw the area in a map tool and save it so"
        ) from None
    if shape.is_empty:
        raise InputError(f"{path}: it has no shape in it; draw the area of interest")
    return shape
