"""Shows the rules on position their fixes, in an order that does not depend on how those were batched.

Fixes are taken *round* by round. A group is looked over before its first fix of each round and, while any of
it is astray, before its first fix of each minute. So what is known of the others, when one of her fixes is
judged, always comes from earlier fixes.
"""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from herdgate.alert_kinds import (
    FALLEN_OFF,
    GROUP_KEEP_OUT,
    GROUP_OUTSIDE,
    KEEP_OUT,
    LEFT_BEHIND,
    NOT_AT_WATER,
    SETTLED,
)
from herdgate.config import Config
from herdgate.core import grouped
from herdgate.core.alerts.episode import Episode, Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.muting import Muting
from herdgate.core.alerts.rules.far_from_herd import ROUND_S, Strays
from herdgate.core.alerts.rules.fences import Trespass
from herdgate.core.alerts.rules.group_outside import GroupOutings
from herdgate.core.alerts.rules.left_behind import LeftBehind
from herdgate.core.alerts.rules.water import Water
from herdgate.core.alerts.words import group_name
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.whereabouts import Whereabouts
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Rows

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

MINUTE_S = 60
NEWS_S = HOUR_S  # that a group has settled stands on `attention` for this long


class Location:
    """All the rules on position."""

    def __init__(
        self, config: Config, herd: HerdState, facts: HerdFacts, episodes: Episodes, muting: Muting
    ) -> None:
        self._herd, self._facts, self._episodes, self._muting = herd, facts, episodes, muting
        sensitivity = config.alerts.sensitivity["geofence"] or 1
        self.whereabouts = whereabouts = Whereabouts(herd, facts, config.zone)
        self._strays = Strays(herd, facts, episodes, muting)
        self._outings = GroupOutings(herd, whereabouts, episodes, config.zone)
        self._trespass = Trespass(herd, whereabouts, self._outings, episodes, sensitivity)
        self._left_behind = LeftBehind(herd, whereabouts, self._outings, episodes, sensitivity)
        self._water = Water(herd, whereabouts, episodes, sensitivity)

    def follow(self, fixes: Rows) -> None:
        """Take good fixes with `paddock`, sorted by animal and time."""
        for start, of_round in _by_period(fixes, ROUND_S):
            self._strays.follow(of_round)
            facts = self._facts.at(start)
            if facts.fences is None:
                continue
            group = facts.group[of_round.who]
            for name, number in sorted((facts.groups[each], each) for each in set(group.tolist())):
                self._follow_group(facts.fences, name, of_round.take(group == number), start)

    def book_changed(self, now: float) -> None:
        """End the alerts that rest on something which is no longer drawn."""
        self.whereabouts.fences_changed()
        fences = self._facts.fences
        unfounded = [] if fences else [LEFT_BEHIND]
        unfounded += [] if fences and fences.has_water else [NOT_AT_WATER]
        for cause in unfounded:
            for slot in np.flatnonzero(self._episodes.is_open(cause)[: len(self._herd)]).tolist():
                self._episodes.end(slot, cause, now, why="what it rested on is no longer drawn")

    def review(self, now: float) -> None:
        """See to what no fix will bring about."""
        episodes = self._episodes
        self._note_undrawn(now)
        for group, episode in episodes.of_gateway(SETTLED).items():
            if abs(now - episode.raised) >= NEWS_S:
                episodes.end_for_gateway(SETTLED, group, episode.raised + NEWS_S)
        for cause in (GROUP_OUTSIDE, GROUP_KEEP_OUT):
            for group in episodes.of_gateway(cause):
                placed = np.flatnonzero(np.isfinite(self.whereabouts.fixed_at[: len(self._herd)]))
                if self._facts.fences is None or not len(self._of_group(placed, group, now)):
                    episodes.end_for_gateway(cause, group, now, "none of them is watched for this any more")

    def why_in_place(self, slot: int, episode: Episode, now: float) -> str | None:
        """Why an alert for crossing a line no longer holds, if the book or the fences now allow it."""
        facts, figures = self._facts.at(now), episode.finding.figures
        if facts.fences is None or "latitude" not in figures:
            return None
        group = facts.groups[facts.group[slot]]
        # It must allow both where she was found, and where she has got to since.
        lat, lon = np.array([(figures["latitude"], figures["longitude"]), self.whereabouts.degrees[slot]]).T
        if facts.fences.trespass_m(
            self.whereabouts.bounds(group), episode.cause == KEEP_OUT.name, lat, lon
        ).any():
            return None
        return f"she is where {group_name(group)} may be, as the herd book now has it"

    def finish(self) -> None:
        self._strays.judge_before(math.inf)

    def _note_undrawn(self, now: float) -> None:
        """A record may send a group to a paddock that is mistyped, or is yet to be drawn."""
        facts, undrawn = self._facts.at(now), []
        for group in sorted(facts.groups):
            record = facts.book.paddock_of(group, now)
            if facts.fences and record and record.value and not facts.fences.named(record.value):
                undrawn.append(f"{group_name(group)} is meant to be in {record.value}, which is not drawn")
        self._episodes.note_blind_spot("undrawn_paddock", "; ".join(undrawn) or None, now)

    def _follow_group(self, fences: "Fences", group: str, fixes: Rows, start: float) -> None:
        if _is_due(self.whereabouts.stay_of(group).reviewed_at, start):
            self._review_group(fences, group, start)
        self._trespass.measure(fences, group, fixes)
        is_calm = self._outings.is_calm(group, fixes)
        if is_calm and len(untold := self._outings.untold()):
            is_calm = not np.isin(untold, self._members(group, start)).any()
        for minute, part in [(start, fixes)] if is_calm else _by_period(fixes, MINUTE_S):
            if not is_calm and _is_due(self._outings.reviewed_at(group), minute):
                members = self._members(group, start)
                self._outings.review(group, members, minute)
                self._left_behind.review_outing(group, members, minute)
            self._outings.note(group, part)
            self.whereabouts.note(part)
            self._trespass.follow(fences, group, part)
        self._water.follow(fences, fixes)

    def _review_group(self, fences: "Fences", group: str, time: float) -> None:
        members, bounds = self._members(group, time), self.whereabouts.bounds(group)
        new_paddock = self.whereabouts.review(fences, group, members, time)
        stay = self.whereabouts.stay_of(group)
        if new_paddock or (self.whereabouts.bounds(group) != bounds and not stay.move):
            self._tell_of_move(group, new_paddock, time)
        self._left_behind.review_paddock(fences, group, members, time)
        self._water.review(fences, group, members, time)

    def _tell_of_move(self, group: str, new_paddock: str | None, time: float) -> None:
        """It is said once: as the end of the group's alert if that is open, or else as news of its own."""
        episodes, paddock = self._episodes, self.whereabouts.stay_of(group).paddock
        reason = f"{group_name(group)} has settled in {paddock}, and is now watched there"
        if group in episodes.of_gateway(GROUP_OUTSIDE):
            episodes.end_for_gateway(GROUP_OUTSIDE, group, time, reason)
        elif new_paddock:
            episodes.begin_for_gateway(SETTLED, group, time, Finding(reason, time, {}, "info"))

    def _members(self, group: str, time: float) -> Array:
        """The slots that say where a group is."""
        slots = self._of_group(self.whereabouts.located(time), group, time)
        return slots[~self._episodes.is_open(FALLEN_OFF)[slots]]

    def _of_group(self, slots: Array, group: str, time: float) -> Array:
        facts = self._facts.at(time)
        is_it = np.array([name == group for name in facts.groups])
        return slots[is_it[facts.group[slots]] & self._muting.watched(slots, time)]


def _is_due(reviewed_at: float, time: float) -> bool:
    """Late fixes do not turn a group's time back, but one from a wrong clock must not stop it for good."""
    return time > reviewed_at or time < reviewed_at - DAY_S


def _by_period(fixes: Rows, period_s: float) -> Iterator[tuple[float, Rows]]:
    """The start of each period that has fixes, and those fixes, still sorted by animal and time."""
    periods = fixes.time // period_s
    order = np.argsort(periods, kind="stable")
    for rows in np.split(order, grouped.starts(periods[order])[1:]):
        yield float(periods[rows[0]]) * period_s, fixes.take(rows)
