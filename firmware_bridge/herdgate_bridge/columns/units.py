"""Units that columns come in, and their worth in the standard ones."""

import math
import re
import unicodedata

from herdgate_bridge.readings import ACCELEROMETER, GYROSCOPE, MAGNETOMETER, TOTALS

_SECONDS = {"s sec secs second seconds": 1, "min mins minute minutes": 60, "h hr hrs hour hours": 3600}
_SCALES: dict[str, dict[str, float]] = {
    "accelerometer": {"g": 1, "mg millig": 1e-3, "m/s2 m/s/s ms-2 ms2 mps2": 1 / 9.80665},
    "gyroscope": {"°/s deg/s d/s dps degs deg/sec degrees/s": 1, "rad/s rads": 180 / math.pi, "mdps": 1e-3},
    "magnetometer": {
        "μt ut microtesla": 1,
        "nt": 1e-3,
        "t tesla": 1e6,
        "g gauss": 100,
        "mg mgauss milligauss": 0.1,
    },
    "temperature": {"°c c degc oc ?c degreesc celsius": 1, "°f f degf fahrenheit": 5 / 9, "k kelvin": 1},
    "position": {"° deg degrees dd decimaldegrees wgs84 °n °e": 1, "e7": 1e-7, "e6": 1e-6},
    "speed": {"m/s mps": 1, "km/h kmh kph": 1 / 3.6, "kn knots": 0.514444, "mph": 0.44704, "cm/s": 0.01},
    "length": {"m meters metres": 1, "km": 1000, "cm": 0.01, "mm": 1e-3, "ft feet": 0.3048},
    "voltage": {"mv": 1, "v volts": 1000},
    "minutes": {words: seconds / 60 for words, seconds in _SECONDS.items()},
    "share": {"%": 0.01},
    "time": {**_SECONDS, "ms millis milliseconds": 1e-3, "μs us micros": 1e-6, "ns": 1e-9},
}
UNITS = {
    group: {word: scale for words, scale in scales.items() for word in words.split()}
    for group, scales in _SCALES.items()
}
STANDARD = {
    "accelerometer": "g",
    "gyroscope": "°/s",
    "magnetometer": "µT",
    "temperature": "°C",
    "position": "°",
}
STANDARD |= {"speed": "m/s", "length": "m", "voltage": "mV", "minutes": "min", "time": "s"}
OFFSETS = dict.fromkeys(["°f", "f", "degf", "fahrenheit"], -160 / 9) | {"k": -273.15, "kelvin": -273.15}

GROUPS = {
    **dict.fromkeys(ACCELEROMETER, "accelerometer"),
    **dict.fromkeys(GYROSCOPE, "gyroscope"),
    **dict.fromkeys(MAGNETOMETER, "magnetometer"),
    **dict.fromkeys([name for name in TOTALS if name.endswith("_min")], "minutes"),
    **dict.fromkeys(["lat", "lon"], "position"),
    **dict.fromkeys(["altitude_m", "distance_m"], "length"),
    **dict.fromkeys(["time", "start", "end", "interval_s"], "time"),
    "temperature": "temperature",
    "speed_m_s": "speed",
    "battery_mv": "voltage",
    "coverage": "share",
}


def unit_key(unit: str) -> str:
    return re.sub(r"[\s^_()\[\]·]", "", unicodedata.normalize("NFKC", unit.replace("º", "°")).casefold())


def conversion(name: str, unit: str | float) -> tuple[float, float] | None:
    """The scale and offset from `unit` to the standard unit of a column, if it is one of that column's.

    A number says how many of the file's units make a standard one.
    """
    if not isinstance(unit, str):
        return 1 / unit, 0
    word = unit_key(unit)
    scale = UNITS.get(GROUPS.get(name, ""), {}).get(word)
    return None if scale is None else (scale, OFFSETS.get(word, 0))
