"""From wall clocks to UTC, across clock changes."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np

from herdgate_bridge.readings import Array
from herdgate_bridge.tables.cells import BadCell

# Abbreviations with one meaning. IST, BST and CST have several.
HOURS = {"z": 0, "utc": 0, "gmt": 0, "wet": 0, "west": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}
HOURS |= {"aest": 10, "aedt": 11, "nzst": 12, "nzdt": 13}
STEP_S = 900  # clocks change on a quarter hour


@lru_cache(256)
def zone_named(name: str) -> tzinfo | None:
    """The zone of an IANA or Windows name, an abbreviation or an offset."""
    word = name.strip(" ()[]").lower().replace("−", "-")
    if word in HOURS:
        return timezone(timedelta(hours=HOURS[word]))
    if match := re.fullmatch(r"(?:utc|gmt)? ?([+-]) ?([01]?\d):?([0-5]\d)?", word):
        return timezone(int(match[1] + "1") * timedelta(hours=int(match[2]), minutes=int(match[3] or 0)))
    if " " in word:
        from tzlocal.windows_tz import win_tz

        name = next((iana for windows, iana in win_tz.items() if windows.lower() == word), name)
    try:
        return ZoneInfo(name.strip(" ()[]"))
    except (KeyError, ValueError, OSError):
        return None


def offsets_s(zone: tzinfo, wall: Array) -> tuple[Array, Array]:
    """The zone's offset at each wall time, by the rule before a clock change and by the one after it.

    The first is the greater in the hour that comes twice, and the lesser in the hour that is skipped.
    """
    if (fixed := zone.utcoffset(None)) is not None:
        return (np.full(len(wall), fixed.total_seconds()),) * 2
    steps, which = np.unique(np.nan_to_num(wall) // STEP_S, return_inverse=True)
    both = np.array([_offsets_s(zone, step) for step in steps.tolist()]).reshape(-1, 2)
    return both[which, 0], both[which, 1]


@lru_cache(1 << 16)
def _offsets_s(zone: tzinfo, step: float) -> list[float]:
    wall = datetime(1970, 1, 1) + timedelta(seconds=step * STEP_S)
    return [(zone.utcoffset(wall.replace(fold=fold)) or timedelta()).total_seconds() for fold in (0, 1)]


def second_pass(who: Array, wall: Array, span_s: float) -> Array:
    """Of the rows in an hour that came twice, given in file order: which belong to its second coming.

    An animal's clock steps back once. In a file sorted by wall time, each time comes twice instead.
    `span_s`, from the file's first row to its last, shows whether it has the newest first.
    """
    later = np.zeros(len(wall), bool)
    night = wall // (30 * 86400)
    order = np.lexsort((night, who))
    edges = np.flatnonzero((np.diff(who[order]) != 0) | (np.diff(night[order]) != 0)) + 1
    for rows in np.split(order, edges):
        rows = rows[::-1] if span_s < -3600 else rows
        times = wall[rows]
        back = np.flatnonzero(np.diff(times) < 0) + 1
        _, first, which, count = np.unique(times, return_index=True, return_inverse=True, return_counts=True)
        if len(back) > 1:
            raise BadCell(
                int(rows[back[1]]),
                "this hour came twice as the clocks went back, and its rows are out of order; "
                "put them in the order they were recorded, or write times with their offset",
            )
        if len(back):
            later[rows[back[0] :]] = True
        elif (count == 2).all():
            later[rows] = np.arange(len(rows)) > first[which]
    return later
