"""What the herd book tells the hourly rules: whether a cow is in calf, and what has lately unsettled her.

A `time` may also be the ends of a stretch's hours, for an answer of (hours, animals).
"""

from typing import NamedTuple

import numpy as np

from herdgate.core.durations import DAY_S
from herdgate.core.herd.book import CALVING_DAYS
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.lists.entries import TOO_EARLY_S
from herdgate_bridge.readings import Array


class Stir(NamedTuple):
    """An event after which a cow is restless, so that a rise in her activity is no heat."""

    column: str  # of `HerdFacts`
    days: float  # a record may have only a date, and a rise shows in her score for 15 h more
    why: str


STIRS = (
    Stir("calved_at", 14, "she has lately calved"),
    TREATED := Stir("treated_at", 4, "she has lately been treated"),
    Stir("moved_at", 2, "she has lately been moved"),
    Stir("dried_off_at", 2, "she has lately been dried off"),
    Stir("checked_at", 2, "she has lately been checked for pregnancy"),
)
UNDER_TREATMENT = TREATED._replace(days=8)  # a treated cow may be kept apart and handled for this long


def stirred(facts: HerdFacts, slots: Array, time: float | Array) -> Array:
    facts.at(time)
    return np.logical_or.reduce([_is_stirred(facts, stir, slots, time) for stir in STIRS])


def stir_of(facts: HerdFacts, slot: int, time: float) -> Stir | None:
    facts.at(time)
    return next((stir for stir in STIRS if _is_stirred(facts, stir, slot, time)), None)


def under_treatment(facts: HerdFacts, slots: Array, time: float | Array) -> Array:
    return _is_stirred(facts.at(time), UNDER_TREATMENT, slots, time)


def can_be_in_heat(facts: HerdFacts, slots: Array | int, time: float | Array) -> Array:
    """Near her due date, a restless cow is calving."""
    return ~facts.at(time).male[slots] & ~facts.near_calving(slots, time)


def in_calf(facts: HerdFacts, slots: Array | int, time: float | Array) -> Array:
    """Long after her due date she has calved, whether or not that was recorded."""
    overdue_days = (time - facts.at(time).due[slots]) / DAY_S
    return (overdue_days <= CALVING_DAYS[1]) | (np.isnan(overdue_days) & facts.pregnant[slots])


def may_be_bred(facts: HerdFacts, slot: int, onset: float, time: float) -> bool:
    """For the heat that began at `onset`. Inseminating a cow who is still in calf can make her abort."""
    served = facts.at(time).inseminated_at[slot] >= onset - TOO_EARLY_S
    return not (served or in_calf(facts, slot, time))


def _is_stirred(facts: HerdFacts, stir: Stir, slots: Array | int, time: float | Array) -> Array:
    lately = getattr(facts, stir.column)[slots] > time - stir.days * DAY_S
    # A synchronized cow is treated in order to bring her into heat.
    return lately & ~facts.synchronized[slots] if stir.column == TREATED.column else lately
