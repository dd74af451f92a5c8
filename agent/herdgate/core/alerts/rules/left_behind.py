"""Her group has gone on its usual outing, or to another paddock, and she has not. She may be down."""

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct

from herdgate.alert_kinds import FAR_FROM_HERD, KEEP_OUT, LEFT_BEHIND, OUTSIDE
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.rules.group_outside import GroupOutings
from herdgate.core.alerts.words import duration, group_name
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.bounds import Bounds
from herdgate.core.herd.routine import TOGETHER_S, few_of
from herdgate.core.herd.whereabouts import SETTLE_S, Whereabouts
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

BEHIND_S = 1800  # after the last of the others has gone
APART_S, APART_M = HOUR_S, 30  # in another paddock
MIN_GROUP = 6  # in a smaller one, two or three in another paddock are no odd ones out
OUTING, PADDOCK = "outing", "paddock"  # the origins of an episode


class Together(Struct):
    """By group: since when all but a few of it have kept out of other paddocks."""

    since: dict[str, float] = {}


class LeftBehind:
    """Finds the one or two who are not where all the others are."""

    def __init__(
        self,
        herd: HerdState,
        whereabouts: Whereabouts,
        outings: GroupOutings,
        episodes: Episodes,
        sensitivity: float,
    ) -> None:
        self._whereabouts, self._outings = whereabouts, outings
        self._episodes, self._sensitivity = episodes, sensitivity
        self._apart_since = herd.column("left_behind.apart_since", np.inf)
        self._together_since = herd.record("left_behind.together", Together).since

    def review_outing(self, group: str, members: Array, time: float) -> None:
        """Only one who went the last time is missed, so a dry cow who runs with the milkers is not."""
        routine, absences = self._outings.routine, self._outings.absences(members)
        outing, previous = routine.current(group), routine.previous(group)
        is_open = self._episodes.is_open(LEFT_BEHIND)[members]
        self._end(members[is_open & (absences.away | (outing is None))], OUTING, time)
        if not (outing and previous and outing.is_most and self._outings.astray(group).is_usual):
            return
        went_last_time = (absences.left_at >= previous.start - TOGETHER_S) & (
            absences.left_at <= previous.end
        )
        behind = members[went_last_time & ~absences.away]
        if len(behind) > few_of(len(members)):
            return
        fixed_at, step_s = self._whereabouts.fixed_at, self._whereabouts.step_s
        all_gone_at = float(absences.left_at[absences.away].max())
        # With fixes far apart, the others may be back by now, and she may have been with them.
        is_sure = (step_s[behind] <= BEHIND_S) | (fixed_at[behind] <= fixed_at[members[absences.away]].min())
        for slot in behind[
            is_sure & (fixed_at[behind] >= all_gone_at + BEHIND_S / self._sensitivity)
        ].tolist():
            where = self._whereabouts.paddock_of(slot) or "the paddock"
            reason = (
                f"still in {where}, {duration(time - all_gone_at)} after the rest of {group_name(group)} left"
            )
            self._begin(slot, reason, all_gone_at, OUTING, time)

    def review_paddock(self, fences: "Fences", group: str, members: Array, time: float) -> None:
        """For a group that may be in several paddocks. If it keeps to one, the gates are taken to be shut."""
        whereabouts, stay = self._whereabouts, self._whereabouts.stay_of(group)
        counts = whereabouts.count_by_paddock(members)
        paddock = whereabouts.most_in(members) or stay.paddock
        elsewhere = sum(counts.values()) - counts.get(paddock, 0)
        if elsewhere > few_of(len(members)) or group not in self._together_since:
            self._together_since[group] = time
        is_apart = np.zeros(len(members), bool)
        if elsewhere and paddock:
            lat, lon = whereabouts.degrees[members].T
            meters = fences.trespass_m(Bounds(group, (paddock,), as_drawn=False), False, lat, lon)
            is_apart = meters > np.where(np.isfinite(self._apart_since[members]), 0, APART_M)
        self._apart_since[members] = np.where(
            is_apart, np.minimum(self._apart_since[members], time), math.inf
        )
        self._end(members[~is_apart & self._episodes.is_open(LEFT_BEHIND)[members]], PADDOCK, time)
        is_shut_in = paddock == stay.paddock and time - self._together_since[group] >= SETTLE_S
        if stay.is_bound or not is_shut_in or len(members) < MIN_GROUP:
            return
        apart_s = whereabouts.fixed_at[members] - self._apart_since[members]
        for slot in members[apart_s >= APART_S / self._sensitivity].tolist():
            if hers := whereabouts.paddock_of(slot):
                since = float(self._apart_since[slot])
                reason = f"in {hers} for {duration(time - since)}, while {group_name(group)} is in {paddock}"
                self._begin(slot, reason, since, PADDOCK, time)

    def _begin(self, slot: int, reason: str, onset: float, origin: str, time: float) -> None:
        if not any(self._episodes.is_open(cause)[slot] for cause in (OUTSIDE, KEEP_OUT, FAR_FROM_HERD)):
            lat, lon = self._whereabouts.degrees[slot].round(7).tolist()
            finding = Finding(reason, onset, {"latitude": lat, "longitude": lon})
            self._episodes.begin(slot, LEFT_BEHIND, time, finding, origin)
            self._episodes.renew(slot, LEFT_BEHIND, time, finding, origin)

    def _end(self, slots: Array, origin: str, time: float) -> None:
        for slot in slots.tolist():
            self._episodes.end(slot, LEFT_BEHIND, time, origin)
