"""Who may have no alert: by a setting, the register, a pause or a snooze."""

import numpy as np

from herdgate.alert_kinds import ANIMAL_KINDS
from herdgate.config import Config
from herdgate.core.alerts.circumstances import can_be_in_heat
from herdgate.core.durations import DAY_S
from herdgate.core.herd.book import CALVING_DAYS
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.mutes import Mute
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array


class Muting:
    """A pause ends her alerts. A snooze only keeps new ones back."""

    def __init__(self, config: Config, herd: HerdState, facts: HerdFacts) -> None:
        self._facts, self._is_feeder = facts, config.role == "feeder"
        self._herd = herd
        self.sensitivity = config.alerts.sensitivity
        self.paused = herd.column("alerts.paused", False, durable=True)
        self.snoozed_until = herd.column("alerts.snoozed_until", -np.inf, [ANIMAL_KINDS], durable=True)

    def snooze_end(self, kind: str) -> Array:
        """By slot."""
        return self.snoozed_until[:, ANIMAL_KINDS.index(kind)]

    def mutes(self) -> dict[str, Mute]:
        """By animal, for those who are paused or have been snoozed."""
        count = len(self._herd)
        slots = np.flatnonzero(self.paused[:count] | np.isfinite(self.snoozed_until[:count]).any(axis=1))
        return {
            self._herd.names[slot]: Mute(
                bool(self.paused[slot]),
                dict(zip(ANIMAL_KINDS, self.snoozed_until[slot].tolist(), strict=True)),
            )
            for slot in slots.tolist()
        }

    def use_mutes(self, mutes: dict[str, Mute], now: float) -> list[int]:
        """Have these in place of all others. Returns the slots of those who were or are muted."""
        slots = [self._herd.slots[animal] for animal in self.mutes()]
        self.paused[slots], self.snoozed_until[slots] = False, -np.inf
        for animal, (paused, ends) in mutes.items():
            # One who has not been heard yet is given a slot, so that she is muted from her first reading.
            if (paused or max(ends.values(), default=now) > now) and (slot := self._herd.slot(animal)) >= 0:
                self.paused[slot] = paused
                self.snoozed_until[slot] = [ends.get(kind, -np.inf) for kind in ANIMAL_KINDS]
                slots.append(slot)
        return slots

    def watched(self, slots: Array, time: float) -> Array:
        facts = self._facts.at(time)
        return ~self.paused[slots] & ~facts.retired[slots] & (time < facts.watched_until[slots])

    def may_alert(self, slots: Array, kind: str, time: float) -> Array:
        awake = time >= self.snooze_end(kind)[slots]
        return awake & self.watched(slots, time) & (self.sensitivity[kind] > 0)

    def why_off(self, slot: int, kind: str, time: float) -> str | None:
        """Why this kind of alert does not apply to her at all, if it does not."""
        facts = self._facts.at(time)
        if self._is_feeder:
            return "this gateway leaves alerts to its hub"
        if not self.sensitivity[kind]:
            return "its sensitivity is 0"
        if self.paused[slot]:
            return "she is paused"
        if facts.retired[slot]:
            return "the collar goes by another name now"
        if time >= facts.watched_until[slot]:
            return "the herd book has her as sold, paused or without a collar"
        if kind == "heat" and not can_be_in_heat(facts, slot, time):
            return "the register has this animal as male" if facts.male[slot] else "she is near her due date"
        if kind == "calving" and not facts.near_calving(slot, time):
            if time - facts.calved_at[slot] < CALVING_DAYS[1] * DAY_S:
                return "she has calved"
            return "she is not near a due date"
        return None
