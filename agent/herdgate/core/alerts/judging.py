"""From how animals differ from their usual to scores, and to the hours that belong to an event.

An event is not learned. But events have an allowance of time: once that is spent, the change is taken for
her new usual.
"""

from typing import NamedTuple

import numpy as np

from herdgate.alert_kinds import KINDS
from herdgate.config import Config
from herdgate.core.alerts.known_causes import KnownCauses
from herdgate.core.alerts.measures import Comparison
from herdgate.core.alerts.rules import heat
from herdgate.core.alerts.rules.table import FEEDS, RULES, RULES_OF
from herdgate.core.alerts.stretch import Stretch
from herdgate.core.durations import DAY_H
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import StatePart
from herdgate_bridge.readings import Array

RECOVERY_H = 21 * DAY_H  # after the longest event, until another may last as long


class Judged(NamedTuple):
    """Arrays end in (hours, animals)."""

    by_rule: dict[str, Array]
    by_kind: dict[str, Array]
    explained: Array  # by rule
    in_event: Array


class Judge:
    """Has each rule give a score, and weighs those by what is known of her."""

    def __init__(self, config: Config, state: StatePart, facts: HerdFacts) -> None:
        self._known_causes, self._cycle = KnownCauses(config, state, facts), heat.Cycle(state)
        self._allowance_spent = state.column("allowance_spent", np.float32(0))  # from 0 to 1

    def judge(self, hours: Stretch, cows: Comparison, just_back: Array) -> Judged:
        raw = _rule_scores(cows)
        raw[heat.RULE.sign] = np.where(just_back, np.nan, raw[heat.RULE.sign])
        by_rule, stir_h = self._known_causes.weigh(raw, hours)
        by_kind = {
            kind: np.fmax.reduce([by_rule[rule.sign] for rule in rules]) for kind, rules in RULES_OF.items()
        }
        by_kind["heat"] = self._cycle.weigh(hours, by_kind["heat"])
        longest_h = stir_h
        for kind, score in by_kind.items():
            np.fmax(longest_h, KINDS[kind].longest_h, out=longest_h, where=score >= 1)
        explained = np.isfinite(list(raw.values())) & np.isnan(list(by_rule.values()))
        return Judged(by_rule, by_kind, explained, self._within_allowance(hours, longest_h))

    def _within_allowance(self, hours: Stretch, longest_h: Array) -> Array:
        """`longest_h` is how long the event that she is in can last, or NaN."""
        in_event = np.isfinite(longest_h)
        costs = np.where(in_event, 1 / longest_h, -1 / RECOVERY_H) * hours.present
        spent = self._allowance_spent[hours.slots]
        for hour, cost in enumerate(costs):
            total = np.minimum(np.maximum(spent + cost, 0), 1)
            in_event[hour] &= total < 1
            spent = total.astype(np.float32)
        self._allowance_spent[hours.slots] = spent
        return in_event


def _rule_scores(cows: Comparison) -> dict[str, Array]:
    """Few sensors give every signal, and a rule that none feeds is not worked out."""
    feeding = (FEEDS @ cows.recent.ready.any(axis=(1, 2))).tolist()
    unknown = np.full(cows.own.shape[1:], np.nan, np.float32)
    return {
        rule.sign: rule.score(cows).astype(np.float32, copy=False) if signals else unknown
        for rule, signals in zip(RULES, feeding, strict=True)
    }
