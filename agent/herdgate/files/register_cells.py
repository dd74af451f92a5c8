"""The register as people keep it, in a CSV file or a workbook, read cell by cell.

A cell that cannot be read is left empty and noted. register_file.py decides what stands in for it.
"""

import math
import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from herdgate.core.herd.collars import collar_key
from herdgate.files.bad_cells import SERIAL_DAY, read_apart
from herdgate.files.contents import RegisterRow
from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.sheet import Sheet, read_sheet

MAX_ROWS = 100_000
MAX_CELL_LENGTH = 200
HEADERS = {
    "collar": ["collar id", "collar number", "collar no", "device", "device id", "dev eui", "sensor", "tag"],
    "animal": ["name", "animal name"],
    "group": ["herd", "pen", "mob"],
    "sex": ["gender"],
    "status": ["state"],
    "due": ["due date", "calving date", "expected calving", "expected calving date"],
    "from": ["worn from", "since", "start", "start date", "fitted"],
    "until": ["worn until", "worn to", "to", "end", "end date", "removed"],
}
FIELDS = {column: column for column in HEADERS} | {"from": "start", "until": "end"}  # of a RegisterRow
WORDS = {
    "male": ("male", "m", "steer", "bull", "ox", "bullock"),
    "pregnant": ("pregnant", "in calf", "dry"),
    "gone": ("sold", "dead", "died", "culled", "gone"),
    "paused": ("paused",),
    "synchronized": ("synchronized", "synchronised"),
    "calved": ("calved", "fresh"),
    "open": ("open", "empty", "not pregnant", "not in calf"),
    # These are kept, and change nothing.
    **{
        word: (word,)
        for word in ("lame", "sick", "ill", "injured", "mastitis", "metritis", "ketosis", "treated")
    },
    "": (
        *("female", "f", "cow", "heifer", "calf", "active"),
        *("milking", "lactating", "bred", "served", "inseminated"),
    ),
}
MARKS = {word: mark for mark, words in WORDS.items() for word in words}
WORD_CURE = (
    "use one such as cow, heifer, steer, open, bred, pregnant, dry, sold or paused, or leave the cell empty"
)
_WORD = re.compile(r"not pregnant|not in calf|in calf|\w+")
_FORMULA_ERROR = re.compile(r"#(N/A|[A-Z/0]+[!?])")


class Cells(NamedTuple):
    """A register's rows as far as they can be read."""

    rows: list[RegisterRow]
    columns: set[str]
    bad: dict[int, dict[str, str]]  # what is wrong, by line and then by the field of the row


def read_cells(path: Path, zone: ZoneInfo, encoding: str | None) -> Cells:
    """Raises InputError if the file cannot be read at all."""
    overlong: dict[int, str] = {}
    sheet = read_sheet(
        path, list(HEADERS), HEADERS, timezone=zone.key, encoding=encoding, overlong_rows=overlong
    )
    sheet.require("animal")
    if len(sheet) > MAX_ROWS:
        raise InputError(f"{path} has over {MAX_ROWS:,} rows, too many for a register; remove past animals")
    columns = [column for column in HEADERS if column in sheet]
    cells = Cells([RegisterRow(line) for line in sheet.lines.tolist()], set(columns), {})
    for column in columns:
        spellings = dict(enumerate(sheet.spellings(column)))
        values, mistakes = read_apart(sheet, column, spellings, partial(_read, column, zone))
        for nth, row in enumerate(cells.rows):
            # The cells of an overlong row may have slipped sideways, so only its names are taken.
            if row.line in overlong and column not in ("animal", "collar"):
                continue
            if nth in mistakes:
                mistake = re.sub(r"give --date-order [^,]*, or ", "", mistakes[nth])  # a register has none
                cells.bad.setdefault(row.line, {})[FIELDS[column]] = mistake
            else:
                setattr(row, FIELDS[column], values[nth])
    for line, mistake in overlong.items():
        unsure = [field for field in FIELDS.values() if field != "animal"]
        cells.bad.setdefault(line, {}).update(dict.fromkeys(unsure, mistake))
    return cells


def _read(column: str, zone: ZoneInfo, part: Sheet) -> list[Any]:
    return READERS[column](part, column, zone)


def _names(sheet: Sheet, column: str, _zone: ZoneInfo) -> list[str]:
    for cell in sheet.spellings(column):
        if _FORMULA_ERROR.fullmatch(cell.strip()):
            raise InputError(f"the {column} is {cell!r}; mend the formula, or type the value")
    names = sheet.text(column)
    if any(len(name) > MAX_CELL_LENGTH for name in names):
        raise InputError(f"the {column} has over {MAX_CELL_LENGTH} letters; shorten it")
    return names


def _collars(sheet: Sheet, column: str, zone: ZoneInfo) -> list[str]:
    names = ("" if name.lower() == "nan" else name for name in _names(sheet, column, zone))
    return [collar_key(name) for name in names]


def _sexes(sheet: Sheet, column: str, _zone: ZoneInfo) -> list[frozenset[str]]:
    return [_marks(text, column) for text in sheet.text(column)]


def _statuses(sheet: Sheet, column: str, _zone: ZoneInfo) -> list[frozenset[str] | None]:
    return [_marks(text, column) if text else None for text in sheet.text(column)]


def _marks(text: str, column: str) -> frozenset[str]:
    words = _WORD.findall(" ".join(text.casefold().replace("-", " ").replace("_", " ").split()))
    if unknown := [word for word in words if word not in MARKS]:
        raise InputError(f"{unknown[0][:60]!r} is no {column} that herdgate knows; {WORD_CURE}")
    return frozenset(MARKS[word] for word in words) - {""}


def _times(sheet: Sheet, column: str, zone: ZoneInfo) -> list[float | None]:
    if all(SERIAL_DAY.fullmatch(cell) for cell in sheet.spellings(column)):
        return [
            datetime.combine(day, time(), zone).timestamp() if day else None for day in sheet.dates(column)
        ]
    return [None if math.isnan(each) else each for each in sheet.times(column).tolist()]


def _ends(sheet: Sheet, column: str, zone: ZoneInfo) -> list[float | None]:
    return [None if end is None else _day_over(end, zone) for end in _times(sheet, column, zone)]


def _day_over(end: float, zone: ZoneInfo) -> float:
    """A bare date as the end of a span takes in that whole day."""
    try:
        local = datetime.fromtimestamp(end, zone)
        next_midnight = datetime.combine(local.date() + timedelta(days=1), time(), zone)
    except (OverflowError, ValueError):  # herd programs write 9999-12-31 for "no end"
        return end
    return next_midnight.timestamp() if local.time() == time() else end


READERS: dict[str, Callable[[Sheet, str, ZoneInfo], list[Any]]] = {
    "collar": _collars,
    "animal": _names,
    "group": _names,
    "sex": _sexes,
    "status": _statuses,
    "due": _times,
    "from": _times,
    "until": _ends,
}
