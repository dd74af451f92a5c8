"""Everything that an alert can be about, and what a rule says when it finds one."""

from typing import NamedTuple

from msgspec import Struct


class Cause(NamedTuple):
    kind: str
    fault: str | None
    over: str  # the reason given when it clears


# An animal's, most urgent first.
CAUSES = (
    CALVING := Cause("calving", None, "the signs of calving have passed"),
    KEEP_OUT := Cause("geofence", "keep_out", "she has left the keep-out area"),
    OUTSIDE := Cause("geofence", "outside", "she is back in the paddock"),
    HEALTH := Cause("health", None, "she is back to her usual"),
    HEAT := Cause("heat", None, "her activity is back to her usual"),
    FAR := Cause("geofence", "far_from_herd", "she is back with her herd"),
    FALLEN_OFF := Cause("device", "fallen_off", "her collar is moving again"),
    SILENT := Cause("device", "silent", "her collar is heard again"),
    WRONG_UNIT := Cause("device", "wrong_unit", "the accelerometer reads 1 g at rest"),
    STUCK := Cause("device", "stuck", "the sensor's readings vary again"),
    ERRATIC := Cause("device", "erratic", "her collar has sent no impossible value for weeks"),
    LOW_BATTERY := Cause("device", "low_battery", "the battery is charged"),
)
COLUMN = {cause: index for index, cause in enumerate(CAUSES)}
ANIMAL_KINDS = ("heat", "health", "calving", "geofence", "device")
SEVERITIES = ("critical", "warning", "info")

# The gateway's.
HERD = Cause("herd", None, "the group is back to its usual")
PORT_QUIET = Cause("device", "port_quiet", "collars are heard on it again")


class Finding(Struct):
    reason: str
    onset: float
    figures: dict[str, float] = {}
    severity: str = "warning"


class Episode(Struct):
    cause: Cause
    raised: float
    finding: Finding
    origin: str = ""  # the sensor that raised it, where only that one can tell that it is over
    subject: str | None = None  # a port or a group
    is_open: bool = True
    acknowledged: bool = False
    verdict: bool | None = None
