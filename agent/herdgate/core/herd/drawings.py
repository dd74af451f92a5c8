"""Paddocks, keep-out areas and water that are drawn in the herd book, beside those of the fences file.

A place is known by its kind and its name. A `drawn` record says all that there is to say of one place, so the
last one holds, unless the fences file has changed that place since. Withdrawing it brings back what was
there before. This is apart from paddocks.py so that a farm without fences never loads shapely.
"""

import math
from collections.abc import Iterable, Mapping
from typing import Literal, Protocol, Self

from msgspec import Struct, json

from herdgate.core.herd.records import DRAWN, Record

PlaceKind = Literal["paddock", "keep_out", "water"]


class Drawing(Struct, frozen=True, omit_defaults=True):
    """One place as it is drawn. As JSON, it is the `value` of a `drawn` record."""

    kind: PlaceKind
    name: str
    groups: tuple[str, ...] = ()  # in lower case; empty for all
    wkt: str = ""  # its shape in longitude and latitude, as well-known text; empty if it is erased

    @classmethod
    def of(cls, record: Record) -> Self:
        return json.decode(record.value, type=cls)

    @property
    def key(self) -> str:
        return place_key(self.kind, self.name)

    def erased(self) -> "Drawing":
        return Drawing(self.kind, self.name)

    def as_record(self, now: float) -> Record:
        return Record(time=now, event=DRAWN, value=json.encode(self).decode())


class Part(Protocol):
    """A polygon or a point of a place."""

    @property
    def name(self) -> str: ...
    @property
    def keep_out(self) -> bool: ...
    @property
    def water(self) -> bool: ...


def kind_of(part: Part) -> PlaceKind:
    if part.keep_out:
        return "keep_out"
    return "water" if part.water else "paddock"


def key_of(part: Part) -> str:
    return place_key(kind_of(part), part.name)


def place_key(kind: PlaceKind, name: str) -> str:
    return f"{kind}/{spelling(name)}"


def spelling(name: str) -> str:
    return " ".join(name.casefold().split())


def drawings_in_force(records: Iterable[Record], redrawn_at: Mapping[str, float]) -> dict[str, Drawing]:
    """By their keys. `redrawn_at` says when the fences file last changed each place."""
    in_force = {}
    # They count in the order in which they were made, which no clock can upset.
    for record in sorted((each for each in records if each.event == DRAWN), key=lambda each: each.number):
        drawing = Drawing.of(record)
        if record.time >= redrawn_at.get(drawing.key, -math.inf):
            in_force[drawing.key] = drawing
    return in_force
