"""An animal is outside her paddocks, or in a keep-out area."""

from typing import TYPE_CHECKING

import numpy as np

from herdgate.alert_kinds import KEEP_OUT, OUTSIDE, Cause
from herdgate.core.alerts.debounce import Debounce, Lasting
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.words import duration
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Rows

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

MARGIN_M = {OUTSIDE: 15, KEEP_OUT: 7.5}  # a keep-out area is often small
USUAL_HDOP = 1.5  # above it, the margin grows
TRESPASS_S = 120


class Trespass:
    """Watches fixes against the fences of each animal's group."""

    def __init__(self, herd: HerdState, facts: HerdFacts, episodes: Episodes, sensitivity: float) -> None:
        self._facts, self._sensitivity = facts, sensitivity
        begins, ends = Lasting(3, TRESPASS_S / sensitivity), Lasting(3, TRESPASS_S)
        self._debounces = {cause: Debounce(herd, episodes, cause, begins, ends) for cause in MARGIN_M}

    def follow(self, fixes: Rows) -> None:
        """Take the fixes of one round."""
        facts = self._facts.at(float(fixes.time[0]))
        if facts.fences is None:
            return
        group = facts.group[fixes.who]
        for each in set(group.tolist()):
            for cause in MARGIN_M:
                self._follow(facts.fences, fixes.take(group == each), facts.groups[each], cause)

    def _follow(self, fences: "Fences", fixes: Rows, group: str, cause: Cause) -> None:
        keep_out = cause == KEEP_OUT
        meters = fences.trespass_m(group, keep_out, fixes["lat"], fixes["lon"])
        margin_m = MARGIN_M[cause] * np.fmax(1, fixes["hdop"] / USUAL_HDOP) / self._sensitivity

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

        self._debounces[cause].follow(fixes, meters > margin_m, meters == 0, find)
