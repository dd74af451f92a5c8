"""An animal is outside her paddocks, or in a keep-out area. If her group is too, the alert is the group's."""

from typing import TYPE_CHECKING

import numpy as np

from herdgate.alert_kinds import GROUP_KEEP_OUT, GROUP_OUTSIDE, KEEP_OUT, OUTSIDE, Cause
from herdgate.core.alerts.debounce import Debounce, Lasting
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.rules.group_outside import GroupOutings, Whose
from herdgate.core.alerts.words import duration, group_name, of_group
from herdgate.core.herd.whereabouts import Whereabouts
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Rows

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

MARGIN_M = {OUTSIDE: 15, KEEP_OUT: 7.5}  # a keep-out area is often small
# The columns that `measure` adds: how far she is across the line, and whether that is beyond the margin.
COLUMNS = {OUTSIDE: ("outside_m", "is_outside"), KEEP_OUT: ("keep_out_m", "is_kept_out")}
USUAL_HDOP = 1.5  # above it, the margin grows
TRESPASS_S = 120


class Trespass:
    """Watches fixes against the fences of each animal's group."""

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
        begins, ends = Lasting(3, TRESPASS_S / sensitivity), Lasting(3, TRESPASS_S)
        self._debounces = {cause: Debounce(herd, episodes, cause, begins, ends) for cause in MARGIN_M}

    def measure(self, fences: "Fences", group: str, fixes: Rows) -> None:
        """Add `COLUMNS` to the fixes of one group."""
        bounds = self._whereabouts.bounds(group)
        doubt = np.fmax(1, fixes["hdop"] / USUAL_HDOP) / self._sensitivity
        for cause, (distance, is_beyond) in COLUMNS.items():
            meters = fences.trespass_m(bounds, cause == KEEP_OUT, fixes["lat"], fixes["lon"])
            fixes.columns |= {distance: meters, is_beyond: meters > MARGIN_M[cause] * doubt}

    def follow(self, fences: "Fences", group: str, fixes: Rows) -> None:
        """Take measured fixes of one group."""
        for cause in COLUMNS:
            self._follow(fences, group, fixes, cause)

    def _follow(self, fences: "Fences", group: str, fixes: Rows, cause: Cause) -> None:
        meters, is_beyond = (fixes[name] for name in COLUMNS[cause])

        def describe(row: int, onset: float, *, alone: bool = True) -> Finding:
            time, lat, lon = float(fixes.time[row]), float(fixes["lat"][row]), float(fixes["lon"][row])
            area = fences.nearest(self._whereabouts.bounds(group), cause == KEEP_OUT, lat, lon)
            where = f"inside {area}" if cause == KEEP_OUT else f"outside {area}"
            paddock = fixes["paddock"][row] if cause == OUTSIDE else None
            if paddock:
                where += f", in {paddock}"
            reason = f"{meters[row]:.0f} m {where}, for {duration(time - onset)}"
            hosts = self._whereabouts.group_in(paddock, time) if paddock and alone else None
            if hosts and hosts != group:
                reason = (
                    f"with {group_name(hosts)} in {paddock} for {duration(time - onset)}, "
                    f"{meters[row]:.0f} m outside {area}; if she was moved, record it"
                )
            place = {"distance_m": round(meters[row]), "latitude": round(lat, 7), "longitude": round(lon, 7)}
            return Finding(reason, onset, place, "critical")

        def find(row: int, onset: float) -> Finding | None:
            whose, count, size = self._whose(group, int(fixes.who[row]), cause)
            if whose == Whose.HERS:
                return describe(row, onset)
            if whose == Whose.HER_GROUPS:
                of_all, time = GROUP_KEEP_OUT if cause == KEEP_OUT else GROUP_OUTSIDE, float(fixes.time[row])
                episode = self._episodes.of_gateway(of_all).get(group)
                hers = describe(row, episode.finding.onset if episode else onset, alone=False)
                reason = f"{of_group(count, size, group)} are about {hers.reason}"
                finding = Finding(reason, hers.onset, hers.figures | {"animals": count}, "critical")
                say = self._episodes.renew_for_gateway if episode else self._episodes.begin_for_gateway
                say(of_all, group, time, finding)
            return None

        self._debounces[cause].follow(fixes, is_beyond, meters == 0, find)
        self._debounces[cause].renew(fixes, is_beyond, describe)

    def _whose(self, group: str, slot: int, cause: Cause) -> tuple[int, int, int]:
        """Whose alert it is, how many are across the line, and of how many."""
        astray, outing = self._outings.astray(group), self._outings.routine.current(group)
        if cause == KEEP_OUT:
            return Whose.HER_GROUPS if astray.in_keep_out else Whose.HERS, astray.in_keep_out, astray.size
        return int(self._outings.whose[slot]), outing.away if outing else 1, astray.size
