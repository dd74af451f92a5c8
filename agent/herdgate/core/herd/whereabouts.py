"""Where each animal is, which paddock her group is in, and where it is meant to be.

Until something is said, a group may be in any paddock that is drawn for it or for all. A `paddock` record
*binds* it to that one paddock; while it is being moved there, it may also be where it was. A group has
*settled* in a paddock once most of it has been there for some hours. If it was not meant to be there, it is
bound to that paddock from then on, so a move that nobody recorded is followed.
"""

import math
from datetime import datetime
from datetime import time as time_of_day
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.geo import to_space
from herdgate.core.herd.bounds import Bounds
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.routine import MIN_TOGETHER
from herdgate.core.state import HerdState, Vocabulary
from herdgate_bridge.readings import Array, Rows

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

LOCATED_S = DAY_S  # a fix that is older says nothing of where she is
FRESH_S, FRESH_STEPS, GAP_STEPS = 600, 1.5, 2.5  # one fix is missed, or two
SETTLE_S = 4 * HOUR_S  # longer than a milking in a yard that is drawn
MOVE_S = 3 * HOUR_S  # allowed for a recorded move; one that has only a date has all of that day
STRAGGLERS_S = HOUR_S  # the old paddock stays allowed this long after most have arrived
FAMILIAR_S = 2 * DAY_S  # going back to a paddock this soon, as to a night paddock, is no news
STOCKED_SHARE, STOCKED_S = 0.2, HOUR_S  # a stray, or a herd that walks through, does not end a paddock's rest


class Move(Struct):
    """A recorded move that is not yet over."""

    former: Bounds
    until: float


class Stay(Struct):
    """Where one group is."""

    paddock: str = ""  # where it has settled or has been sent
    is_bound: bool = False
    record: tuple[float, str] | None = None  # the time and the paddock of the record last acted on
    move: Move | None = None
    next_paddock: str = ""  # where it may be settling
    next_for_s: float = 0
    left_at: dict[str, float] = {}  # by paddock
    stocking_since: dict[str, float] = {}  # by paddock
    reviewed_at: float = -math.inf


class Stays(Struct):
    """Those of all groups."""

    groups: dict[str, Stay] = {}
    stocked_at: dict[str, float] = {}  # by paddock: when a group was last in it


class Whereabouts:
    """Each animal's latest good fix, and each group's paddock."""

    def __init__(self, herd: HerdState, facts: HerdFacts, zone: ZoneInfo) -> None:
        self._herd, self._facts, self._zone = herd, facts, zone
        self.fixed_at = herd.column("whereabouts.fixed_at", -np.inf, durable=True)
        self.step_s = herd.column("whereabouts.step_s", np.inf, durable=True)  # her usual, between fixes
        self._last_step_s = herd.column("whereabouts.last_step_s", np.inf)
        self.gap = herd.column("whereabouts.gap", -np.inf, [("from", "to")], durable=True)  # her latest
        self.degrees = herd.column("whereabouts.degrees", 0.0, [("lat", "lon")], durable=True)
        self.drank_at = herd.column("water.visited_at", np.nan, durable=True)  # her last fix at water
        self._paddock = herd.column("whereabouts.paddock", np.int32(0), durable=True)
        self._names = herd.record("paddocks.names", Vocabulary)
        saved = herd.record("whereabouts.stays", Stays)
        self._stays, self.stocked_at = saved.groups, saved.stocked_at

    def note(self, fixes: Rows) -> None:
        """Take fixes with `paddock`, sorted by animal and time."""
        last = grouped.starts(fixes.who) - 1
        slots = fixes.who[last]
        before = grouped.carry(fixes.who, fixes.time, self.fixed_at)
        # The shorter of her last two steps is her usual, so that one gap is not taken for it.
        step_s = fixes.time - before
        usual_s = np.minimum(step_s, grouped.carry(fixes.who, step_s, self._last_step_s))
        is_gap = step_s > np.maximum(FRESH_S, GAP_STEPS * grouped.carry(fixes.who, usual_s, self.step_s))
        self.gap[fixes.who[is_gap]] = np.column_stack([before[is_gap], fixes.time[is_gap]])
        self.degrees[slots, 0], self.degrees[slots, 1] = fixes["lat"][last], fixes["lon"][last]
        self._paddock[slots] = [self._names.number(name) for name in fixes["paddock"][last].tolist()]

    def located(self, time: float) -> Array:
        """The slots of those whose place is known."""
        return np.flatnonzero(time - self.fixed_at[: len(self._herd)] <= LOCATED_S)

    def is_fresh(self, slots: Array, time: float) -> Array:
        """Whether each one's next fix is not yet overdue."""
        return np.asarray(
            time - self.fixed_at[slots] <= np.maximum(FRESH_S, FRESH_STEPS * self.step_s[slots])
        )

    def is_changing_group(self, slots: Array, time: float) -> Array:
        """Whether each has just had a `moved` record, and so may be on her way to her new group."""
        return np.asarray(time - self._facts.moved_at[slots] < MOVE_S)

    def points(self, slots: Array) -> Array:
        """In space."""
        return to_space(self.degrees[slots, 0], self.degrees[slots, 1])

    def paddock_of(self, slot: int) -> str | None:
        return self._names[int(self._paddock[slot])]

    def count_by_paddock(self, slots: Array) -> dict[str, int]:
        counts = np.bincount(self._paddock[slots]).tolist()
        return {name: count for number, count in enumerate(counts) if count and (name := self._names[number])}

    def most_in(self, slots: Array) -> str | None:
        """The paddock that most of these animals are in, if there is one."""
        return next(
            (name for name, count in self.count_by_paddock(slots).items() if 2 * count > len(slots)), None
        )

    def group_in(self, paddock: str, time: float) -> str | None:
        """A group that has settled in this paddock and is there now."""
        for group, stay in sorted(self._stays.items()):
            if (
                paddock == stay.paddock
                and paddock in stay.stocking_since
                and time - stay.reviewed_at < LOCATED_S
            ):
                return group
        return None

    def stay_of(self, group: str) -> Stay:
        if group not in self._stays:
            self._stays[group] = Stay()
        return self._stays[group]

    def bounds(self, group: str) -> Bounds:
        stay = self.stay_of(group)
        if not stay.is_bound:
            return Bounds(group)
        if stay.move:
            return stay.move.former._replace(paddocks=(*stay.move.former.paddocks, stay.paddock))
        return Bounds(group, (stay.paddock,), as_drawn=False)

    def fences_changed(self) -> None:
        """A group cannot be held to a paddock that is no longer drawn."""
        fences = self._facts.fences
        for group, stay in self._stays.items():
            if stay.paddock and (fences is None or stay.paddock not in fences.paddocks):
                self._stays[group] = Stay(reviewed_at=stay.reviewed_at)

    def review(self, fences: "Fences", group: str, members: Array, time: float) -> str | None:
        """Look where a group is. Returns the paddock that it has just settled in, if that is news."""
        self._follow_record(fences, group, time)
        stay, paddock = self.stay_of(group), self.most_in(members)
        elapsed_s, stay.reviewed_at = max(time - stay.reviewed_at, 0), time
        self._note_stocking(stay, members, time)
        if stay.move:
            if paddock == stay.paddock:
                stay.move.until = min(stay.move.until, time + STRAGGLERS_S)
            if time >= stay.move.until:
                stay.move = None
        elif paddock == stay.paddock:
            stay.next_paddock = ""
        elif paddock and not stay.paddock and fences.allows(Bounds(group), paddock):
            stay.paddock = paddock
        elif paddock and len(members) >= MIN_TOGETHER:
            stay.next_for_s = stay.next_for_s + elapsed_s if paddock == stay.next_paddock else 0
            stay.next_paddock = paddock
            if stay.next_for_s >= SETTLE_S:
                return paddock if self._settle(fences, group, paddock, time) else None
        return None

    def _follow_record(self, fences: "Fences", group: str, time: float) -> None:
        stay, record = self.stay_of(group), self._facts.book.paddock_of(group, time)
        paddock = fences.named(record.value) if record else None
        if record is None or paddock is None:
            if stay.record:  # it has been withdrawn, or the group was sent somewhere that is not drawn
                self._stays[group] = Stay(reviewed_at=stay.reviewed_at)
        elif stay.record != (record.time, paddock):
            is_only_a_date = datetime.fromtimestamp(record.time, self._zone).time() == time_of_day()
            stay.move = Move(self.bounds(group), record.time + (DAY_S if is_only_a_date else MOVE_S))
            stay.paddock, stay.is_bound, stay.next_paddock = paddock, True, ""
            stay.record = (record.time, paddock)

    def _settle(self, fences: "Fences", group: str, paddock: str, time: float) -> bool:
        """Returns whether it is news."""
        stay = self.stay_of(group)
        stay.left_at = {name: then for name, then in stay.left_at.items() if time - then < FAMILIAR_S}
        is_news = paddock not in stay.left_at
        stay.left_at[stay.paddock] = time
        stay.paddock, stay.next_paddock = paddock, ""
        stay.is_bound = stay.record is not None or not fences.allows(Bounds(group), paddock)
        return is_news

    def _note_stocking(self, stay: Stay, members: Array, time: float) -> None:
        stay.stocking_since = {
            paddock: stay.stocking_since.get(paddock, time)
            for paddock, count in self.count_by_paddock(members).items()
            if count >= STOCKED_SHARE * len(members)
        }
        for paddock, since in stay.stocking_since.items():
            if time - since >= STOCKED_S:
                self.stocked_at[paddock] = max(time, self.stocked_at.get(paddock, time))
