"""Numbers as a farmer would say them."""

from herdgate.core.alerts.signals import Signal
from herdgate.core.durations import DAY_S, HOUR_S

TIMES_FROM, TIMES_UNTIL = 1.95, 11  # a rise between these is told as so many times the usual


def duration(seconds: float) -> str:
    for unit, length_s, decimals in (("days", DAY_S, 0), ("h", HOUR_S, 1), ("min", 60, 0)):
        if seconds >= 2 * length_s:
            return f"{round(seconds / length_s, decimals):g} {unit}"
    return f"{seconds:.0f} s"


def of_group(count: int, size: int, group: str) -> str:
    """Such as "20 of 24 in group milkers"."""
    return f"{count} of {size} in {group_name(group)}"


def group_name(group: str) -> str:
    return f"group {group}" if group else "the herd"


def whole_group(group: str) -> str:
    """How an alert about all of a group begins."""
    return f"group {group}" if group else "the whole herd"


def change_in(signal: Signal, change: float, whose: str) -> str:
    """Such as "rumination 41% below her usual", or "activity nearly 3 times her usual"."""
    side = "above" if change > 0 else "below"
    if signal.difference_format:
        amount = f"{signal.difference_format.format(abs(change))} {side}"
    elif change < TIMES_FROM - 1:
        amount = f"{abs(change):.0%} {side}"
    else:
        amount = _times(1 + change) if change < TIMES_UNTIL - 1 else "far above"
    return f"{signal.noun} {amount} {whose} usual"


def _times(factor: float) -> str:
    """To the nearest half while that matters, and otherwise to the nearest whole."""
    if factor < 4 and round(2 * factor) % 2:
        return f"{round(2 * factor) / 2} times"
    whole = round(factor)
    about = "" if abs(factor - whole) < 0.1 else "nearly " if factor < whole else "over "
    return about + ("twice" if whole == 2 else f"{whole} times")


def figure_name(signal: Signal) -> str:
    """What a change in this signal is called among an alert's figures."""
    return f"{signal.noun.replace(' ', '_')}_change"
