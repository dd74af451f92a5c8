"""The hourly rules. The signals that have baselines, and the measures that are taken, follow from them."""

import numpy as np

from herdgate.alert_kinds import SCORED_KINDS
from herdgate.core.alerts.rules import calving, cow_down, drops, heat, stillness, temperature

RULES = (
    heat.RULE,
    drops.ACTIVITY_RULE,
    drops.RUMINATION_RULE,
    drops.EATING_RULE,
    stillness.RULE,
    cow_down.RULE,
    temperature.RULE,
    calving.RULE,
)

MEASURES = tuple(dict.fromkeys(measure for rule in RULES for measure in rule.measures + rule.also_reads))
SIGNALS = tuple(dict.fromkeys(measure.signal.column for measure in MEASURES))
RULES_OF = {kind: [rule for rule in RULES if rule.kind == kind] for kind in SCORED_KINDS}
RULE_BY_SIGN = {rule.sign: rule for rule in RULES}
FEEDS = np.array([[signal in rule.needs for signal in SIGNALS] for rule in RULES], np.float32)  # 1 or 0
