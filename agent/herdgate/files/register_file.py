"""The register as people keep it: a CSV file or a workbook."""

import math
import re
from collections import defaultdict
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.herd.register import Animal, Register, Wearing, collar_key

if TYPE_CHECKING:
    from herdgate_bridge.tables.sheet import Sheet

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
WORDS = {
    "male": ("male", "m", "steer", "bull", "ox", "bullock"),
    "pregnant": ("pregnant", "in calf", "dry"),
    "gone": ("sold", "dead", "died", "culled", "gone"),
    "paused": ("paused",),
    "synchronized": ("synchronized", "synchronised"),
    "": (
        *("female", "f", "cow", "heifer", "calf", "open", "empty", "not pregnant", "active", "fresh"),
        *("milking", "lactating", "bred", "served", "inseminated"),
    ),
}
MARKS = {word: mark for mark, words in WORDS.items() for word in words}
_WORD = re.compile(r"not pregnant|in calf|\w+")


def read_register(path: Path | None, zone: ZoneInfo) -> Register:
    if path is None:
        return Register()
    from herdgate_bridge.tables.sheet import read_sheet  # loads the table library

    sheet = read_sheet(path, expect=list(HEADERS), aliases=HEADERS, timezone=zone.key)
    sheet.require("animal")
    text = {name: sheet.text(name) if name in sheet else [""] * len(sheet) for name in HEADERS}
    dues, starts = _times(sheet, "due", math.nan), _times(sheet, "from", -math.inf)
    ends = [_day_over(end, zone) for end in _times(sheet, "until", math.inf)]
    animals: dict[str, Animal] = {}
    wearings = []
    spellings: dict[str, str] = {}
    groups = {group.casefold(): group for group in reversed(text["group"])}
    for row in sorted(range(len(sheet)), key=starts.__getitem__):  # her latest row has the last word
        name, collar = text["animal"][row], collar_key(text["collar"][row])
        if ends[row] <= starts[row]:
            raise sheet.error(row, "the collar comes off before it goes on; correct one of the dates")
        if collar:  # without an animal it is a spare, and is worn at no time
            wearings.append(Wearing(starts[row], ends[row] if name else starts[row], collar, name, row))
        if name:
            if (other := spellings.setdefault(name.casefold(), name)) != name:
                raise sheet.error(row, f"{name!r} is also written {other!r}; spell each animal one way")
            marks = _marks(sheet, row, f"{text['sex'][row]} {text['status'][row]}")
            before = animals.get(name, Animal(collared_until=-math.inf))
            animals[name] = Animal(
                groups[text["group"][row].casefold()] or before.group,
                (marks if text["status"][row] else marks | before.marks) | (before.marks & {"male"}),
                before.due if math.isnan(dues[row]) else dues[row],
                max(before.collared_until, ends[row]),
            )
    return Register(animals, _one_wearer_at_a_time(sheet, wearings))


def _times(sheet: "Sheet", name: str, blank: float) -> list[float]:
    times = sheet.times(name) if name in sheet else np.full(len(sheet), np.nan)
    return np.where(np.isnan(times), blank, times).tolist()


def _day_over(end: float, zone: ZoneInfo) -> float:
    """A bare date as the end of a span takes in that whole day."""
    if math.isinf(end) or (local := datetime.fromtimestamp(end, zone)).time() != time():
        return end
    day: date = local.date() + timedelta(days=1)
    return datetime.combine(day, time(), zone).timestamp()


def _marks(sheet: "Sheet", row: int, text: str) -> frozenset[str]:
    words = _WORD.findall(" ".join(text.casefold().replace("-", " ").replace("_", " ").split()))
    if unknown := [word for word in words if word not in MARKS]:
        raise sheet.error(
            row, f"{unknown[0]!r} is no sex or status that herdgate knows; use {', '.join(MARKS)}"
        )
    return frozenset(MARKS[word] for word in words) - {""}


def _one_wearer_at_a_time(sheet: "Sheet", wearings: list[Wearing]) -> list[Wearing]:
    """A collar that goes on another animal has come off the one before, whatever her row says."""
    by_collar = defaultdict(list)
    for each in wearings:
        by_collar[each.collar].append(each)
    settled = []
    for spans in by_collar.values():
        worn = [each for each in spans if each.animal]
        for early, late in pairwise(worn):
            if early.start == late.start and early.animal != late.animal:
                if early.end == late.end:
                    both = f"collar {late.collar} is on both {early.animal} and {late.animal}"
                    raise sheet.error(late.row, f"{both}; give the date of the swap under `from`")
                early, late = sorted((early, late), key=lambda each: each.end)
                raise sheet.error(late.row, f"collar {late.collar} was on {early.animal}; give `from` too")
            settled.append(early._replace(end=min(early.end, late.start)))
        settled += worn[-1:] or spans
    return settled
