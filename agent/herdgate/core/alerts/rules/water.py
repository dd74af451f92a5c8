"""She has not been to water, though her group has.

A drink takes a few minutes, so only fixes that come about that often can show that there was none. And the
herd may drink from a creek that nobody has drawn, so she is missed only if nearly all the others were seen.
"""

from typing import TYPE_CHECKING

import numpy as np

from herdgate.alert_kinds import KEEP_OUT, NOT_AT_WATER, OUTSIDE
from herdgate.core import grouped
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.words import duration, of_group
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.whereabouts import Whereabouts
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Rows

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

AT_WATER_M = 30
DENSE_S = 330  # a fix every five minutes, and some slack
LONGEST_GAP_S = 1800  # after a longer one, she is watched afresh
MAX_UNSEEN_SHARE = 0.2  # of the time, in gaps between those two lengths
DRY_S = 18 * HOUR_S
GROUP_SHARE, MIN_OTHERS = 0.8, 2
# Those who drink this soon after her came with her, and she may come this long after them.
TURN_S = 2 * HOUR_S


class Water:
    """Each animal's last visit to water, and the alert when it is too long ago."""

    def __init__(
        self, herd: HerdState, whereabouts: Whereabouts, episodes: Episodes, sensitivity: float
    ) -> None:
        self._whereabouts, self._episodes, self._dry_s = whereabouts, episodes, DRY_S / sensitivity
        self._visited_at = whereabouts.drank_at
        self._fixed_at = herd.column("water.fixed_at", -np.inf, durable=True)
        self._dry_since = herd.column("water.dry_since", np.inf, durable=True)  # as far as can be told
        self._unseen_s = herd.column("water.unseen_s", 0.0, durable=True)  # since then
        self._missed_since = herd.column("water.missed_since", np.inf)

    def follow(self, fences: "Fences", fixes: Rows) -> None:
        """Take fixes that are sorted by animal and time."""
        if not fences.has_water:
            return
        gap_s = fixes.time - grouped.carry(fixes.who, fixes.time, self._fixed_at)
        is_there = fences.near_water(fixes["lat"], fixes["lon"], AT_WATER_M)
        afresh = is_there | (gap_s > LONGEST_GAP_S) | (gap_s < 0)
        self._visited_at[fixes.who[is_there]] = fixes.time[is_there]
        self._dry_since[fixes.who[afresh]], self._unseen_s[fixes.who[afresh]] = fixes.time[afresh], 0
        unseen = (gap_s > DENSE_S) & (fixes.time > self._dry_since[fixes.who])
        np.add.at(self._unseen_s, fixes.who[unseen], gap_s[unseen])
        for row in np.flatnonzero(is_there & self._episodes.is_open(NOT_AT_WATER)[fixes.who]).tolist():
            self._episodes.end(int(fixes.who[row]), NOT_AT_WATER, float(fixes.time[row]))

    def review(self, fences: "Fences", group: str, members: Array, time: float) -> None:
        if not fences.has_water:
            return
        dry_s = self._fixed_at[members] - self._dry_since[members]
        is_dense = (self._unseen_s[members] <= MAX_UNSEEN_SHARE * dry_s) & (
            self._whereabouts.step_s[members] <= LONGEST_GAP_S
        )
        is_dry = is_dense & (dry_s >= self._dry_s)
        self._missed_since[members[~is_dry]] = np.inf
        for slot in members[is_dry].tolist():
            others = members != slot
            have_been = others & (self._visited_at[members] > self._dry_since[slot] + TURN_S)
            count, size = int(have_been.sum()), int((have_been | (others & is_dense)).sum())
            if count < max(MIN_OTHERS, GROUP_SHARE * size):
                self._missed_since[slot] = np.inf
                continue
            self._missed_since[slot] = min(self._missed_since[slot], time)
            if self._fixed_at[slot] - self._missed_since[slot] >= TURN_S:
                self._raise(slot, of_group(count, size + 1, group), time)

    def _raise(self, slot: int, others: str, time: float) -> None:
        if self._episodes.is_open(OUTSIDE)[slot] or self._episodes.is_open(KEEP_OUT)[slot]:
            return
        since = float(self._dry_since[slot])
        reason = f"not at water for {duration(time - since)}; {others} have been"
        finding = Finding(reason, since, {"hours": round((time - since) / HOUR_S)})
        self._episodes.begin(slot, NOT_AT_WATER, time, finding)
        self._episodes.renew(slot, NOT_AT_WATER, time, finding)
