"""SparkFun's OpenLog Artemis: its mapping, and its columns when the header was missed."""

import math
import re
from collections.abc import Sequence

from msgspec.structs import replace

from herdgate_bridge.columns.mapping import Mapping, load_preset
from herdgate_bridge.wire.text.cells import CLOCK, number
from herdgate_bridge.wire.text.layout import Column, UndecidedError, mostly

IMU = ["aX", "aY", "aZ", "gX", "gY", "gZ", "mX", "mY", "mZ"]
DEFAULT_HEADER = ["rtcDate", "rtcTime", *IMU, "imu_degC"]  # other sensors' columns and output_Hz follow
AFTER_POSITION = [
    "gps_Alt",
    "gps_SIV",
    "gps_FixType",
    "gps_GroundSpeed",
    "gps_Heading",
    "gps_pDOP",
    "output_Hz",
]
DEGREES_E7 = re.compile(rb"-?\d{7,10}")


def artemis_mapping(own: Mapping) -> Mapping:
    """The logger's preset, under whatever the user's mapping says."""
    preset = load_preset("artemis")
    return replace(
        own,
        preset=preset.preset,
        optional_columns=preset.optional_columns | own.optional_columns,
        units=preset.units | own.units,
        no_fix=preset.no_fix | own.no_fix,
        date_order=own.date_order or preset.date_order,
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
        if len(columns) == len(header) + len(AFTER_POSITION):  # as the logger is set by default
            header += AFTER_POSITION
    return header + [""] * (len(columns) - len(header))


def _is_clock(cells: Column) -> bool:
    return mostly([bool(CLOCK.fullmatch(cell)) for cell in cells])
