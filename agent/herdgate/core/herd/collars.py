"""Who wore which collar when, by the register and the `collar` records together. The later fact wins."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from herdgate.core.herd.records import Record

THOUSANDS = re.compile(r"^([1-9]\d?)[ ,.'\u202f](\d{3})$")


class Wearing(NamedTuple):
    """One collar on one animal, from `start` until `end`."""

    start: float
    end: float
    collar: str
    animal: str
    edited_at: float | None = None  # when the register was changed to say so


class _Change(NamedTuple):
    time: float
    source: str  # "until", "from" or "record"
    collar: str
    animal: str


def collar_key(collar: str) -> str:
    """Spreadsheets drop or add leading zeros and mark thousands, and EUIs are written in either case."""
    collar = THOUSANDS.sub(r"\1\2", collar)
    return collar.casefold().lstrip("0") or collar


def spare_name(collar: str) -> str:
    """What a collar on no cow goes by, where its bare number would pass for a cow's name."""
    return f"collar {collar}"


def collar_named(name: str) -> str:
    """The collar that goes by this name, which is its bare number or its `spare_name`."""
    return name.removeprefix("collar ")


def combine(listed: Iterable[Wearing], records: Iterable[Record]) -> list[Wearing]:
    """A collar that goes on one animal has come off any other.

    A record takes off whatever else she wears. The register can give her several devices at once, so its rows
    take off only what a record had put on.
    """
    wearings: list[Wearing] = []
    worn: dict[str, _Change] = {}  # by collar, the change that put it on
    collars_of: defaultdict[str, set[str]] = defaultdict(set)

    def take_off(collar: str, moment: float) -> None:
        fitted = worn.pop(collar)
        collars_of[fitted.animal].remove(collar)
        wearings.append(Wearing(fitted.time, moment, collar, fitted.animal))

    for change in _changes(listed, records):
        own = collars_of[change.animal]
        if change.source == "until":
            off = own & {change.collar}
        else:
            off = {collar for collar in own if "record" in (change.source, worn[collar].source)}
            off |= worn.keys() & {change.collar}
        for collar in sorted(off):
            take_off(collar, change.time)
        if change.collar and change.source != "until":
            worn[change.collar] = change
            own.add(change.collar)
    for collar in list(worn):
        take_off(collar, math.inf)
    return wearings


def _changes(listed: Iterable[Wearing], records: Iterable[Record]) -> list[_Change]:
    """In time order. At the same moment a collar first comes off, and a record has the last word."""
    ends, starts = [], []
    for start, end, collar, animal, edited_at in listed:
        if start < end:
            ends.append(_Change(end, "until", collar, animal))
            starts.append(_Change(start, "from", collar, animal))
        if edited_at is not None and start < edited_at < end:
            starts.append(_Change(edited_at, "from", collar, animal))
    recorded = [_Change(each.time, "record", collar_key(each.value), each.animal) for each in records]
    return sorted([*ends, *starts, *recorded], key=lambda change: change.time)
