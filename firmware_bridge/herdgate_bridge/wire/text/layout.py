"""What the cells of a link's lines mean, worked out from its header or mapping and its first lines."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from herdgate_bridge.columns.fix_marks import fix_marks
from herdgate_bridge.columns.hemispheres import SIDES
from herdgate_bridge.columns.mapping import Mapping, Term
from herdgate_bridge.columns.names import heading
from herdgate_bridge.columns.spacing import MAX_INTERVAL_S, usual_step_s
from herdgate_bridge.columns.times import DAY_S, RECENT_UNIX_S, UNIX_S, UNIX_TICKS_PER_S, unix_ticks_per_s
from herdgate_bridge.readings import ACCELEROMETER, TOTALS, VALUE_COLUMNS
from herdgate_bridge.summary import Summary
from herdgate_bridge.wire.text.cells import CLOCK, iso_time, midnight, number, stamp, written_time

FAR_FROM_ARRIVAL_S = 30 * DAY_S
ENOUGH_LINES = 8  # to judge a counter by

Column = Sequence[bytes]  # its cells in the first lines


class UndecidedError(Exception):
    """More lines are needed to tell."""


@dataclass
class LineLayout:
    """What the cells of a link's lines are. The ints are indexes of cells."""

    separator: bytes
    count: int  # of cells
    values: dict[str, list[Term]] = field(default_factory=dict)
    header: Sequence[str] = ()  # as it was sent, or would have been
    mapping: Mapping = field(default_factory=Mapping)
    is_inferred: bool = False  # the header, from the cells
    marks: dict[int, frozenset[str]] = field(default_factory=dict)  # the cells that mark a position as bad
    sides: dict[str, list[Term]] = field(default_factory=dict)  # the cells that give a hemisphere
    animal: int | None = None
    names: Literal["collars", "either"] = "either"
    time: int | None = None
    date: int | None = None
    date_order: str | None = None
    spelling: Literal["unix", "counter", "iso", "clock", "other", None] = None  # of the time
    ticks_per_s: float = 1  # of Unix time or a counter
    has_offset: bool = False  # each time says how far it is from UTC
    zone: str = ""  # as the header names it
    interval_s: float | None = None  # of totals

    def describe(self, summary: Summary) -> None:
        others = {"animal": self.animal, "time": self.time, "date": self.date}
        terms = {name: [Term(index)] for name, index in others.items() if index is not None}
        summary.note_columns(self.header, terms | self.values | self.sides, self.mapping, self.marks)
        if not self.is_inferred:
            return
        cure = "the lines have no header, so give one, or `order` in a mapping"
        if unread := [str(nth) for nth, name in enumerate(self.header, 1) if not name]:
            summary.remarks.append(f"cells not read: {', '.join(unread)} ({cure})")
        if "lat" in self.values:
            summary.remarks.append(f"the last two cells are taken for a position (if they are not: {cure})")


def split(line: bytes) -> tuple[bytes, list[bytes]]:
    """A line's separator and cells. A last separator adds no cell, unless the one before is empty too."""
    line = line.replace(b",\t", b",")
    separator = next((each for each in (b";", b"\t", b",") if each in line), b" ")
    cells = line.split() if separator == b" " else [cell.strip() for cell in line.split(separator)]
    return separator, cells[:-1] if len(cells) > 1 and cells[-2] and not cells[-1] else cells


def has_readings(names: Sequence[str]) -> bool:
    return {*ACCELEROMETER} <= {*names} or {"lat", "lon"} <= {*names} or bool({*TOTALS} & {*names})


def lay_out(
    separator: bytes, header: Sequence[str], columns: Sequence[Column], mapping: Mapping, arrival: float
) -> LineLayout:
    terms = mapping.resolve(header)
    if "ax" in terms and "interval_s" not in terms:  # beside raw samples, "lying" is a flag
        terms = {name: own for name, own in terms.items() if name not in TOTALS or name in mapping.columns}
    if "time" not in terms and "start" in terms:
        terms["time"] = terms["start"]
    values = {name: terms[name] for name in terms if name in VALUE_COLUMNS}
    layout = LineLayout(separator, len(columns), values, header, mapping)
    if "lat" in terms and "lon" in terms:
        layout.marks = fix_marks(header, mapping)
        layout.sides = {side: terms[side] for side, _ in SIDES.values() if side in terms}
    layout.animal, layout.time, layout.date = (
        terms[name][0].index if name in terms else None for name in ("animal", "time", "date")
    )
    layout.date_order = mapping.date_order
    zones = [heading(header[index]).zone for index in (layout.time, layout.date) if index is not None]
    layout.zone = next(filter(None, zones), "")
    if layout.time is None:
        used = {term.index for each in layout.values.values() for term in each} | {layout.animal}
        dated = (index for index, cells in enumerate(columns) if index not in used and is_dated(cells))
        layout.time = next(dated, None)
    animals = None
    if layout.animal is not None:
        animals, layout.names = columns[layout.animal], mapping.whose_names(header[layout.animal])
    if layout.time is not None:
        stated_tick_s = terms["time"][0].scale if "time" in terms else math.nan
        _find_spelling(layout, columns[layout.time], animals, stated_tick_s)
        if layout.spelling == "clock" and layout.date is not None:
            layout.has_offset = _has_offset(columns[layout.date])
        if layout.spelling == "unix" and math.isnan(stated_tick_s) and "ax" in terms:
            _check_for_long_uptime(layout, columns[layout.time], animals, arrival)
    if {*TOTALS} & {*terms} and "interval_s" not in terms:
        layout.interval_s = mapping.interval_s or _spacing_s(layout, columns, animals)
    return layout


def mostly(tests: Sequence[bool]) -> bool:
    """A few of the first lines may be garbled."""
    return sum(tests) > 0.7 * len(tests)


def is_dated(cells: Column) -> bool:
    return bool(_unix_ticks_per_s(cells)) or mostly([iso_time(cell) > 0 for cell in cells])


def steps(values: Sequence[float], animals: Column | None) -> list[float]:
    """From each line to the same animal's next."""
    last: dict[bytes, float] = {}
    found = []
    for animal, value in zip(animals or [b""] * len(values), values, strict=True):
        if math.isfinite(value):
            if animal in last:
                found.append(value - last[animal])
            last[animal] = value
    return found


def _unix_ticks_per_s(cells: Column) -> float | None:
    """A whole number may as well be `millis()` or `micros()`, so it must be a recent time to pass for one."""
    found = [unix_ticks_per_s(number(cell), RECENT_UNIX_S if cell.isdigit() else UNIX_S) for cell in cells]
    return next((per_s for per_s in UNIX_TICKS_PER_S if mostly([each == per_s for each in found])), None)


def _has_offset(cells: Column) -> bool:
    return mostly([each is not None and not math.isnan(each.offset) for each in map(stamp, cells)])


def _find_spelling(layout: LineLayout, cells: Column, animals: Column | None, stated_tick_s: float) -> None:
    stamps = [stamp(cell, layout.date_order) for cell in cells]
    layout.has_offset = _has_offset(cells)
    unix_per_s = _unix_ticks_per_s(cells)
    if mostly([iso_time(cell) >= 0 for cell in cells]):
        layout.spelling = "iso"
    elif mostly([bool(CLOCK.fullmatch(cell)) for cell in cells]):
        if len(cells) == 1 and layout.date is None:  # its date may have been torn off
            raise UndecidedError
        layout.spelling = "clock"
    elif mostly([each is not None for each in stamps]):
        if len(cells) == 1:  # it may be the end of a torn time in ISO 8601
            raise UndecidedError
        layout.spelling = "other"
    elif unix_per_s and not stated_tick_s < 1 / unix_per_s:
        if len(cells) == 1 and unix_per_s > 1 and not unix_ticks_per_s(number(cells[0]), RECENT_UNIX_S):
            raise UndecidedError  # it may be in seconds, with the digits of a torn line before it
        layout.spelling, layout.ticks_per_s = "unix", unix_per_s
    elif len(found := steps([number(cell) for cell in cells], animals)) >= ENOUGH_LINES - 2:
        step, is_stated = float(np.median(found)), not math.isnan(stated_tick_s)
        counts_lines = step == 1 and not is_stated and not any(b"." in cell for cell in cells)
        if step > 0 and not counts_lines:
            layout.spelling = "counter"
            layout.ticks_per_s = 1 / stated_tick_s if is_stated else _counter_ticks_per_s(step)
    elif len(cells) < ENOUGH_LINES or any(math.isfinite(number(cell)) for cell in cells):
        raise UndecidedError


def _check_for_long_uptime(layout: LineLayout, cells: Column, animals: Column | None, arrival: float) -> None:
    """`millis()` is as large as Unix time after 10 days, and `micros()` after 15 minutes.

    So whole numbers that are far from the present must also step as the seconds of samples would.
    """
    values = [number(cell) for cell in cells]
    is_far = mostly([abs(value / layout.ticks_per_s - arrival) > FAR_FROM_ARRIVAL_S for value in values])
    if layout.ticks_per_s != 1 or not is_far or not mostly([cell.isdigit() for cell in cells]):
        return
    found = steps(values, animals)
    if len(found) < ENOUGH_LINES - 2:
        raise UndecidedError
    if (ticks_per_s := _counter_ticks_per_s(float(np.median(found)))) != 1:
        layout.spelling, layout.ticks_per_s = "counter", ticks_per_s


def _counter_ticks_per_s(step: float) -> float:
    """From 0.5 to 200 Hz, the steps of seconds, milliseconds and microseconds do not overlap."""
    if step < 4:
        return 1
    return 1e3 if step < 4000 else 1e6


def _spacing_s(layout: LineLayout, columns: Sequence[Column], animals: Column | None) -> float:
    if layout.time is None:
        raise UndecidedError
    cells = columns[layout.time]
    if layout.spelling in ("unix", "counter"):
        times = [number(cell) / layout.ticks_per_s for cell in cells]
    elif layout.spelling == "iso":
        times = [iso_time(cell) for cell in cells]
    else:
        times = [written_time(cell, layout.date_order) for cell in cells]
        if layout.date is not None:
            days = [midnight(cell, layout.date_order) for cell in columns[layout.date]]
            times = [time + day if time <= DAY_S else time for time, day in zip(times, days, strict=True)]
    # A backlog may come newest first.
    steps_s = [abs(step) for step in steps(times, animals) if 1 <= abs(step) <= MAX_INTERVAL_S]
    if not steps_s:
        raise UndecidedError
    return usual_step_s(np.array(steps_s))
