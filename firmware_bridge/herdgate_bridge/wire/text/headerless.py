"""The header that lines without one would have had. docs/collars.md lists the layouts.

A column that could be two things is left out. If what is taken for the accelerometer is not one, it
does not read 1 g, and the pipeline gives no states.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from herdgate_bridge.columns.times import unix_ticks_per_s
from herdgate_bridge.readings import AXES
from herdgate_bridge.wire.text.cells import JUNK, number, stamp, written_time
from herdgate_bridge.wire.text.layout import ENOUGH_LINES, Column, UndecidedError, is_dated, mostly, steps

MAX_LINES = 2048  # a number that has not come again by then counts lines, not collars
DEGREES = re.compile(rb"-?\d{1,3}[.,]\d{4,}")
FIX_SCATTER_DEGREES = 0.0005  # about 50 m
RUNNING_DEGREES_PER_S = 0.00005
TEMPERATURE_SCATTER = 0.5


def infer_header(columns: Sequence[Column], one_animal: bool) -> list[str] | None:
    """For a time and an id (either, both or none), then 3, 6 or 9 axes, a temperature and a position."""
    names = [_plain_name(cells) for cells in columns]
    if any(names[2:]) or (len(names) > 1 and names[0] == names[1] != ""):
        return None
    if len(columns[0]) < (ENOUGH_LINES // 2 if "time" in names else 2 * ENOUGH_LINES):
        raise UndecidedError
    position = _has_position(columns, names)
    end = len(columns) - 2 if position else len(columns)
    lead = _lead(columns[:end], names)
    body = list(AXES[: (end - lead) // 3 * 3])
    if position and (end - lead) % 3 == 1 and not _is_surely_a_place(columns[-2:], end - lead):
        position, end = False, len(columns)  # a temperature and a place, or a sensor at rest
    elif (end - lead) % 3 == 1 and body and _only_the_last_is_a_temperature(columns[lead:end]):
        body.append("temperature")
    elif len(body) != end - lead:
        body = body[:3]
    if not body and not (position and lead == end):
        return None
    body += [""] * (end - lead - len(body))
    leading = _leading(names[:lead], columns[:lead], one_animal)
    if position:
        is_sensor = bool(body) and _outruns_a_cow(columns[-2:], dict(zip(leading, columns, strict=False)))
        body += ["", ""] if is_sensor else ["lat", "lon"]
    if one_animal and "animal" in leading and len(set(columns[leading.index("animal")])) == 1:
        leading[leading.index("animal")] = ""  # the link's own name for her is the better one
    if "animal" in leading and not _is_text(columns[leading.index("animal")]):
        leading[leading.index("animal")] = "collar"  # firmware knows its own number, and not the cow's
    return leading + body


def _lead(columns: Sequence[Column], names: list[str]) -> int:
    """How many cells come before the sensors'."""
    lead = max((index + 1 for index in (0, 1) if names[index]), default=0)
    while lead < min(len(columns), 2) and (len(columns) - lead) % 3 and _is_count(columns[lead]):
        lead += 1
    return lead


def _has_position(columns: Sequence[Column], names: list[str]) -> bool:
    """A still sensor can pass for degrees, so a position follows only whole sensors and their temperature."""
    before = columns[:-2]
    sensors, over = divmod(len(before) - _lead(before, names), 3)
    is_whole = over == 0 or (over == 1 and sensors > 0 and _is_temperature(before[-1]))
    return is_whole and sensors <= 3 and _is_position(columns[-2:])


def _is_surely_a_place(columns: Sequence[Column], cells_before: int) -> bool:
    """After a temperature, where the three cells could also be one more sensor."""
    if cells_before == 4:  # a gyroscope at rest is noisier than a position
        return _is_position(columns, within=0.005)
    return cells_before > len(AXES)


def _leading(names: list[str], columns: Sequence[Column], one_animal: bool) -> list[str]:
    """Tell the numbers at the start of a line apart: a collar's comes again, and a counter rises."""
    if all(names):
        return names
    if "time" in names or "animal" in names:
        return [name or ("time" if "animal" in names else "animal") for name in names]
    for index, cells in enumerate(columns):
        animals = columns[1 - index] if len(columns) == 2 else None
        found = steps([number(cell) for cell in cells], animals)
        step = _even_step(found) if len(found) >= ENOUGH_LINES else 0
        # Ear tags in order rise too, but unevenly or by little, and a herd's come round again.
        is_sure = step > 10 or animals or one_animal or len(cells) >= MAX_LINES / 2
        is_clock = step % 1 > 0 or (step >= 4 and is_sure)
        if is_clock and (animals or len(set(cells)) > 0.9 * len(cells)):
            return ["time" if each == index else "animal" for each in range(len(columns))]
    repeated = [len(set(cells)) <= len(cells) / 2 for cells in columns]
    if sum(repeated) == 1:
        return ["animal" if each else "" for each in repeated]
    if not one_animal and len(columns[0]) < MAX_LINES:
        raise UndecidedError
    return names


def _plain_name(cells: Column) -> str:
    """What a column is by its cells alone, or "" for numbers that could be anything."""
    if is_dated(cells) or mostly([stamp(cell) is not None for cell in cells]):
        return "time"
    return "animal" if _is_text(cells) else ""


def _is_text(cells: Column) -> bool:
    return mostly([number(cell) == JUNK for cell in cells])


def _is_count(cells: Column) -> bool:
    """Whole numbers, or seconds that rise evenly."""
    rising = _even_step(steps([number(cell) for cell in cells], None)) > 0
    return rising or mostly([cell.isdigit() for cell in cells])


def _even_step(found: list[float]) -> float:
    """The step by which a column rises, or 0 if it does not rise evenly."""
    usual = float(np.median(found)) if found else 0
    return usual if mostly([abs(step - usual) < usual / 4 for step in found]) else 0


def _is_temperature(cells: Column) -> bool:
    return mostly([5 < number(cell) < 60 for cell in cells])


def _only_the_last_is_a_temperature(columns: Sequence[Column]) -> bool:
    """Many chips give theirs between two sensors, and then the last cell is an axis."""
    if not _is_temperature(columns[-1]):
        return False
    # A magnetometer often reads 5 to 60 too, so in its place a rival must be the steadier of the two.
    limits = {3: TEMPERATURE_SCATTER, 6: min(TEMPERATURE_SCATTER, _scatter(columns[-1]))}
    return not any(
        _is_temperature(columns[at]) and _scatter(columns[at]) < limit
        for at, limit in limits.items()
        if at < len(columns) - 1
    )


def _scatter(cells: Column, animals: Column | None = None) -> float:
    """How much a number usually changes from line to line."""
    return _usual_size(steps([number(cell) for cell in cells], animals))


def _usual_size(changes: list[float]) -> float:
    return float(np.median(np.abs(changes))) if changes else 0


def _outruns_a_cow(columns: Sequence[Column], leading: dict[str, Column]) -> bool:
    """Whether degrees change faster than her place can, as the noise of a sensor at rest does."""
    animals = leading.get("animal")
    step_s = _usual_size(steps([*map(_seconds, leading["time"])], animals)) if "time" in leading else 0
    reach = FIX_SCATTER_DEGREES + RUNNING_DEGREES_PER_S * step_s
    return any(_scatter(cells, animals) > reach for cells in columns)


def _seconds(cell: bytes) -> float:
    """A counter has no unit yet, so it is taken for milliseconds."""
    if stamp(cell) is not None:
        return written_time(cell, "dmy")
    return number(cell) / (unix_ticks_per_s(number(cell)) or 1000)


def _is_position(columns: Sequence[Column], within: float = 0.2) -> bool:
    """Two columns of degrees that hardly move and are not in the Gulf of Guinea, or that are empty."""
    given = [
        pair for pair in zip(*columns, strict=True) if all(0 < abs(number(each)) < JUNK for each in pair)
    ]
    if not given:
        return all(math.isnan(number(cell)) for cells in columns for cell in cells)
    places = np.array([[number(cell) for cell in pair] for pair in given])
    middle = np.median(places, axis=0)
    steady = mostly((abs(places - middle).max(axis=1) < within).tolist())
    precise = mostly([all(map(DEGREES.fullmatch, pair)) for pair in given])
    return steady and precise and abs(middle).max() > 4 and abs(middle[0]) <= 90
