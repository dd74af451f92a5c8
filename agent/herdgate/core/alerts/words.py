"""Numbers as a farmer would say them."""

from collections.abc import Collection

from herdgate.core.alerts.signals import Signal
from herdgate.core.durations import DAY_S, HOUR_S

NAMES_TOLD = 5


def duration(seconds: float) -> str:
    for unit, length_s, decimals in (("days", DAY_S, 0), ("h", HOUR_S, 1), ("min", 60, 0)):
        if seconds >= 2 * length_s:
            return f"{round(seconds / length_s, decimals):g} {unit}"
    return f"{seconds:.0f} s"


def some_names(names: Collection[str]) -> str:
    """Such as "Bella, Daisy and 3 more"."""
    told = sorted(names)[:NAMES_TOLD]
    untold = len(names) - len(told)
    return ", ".join(told) + (f" and {untold} more" if untold else "")


def of_group(count: int, size: int, group: str) -> str:
    """Such as "20 of 24 in group milkers"."""
    return f"{count} of {size} in {group_name(group)}"


def group_name(group: str) -> str:
    return f"group {group}" if group else "the herd"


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
