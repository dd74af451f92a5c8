"""SparkFun's OpenLog Artemis: its column names and units, and its columns when the header was missed."""

import math
import re
from collections.abc import Sequence

from msgspec.structs import replace

from herdgate_bridge.columns.mapping import Mapping
from herdgate_bridge.wire.text.cells import CLOCK, number
from herdgate_bridge.wire.text.layout import Column, UndecidedError, mostly

IMU = ["aX", "aY", "aZ", "gX", "gY", "gZ", "mX", "mY", "mZ"]
DEFAULT_HEADER = ["rtcDate", "rtcTime", *IMU, "imu_degC"]  # other sensors' columns and output_Hz follow
NAMES = {"date": "rtcDate", "time": "rtcTime", "temperature": "imu_degC", "lat": "gps_Lat", "lon": "gps_Long"}
NAMES |= {"satellites": "gps_SIV"} | {name.lower(): name for name in IMU}
UNITS: dict[str, str | float] = {"accelerometer": 1000, "lat": 1e7, "lon": 1e7}
DEGREES_E7 = re.compile(rb"-?\d{7,10}")


def artemis_mapping(header: Sequence[str], own: Mapping) -> Mapping:
    """The logger's mapping, under whatever the user's says."""
    columns = {name: theirs for name, theirs in NAMES.items() if theirs in header}
    return replace(
        own, columns=columns | own.columns, units=UNITS | own.units, date_order=own.date_order or "mdy"
    )


def artemis_header(columns: Sequence[Column]) -> list[str] | None:
    """The logger prints its header only when it starts, and must not be sent a byte to ask for it."""
    if len(columns) < len(DEFAULT_HEADER) or not _is_clock(columns[1]):
        return None
    if len(columns[0]) < 4:
        raise UndecidedError
    # While the IMU is not ready its columns are missing, and those of other sensors take their place.
    if not mostly([300 < math.hypot(*map(number, each)) < 4000 for each in zip(*columns[2:5], strict=True)]):
        return None
    header = DEFAULT_HEADER.copy()
    if dated := len(columns) > 15 and _is_clock(columns[13]):
        header += ["", ""]
    place = columns[len(header) : len(header) + 2]
    if len(place) == 2 and all(
        DEGREES_E7.fullmatch(cell) or (cell == b"0" and (dated or len(columns) == 15))
        for cells in place
        for cell in cells
    ):
        header += ["gps_Lat", "gps_Long"]
    return header + [""] * (len(columns) - len(header))


def _is_clock(cells: Column) -> bool:
    return mostly([bool(CLOCK.fullmatch(cell)) for cell in cells])
