"""Faults that a collar's own readings show: a wrong unit, a frozen accelerometer, a low battery."""

import numpy as np

from herdgate.config import AlertSettings
from herdgate.core.alerts import kinds
from herdgate.core.alerts.debounce import Debounce, Lasting
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.kinds import Finding
from herdgate.core.features.motion import believable, unit_fault
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Rows

WRONG_UNIT_S = 20
FROZEN_S = 600
FROZEN_MG = 0.01  # any working accelerometer has more noise than this
DEAD_G = 0.01
RECHARGED_MV = 150  # above the limit; a warm afternoon alone gives less


class Devices:
    def __init__(self, herd: HerdState, episodes: Episodes, settings: AlertSettings) -> None:
        self._low_mv, sensitivity = settings.low_battery_mv, settings.sensitivity.device or 1
        sound = Lasting(3, 60)
        self._unit = Debounce(herd, episodes, kinds.WRONG_UNIT, Lasting(3, WRONG_UNIT_S / sensitivity), sound)
        self._frozen = Debounce(herd, episodes, kinds.STUCK, Lasting(3, FROZEN_S / sensitivity), sound)
        self._battery = Debounce(herd, episodes, kinds.LOW_BATTERY, Lasting(2, 0), Lasting(2, 0))

    def motion(self, spans: Rows) -> None:
        self.gravity(spans)
        gravity_g, frozen = spans["gravity_g"], spans["activity"] < FROZEN_MG

        def find(row: int, onset: float) -> Finding:
            minutes = round((spans.time[row] - onset) / 60)
            return Finding(
                f"the accelerometer has not changed at all for {minutes} min", onset, {"minutes": minutes}
            )

        self._frozen.follow(spans, frozen & (believable(gravity_g) | (gravity_g <= DEAD_G)), ~frozen, find)

    def gravity(self, rows: Rows) -> None:
        gravity_g = rows["gravity_g"]
        sound = believable(gravity_g)

        def find(row: int, onset: float) -> Finding:
            reading = float(gravity_g[row])
            return Finding(unit_fault(reading), onset, {"gravity_g": round(reading, 3)})

        self._unit.follow(rows, ~sound & (gravity_g > DEAD_G), sound, find)

    def status(self, status: Rows) -> None:
        status = status.take(np.flatnonzero(status["battery_mv"] > 0))
        battery_mv = status["battery_mv"]

        def find(row: int, onset: float) -> Finding:
            volts, least = battery_mv[row] / 1000, self._low_mv / 1000
            reason = f"her collar's battery is at {volts:.2f} V, under {least:.2f} V"
            return Finding(reason, onset, {"battery_mv": int(battery_mv[row])}, "info")

        self._battery.follow(
            status, battery_mv < self._low_mv, battery_mv >= self._low_mv + RECHARGED_MV, find
        )
