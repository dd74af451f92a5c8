"""A group is outside its paddock together: that is one alert, or none if it is the group's routine.

Each animal's fixes are debounced as if she were alone (see fences.py). Only when they would raise her alert
is it asked whose alert that is, so a lone escape is told as soon as it would be without any of this.
"""

import math
from enum import IntEnum
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import Struct

from herdgate.alert_kinds import GROUP_KEEP_OUT, GROUP_OUTSIDE, OUTSIDE
from herdgate.core import grouped
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.out_of_sight import went_out_of_sight
from herdgate.core.herd.routine import (
    MIN_TOGETHER,
    PLACE_STEP_M,
    TOGETHER_S,
    Absences,
    Outing,
    Place,
    Point,
    Routine,
    few_of,
)
from herdgate.core.herd.whereabouts import Whereabouts
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Rows

NEAR_M = 100  # to where her group is or has been
REACH_SPREADS = 3  # a group reaches this many times as far as the median animal is from its middle
APART_S = 900  # one may lead or lag on the way for this long
MAX_GATHERING_S = 2700  # the longest that her alert waits to see whether the rest of her group follows
NEW_WAY_S = 1800  # a fresh paddock has a new way to the same yard
WALK_S = HOUR_S  # to the paddock that a record has sent the group to
MAX_TRAIL = 2000


class Whose(IntEnum):
    """Whose alert it is, that she is outside."""

    NOBODYS = 0  # or it is too soon to say
    HERS = 1
    HER_GROUPS = 2


class Astray(Struct):
    """What is known of a group's present outing besides its count."""

    reviewed_at: float = -math.inf
    middle: Place | None = None
    off_route_since: float = math.inf
    is_usual: bool = False
    trail: dict[str, list[int]] = {}  # the slots that have crossed each square of ground
    in_keep_out: int = 0  # how many are, if that is most of the group
    size: int = 0


class SavedAstray(Struct):
    """Those of all groups."""

    groups: dict[str, Astray] = {}


class GroupOutings:
    """Follows who is outside with whom."""

    def __init__(self, herd: HerdState, whereabouts: Whereabouts, episodes: Episodes, zone: ZoneInfo) -> None:
        self._herd, self._whereabouts, self._episodes = herd, whereabouts, episodes
        self.routine = Routine(herd, "outside", zone)
        self.whose = herd.column("outings.whose", np.int8(Whose.NOBODYS))
        self._left_at = herd.column("outings.left_at", -np.inf, durable=True)
        self._back_at = herd.column("outings.back_at", -np.inf, durable=True)
        self._is_outside = herd.column("outings.is_outside", False, durable=True)
        self._is_kept_out = herd.column("outings.is_kept_out", False, durable=True)
        self._with_group_at = herd.column("outings.with_group_at", -np.inf)
        self._groups = herd.record("outings.astray", SavedAstray).groups

    def astray(self, group: str) -> Astray:
        if group not in self._groups:
            self._groups[group] = Astray()
        return self._groups[group]

    def reviewed_at(self, group: str) -> float:
        return self.astray(group).reviewed_at

    def absences(self, slots: Array) -> Absences:
        return Absences(self._left_at[slots], self._back_at[slots])

    def untold(self) -> Array:
        """The slots of those who are outside without an alert of their own."""
        count = len(self._herd)
        return np.flatnonzero(self._is_outside[:count] & ~self._episodes.is_open(OUTSIDE)[:count])

    def is_calm(self, group: str, fixes: Rows) -> bool:
        """Whether a group is on no outing, and these fixes take none of it across a line."""
        if self.routine.current(group) or self.astray(group).in_keep_out or fixes["is_kept_out"].any():
            return False
        return bool((fixes["is_outside"] == self._is_outside[fixes.who]).all())

    def note(self, group: str, fixes: Rows) -> None:
        """Take fixes with `is_outside` and `is_kept_out`, before `Whereabouts` does."""
        if self.routine.current(group):
            for slot, paddock in zip(fixes.who.tolist(), fixes["paddock"].tolist(), strict=True):
                if paddock and paddock != self._whereabouts.paddock_of(slot):  # the others may be there too
                    self.whose[slot] = Whose.NOBODYS
        is_outside = fixes["is_outside"]
        grouped.carry(fixes.who, fixes["is_kept_out"], self._is_kept_out)
        crossed = is_outside != grouped.carry(fixes.who, is_outside, self._is_outside)
        for row in np.flatnonzero(crossed).tolist():
            slot, time = fixes.who[row], fixes.time[row]
            self.whose[slot] = Whose.NOBODYS
            if is_outside[row]:
                self._left_at[slot], self._back_at[slot] = time, -np.inf
            else:
                self._back_at[slot] = max(time, self._left_at[slot])

    def review(self, group: str, members: Array, time: float) -> None:
        """Decide, for each of a group who is outside, whose alert that would be."""
        absences = self.absences(members)
        outing = self.routine.follow(group, time, absences)
        if outing is None:
            self._groups[group] = Astray()
            why = "most of them are back in the paddock" if absences.away.any() else ""
            stay = self._whereabouts.stay_of(group)
            if stay.move and self._whereabouts.most_in(members) == stay.paddock:
                why = f"they are in {stay.paddock}, as the herd book now has it"
            self._episodes.end_for_gateway(GROUP_OUTSIDE, group, time, why)
        self.astray(group).reviewed_at = time
        self._review_keep_out(group, members, time)
        if not len(slots := members[absences.away]):
            return
        whose = self._on_outing(group, outing, slots, time) if outing else self._alone(group, slots, time)

        step_s = float(np.median(self._whereabouts.step_s[members])) + 60
        is_filing_out = outing is not None and not outing.is_most
        leaving = absences.leaving(time, max(step_s, APART_S) if is_filing_out else step_s)
        others_leaving = leaving.sum() - leaving[absences.away]
        may_wait = (others_leaving >= absences.gathering) & (time - self._left_at[slots] < MAX_GATHERING_S)
        self.whose[slots] = np.where(may_wait & (whose == Whose.HERS), Whose.NOBODYS, whose)
        unseen = members[went_out_of_sight(self._whereabouts, members, absences, time)]
        self.whose[unseen], self._with_group_at[unseen] = Whose.NOBODYS, self._whereabouts.fixed_at[unseen]
        self.whose[slots[self._whereabouts.is_changing_group(slots, time)]] = Whose.NOBODYS

    def _review_keep_out(self, group: str, members: Array, time: float) -> None:
        astray, count = self.astray(group), int(self._is_kept_out[members].sum())
        is_most = count >= MIN_TOGETHER and 2 * count > len(members)
        is_still = count > few_of(len(members)) and group in self._episodes.of_gateway(GROUP_KEEP_OUT)
        astray.in_keep_out, astray.size = count if is_most or is_still else 0, len(members)
        if not astray.in_keep_out:
            self._episodes.end_for_gateway(GROUP_KEEP_OUT, group, time)

    def _alone(self, group: str, slots: Array, time: float) -> Array:
        """One who takes the usual way at the usual time may only be the first."""
        whose = np.full(len(slots), Whose.HERS)
        for row in np.flatnonzero(time - self._left_at[slots] < APART_S).tolist():
            point = _point(self._whereabouts.points(slots[row]))
            if time < self.routine.usual_until(group, float(self._left_at[slots[row]]), point, NEAR_M):
                whose[row] = Whose.NOBODYS
        return whose

    def _on_outing(self, group: str, outing: Outing, slots: Array, time: float) -> Array:
        astray, points = self.astray(group), self._whereabouts.points(slots)
        together = self._left_at[slots] >= outing.start - TOGETHER_S
        seen = together & self._whereabouts.is_fresh(slots, time)
        if 2 * seen.sum() <= outing.away:
            astray.off_route_since = math.inf  # they may well be at the usual place, out of range
        elif outing.is_good_part:
            self._follow_middle(group, outing, slots[seen], points[seen])
        self._follow_trail(astray, outing, slots[together], points[together])
        is_on_route = time < astray.off_route_since + NEW_WAY_S
        astray.is_usual = is_on_route and time < self.routine.usual_until(group, outing.start)
        is_moving = self._whereabouts.stay_of(group).move is not None and time < outing.start + WALK_S
        if astray.is_usual or is_moving or group in self._episodes.of_gateway(GROUP_OUTSIDE):
            of_group = Whose.NOBODYS
        else:
            of_group = Whose.HER_GROUPS if outing.is_most else Whose.HERS

        is_with_them = self._are_with_them(group, outing, points, time) | self._share_a_paddock(outing, slots)
        self._with_group_at[slots[is_with_them]] = self._whereabouts.fixed_at[slots[is_with_them]]
        apart_s = self._whereabouts.fixed_at[slots] - self._with_group_at[slots]
        was_with_them = apart_s < APART_S + self._whereabouts.step_s[slots]
        return np.where(was_with_them, of_group, Whose.HERS)

    def _follow_middle(self, group: str, outing: Outing, slots: Array, points: Array) -> None:
        astray, middle = self.astray(group), np.median(points, axis=0)
        spread_m = float(np.median(np.linalg.norm(points - middle, axis=1)))
        astray.middle = Place(_point(middle), max(NEAR_M, REACH_SPREADS * spread_m))
        outing.visit(astray.middle)
        if self.routine.usual_until(group, outing.start, astray.middle.point) > -math.inf:
            astray.off_route_since = math.inf
        elif astray.off_route_since == math.inf:
            astray.off_route_since = float(np.median(self._whereabouts.fixed_at[slots]))

    def _follow_trail(self, astray: Astray, outing: Outing, slots: Array, points: Array) -> None:
        """A herd that goes one by one never has its middle in the lane, so a lane is known by its use."""
        is_new = outing.distances_m(points) > PLACE_STEP_M
        for slot, point in zip(slots[is_new].tolist(), points[is_new], strict=True):
            square = str((point // PLACE_STEP_M).astype(int).tolist())
            if square in astray.trail or len(astray.trail) < MAX_TRAIL:
                crossed_by = astray.trail[square] = sorted({slot, *astray.trail.get(square, ())})
                if len(crossed_by) > few_of(outing.size):
                    outing.visit(Place(_point(point), NEAR_M))

    def _share_a_paddock(self, outing: Outing, slots: Array) -> Array:
        """Whether each is in a paddock with more than a few of the others, however far they have spread."""
        counts = self._whereabouts.count_by_paddock(slots)
        shared = {paddock for paddock, count in counts.items() if count > few_of(outing.size)}
        return np.array([self._whereabouts.paddock_of(slot) in shared for slot in slots.tolist()])

    def _are_with_them(self, group: str, outing: Outing, points: Array, time: float) -> Array:
        """Whether each is near the group, on the way that it has come, or on its usual way."""
        near = outing.distances_m(points) <= NEAR_M
        if middle := self.astray(group).middle:
            near |= np.linalg.norm(points - middle.point, axis=1) <= middle.reach_m
        for row in np.flatnonzero(~near).tolist() if self.astray(group).is_usual else ():
            near[row] = time < self.routine.usual_until(group, outing.start, _point(points[row]), NEAR_M)
        return near


def _point(array: Array) -> Point:
    x, y, z = array.tolist()
    return x, y, z
