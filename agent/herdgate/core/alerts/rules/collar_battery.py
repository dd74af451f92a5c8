"""A collar's battery is running low."""

import numpy as np

from herdgate.alert_kinds import LOW_BATTERY
from herdgate.core.alerts.debounce import Debounce, Lasting
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Rows

RECHARGED_MV = 150  # above the limit; a warm afternoon alone gives less


class Batteries:
    """Watches status readings."""

    def __init__(self, herd: HerdState, episodes: Episodes, low_mv: float) -> None:
        self._low_mv = low_mv
        self._debounce = Debounce(herd, episodes, LOW_BATTERY, Lasting(2, 0), Lasting(2, 0))

    def follow(self, status: Rows) -> None:
        status = status.take(np.flatnonzero(status["battery_mv"] > 0))
        battery_mv = status["battery_mv"]

        def find(row: int, onset: float) -> Finding:
            volts, limit = battery_mv[row] / 1000, self._low_mv / 1000
            reason = f"her collar's battery is at {volts:.2f} V, under {limit:.2f} V"
            return Finding(reason, onset, {"battery_mv": int(battery_mv[row])}, "info")

        self._debounce.follow(
            status, battery_mv < self._low_mv, battery_mv >= self._low_mv + RECHARGED_MV, find
        )
