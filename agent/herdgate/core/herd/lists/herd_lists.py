"""The whole herd's lists. An animal is looked at again only when something about her has changed."""

import math
from collections.abc import Collection
from typing import NamedTuple

from herdgate.config import Config
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.lists.cow import Calendar, Cow
from herdgate.core.herd.lists.entries import ANIMAL_LISTS, Entry
from herdgate.core.herd.lists.observed import Observed
from herdgate.core.herd.lists.rates import Tally, rates, tally
from herdgate.messages import ListedAnimal, Rates


class Standing(NamedTuple):
    """One animal's part in the lists and the rates."""

    entries: dict[str, Entry]  # by list
    tally: Tally


class HerdLists:
    """The lists of animals, as of the last `update`."""

    def __init__(self, config: Config) -> None:
        self._settings, self._zone = config.lists, config.zone
        self._book: HerdBook | None = None
        self._standings: dict[str, Standing] = {}
        self._changes_at: dict[str, float] = {}
        self._updated_at, self._next_change_at = math.inf, math.inf

    def update(self, book: HerdBook, observed: Observed, now: float, news_of: Collection[str] = ()) -> bool:
        """`news_of` names those whose part of `observed` is new. Returns whether anything has changed."""
        stale = set(news_of)
        if book is not self._book or now < self._updated_at:
            stale |= self._affected_by(book, now) | (observed.animals.keys() - self._standings.keys())
        if now >= self._next_change_at:
            stale |= {name for name, time in self._changes_at.items() if time <= now}
        self._book, self._updated_at = book, now
        if not stale:
            return False
        calendar, changed = Calendar(now, self._zone), False
        for name in stale:
            before = self._standings.pop(name, None)
            self._changes_at.pop(name, None)
            if name in book.animals or name in observed.animals:
                cow = Cow(name, book, observed.animals.get(name), self._settings, calendar)
                self._standings[name], self._changes_at[name] = _standing(cow), cow.changes_at
            changed |= self._standings.get(name) != before
        self._next_change_at = min(self._changes_at.values(), default=math.inf)
        return changed

    def animals(self, list_name: str) -> list[ListedAnimal]:
        """The most pressing first."""
        entries = [each.entries[list_name] for each in self._standings.values() if list_name in each.entries]
        return [each.listed for each in sorted(entries, key=lambda each: (each.rank, each.listed.animal))]

    def rates(self) -> Rates:
        return rates(each.tally for each in self._standings.values())

    def _affected_by(self, book: HerdBook, now: float) -> set[str]:
        """The animals of whom a new book, or a clock that has gone back, may say something else."""
        old, everyone = self._book, self._standings.keys() | book.animals
        if old is None or now < self._updated_at:
            return everyone
        return book.differs_for(old, everyone)


def _standing(cow: Cow) -> Standing:
    lists = {} if cow.has_left else ANIMAL_LISTS
    return Standing({name: entry for name, find in lists.items() if (entry := find(cow))}, tally(cow))
