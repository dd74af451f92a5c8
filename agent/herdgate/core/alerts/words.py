"""Numbers as a farmer would say them."""

from herdgate.core.totals.hours import HOUR_S


def duration(seconds: float) -> str:
    for unit, length_s, decimals in (("days", 86400, 0), ("h", HOUR_S, 1), ("min", 60, 0)):
        if seconds >= 2 * length_s:
            return f"{round(seconds / length_s, decimals):g} {unit}"
    return f"{seconds:.0f} s"
