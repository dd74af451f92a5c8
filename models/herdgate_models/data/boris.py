"""The aggregated and tabular event exports of BORIS, whose times count from the observation's date."""

from collections.abc import Iterator

import numpy as np

from herdgate.core.behavior.manifest import Target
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
    "event": ["behavior type"],
}
EPOCH_S = 1e9  # a live observation may be timed in Unix seconds instead
POSTURES = ("standing", "lying")


def is_export(sheet: Sheet) -> bool:
    return "began" in sheet and "event" in sheet


def notes(sheet: Sheet, who: Array) -> Iterator[tuple[Target, Array, Array, Array]]:
    """For each label group: every row's start, end and label."""
    label = np.array(sheet.labels("behavior"), object)
    event = np.array(sheet.labels("event"), str)
    aggregated = "start" in sheet
    start = sheet.numbers("start" if aggregated else "time")
    end = sheet.numbers("end") if aggregated else _stops(sheet, who, label, event, start)
    origin = np.where(start > EPOCH_S, 0, sheet.times("began"))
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


def _stops(sheet: Sheet, who: Array, label: Array, event: Array, time: Array) -> Array:
    """The time of the STOP that goes with each START."""
    end, open_rows = time.copy(), {}
    for row, state in enumerate(zip(sheet.text("began"), who, label, strict=True)):
        if event[row] == "start":
            open_rows[state] = row
        elif event[row] == "stop" and state in open_rows:
            end[open_rows.pop(state)] = time[row]
    if open_rows:
        raise sheet.error(min(open_rows.values()), "this START has no STOP; fix the unpaired events in BORIS")
    return end
