"""One interval's totals, with position and battery, in 24 bytes: a LoRaWAN payload or a frame's.

docs/collars.md gives the layout, and firmware_bridge/arduino/ writes it.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from herdgate_bridge.readings import BEHAVIORS, Array, Readings, Rows, by_kind

MARK = 0xC1  # says that this is our payload, in its first version
MINUTES = (*(f"{name}_min" for name in BEHAVIORS), "lying_min")
PAYLOAD = np.dtype(
    [("mark", "u1"), ("interval_min", "u1"), ("start_min", "<u2"), ("coverage", "u1"), ("activity", "<u2"),
     ("shares", "u1", len(MINUTES)), ("lying_bouts", "u1"), ("distance_m", "<u2"),
     ("lat", "u1", 3), ("lon", "u1", 3), ("fix_age_min", "u1"), ("temperature", "u1"), ("battery", "u1")]
)  # fmt: skip
WHOLE = 250  # a share of the interval
START_WRAP_MIN = 1 << 15
MAX_DELAY_S = 60 * START_WRAP_MIN  # a little over 22 days
AHEAD_S = 3600  # how far a start may be ahead of when it was sent, by a clock that is off
EARLY_S = 5  # a report may be sent this long before its interval is over
SENDING_S = 120  # a report may take this long to get onto the air


def read_totals(
    payloads: Array, who: Array, sent: Array, collars: Sequence[str], counts: Counter[str]
) -> list[Readings]:
    """The readings in records of PAYLOAD, which were sent at these Unix seconds."""
    shares, coverage = _known(payloads["shares"]), payloads["coverage"]
    valid = (payloads["mark"] == MARK) & (payloads["interval_min"] > 0) & (coverage <= WHOLE)
    valid &= ~(shares > WHOLE).any(axis=1)
    counts["bad_totals"] += int((~valid).sum())
    payloads, who, sent, shares = payloads[valid], who[valid], sent[valid], shares[valid]

    interval_s = 60.0 * payloads["interval_min"]
    # The start is written modulo START_WRAP_MIN, and is the latest minute that fits.
    latest_min = (sent + AHEAD_S) // 60
    start = 60 * (latest_min - (latest_min - payloads["start_min"]) % START_WRAP_MIN)
    start = np.where(payloads["start_min"] < START_WRAP_MIN, start, start_of(sent, interval_s))
    temperature = _known(payloads["temperature"]) / 2 - 40
    totals = {name: shares[:, nth] * interval_s / (60 * WHOLE) for nth, name in enumerate(MINUTES)}
    totals |= {name: _known(payloads[name]) for name in ("lying_bouts", "distance_m")}
    totals |= {"activity": _known(payloads["activity"]) / 10, "temperature": temperature}
    totals |= {"interval_s": interval_s, "coverage": payloads["coverage"] / WHOLE}
    status = {"temperature": temperature, "battery_mv": _known(payloads["battery"]) * 20}
    place = {"lat": _degrees(payloads["lat"], 90), "lon": _degrees(payloads["lon"], 180)}
    end = start + interval_s
    fixed = end - 60 * _known(payloads["fix_age_min"])
    batch = [Readings(who, start, totals, kind="totals", collars=collars)] if len(who) else []
    batch += beside_totals(by_kind(Rows(who, end, status), collars))
    return batch + beside_totals(by_kind(Rows(who, fixed, place).take(fixed > 0), collars))


def start_of(sent: Array, interval_s: Array) -> Array:
    """When intervals began that had just ended when they were sent: on UTC's grid, if that is near."""
    past_s = (sent + EARLY_S) % interval_s - EARLY_S
    return np.where(past_s < np.minimum(SENDING_S, interval_s / 4), sent - past_s, sent // 1) - interval_s


def beside_totals(batch: list[Readings]) -> list[Readings]:
    """Mark fixes and status that come with totals: they may be as late, and no totals are made from them."""
    for readings in batch:
        readings.beside_totals = True
    return batch


def _known(field: Array) -> Array:
    """A field's highest value says that it is unknown."""
    return np.where(field == np.iinfo(field.dtype).max, np.nan, field)


def _degrees(field: Array, full: float) -> Array:
    """Three bytes go to the top of a 32-bit integer, so that their highest bit is its sign."""
    return (field @ np.array([1 << 8, 1 << 16, 1 << 24])).astype(np.int32) * (full / 2**31)
