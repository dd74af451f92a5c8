"""The register: which animal wore which collar when, and what the alert rules must know of her."""

import math
import re
from bisect import bisect_right
from collections import defaultdict
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from herdgate_bridge.readings import Readings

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


class Animal(NamedTuple):
    group: str = ""
    marks: frozenset[str] = frozenset()  # keys of WORDS
    due: float = math.nan
    collared_until: float = math.inf


class Wearing(NamedTuple):
    start: float
    end: float
    collar: str
    animal: str
    row: int = 0


class Register:
    def __init__(
        self, animals: dict[str, Animal] | None = None, wearings: list[Wearing] | None = None
    ) -> None:
        self.animals, self._wearings = animals or {}, wearings or []
        self._collars = {each.collar for each in self._wearings}
        self._changes = sorted({edge for each in self._wearings for edge in each[:2] if math.isfinite(edge)})
        self._wearers: dict[int, dict[str, str]] = {}  # by the span between two changes, then by collar

    def animal(self, name: str) -> Animal:
        if name in self.animals:
            return self.animals[name]
        spare = _collar_key(name.removeprefix("collar ")) in self._collars
        return Animal(collared_until=-math.inf if spare else math.inf)

    def identify(self, readings: Readings) -> Readings:
        """The readings, with each collar named by the animal that wore it at the time."""
        if not (self._wearings and len(readings)) or readings.model:  # a gateway has named those already
            return readings
        first, last = (
            bisect_right(self._changes, edge) for edge in (readings.time.min(), readings.time.max())
        )
        spans, who = [first], readings.who
        if first != last:
            present, nth = np.unique(
                np.searchsorted(self._changes, readings.time, "right"), return_inverse=True
            )
            spans, who = present.tolist(), who + nth * len(readings.collars)
        names = [name for span in spans for name in self._names(readings, span)]
        return replace(readings, who=who, collars=names)

    def _names(self, readings: Readings, span: int) -> list[str]:
        if span not in self._wearers:
            moment = self._changes[span - 1] if span else -math.inf
            worn = (each for each in self._wearings if each.start <= moment < each.end)
            self._wearers[span] = {each.collar: each.animal for each in worn}
        wearers = self._wearers[span]
        # Totals are often filed by animal. Elsewhere, collar 12 must not pass for the cow whose name is 12.
        taken = set() if readings.kind == "totals" else set(filter(str.isdecimal, wearers.values()))
        return [
            wearers.get(collar) or wearers.get(_collar_key(collar)) or "collar " * (collar in taken) + collar
            for collar in readings.collars
        ]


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
        name, collar = text["animal"][row], _collar_key(text["collar"][row])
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


def _collar_key(collar: str) -> str:
    """Spreadsheets drop or add leading zeros, and device EUIs are written in either case."""
    return collar.casefold().lstrip("0") or collar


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
