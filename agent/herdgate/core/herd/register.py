"""The register: which animal wore which collar when, and what the alert rules must know of her."""

import math
from bisect import bisect_right
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from herdgate_bridge.readings import Readings


class Animal(NamedTuple):
    """What the register says of one animal."""

    group: str = ""
    marks: frozenset[str] = frozenset()  # such as "male" or "pregnant"
    due: float = math.nan
    collared_until: float = math.inf


class Wearing(NamedTuple):
    """One collar on one animal, from `start` until `end`."""

    start: float
    end: float
    collar: str
    animal: str


class Register:
    """Names readings by animal. A collar that nobody wears keeps its own number as its name."""

    def __init__(
        self, animals: dict[str, Animal] | None = None, wearings: list[Wearing] | None = None
    ) -> None:
        self.animals, self._wearings = animals or {}, wearings or []
        self._collars = {each.collar for each in self._wearings}
        self._collared = {each.animal for each in self._wearings}
        self._changes = sorted({edge for each in self._wearings for edge in each[:2] if math.isfinite(edge)})
        self._wearers: dict[int, dict[str, str]] = {}  # by the span between two changes, then by collar

    def animal(self, name: str) -> Animal:
        if name in self.animals:
            return self.animals[name]
        spare = collar_key(name.removeprefix("collar ")) in self._collars
        return Animal(collared_until=-math.inf if spare else math.inf)

    def wearer(self, collar: str, time: float) -> str:
        """The name that this collar's readings go by at this time."""
        return self._wearer(collar, bisect_right(self._changes, time))

    def identify(self, readings: Readings) -> Readings:
        """The readings, with each collar named by the animal that wore it at the time."""
        whose = readings.provenance.names
        if whose == "animals" or not (self._wearings and len(readings)):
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
        animals = self.animals if whose == "either" else {}
        names = [
            name if name in animals else self._wearer(name, span)
            for span in spans
            for name in readings.collars
        ]
        return replace(readings, who=who, collars=names)

    def _wearer(self, collar: str, span: int) -> str:
        if span not in self._wearers:
            moment = self._changes[span - 1] if span else -math.inf
            worn = (each for each in self._wearings if each.start <= moment < each.end)
            self._wearers[span] = {each.collar: each.animal for each in worn}
        wearers = self._wearers[span]
        if animal := wearers.get(collar) or wearers.get(collar_key(collar)):
            return animal
        # Collar 12 must not pass for the cow whose name is 12, unless the register knows her by no other.
        is_other = collar in self._collared or (
            collar in self.animals and collar_key(collar) in self._collars
        )
        return f"collar {collar}" if is_other and collar.isdecimal() else collar


def collar_key(collar: str) -> str:
    """Spreadsheets drop or add leading zeros, and device EUIs are written in either case."""
    return collar.casefold().lstrip("0") or collar
