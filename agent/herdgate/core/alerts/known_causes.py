"""A change that her circumstances explain raises no alert, or one of another kind."""

import numpy as np

from herdgate.config import Config
from herdgate.core.alerts.circumstances import can_be_in_heat, in_calf, stirred, under_treatment
from herdgate.core.alerts.rules import calving, drops, heat
from herdgate.core.alerts.stretch import Stretch, carried, delayed
from herdgate.core.durations import DAY_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Array

TREATMENT_BAR = 2  # under treatment, a heat must be this much clearer
IN_CALF_BAR = 1.25  # few cows that are in calf abort, so most slight rises in them are no heat
STIRRING = 0.7  # a rise that began in a stir belongs to it for as long as it scores this much
LONGEST_STIR_H = 4 * 24  # a rise that lasts longer is her new usual
CALVING_DROP_DAYS = 2.5  # after calving, in which any cow eats, ruminates and moves less


class KnownCauses:
    """Takes out the scores for changes that have a known cause."""

    def __init__(self, config: Config, state: StatePart, facts: HerdFacts) -> None:
        self._facts, self._looks_for_calving = facts, config.alerts.sensitivity["calving"] > 0
        self._stirring = state.column("stirring", False)
        self._calving_at = state.column("calving_at", -np.inf)  # when her score for it was last at 1

    def weigh(self, by_rule: dict[str, Array], hours: Stretch) -> tuple[dict[str, Array], Array]:
        """The scores that are left, and for a cow in a stir how long that can last."""
        slots, time = hours.slots, hours.ends
        facts, rise = self._facts.at(time), by_rule[heat.RULE.sign]
        unsettled = self._unsettled(hours, rise >= STIRRING)
        bar = np.where(in_calf(facts, slots, time), np.float32(IN_CALF_BAR), np.float32(1))
        bar[under_treatment(facts, slots, time)] = TREATMENT_BAR
        no_heat = unsettled | ~can_be_in_heat(facts, slots, time)
        weighed = {heat.RULE.sign: np.where(no_heat, np.nan, rise / bar)}

        signs = np.where(facts.near_calving(slots, time), by_rule[calving.RULE.sign], np.nan)
        weighed[calving.RULE.sign] = signs
        # A cow who calves is not sick, unless she is down or has a fever.
        watched = np.isfinite(signs) & self._looks_for_calving
        calving_at = carried(self._calving_at[slots], time, watched & (signs >= 1))
        self._calving_at[slots] = calving_at[-1]
        calves = time - np.fmax(calving_at, facts.calved_at[slots]) < CALVING_DROP_DAYS * DAY_S
        for rule, explained in (
            (drops.RUMINATION_RULE, calves | watched),
            (drops.EATING_RULE, calves | watched),
            (drops.ACTIVITY_RULE, calves),
        ):
            weighed[rule.sign] = np.where(explained, np.nan, by_rule[rule.sign])
        return by_rule | weighed, np.where(unsettled & (rise >= 1), LONGEST_STIR_H, np.nan)

    def _unsettled(self, hours: Stretch, restless: Array) -> Array:
        """She is in a stir, or has been restless ever since one."""
        in_stir, was_stirring = stirred(self._facts, hours.slots, hours.ends), self._stirring[hours.slots]
        if not (in_stir.any() or was_stirring.any()):
            return in_stir
        stirring = carried(was_stirring, in_stir & restless, hours.present & (in_stir | ~restless))
        self._stirring[hours.slots] = stirring[-1]
        return in_stir | delayed(was_stirring, stirring)
