"""What the herd book says of each animal, as columns by slot."""

import math
from typing import TYPE_CHECKING, Self

import numpy as np

from herdgate.config import Config
from herdgate.core.durations import DAY_S
from herdgate.core.herd.book import CALVING_DAYS, HerdBook
from herdgate.core.herd.register import Register
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences


class HerdFacts:
    """The book and the fences in force. Call `at` before reading a column: they hold for one time."""

    def __init__(self, config: Config, herd: HerdState) -> None:
        self._herd, self._synchronized = herd, {group.casefold() for group in config.alerts.synchronized}
        self.book = HerdBook(Register(), (), config.zone)
        self.fences: Fences | None = None
        self.groups = [""]  # their names; animals without a group make one together
        self.group = herd.column("facts.group", np.int32(0))
        self.synchronized = herd.column("facts.synchronized", False)
        self.male, self.pregnant = herd.column("facts.male", False), herd.column("facts.pregnant", False)
        self.watched_until = herd.column("facts.watched_until", np.inf)
        self.due = herd.column("facts.due", np.nan)
        self.expected_calving = herd.column("facts.expected_calving", np.nan)
        self.calved_at = herd.column("facts.calved_at", np.nan)
        self.inseminated_at = herd.column("facts.inseminated_at", np.nan)
        self.checked_at = herd.column("facts.checked_at", np.nan)
        self.dried_off_at = herd.column("facts.dried_off_at", np.nan)
        self.treated_at = herd.column("facts.treated_at", np.nan)
        self.moved_at = herd.column("facts.moved_at", np.nan)
        self.retired = herd.column("facts.retired", False, durable=True)  # retirement.py keeps this one
        # The time for which her facts hold. A new animal's hold for none.
        self._start, self._end = herd.column("facts.start", np.inf), herd.column("facts.end", -np.inf)
        self.use(self.book, None)

    def use(self, book: HerdBook, fences: "Fences | None") -> None:
        self.book, self.fences, self.groups = book, fences, [""]
        self._start[: len(self._herd)] = math.inf
        self._entered_for: tuple[float, int] | None = None  # the time and the herd of the last call of `at`

    def at(self, time: float | Array) -> Self:
        """Have the columns say what was true at this time, or at these, between which nothing changes."""
        if isinstance(time, np.ndarray):
            time = float(time.item(0))
        if (time, self._herd.slots_given) != self._entered_for:
            count, self._entered_for = len(self._herd), (time, self._herd.slots_given)
            for slot in np.flatnonzero((time < self._start[:count]) | (time >= self._end[:count])).tolist():
                self._enter(slot, time)
        return self

    def next_change(self) -> float:
        """When any animal's facts change, after the time that the columns now hold for."""
        return float(self._end[: len(self._herd)].min(initial=np.inf))

    def changed_since(self, earlier: float, time: float) -> Array:
        """By slot: whether a record or a row of the register has come into force for her in between."""
        self.at(time)
        return self._start[: len(self._herd)] > earlier

    def is_fenced(self, slot: int, time: float) -> bool:
        group = self.at(time).group[slot]
        return self.fences is not None and self.fences.applies(self.groups[group])

    def paddock_at(self, lat: Array, lon: Array) -> Array:
        """The name of the paddock that each position is in, or None."""
        return self.fences.paddock_at(lat, lon) if self.fences else np.full(len(lat), None)

    def near_calving(self, slots: Array | int, time: float | Array) -> Array:
        days = (time - self.at(time).expected_calving[slots]) / DAY_S
        return (days >= CALVING_DAYS[0]) & (days <= CALVING_DAYS[1])

    def _enter(self, slot: int, time: float) -> None:
        facts, self._start[slot], self._end[slot] = self.book.spell(self._herd.names[slot], time)
        if facts.group not in self.groups:
            self.groups.append(facts.group)
        self.group[slot] = self.groups.index(facts.group)
        self.synchronized[slot] = facts.synchronized or facts.group.casefold() in self._synchronized
        self.male[slot], self.pregnant[slot] = facts.male, facts.pregnant
        self.watched_until[slot], self.due[slot] = facts.watched_until, facts.due
        self.expected_calving[slot] = self.book.expected_calving(facts)
        self.calved_at[slot], self.inseminated_at[slot] = facts.calved_at, facts.inseminated_at
        self.checked_at[slot], self.treated_at[slot] = facts.checked_at, facts.treated_at
        self.moved_at[slot], self.dried_off_at[slot] = facts.moved_at, facts.dried_off_at
