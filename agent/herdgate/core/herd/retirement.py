"""Names that nothing goes by any more, above all the number of a collar that has been fitted to a cow.

A name is *retired* only while it is in no book, and for one of two causes:

- it is the number of a collar that is on a cow, or has come off one and has not been heard since;
- it was a cow's by a fitting alone, and that has been withdrawn.

A retired name keeps its slot and all that was learned under it, so that an undo loses nothing.
"""

import numpy as np

from herdgate.core.admission import Admission
from herdgate.core.durations import DAY_S
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.collars import collar_key, collar_named
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Readings


class Retirement:
    """Keeps `facts.retired` true to the book."""

    def __init__(self, herd: HerdState, facts: HerdFacts, admission: Admission) -> None:
        self._herd, self._facts, self._admission = herd, facts, admission
        self._last_heard = admission.last_heard
        self._is_animal = herd.column("retirement.is_animal", False, durable=True)  # a table has said so
        self._withdrawn = herd.column("retirement.withdrawn", False, durable=True)
        self._worn_until = herd.column("retirement.worn_until", -np.inf)
        self._reviewed = herd.column("retirement.reviewed", False)
        self._book: HerdBook | None = None  # these two are as at the last review
        self._span = 0
        self._wearers: dict[str, str] = {}  # by each retired number whose collar is on a cow now

    def names(self) -> set[str]:
        """Those that are retired."""
        return {self._herd.names[slot] for slot in np.flatnonzero(self._facts.retired[: len(self._herd)])}

    def heard(self, readings: Readings) -> None:
        slots = readings.who
        if readings.provenance.names == "animals":
            self._reviewed[slots[~self._is_animal[slots]]] = False
            self._is_animal[slots] = True
        if self._facts.retired[: len(self._herd)].any():
            back = slots[self._facts.retired[slots] & (readings.time >= self._worn_until[slots])]
            self._facts.retired[back] = self._withdrawn[back] = self._reviewed[back] = False

    def review(self, now: float) -> bool:
        """Look at the names that are new, or at all if the book says otherwise now. Did any change?"""
        book, count, retired = self._facts.book, len(self._herd), self._facts.retired
        if (span := book.register.span_at(now)) != self._span or book is not self._book:
            if self._book is not None:
                self._note_withdrawn(self._book, book)
            self._book, self._span, self._reviewed[:count] = book, span, False
        if self._reviewed[:count].all():
            return False
        before = retired[:count].copy()
        for slot in np.flatnonzero(~self._reviewed[:count]).tolist():
            self._review(slot, book, now)
        self._reviewed[:count] = True
        return bool((before != retired[:count]).any())

    def former_numbers(self, now: float) -> dict[str, str]:
        """By cow: the number under which her collar was heard until she got it, or up to a day before."""
        numbers, slots, register = {}, self._herd.slots, self._facts.book.register
        for number, cow in self._wearers.items():
            worn = register.last_wearing(collar_named(number), now)
            if worn and number in slots and self._last_heard[slots[number]] > min(worn.start, now) - DAY_S:
                numbers[cow] = number
        return numbers

    def _review(self, slot: int, book: HerdBook, now: float) -> None:
        name, retired = self._herd.names[slot], self._facts.retired
        former_wearer = self._wearers.pop(name, None)
        if name in book.animals or self._is_animal[slot]:
            retired[slot] = self._withdrawn[slot] = False
            return
        worn = book.register.last_wearing(collar_named(name), now)
        self._worn_until[slot] = worn.end if worn else -np.inf
        if worn and now < worn.end:
            retired[slot], self._wearers[name] = True, worn.animal
        elif not worn:
            retired[slot] = self._withdrawn[slot]
            if former_wearer in self._herd.slots:  # it has not been silent, but was heard under her name
                self._admission.heard_as(slot, self._herd.slots[former_wearer])

    def _note_withdrawn(self, before: HerdBook, book: HerdBook) -> None:
        for name in (before.animals - book.animals) & self._herd.slots.keys():
            collars = {each.collar for each in before.register.wearings_of(name)}
            # One who was named after her collar goes on under that name.
            if collars and collar_key(name) not in collars and name not in before.register.animals:
                self._withdrawn[self._herd.slots[name]] = True
