"""What the herd book tells the hourly rules: which changes in a cow have a known cause."""

from typing import NamedTuple

import numpy as np

from herdgate.config import Config
from herdgate.core.alerts.rules import calving, drops, heat
from herdgate.core.durations import DAY_S
from herdgate.core.herd.columns import CALVING_DAYS, HerdFacts
from herdgate.core.state import StatePart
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
# A treated cow may be kept apart and handled for a week. Until then, a heat must be this much clearer.
UNSETTLED_DAYS, UNSETTLED_BAR = 8, 2
STIRRING = 0.7  # a rise that began in a stir belongs to it for as long as it scores this much
LONGEST_STIR_H = 4 * 24  # a rise that lasts longer is her new usual
CALVING_DROP_DAYS = 2.5  # after calving, in which any cow eats, ruminates and moves less


class Circumstances:
    """Takes out the scores for changes that have a known cause."""

    def __init__(self, config: Config, state: StatePart, facts: HerdFacts) -> None:
        self._facts, self._looks_for_calving = facts, config.alerts.sensitivity["calving"] > 0
        self._stirring = state.column("stirring", False)
        self._calving_at = state.column("calving_at", -np.inf)  # when her score for it was last at 1

    def weigh(self, by_rule: dict[str, Array], slots: Array, time: float) -> tuple[dict[str, Array], Array]:
        """The scores that are left, and for a cow in a stir how long that can last."""
        facts, rise = self._facts.at(time), by_rule[heat.RULE.sign]
        unsettled = stirred(facts, slots, time) | self._stirring[slots]
        self._stirring[slots] = unsettled & (rise >= STIRRING)
        handled = _is_stirred(facts, TREATED._replace(days=UNSETTLED_DAYS), slots, time)
        no_heat = unsettled | ~can_be_in_heat(facts, slots, time)
        weighed = {heat.RULE.sign: np.where(no_heat, np.nan, np.where(handled, rise / UNSETTLED_BAR, rise))}

        signs = np.where(facts.near_calving(slots, time), by_rule[calving.RULE.sign], np.nan)
        weighed[calving.RULE.sign] = signs
        # A cow who calves is not sick, unless she is down or has a fever.
        watched = np.isfinite(signs) & self._looks_for_calving
        self._calving_at[slots[watched & (signs >= 1)]] = time
        calves = time - np.fmax(self._calving_at[slots], facts.calved_at[slots]) < CALVING_DROP_DAYS * DAY_S
        for rule, explained in (
            (drops.RUMINATION_RULE, calves | watched),
            (drops.EATING_RULE, calves | watched),
            (drops.ACTIVITY_RULE, calves),
        ):
            weighed[rule.sign] = np.where(explained, np.nan, by_rule[rule.sign])
        return by_rule | weighed, np.where(unsettled & (rise >= 1), LONGEST_STIR_H, np.nan)


def stirred(facts: HerdFacts, slots: Array, time: float) -> Array:
    return np.any([_is_stirred(facts, stir, slots, time) for stir in STIRS], axis=0)


def stir_of(facts: HerdFacts, slot: int, time: float) -> Stir | None:
    return next((stir for stir in STIRS if _is_stirred(facts, stir, slot, time)), None)


def can_be_in_heat(facts: HerdFacts, slots: Array, time: float) -> Array:
    """Near her due date, a restless cow is calving."""
    return ~facts.at(time).male[slots] & ~facts.near_calving(slots, time)


def in_calf(facts: HerdFacts, slots: Array, time: float) -> Array:
    """Long after her due date she has calved, whether or not that was recorded."""
    overdue_days = _since_days(facts, "due", slots, time)
    return np.where(np.isnan(overdue_days), facts.pregnant[slots], overdue_days <= CALVING_DAYS[1])


def _is_stirred(facts: HerdFacts, stir: Stir, slots: Array | int, time: float) -> Array:
    lately = _since_days(facts, stir.column, slots, time) < stir.days
    # A synchronized cow is treated in order to bring her into heat.
    return lately & ~facts.synchronized[slots] if stir.column == TREATED.column else lately


def _since_days(facts: HerdFacts, column: str, slots: Array | int, time: float) -> Array:
    return (time - getattr(facts.at(time), column)[slots]) / DAY_S
