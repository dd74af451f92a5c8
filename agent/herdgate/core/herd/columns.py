"""What the register says of each animal, as columns by slot."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Self

import numpy as np

from herdgate.core.durations import DAY_S
from herdgate.core.herd.register import Register
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

CALVING_DAYS = (-14, 21)  # around the due date, in which calving is looked for


class RegisterColumns:
    """The register and the fences in force. Its columns are filled in from them, and mean nothing saved."""

    def __init__(self, herd: HerdState, synchronized: Collection[str]) -> None:
        self._herd, self._synchronized = herd, {group.casefold() for group in synchronized}
        self.register = Register()
        self.fences: Fences | None = None
        self.groups = [""]  # their names; animals without a group make one together
        self.group = herd.column("register.group", np.int32(0))
        self.synchronized = herd.column("register.synchronized", False)
        self.due = herd.column("register.due", np.nan)
        self.watched_until = herd.column("register.watched_until", np.inf)
        self._no_heat = herd.column("register.no_heat", False)
        self._entered = herd.column("register.entered", False)
        self._stale = True

    def use(self, register: Register, fences: "Fences | None") -> None:
        self.register, self.fences, self._stale = register, fences, True

    def update(self) -> Self:
        """Enter the animals that are new, or all of them under a new register."""
        entered = self._entered[: len(self._herd)]
        if self._stale:
            entered[:], self._stale, self.groups = False, False, [""]
        if not entered.all():
            for slot in np.flatnonzero(~entered).tolist():
                self._enter(slot)
        return self

    def is_fenced(self, slot: int) -> bool:
        return self.fences is not None and self.fences.applies(self.groups[self.update().group[slot]])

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
