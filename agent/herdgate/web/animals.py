"""Everyone on the farm, with what the book says of her now."""

import math
from collections.abc import Set
from typing import NamedTuple

from herdgate.core.herd.book import Facts, HerdBook
from herdgate.core.herd.names import natural_order


class Animal(NamedTuple):
    """One animal, or a collar that has been heard and is on none."""

    name: str
    facts: Facts
    collar: str  # empty if the book gives her none
    is_in_book: bool
    has_left: bool

    @property
    def is_in_herd(self) -> bool:
        return self.is_in_book and not self.has_left


class Animals:
    """Keeps the table of animals current. One is looked at again only when her book or the time says so."""

    def __init__(self) -> None:
        self._book: HerdBook | None = None
        self._animals: dict[str, Animal] = {}
        self._changes_at: dict[str, float] = {}
        self._updated_at = -math.inf

    def update(self, book: HerdBook, heard: Set[str], now: float) -> dict[str, Animal]:
        """A table that has been returned is never changed."""
        names, old = book.animals | heard, self._animals
        stale = {name for name in names if self._changes_at.get(name, -math.inf) <= now}
        if now < self._updated_at:
            stale |= names
        elif self._book and book is not self._book:
            stale |= book.differs_for(self._book, names)
        self._book, self._updated_at = book, now
        if stale or names != old.keys():
            order = old if names == old.keys() else sorted(names, key=natural_order)
            self._animals = {
                name: self._look_at(name, book, now) if name in stale else old[name] for name in order
            }
            self._changes_at = {name: self._changes_at[name] for name in names}
        return self._animals

    def _look_at(self, name: str, book: HerdBook, now: float) -> Animal:
        facts, _, next_record_at = book.spell(name, now)
        self._changes_at[name] = next_record_at
        collar = ", ".join(book.register.collars_of(name, now))
        return Animal(name, facts, collar, name in book.animals, facts.left_at <= now)
