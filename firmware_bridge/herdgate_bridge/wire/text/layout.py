"""What the cells of a link's lines mean, worked out from its header or mapping and its first lines."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from herdgate_bridge.columns.mapping import Mapping, Term
from herdgate_bridge.readings import ACCELEROMETER, COLUMNS, TOTALS
from herdgate_bridge.wire.text.cells import CLOCK, iso_time, number

UNIX_S = (9e8, 4e9)  # 1998 to 2096
VALUES = {name for own, extra in COLUMNS.values() for name in own + extra}
ZONE = re.compile(rb":\d\d(?:\.\d+)?(?:Z|[-+]\d\d(?::?\d\d)?)$")
MAX_INTERVAL_S = 86400
ENOUGH_LINES = 8  # to judge a counter by

Column = Sequence[bytes]  # its cells in the first lines


class UndecidedError(Exception):
    """More lines are needed to tell."""


@dataclass
class LineLayout:
    separator: bytes
    count: int
    values: dict[str, list[Term]] = field(default_factory=dict)
    animal: int | None = None
    time: int | None = None
    date: int | None = None
    date_order: str | None = None
    spelling: Literal["unix", "iso", "local", "clock", "counter", None] = None  # of the time
    tick_s: float = 1
    interval_s: float | None = None  # of totals


def split(line: bytes) -> tuple[bytes, list[bytes]]:
    """A line's separator and cells. A last separator adds no cell, unless the one before is empty too."""
    line = line.replace(b",\t", b",")
    separator = next((each for each in (b";", b"\t", b",") if each in line), b" ")
    cells = line.split() if separator == b" " else [cell.strip() for cell in line.split(separator)]
    return separator, cells[:-1] if len(cells) > 1 and cells[-2] and not cells[-1] else cells


def has_readings(names: Sequence[str]) -> bool:
    return {*ACCELEROMETER} <= {*names} or {"lat", "lon"} <= {*names} or bool({*TOTALS} & {*names})


def lay_out(
    separator: bytes, header: Sequence[str], columns: Sequence[Column], mapping: Mapping
) -> LineLayout:
    terms = mapping.resolve(header)
    layout = LineLayout(separator, len(columns), {name: terms[name] for name in terms if name in VALUES})
    layout.animal, layout.time, layout.date = (
        terms[name][0].index if name in terms else None for name in ("animal", "time", "date")
    )
    layout.date_order = mapping.date_order
    if layout.time is None:
        used = {term.index for each in layout.values.values() for term in each} | {layout.animal}
        dated = (index for index, cells in enumerate(columns) if index not in used and is_dated(cells))
        layout.time = next(dated, None)
    animals = columns[layout.animal] if layout.animal is not None else None
    if layout.time is not None:
        tick_s = terms["time"][0].scale if "time" in terms else math.nan
        _spell(layout, columns[layout.time], animals, tick_s)
    if {*TOTALS} & {*terms} and "interval_s" not in terms:
        layout.interval_s = mapping.interval_s or _spacing_s(layout, columns, animals)
    return layout


def mostly(tests: Sequence[bool]) -> bool:
    """A few of the first lines may be garbled."""
    return sum(tests) > 0.7 * len(tests)


def unix_tick_s(cells: Column) -> float | None:
    values = [number(cell) for cell in cells]
    fitting = (
        tick for tick in (1, 1e-3, 1e-6) if mostly([UNIX_S[0] < each * tick < UNIX_S[1] for each in values])
    )
    return next(fitting, None)


def is_dated(cells: Column) -> bool:
    return bool(unix_tick_s(cells)) or mostly([iso_time(cell) > 0 for cell in cells])


def steps(values: Sequence[float], animals: Column | None) -> list[float]:
    """From each line to the same animal's next."""
    last: dict[bytes, float] = {}
    found = []
    for animal, value in zip(animals or [b""] * len(values), values, strict=True):
        if math.isfinite(value):
            found += [value - last[animal]] if animal in last else []
            last[animal] = value
    return found


def _spell(layout: LineLayout, cells: Column, animals: Column | None, tick_s: float) -> None:
    if mostly([iso_time(cell) >= 0 for cell in cells]):
        layout.spelling = "iso" if mostly([bool(ZONE.search(cell)) for cell in cells]) else "local"
    elif mostly([bool(CLOCK.fullmatch(cell)) for cell in cells]):
        layout.spelling = "clock"
    elif (unix := unix_tick_s(cells)) and not (tick_s < unix):
        layout.spelling, layout.tick_s = "unix", unix
    elif len(found := steps([number(cell) for cell in cells], animals)) >= ENOUGH_LINES - 2:
        # From 0.5 to 200 Hz, the steps of seconds, milliseconds and microseconds do not overlap.
        step = float(np.median(found))
        by_step = 1 if step < 4 else 1e-3 if step < 4000 else 1e-6
        counts_lines = step == 1 and math.isnan(tick_s) and not any(b"." in cell for cell in cells)
        if step > 0 and not counts_lines:
            layout.spelling, layout.tick_s = "counter", by_step if math.isnan(tick_s) else tick_s
    elif len(cells) < ENOUGH_LINES or any(math.isfinite(number(cell)) for cell in cells):
        raise UndecidedError


def _spacing_s(layout: LineLayout, columns: Sequence[Column], animals: Column | None) -> float:
    cells = columns[layout.time] if layout.time is not None else []
    read = iso_time if layout.spelling in ("iso", "local") else number
    found = steps([read(cell) * layout.tick_s for cell in cells], animals) if cells else []
    if not (rising := [step for step in found if 30 <= step <= MAX_INTERVAL_S]):
        raise UndecidedError
    return 60 * round(min(rising) / 60) or 60
