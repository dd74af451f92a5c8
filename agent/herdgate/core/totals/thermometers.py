"""Totals for an animal whose temperature comes by itself, as from a bolus, and so is in no other totals."""

import numpy as np

from herdgate.core import grouped
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Readings, Rows

THERMOMETER = "thermometer"  # the sensor that these totals are judged as
MAX_S = 7200  # that one reading stands for


class Thermometers:
    """The stage that turns lone temperatures into totals."""

    def __init__(self, herd: HerdState) -> None:
        self._totalled = herd.column("thermometers.totalled", False, durable=True)
        self._read_at = herd.column("thermometers.read_at", np.nan, durable=True)

    def heard(self, readings: Readings) -> None:
        if readings.kind == "totals":
            self._totalled[readings.who[np.isfinite(readings["temperature"])]] = True
        elif readings.kind == "imu":  # totals from fixes alone feed no rule
            self._totalled[readings.who] = True

    def totals(self, status: Rows) -> Rows:
        """Each reading stands for the time since her last."""
        status = status.take(np.isfinite(status["temperature"]) & ~self._totalled[status.who])
        if not len(status):
            return status
        step_s = np.minimum(status.time - grouped.carry(status.who, status.time, self._read_at), MAX_S)
        columns = {"interval_s": step_s, "temperature": status["temperature"]}
        return Rows(status.who, status.time - step_s, columns).take(step_s > 0)
