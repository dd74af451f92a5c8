"""How moments are written: as Unix time, or as a date, a clock time and a zone."""

import math
import re
import unicodedata
from datetime import UTC, datetime
from typing import NamedTuple

from herdgate_bridge.columns.dates import EPOCH, date_by_itself
from herdgate_bridge.columns.numbers import parse_number
from herdgate_bridge.columns.zones import fixed_offset_s

DAY_S = 86400
UNIX_S = (1e8, 5e9)  # 1973 to 2128: a number in this range may be a time, if only that of a wrong clock
RECENT_UNIX_S = (9e8, 4e9)  # 1998 to 2096: only here is a whole number likelier a time than a counter
UNIX_TICKS_PER_S = (1, 1e3, 1e6, 1e9)

# These patterns are for lower-case text, and suit both `re` and polars.
STAMP = r"""(?x)^
    (?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\ +)?
    (?P<date>
        [0-9]{1,4} (?:[-/.]\ ?|\ ) [0-9]{1,2} (?:[-/.]\ ?|\ ) [0-9]{1,4}
      | [0-9]{1,4} [-/.\ ]* [a-zà-ÿ]{3,9} [-/.,\ ]* [0-9]{2,4}
      | [a-zà-ÿ]{3,9} [-/.\ ]+ [0-9]{1,2} [-/,\ ]+ [0-9]{2,4}
      | [0-9]{8}
    )?
    (?:
        (?:^|[t\ ,:_.-]+) (?P<h>[0-9]{1,2}) : (?P<m>[0-9]{1,2})
        (?: : (?P<s>[0-9]{1,2}(?:[.,][0-9]+|:[0-9]{3})?) )?
        \ * (?:(?P<half>[ap])\.?\ ?m\.?)?
        \ * (?P<zone> (?:[a-z]{1,4}\ ?)? (?:[+-][0-9]{1,2}(?::?[0-9]{2})?)? )
        (?:\[[a-z_/]+\])?
    )?\.?$"""
COMPACT = r"^((?:19|20)[0-9]{2}[01][0-9][0-3][0-9])[tT_ -]?([0-2][0-9])([0-5][0-9])([0-5][0-9])([^0-9].*)?$"


class Stamp(NamedTuple):
    """The parts of a written time, in seconds. What it does not say, or leaves open, is NaN."""

    day: float
    clock: float
    offset: float


def unix_ticks_per_s(value: float, within: tuple[float, float] = UNIX_S) -> float | None:
    """Unix time tells its unit by its size: seconds, milliseconds, microseconds or nanoseconds."""
    return next((per_s for per_s in UNIX_TICKS_PER_S if within[0] <= value / per_s < within[1]), None)


def parse_iso(cell: str) -> float:
    """Unix seconds from ISO 8601, or NaN. A time without a zone is read as if it were UTC."""
    try:
        moment = datetime.fromisoformat(cell) if ":" in cell else None
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() if moment else math.nan


def parse_instant(cell: str) -> float:
    """Unix seconds from Unix time in any unit or from ISO 8601, or NaN."""
    value = parse_number(cell)
    if value is not None and (per_s := unix_ticks_per_s(value)):
        return value / per_s
    return parse_iso(cell)


def parse_stamp(cell: str, date_order: str | None = None) -> Stamp | None:
    """A clock time in any spelling, with or without a date and a zone; None if the cell is not one."""
    text = unicodedata.normalize("NFKC", cell).strip().lower()
    parts = re.match(STAMP, re.sub(COMPACT, r"\1 \2:\3:\4\5", text))
    if not parts or not parts["h"]:
        return None
    hour, minute = int(parts["h"]), int(parts["m"])
    second = float(re.sub("[,:]", ".", parts["s"] or "0"))
    if parts["half"] == "a" and hour > 12:
        return None
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    clock = 3600 * hour + 60 * minute + second
    if clock > DAY_S + 1 or minute > 59 or second >= 61:
        return None
    day = parse_day(parts["date"], date_order) if parts["date"] else math.nan
    return None if day is None else Stamp(day, clock, fixed_offset_s(parts["zone"]))


def parse_day(cell: str, date_order: str | None) -> float | None:
    """A date's midnight as if in UTC; NaN if the order of its parts is open, and None if it is no date."""
    try:
        day = date_by_itself(cell, date_order)
    except ValueError:
        return None
    return math.nan if day is None else (day - EPOCH).days * DAY_S
