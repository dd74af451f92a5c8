"""What the register says of each animal, as columns by slot."""

from collections.abc import Collection
from typing import Self

import numpy as np

from herdgate.core.herd.register import Register
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array

DAY_S = 86400
CALVING_DAYS = (-14, 21)  # around the due date, in which calving is looked for


class RegisterColumns:
    def __init__(self, herd: HerdState, synchronized: Collection[str]) -> None:
        self._herd, self._synchronized = herd, {group.casefold() for group in synchronized}
        self.register = Register()
        self.groups = [""]  # their names; animals without a group make one together
        self.group = herd.column("roster.group", np.int32(0))
        self.synchronized = herd.column("roster.synchronized", False)
        self.due = herd.column("roster.due", np.nan)
        self.watched_until = herd.column("roster.watched_until", np.inf)
        self._no_heat = herd.column("roster.no_heat", False)
        self._entered = herd.column("roster.entered", False)
        self._stale = True

    def use(self, register: Register) -> None:
        self.register, self._stale = register, True

    def update(self) -> Self:
        """Enter the animals that are new, or all of them under a new register."""
        entered = self._entered[: len(self._herd)]
        if self._stale:
            entered[:], self._stale, self.groups = False, False, [""]
        if not entered.all():
            for slot in np.flatnonzero(~entered).tolist():
                self._enter(slot)
        return self

    def near_calving(self, slots: Array, time: float) -> Array:
        days = (time - self.due[slots]) / DAY_S
        return (days >= CALVING_DAYS[0]) & (days <= CALVING_DAYS[1])

    def can_be_in_heat(self, slots: Array, time: float) -> Array:
        return ~self._no_heat[slots] & ~(time <= self.due[slots] + CALVING_DAYS[1] * DAY_S)

    def _enter(self, slot: int) -> None:
        animal = self.register.animal(self._herd.names[slot])
        if animal.group not in self.groups:
            self.groups.append(animal.group)
        self.group[slot] = self.groups.index(animal.group)
        self.synchronized[slot] = (
            "synchronized" in animal.marks or animal.group.casefold() in self._synchronized
        )
        self.due[slot] = animal.due
        self.watched_until[slot] = -np.inf if animal.marks & {"gone", "paused"} else animal.collared_until
        self._no_heat[slot] = bool(animal.marks & {"male", "pregnant"})
        self._entered[slot] = True
