"""The register: which animal wore which collar when, and what the alert rules must know of her."""

import math
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from herdgate.core.herd.collars import Wearing, collar_key, collar_named, combine, spare_name
from herdgate.core.herd.records import Record
from herdgate_bridge.readings import Readings


class Statement(NamedTuple):
    """One thing that the register says of an animal, from a time on."""

    time: float
    about: str  # "group", "due", "collared", or a mark such as "pregnant"
    value: str | float | bool
    is_news: bool = False  # it happened about then, and was not merely written down then


class Animal(NamedTuple):
    """What the register says of one animal."""

    marks: frozenset[str] = frozenset()  # of her latest row, such as "male" or "pregnant"
    statements: tuple[Statement, ...] = ()


class Register:
    """Names readings by animal. A collar that nobody wears keeps its own number as its name."""

    def __init__(
        self,
        animals: dict[str, Animal] | None = None,
        wearings: Sequence[Wearing] = (),
        regrouped_at: dict[str, float] | None = None,
        collar_records: Sequence[Record] = (),
    ) -> None:
        """`regrouped_at` says by group when the fences file last gave it other paddocks."""
        self.animals, self._listed, self.regrouped_at = animals or {}, wearings, regrouped_at or {}
        self._collar_records = list(collar_records)
        self._wearings = combine(wearings, collar_records)
        # Since when the farm has known each collar, and each animal by a collar.
        self._collars = {each.collar: -math.inf for each in wearings}
        self._collared = {each.animal: -math.inf for each in wearings}
        self._taken_off: defaultdict[str, list[float]] = defaultdict(list)
        for record in collar_records:
            if record.value:
                self._collars.setdefault(collar_key(record.value), record.time)
                self._collared.setdefault(record.animal, record.time)
            else:
                self._taken_off[record.animal].append(record.time)
        self._named = self.animals.keys() | self._collared.keys()
        self._worn_by: defaultdict[str, list[Wearing]] = defaultdict(list)
        self._of_collar: defaultdict[str, list[Wearing]] = defaultdict(list)  # each in time order
        for each in self._wearings:
            self._worn_by[each.animal].append(each)
            self._of_collar[collar_key(each.collar)].append(each)
        self._changes = sorted({edge for each in self._wearings for edge in each[:2] if math.isfinite(edge)})
        self._wearers: dict[int, dict[str, str]] = {}  # by the span between two changes, then by collar

    def with_collar_records(self, records: Sequence[Record]) -> "Register":
        """With these records, which are in time order, in place of any that it had."""
        if list(records) == self._collar_records:
            return self
        return Register(self.animals, self._listed, self.regrouped_at, records)

    def animal(self, name: str) -> Animal:
        """What is known of her, with each time at which she gained or lost a collar."""
        listed, own = self.animals.get(name, Animal()), self._worn_by.get(name, [])
        edges = {edge for each in own for edge in each[:2] if edge < math.inf} | {
            *self._taken_off.get(name, ())
        }
        collared = [
            Statement(edge, "collared", any(each.start <= edge < each.end for each in own))
            for edge in sorted(edges)
        ]
        known_since = self._collars.get(collar_key(collar_named(name)))
        if known_since is not None and not (own or name in self.animals):  # the name is a spare collar's
            collared.append(Statement(known_since, "collared", value=False))
        return listed._replace(statements=(*listed.statements, *collared))

    def wearings_of(self, animal: str) -> list[Wearing]:
        return self._worn_by.get(animal, [])

    def last_wearing(self, collar: str, time: float) -> Wearing | None:
        """The collar's latest that has begun by this time."""
        wearings = self._of_collar.get(collar_key(collar), [])
        return next((each for each in reversed(wearings) if each.start <= time), None)

    def span_at(self, time: float) -> int:
        """A number that stays the same for as long as no collar is put on or taken off."""
        return bisect_right(self._changes, time)

    def collars_of(self, animal: str, time: float) -> list[str]:
        """Those that she wears at this time."""
        return sorted(each.collar for each in self.wearings_of(animal) if each.start <= time < each.end)

    def says_the_same(self, other: "Register", name: str) -> bool:
        """Whether `animal` and `collars_of` give the same for her in both."""
        if self is other:
            return True
        if self.wearings_of(name) != other.wearings_of(name):
            return False
        if self.animals is other.animals and (name in self.animals or self.wearings_of(name)):
            return self._taken_off.get(name) == other._taken_off.get(name)  # the same, at far less cost
        return self.animal(name) == other.animal(name)

    def wearer(self, collar: str, time: float) -> str:
        """The name that this collar's readings go by at this time."""
        return self._wearer(collar, self.span_at(time))

    def collars_at(self, time: float) -> dict[str, str]:
        """By animal. Of several that she wears, it is the last that was put on."""
        worn = (each for each in self._wearings if each.start <= time < each.end)
        return {each.animal: each.collar for each in sorted(worn, key=lambda each: each.start)}

    def identify(self, readings: Readings) -> Readings:
        """The readings, with each collar named by the animal that wore it at the time."""
        whose = readings.provenance.names
        if whose == "animals" or not (self._collars and len(readings)):
            return readings
        first, last = self.span_at(readings.time.min()), self.span_at(readings.time.max())
        spans, who = [first], readings.who
        if first != last:
            present, nth = np.unique(
                np.searchsorted(self._changes, readings.time, "right"), return_inverse=True
            )
            spans, who = present.tolist(), who + nth * len(readings.collars)
        animals = self._named if whose == "either" else set()
        names = [
            name if name in animals else self._wearer(name, span)
            for span in spans
            for name in readings.collars
        ]
        return replace(readings, who=who, collars=names)

    def _wearer(self, collar: str, span: int) -> str:
        moment = self._changes[span - 1] if span else -math.inf
        if span not in self._wearers:
            worn = (each for each in self._wearings if each.start <= moment < each.end)
            self._wearers[span] = {each.collar: each.animal for each in worn}
        wearers = self._wearers[span]
        if animal := wearers.get(collar) or wearers.get(collar_key(collar)):
            return animal
        # Collar 12 must not pass for the cow whose name is 12, unless the register knows her by no other.
        is_other = self._collared.get(collar, math.inf) <= moment or (
            collar in self.animals and self._collars.get(collar_key(collar), math.inf) <= moment
        )
        return spare_name(collar) if is_other and collar.isdecimal() else collar
