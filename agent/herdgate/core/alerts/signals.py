"""The terms in which an hourly rule is written: the signals that it reads, and what it measures of them."""

from typing import Literal, NamedTuple

WINDOWS_H = (8, 15, 24)  # the lengths that a measure's window may have


class Signal(NamedTuple):
    """A column of the totals that has a baseline, and how a change in it is put into words."""

    column: str
    noun: str
    difference_format: str = ""  # for a change in its own unit; without it, a change is a percentage
    worth_telling: float = 0.15  # a group's change that is smaller is normal


ACTIVITY = Signal("activity", "activity")
RUMINATION = Signal("ruminating_min", "rumination")
EATING = Signal("grazing_min", "eating")
LYING = Signal("lying_min", "lying", "{:.0f} min an hour", worth_telling=9)
LYING_BOUTS = Signal("lying_bouts", "lying bouts")
TEMPERATURE = Signal("temperature", "temperature", "{:.1f} °C", worth_telling=1)


class Measure(NamedTuple):
    """A signal's hourly mean over her last hours, against her usual for those hours."""

    name: str  # what has been learned of it is saved under this
    signal: Signal
    window_h: int
    # A "ratio" is a share of her usual for those hours. An "excess" is a share of her usual for the whole
    # day, so that getting up at night is no great rise. A "difference" is in the signal's unit.
    form: Literal["ratio", "excess", "difference"]
    first_spread: float  # the mean size of a healthy cow's departures, until her own is known
    min_usual: float = 0  # an hour; with less, a share of it means nothing


# Those that several rules use. A rule's own are in its file.
RESTLESSNESS = Measure("restlessness", ACTIVITY, 15, "excess", 0.14)
DAY_ACTIVITY = Measure("activity", ACTIVITY, 24, "ratio", 0.11)
RUMINATING = Measure("rumination", RUMINATION, 15, "ratio", 0.11, min_usual=5)
DAY_RUMINATING = Measure("day_rumination", RUMINATION, 24, "ratio", 0.1, min_usual=5)
DAY_EATING = Measure("eating", EATING, 24, "ratio", 0.13, min_usual=3)
