"""The layout of the compact payload. The decoder reads these tables, and `make codecs` writes them out for
the collar's C and the network server's JavaScript.

A payload is a `now` block, or a block of intervals, or both in that order. Each block begins with its mark.

    now        NOW; in 11 bytes, only as far as BRIEF_BYTES
    intervals  HEADER, a bit for each of OPTIONAL, and then for each interval AGE, COVERAGE and those fields
    brief      HEADER and BRIEF: one interval in 11 bytes

Fields are packed from the lowest bit of the first byte upward. A code with all its bits set means unknown.
Every payload can be read by itself, since any other may have been lost.
"""

from typing import NamedTuple

from herdgate_bridge.readings import BEHAVIORS

MARKS = {"now": 0xD1, "intervals": 0xD2, "brief": 0xD3}
BRIEF_BYTES = 11  # what the slowest rate of US915 carries
INTERVALS_MIN = (1, 5, 10, 15, 20, 30, 60, 120)
# An interval's number counts from 1970, and is written modulo this. A collar without a clock writes this
# plus the interval's age.
NUMBER_WRAP = 1792
MANTISSA_BITS = 6
DOINGS = (*BEHAVIORS, "other")  # the last is a class that counts toward no total
POSTURES = ("standing", "lying")


class Field(NamedTuple):
    """A value that is written as a whole number of `step`s above `low`."""

    name: str
    bits: int
    step: float = 1
    low: float = 0
    # Whether the code is an exponent above a mantissa. It is then exact up to 128 steps, and within 1% above.
    floating: bool = False

    @property
    def unknown(self) -> int:
        return (1 << self.bits) - 1


def bits_of(fields: tuple[Field, ...]) -> int:
    return sum(field.bits for field in fields)


MARK = Field("mark", 8)
MODEL = Field("model", 16)  # the first four of the hex digits that end a bundle's id
NOW = (
    MARK,
    MODEL,
    Field("behavior", 3),
    Field("posture", 2),
    Field("battery_mv", 7, 20, 2000),
    Field("lat", 23, 180 / 2**23, -90),
    Field("lon", 24, 360 / 2**24, -180),
    Field("fix_age_min", 5),
    Field("confidence", 7, 0.01),
    Field("window_s", 9, 0.5, floating=True),
)

HEADER = (MARK, MODEL, Field("interval", 3), Field("number", 11))
AGE = Field("age", 8)  # how many intervals it is before the header's
# Coverage and minutes are shares of the interval.
COVERAGE = Field("coverage", 6, 1 / 60)
SHARES = tuple(Field(f"{name}_min", 6, 1 / 60) for name in (*BEHAVIORS, "lying"))
ACTIVITY = Field("activity", 9, 0.25, floating=True)
LYING_BOUTS = Field("lying_bouts", 3)
TEMPERATURE = Field("temperature", 8, 0.5, -40)
OPTIONAL = (
    *SHARES,
    ACTIVITY,
    LYING_BOUTS,
    TEMPERATURE,
    Field("distance_m", 9, floating=True),
    Field("gravity_g", 9, 0.002, floating=True),
)
# The first fields of an interval, with shares that are half as fine.
BRIEF = (
    *(Field(share.name, share.bits - 1, 2 * share.step) for share in (COVERAGE, *SHARES)),
    ACTIVITY,
    LYING_BOUTS,
    TEMPERATURE,
)
