"""Where an animal should not be: outside her paddocks, in a keep-out area, or far from her herd."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from herdgate.core import grouped
from herdgate.core.alerts import kinds
from herdgate.core.alerts.debounce import Debounce, Lasting
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.kinds import Finding
from herdgate.core.alerts.measures import MIN_PEERS
from herdgate.core.alerts.words import duration
from herdgate.core.geo import to_space
from herdgate.core.herd.columns import RegisterColumns
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Rows

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

POOR_HDOP = 5
MIN_SATELLITES = 4
MARGIN_M = {False: 15, True: 7.5}  # by whether it is a keep-out area, which is often small; at HDOP 1.5
TRESPASS_S = 120

ROUND_S = 600  # the herd is looked over this often
LOCATED_S = (3600, 6 * 3600)  # a fix tells where she is for one step between fixes, kept within these
FAR_M = 500  # from every other cow
FAR_SPREADS = 8  # and this many times as far as the herd usually reaches from its center
REACH_MEMORY = 3 * 86400 // ROUND_S
FAR_S = 1800


class Trespass:
    def __init__(
        self, herd: HerdState, roster: RegisterColumns, episodes: Episodes, sensitivity: float
    ) -> None:
        self.fences: Fences | None = None
        self._roster, self._sensitivity = roster, sensitivity or 1
        lasting = Lasting(3, TRESPASS_S / self._sensitivity), Lasting(3, TRESPASS_S)
        self._streaks = {
            False: Debounce(herd, episodes, kinds.OUTSIDE, *lasting),
            True: Debounce(herd, episodes, kinds.KEEP_OUT, *lasting),
        }

    def follow(self, fixes: Rows) -> None:
        if self.fences is None:
            return
        group = self._roster.update().group[fixes.who]
        for each in set(group.tolist()):
            for keep_out in (False, True):
                self._follow(self.fences, fixes.take(group == each), self._roster.groups[each], keep_out)

    def _follow(self, fences: "Fences", fixes: Rows, group: str, keep_out: bool) -> None:
        meters = fences.trespass_m(group, keep_out, fixes["lat"], fixes["lon"])
        margin_m = MARGIN_M[keep_out] * np.fmax(1, fixes["hdop"] / 1.5) / self._sensitivity

        def find(row: int, onset: float) -> Finding:
            lat, lon = float(fixes["lat"][row]), float(fixes["lon"][row])
            where = f"{'inside' if keep_out else 'outside'} {fences.nearest(group, keep_out, lat, lon)}"
            reason = f"{meters[row]:.0f} m {where}, for {duration(fixes.time[row] - onset)}"
            figures = {
                "distance_m": round(meters[row]),
                "latitude": round(lat, 7),
                "longitude": round(lon, 7),
            }
            return Finding(reason, onset, figures, "critical")

        self._streaks[keep_out].follow(fixes, meters > margin_m, meters == 0, find)


class Strays:
    """Each round is judged from the animals' first fixes in it, once a later round has begun."""

    def __init__(
        self, herd: HerdState, roster: RegisterColumns, episodes: Episodes, sensitivity: float
    ) -> None:
        self._herd, self._roster, self._episodes, self._sensitivity = herd, roster, episodes, sensitivity or 1
        self._round = herd.column("strays.round", -1.0)
        self._time = herd.column("strays.time", -np.inf)
        self._point = herd.column("strays.point", 0.0, (3,))
        self._step_s = herd.column("strays.step_s", np.inf)
        self._unjudged = herd.column("strays.unjudged", False)
        self.reach_m: dict[str, tuple[float, int]] = {}  # by group, with the rounds that it rests on
        self._streaks = Debounce(
            herd, episodes, kinds.FAR, Lasting(3, FAR_S / self._sensitivity), Lasting(3, FAR_S)
        )

    def follow(self, fixes: Rows) -> None:
        """Take the fixes of one round."""
        rounds = fixes.time // ROUND_S
        new = fixes.take(rounds != grouped.shift(fixes.who, rounds, self._round))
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
        located = np.flatnonzero((age_s <= LOCATED_S[1]) & self._herd.established[: len(fresh)])
        located = located[
            self._episodes.watched(located, time) & ~self._episodes.is_open(kinds.FALLEN_OFF)[located]
        ]
        group = self._roster.group[located]
        for each in np.flatnonzero(np.bincount(group) > MIN_PEERS).tolist():
            slots = located[group == each]
            if len(steps_s := self._step_s[slots[fresh[slots]]]):
                slots = slots[age_s[slots] <= max(LOCATED_S[0], steps_s.min())]
                if len(slots) > MIN_PEERS:
                    self._judge(self._roster.groups[each], slots, fresh[slots], time)

    def _judge(self, group: str, slots: Array, fresh: Array, time: float) -> None:
        points = self._point[slots]
        from_center_m = np.linalg.norm(points - np.median(points, axis=0), axis=1)
        reach_now_m = float(np.quantile(from_center_m, 0.8, method="lower"))
        reach_m, rounds = self.reach_m.get(group, (0.0, 0))
        rounds = min(rounds + 1, REACH_MEMORY)
        self.reach_m[group] = (reach_m := reach_m + (reach_now_m - reach_m) / rounds), rounds
        limit_m = max(FAR_M, FAR_SPREADS * max(reach_m, reach_now_m)) / self._sensitivity

        alone_m = np.zeros(len(slots))
        for index in np.flatnonzero(fresh & (from_center_m > limit_m / 4)).tolist():
            alone_m[index] = np.partition(np.linalg.norm(points - points[index], axis=1), 1)[1]
        slots, alone_m = slots[fresh], alone_m[fresh]

        def find(row: int, onset: float) -> Finding:
            reason = f"{alone_m[row]:.0f} m from the nearest of her herd, for {duration(time - onset)}"
            return Finding(reason, onset, {"distance_m": round(alone_m[row])})

        escaped = self._episodes.is_open(kinds.OUTSIDE)[slots] | self._episodes.is_open(kinds.KEEP_OUT)[slots]
        rows = Rows(slots, np.full(len(slots), time))
        self._streaks.follow(rows, (alone_m > limit_m) & ~escaped, alone_m < limit_m / 2, find)


def by_round(fixes: Rows) -> Iterator[Rows]:
    """Whether she is a stray depends on whether she had escaped by then, so both rules keep in step."""
    rounds = fixes.time // ROUND_S
    order = np.argsort(rounds, kind="stable")
    return map(fixes.take, np.split(order, grouped.starts(rounds[order])[1:]))


def sound(fixes: Rows) -> Rows:
    """A poor fix is no evidence either way."""
    poor = (fixes["hdop"] > POOR_HDOP) | (fixes["satellites"] < MIN_SATELLITES) & (fixes["satellites"] > 0)
    return fixes.take(~poor) if poor.any() else fixes
