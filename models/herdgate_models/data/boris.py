"""The aggregated and tabular event exports of BORIS.

Up to version 7, a tabular export gives the observation's id and date in lines above the header.
"""

from collections.abc import Iterator

import numpy as np

from herdgate.core.behavior.manifest import Target
from herdgate.core.durations import HOUR_S
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.sheet import Sheet

NO_SUBJECT = "No focal subject"
ALIASES = {
    "animal": ["subject"],
    "sequence": ["observation id"],
    "start": ["start (s)"],
    "end": ["stop (s)"],
    "began": ["observation date"],
    "category": ["behavioral category"],
    "event": ["behavior type", "status"],
}
EPOCH_S = 1e9  # a live observation may be timed in Unix seconds instead
EVENTS = ("state", "point", "start", "stop")
POSTURES = ("standing", "lying")


def is_export(sheet: Sheet) -> bool:
    return "event" in sheet and bool("began" in sheet or _title(sheet, "observation date"))


def observation_id(sheet: Sheet) -> str:
    return _title(sheet, "observation id")


def notes(sheet: Sheet, who: Array) -> Iterator[tuple[Target, Array, Array, Array]]:
    """For each label group: every row's start, end and label."""
    label = np.array(sheet.labels("behavior"), object)
    event = np.array([each.removesuffix(" event") for each in sheet.labels("event")], str)
    if len(odd := np.flatnonzero(~np.isin(event, EVENTS) & (label != ""))):
        raise sheet.error(
            odd[0], f"this event's type is none of {', '.join(EVENTS).upper()}; export it again"
        )
    aggregated = "start" in sheet
    start = sheet.numbers("start" if aggregated else "time")
    if "began" in sheet:
        dated, column = sheet, "began"
    else:
        dated, column = sheet.filled("time", _title(sheet, "observation date")), "time"
    began = dated.times(column)
    end = sheet.numbers("end") if aggregated else _stops(sheet, began, who, label, event, start)
    origin = np.where(start > EPOCH_S, 0, _origins(sheet, began, dated.clock_times(column), start))
    start, end = origin + start, origin + end
    label[event == "stop"] = ""
    if (event != "point").any():  # beside states, a point event is an incident and not a behavior
        label[event == "point"] = ""

    posture = np.isin(label, POSTURES)
    others = np.flatnonzero(~posture & (label != ""))

    def overlaps_another_state(row: int) -> bool:
        overlap_s = np.minimum(end[others], end[row]) - np.maximum(start[others], start[row])
        return bool(((who[others] == who[row]) & (overlap_s > 1)).any())

    # Standing and lying are a group of their own only if they go on beside other states.
    if not any(map(overlaps_another_state, np.flatnonzero(posture).tolist())):
        posture[:] = False
    if "category" in sheet:
        posture |= np.array(["posture" in category for category in sheet.labels("category")], bool)
    yield "behavior", start, end, np.where(posture, "", label)
    yield "posture", start, end, np.where(posture, label, "")


def _title(sheet: Sheet, name: str) -> str:
    """What follows this name in a line above the header."""
    return next((line[len(name) :].strip() for line in sheet.titles if line.lower().startswith(name)), "")


def _origins(sheet: Sheet, began: Array, began_clock_s: Array, start: Array) -> Array:
    """What each row's seconds count from: the observation's date, or the midnight before it.

    BORIS can time a live observation by the clock, and its export does not say so. It shows in the first
    event, which then comes at about the observation's own time of day, and not near zero.
    """
    origin, is_live = began.copy(), np.ones(len(sheet), bool)
    if "observation type" in sheet:
        is_live = np.array(["live" in kind for kind in sheet.labels("observation type")], bool)
    elif "fps" in sheet:
        is_live = np.array([not cell.strip()[:1].isdigit() for cell in sheet.spellings("fps")], bool)
    counted = is_live & (start < EPOCH_S) & np.isfinite(began)
    for moment in np.unique(began[counted]).tolist():
        own = np.flatnonzero(counted & (began == moment))
        clock_s, first_s = np.nan_to_num(began_clock_s[own[0]]), start[own].min()
        if first_s > max(clock_s / 2, HOUR_S):
            origin[own] -= clock_s
        elif first_s >= clock_s > 0:
            raise sheet.error(
                own[0],
                "these seconds may count from the observation's date or from midnight; set that date's time "
                f"to 00:00 and, if they count from the date, give --clock-offset {clock_s:g}",
            )
    return origin


def _stops(sheet: Sheet, began: Array, who: Array, label: Array, event: Array, time: Array) -> Array:
    """The time of the STOP that goes with each START."""
    end, open_rows = time.copy(), {}
    for row, state in enumerate(zip(np.nan_to_num(began), who, label, strict=True)):
        if event[row] == "start":
            open_rows[state] = row
        elif event[row] == "stop" and state in open_rows:
            end[open_rows.pop(state)] = time[row]
    if open_rows:
        raise sheet.error(min(open_rows.values()), "this START has no STOP; fix the unpaired events in BORIS")
    return end
