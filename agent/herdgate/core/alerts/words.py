"""Numbers as a farmer would say them."""

from herdgate.core.alerts.signals import Signal
from herdgate.core.durations import DAY_S, HOUR_S


def duration(seconds: float) -> str:
    for unit, length_s, decimals in (("days", DAY_S, 0), ("h", HOUR_S, 1), ("min", 60, 0)):
        if seconds >= 2 * length_s:
            return f"{round(seconds / length_s, decimals):g} {unit}"
    return f"{seconds:.0f} s"


def change_in(signal: Signal, change: float, whose: str) -> str:
    """Such as "rumination 41% below her usual"."""
    if signal.difference_format:
        amount = signal.difference_format.format(abs(change))
    else:
        amount = f"{abs(change):.0%}" if change < 10 else "far"
    return f"{signal.noun} {amount} {'above' if change > 0 else 'below'} {whose} usual"


def figure_name(signal: Signal) -> str:
    """What a change in this signal is called among an alert's figures."""
    return f"{signal.noun.replace(' ', '_')}_change"
