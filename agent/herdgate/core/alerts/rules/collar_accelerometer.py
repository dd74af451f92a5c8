"""An accelerometer that sends another unit than g, or has frozen."""

from herdgate.alert_kinds import STUCK, WRONG_UNIT
from herdgate.core.alerts.debounce import Debounce, Lasting
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.features.motion import believable, unit_fault
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Rows

WRONG_UNIT_S = 20
FROZEN_S = 600
FROZEN_MG = 0.01  # any working accelerometer has more noise than this
DEAD_G = 0.01
WORKING_AGAIN = Lasting(3, 60)


class Accelerometers:
    """Watches spans of motion, and totals that tell their gravity."""

    def __init__(self, herd: HerdState, episodes: Episodes, sensitivity: float) -> None:
        self._unit = Debounce(
            herd, episodes, WRONG_UNIT, Lasting(3, WRONG_UNIT_S / sensitivity), WORKING_AGAIN
        )
        self._frozen = Debounce(herd, episodes, STUCK, Lasting(3, FROZEN_S / sensitivity), WORKING_AGAIN)

    def follow_motion(self, spans: Rows) -> None:
        self.follow_gravity(spans)
        # A coarse logger's single samples of a sleeping cow may well be the same.
        gravity_g, frozen = spans["gravity_g"], (spans["activity"] < FROZEN_MG) & (spans["samples"] > 1)

        def find(row: int, onset: float) -> Finding:
            minutes = round((spans.time[row] - onset) / 60)
            return Finding(
                f"the accelerometer has not changed at all for {minutes} min", onset, {"minutes": minutes}
            )

        self._frozen.follow(spans, frozen & (believable(gravity_g) | (gravity_g <= DEAD_G)), ~frozen, find)

    def follow_gravity(self, rows: Rows) -> None:
        gravity_g = rows["gravity_g"]
        is_right = believable(gravity_g)

        def find(row: int, onset: float) -> Finding:
            reading = float(gravity_g[row])
            return Finding(unit_fault(reading), onset, {"gravity_g": round(reading, 3)})

        self._unit.follow(rows, ~is_right & (gravity_g > DEAD_G), is_right, find)
