"""An animal is far from all others of her group. It needs no fences."""

import numpy as np
from msgspec import Struct

from herdgate.alert_kinds import FALLEN_OFF, FAR_FROM_HERD, KEEP_OUT, LEFT_BEHIND, OUTSIDE
from herdgate.core import grouped
from herdgate.core.alerts.debounce import Debounce, Lasting
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.measures import MIN_PEERS
from herdgate.core.alerts.muting import Muting
from herdgate.core.alerts.words import duration
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.geo import to_space
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Rows

ROUND_S = 600  # the herd is looked over this often
# A fix tells where she is for one step between fixes, kept within these.
MIN_LOCATED_S, MAX_LOCATED_S = HOUR_S, 6 * HOUR_S
FAR_M = 500  # from every other cow
FAR_REACHES = 8  # and this many times as far as the herd usually reaches from its center
REACH_MEMORY = 3 * DAY_S // ROUND_S
FAR_S = 1800


class Reach(Struct):
    """How far a group usually reaches from its center."""

    meters: float = 0
    rounds: int = 0  # that this rests on


class Reaches(Struct):
    """Those of all groups."""

    groups: dict[str, Reach] = {}


class Strays:
    """Each round is judged from the animals' first fixes in it, once a later round has begun."""

    def __init__(self, herd: HerdState, facts: HerdFacts, episodes: Episodes, muting: Muting) -> None:
        self._herd, self._facts, self._episodes, self._muting = herd, facts, episodes, muting
        self._sensitivity = muting.sensitivity[FAR_FROM_HERD.kind] or 1
        self._round = herd.column("strays.round", -1.0)
        self._time = herd.column("strays.time", -np.inf)
        self._point = herd.column("strays.point", 0.0, ["xyz"])
        self._step_s = herd.column("strays.step_s", np.inf)
        self._unjudged = herd.column("strays.unjudged", False)
        self._reaches = herd.record("strays.reaches", Reaches).groups
        begins, ends = Lasting(3, FAR_S / self._sensitivity), Lasting(3, FAR_S)
        self._debounce = Debounce(herd, episodes, FAR_FROM_HERD, begins, ends)

    def follow(self, fixes: Rows) -> None:
        """Take the fixes of one round."""
        rounds = fixes.time // ROUND_S
        new = fixes.take(rounds != grouped.carry(fixes.who, rounds, self._round))
        if len(new):
            self.judge_before(rounds[0] * ROUND_S)
            self._step_s[new.who], self._unjudged[new.who] = new.time - self._time[new.who], True
            self._time[new.who], self._point[new.who] = new.time, to_space(new["lat"], new["lon"])

    def judge_before(self, time: float) -> None:
        count = len(self._herd)
        due = self._unjudged[:count] & (self._time[:count] < time)
        rounds = np.where(due, self._time[:count], 0) // ROUND_S
        self._unjudged[:count] &= ~due
        for number in sorted(set(rounds[due].tolist())):
            self._look_over(due & (rounds == number), (number + 1) * ROUND_S)

    def _look_over(self, fresh: Array, time: float) -> None:
        age_s = np.abs(time - self._time[: len(fresh)])
        located = np.flatnonzero(age_s <= MAX_LOCATED_S)
        located = located[self._muting.watched(located, time) & ~self._episodes.is_open(FALLEN_OFF)[located]]
        group = self._facts.group[located]
        for each in np.flatnonzero(np.bincount(group) > MIN_PEERS).tolist():
            slots = located[group == each]
            if len(steps_s := self._step_s[slots[fresh[slots]]]):
                slots = slots[age_s[slots] <= max(MIN_LOCATED_S, steps_s.min())]
                if len(slots) > MIN_PEERS:
                    self._judge(self._facts.groups[each], slots, fresh[slots], time)

    def _judge(self, group: str, slots: Array, fresh: Array, time: float) -> None:
        points = self._point[slots]
        from_center_m = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        reach_now_m = float(np.quantile(from_center_m, 0.8, method="lower"))
        reach = self._reaches.setdefault(group, Reach())
        reach.rounds = min(reach.rounds + 1, REACH_MEMORY)
        reach.meters += (reach_now_m - reach.meters) / reach.rounds
        limit_m = max(FAR_M, FAR_REACHES * max(reach.meters, reach_now_m)) / self._sensitivity

        alone_m = np.zeros(len(slots))
        for index in np.flatnonzero(fresh & (from_center_m > limit_m / 4)).tolist():
            alone_m[index] = np.partition(np.linalg.norm(points - points[index], axis=1), 1)[1]
        slots, alone_m = slots[fresh], alone_m[fresh]

        def find(row: int, onset: float) -> Finding:
            reason = f"{alone_m[row]:.0f} m from the nearest of her herd, for {duration(time - onset)}"
            return Finding(reason, onset, {"distance_m": round(alone_m[row])})

        is_told = np.any(
            [self._episodes.is_open(each)[slots] for each in (OUTSIDE, KEEP_OUT, LEFT_BEHIND)], axis=0
        )
        rows = Rows(slots, np.full(len(slots), time))
        self._debounce.follow(rows, (alone_m > limit_m) & ~is_told, alone_m < limit_m / 2, find)
        self._debounce.renew(rows, alone_m >= limit_m / 2, find)
