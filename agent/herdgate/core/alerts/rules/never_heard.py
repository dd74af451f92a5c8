"""Animals who are in the book, but whose collars have never been heard. No other rule knows of them."""

import math

from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.report_pace import UNKNOWN_PACE_LIMIT_S
from herdgate.core.herd.book import Spell
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.retirement import Retirement
from herdgate.core.name_lists import some_names
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array


class NeverHeard:
    """Keeps them on `attention`, as one blind spot."""

    def __init__(
        self, herd: HerdState, facts: HerdFacts, last_heard: Array, episodes: Episodes, retirement: Retirement
    ) -> None:
        self._herd, self._facts, self._last_heard, self._episodes = herd, facts, last_heard, episodes
        self._retirement = retirement
        self._spells: dict[str, Spell] = {}  # of those who had not been heard at the last review
        self.animals: list[str] = []  # those of them who should have been
        self.just_fitted: list[str] = []  # and those whose collars were lately heard under their numbers

    def review(self, now: float, *, book_changed: bool = False) -> None:
        book = self._facts.book
        names = book.animals if book_changed else self._spells
        known = {} if book_changed else self._spells
        self._spells = {
            name: spell if (spell := known.get(name)) and now < spell.end else book.spell(name, now)
            for name in names
            if name not in self._herd.slots or math.isnan(self._last_heard[self._herd.slots[name]])
        }
        watched = [name for name, spell in self._spells.items() if now < spell.facts.watched_until]
        numbers = self._retirement.former_numbers(now) if watched else {}
        lately = {
            cow
            for cow, number in numbers.items()
            if now - self._last_heard[self._herd.slots[number]] < UNKNOWN_PACE_LIMIT_S
        }
        self.just_fitted = [name for name in watched if name in lately]
        self.animals = [name for name in watched if name not in lately]
        reason = f"in the book, but never heard: {some_names(sorted(self.animals))}" if self.animals else None
        self._episodes.note_blind_spot("never_heard", reason, now)
