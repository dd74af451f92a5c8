"""Which rules can work for each animal, and what the others lack."""

import math
from collections.abc import Collection
from functools import lru_cache

import numpy as np

from herdgate.alert_kinds import ANIMAL_KINDS, SCORED_KINDS
from herdgate.core.alerts.baselines import LEARNING_H, Baselines, usable_from
from herdgate.core.alerts.circumstances import can_be_in_heat, stir_of, stirred
from herdgate.core.alerts.measures import PLAUSIBLE_RUMINATION_MIN, implausible
from herdgate.core.alerts.muting import Muting
from herdgate.core.alerts.rules import calving
from herdgate.core.alerts.rules.table import FEEDS, RULES, RULES_OF, SIGNALS
from herdgate.core.alerts.scores import GroupHour
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import HerdState, Vocabulary
from herdgate.messages import RuleStatus, iso_time
from herdgate_bridge.readings import TOTALS, Array

# What keeps a rule from judging her. Of two sensors, the one that comes earlier here counts.
HINDRANCES = {
    "nothing": "",
    "unworn": "her collar is off, stuck or erratic",
    "gap": "too few of her last 24 hours were observed",
    "explained": "she is near calving, or unsettled by what is in her records",
    "alone": "she has no group to compare with",
    "seldom": "she usually shows too little of it",
    "unlearned": "her usual is not yet known",
}
NOT_SCORED = -1.0  # in place of the time from which a signal can be used
_NEEDS_GROUP = np.array([[rule.needs_group] for rule in RULES])
_SIGNS = [rule.sign for rule in RULES]


def unfed(totals: Collection[str]) -> list[str]:
    """A sentence for each rule that these totals cannot feed."""
    return [
        f"{rule.kind}: no {rule.sign}, without {' or '.join(rule.needs)}"
        for rule in RULES
        if set(rule.needs) <= set(TOTALS) and not set(rule.needs) & set(totals)
    ]


class Availability:
    """Gives the `rules` of her `alerts` message."""

    def __init__(self, herd: HerdState, facts: HerdFacts, muting: Muting) -> None:
        self._herd, self._facts, self._muting = herd, facts, muting
        self.located = herd.column("alerts.located", False, durable=True)  # her collar has given a position
        self._rumination_min = herd.column("alerts.rumination_min", np.float32("nan"), durable=True)
        self._words = herd.record("alerts.hindrances", Vocabulary)
        # These are by sensor.
        self._hindrances: dict[str, Array] = {}
        self._usable_from: dict[str, Array] = {}
        self._flags: dict[str, Array] = {}

    def use_baselines(self, sensor: str, baselines: Baselines) -> None:
        """Those of a new sensor, or ones that have been forgotten. From then on, `note` keeps up."""
        herd, name = self._herd, f"alerts.{sensor}"
        self._hindrances[sensor] = herd.column(f"{name}.hindrances", np.uint8(0), [_SIGNS], durable=True)
        self._usable_from[sensor] = herd.column(f"{name}.usable_from", NOT_SCORED, [SIGNALS])
        everyone = np.arange(len(herd))
        scored = baselines.latest[everyone, None] >= 0
        self._usable_from[sensor][everyone] = np.where(scored, baselines.usable_from(everyone), NOT_SCORED)
        flags = ("implausible_rumination", "near_calving", "can_be_in_heat", "stirred")
        self._flags[sensor] = herd.column(f"{name}.flags", False, [flags])

    def note(self, hour: GroupHour) -> Array:
        """Take an hour's scores. Returns the slots whose statuses may have changed with it."""
        slots, sensor, cows = hour.slots, hour.sensor, hour.scores.cows
        rumination_min = hour.of(cows.rumination_min)
        known = ~np.isnan(rumination_min)
        self._rumination_min[slots[known]] = rumination_min[known]
        near_calving = self._facts.near_calving(slots, hour.time)
        flags = [
            implausible(self._rumination_min[slots]),
            near_calving,
            can_be_in_heat(self._facts, slots, hour.time),
            stirred(self._facts, slots, hour.time),
        ]
        changed = np.zeros(len(slots), bool)
        for column, values in (
            (self._hindrances[sensor], self._hindrance_numbers(hour, near_calving).T),
            (self._usable_from[sensor], usable_from(hour.of(cows.recent.to_learn_h).T, hour.time)),
            (self._flags[sensor], np.column_stack(flags)),
        ):
            changed |= (column.take(slots, axis=0) != values).any(axis=1)
            column[slots] = values
        return slots[changed]

    def statuses(self, slot: int, time: float) -> dict[str, RuleStatus]:
        """By kind of alert."""
        hindrances = tuple(
            tuple(self._words[number] for number in column[slot].tolist())
            for column in self._hindrances.values()
        )
        rumination_fault = _rumination_fault(self._rumination_min.item(slot))
        scored, statuses = _scored_statuses(self._soonest(slot, time), hindrances, rumination_fault), {}
        for kind in ANIMAL_KINDS:
            if why := self._muting.why_off(slot, kind, time):
                statuses[kind] = RuleStatus("unavailable", None, why)
            elif kind == "heat" and (stir := stir_of(self._facts, slot, time)):
                statuses[kind] = RuleStatus("unavailable", None, stir.why)
            elif kind in SCORED_KINDS:
                statuses[kind] = scored[kind]
            elif kind == "geofence":
                statuses[kind] = self._geofence_status(slot, time)
            else:
                statuses[kind] = RuleStatus("active", None, None)
        return statuses

    def _geofence_status(self, slot: int, time: float) -> RuleStatus:
        if not self.located[slot]:
            return RuleStatus("unavailable", None, "her collar has given no position")
        if not self._facts.is_fenced(slot, time):
            return RuleStatus(
                "active", None, "she has no fences, so only her distance from the herd is watched"
            )
        return RuleStatus("active", None, None)

    def _hindrance_numbers(self, hour: GroupHour, near_calving: Array) -> Array:
        """(rules, animals)."""
        scores, recent = hour.scores, hour.scores.cows.recent
        ready = hour.of(recent.to_learn_h) <= 0
        tests = {  # the first that holds is the cause
            "unlearned": FEEDS @ ready == 0,
            "unworn": np.any([hour.of(faulty) for faulty in scores.worn.faults.values()], axis=0),
            "nothing": np.isfinite([hour.of(score) for score in scores.by_rule.values()]),
            "explained": hour.of(scores.explained),
            "gap": FEEDS @ (ready & hour.of(recent.patchy).any(axis=1)) > 0,
            "alone": _NEEDS_GROUP,
        }
        # The calving rule is ready for a cow who is given a due date before her next hour is scored.
        tests["nothing"][_SIGNS.index(calving.RULE.sign)] |= ~near_calving
        numbers = np.full(tests["nothing"].shape, self._words.number("seldom"), np.uint8)
        for name, holds in reversed(tests.items()):
            np.copyto(numbers, self._words.number(name), where=holds)
        return numbers

    def _soonest(self, slot: int, time: float) -> tuple[float, ...]:
        """By signal, from whichever sensor is soonest. Before her first hour is over, any may yet come."""
        by_sensor = [column[slot].tolist() for column in self._usable_from.values()]
        if scored := [times for times in by_sensor if NOT_SCORED not in times]:
            return tuple(map(min, zip(*scored, strict=True)))
        return ((time // HOUR_S + LEARNING_H) * HOUR_S,) * len(SIGNALS)


def _rumination_fault(rumination_min: float) -> str | None:
    if not implausible(rumination_min):
        return None
    low, high = PLAUSIBLE_RUMINATION_MIN
    off = f"under {low}" if rumination_min < low else f"over {high}"
    return f"rumination is left out: the herd's is {off} min a day, which is not plausible"


@lru_cache(maxsize=256)  # most of a herd have the same
def _scored_statuses(
    soonest: tuple[float, ...], hindrances: tuple[tuple[str | None, ...], ...], rumination_fault: str | None
) -> dict[str, RuleStatus]:
    """By kind. `soonest` is by signal, as `usable_from` gives it. `hindrances` is by sensor and rule."""
    times, why, least = dict(zip(SIGNALS, soonest, strict=True)), rumination_fault, {}
    if rumination_fault:
        times["ruminating_min"] = math.inf
    elif 0 < times["ruminating_min"] < math.inf and times["activity"] == 0:
        why = f"rumination is left out until {iso_time(times['ruminating_min'])}, while it is learned"
    for place, sign in enumerate(_SIGNS):
        found = {of_sensor[place] for of_sensor in hindrances}
        least[sign] = next((name for name in HINDRANCES if name in found), "unlearned")
    return {kind: _scored_status(kind, times, least, why) for kind in SCORED_KINDS}


def _scored_status(
    kind: str, times: dict[str, float], hindrances: dict[str, str], why: str | None
) -> RuleStatus:
    needs = list(dict.fromkeys(signal for rule in RULES_OF[kind] for signal in rule.needs))
    soonest = min(times[signal] for signal in needs)
    if soonest == math.inf:
        return RuleStatus("unavailable", None, why or f"her collar gives no {' or '.join(needs)}")
    if soonest > 0:
        return RuleStatus("learning", iso_time(soonest), why)
    signs: dict[str, list[str]] = {}  # by hindrance
    for rule in RULES_OF[kind]:
        if any(times[signal] == 0 for signal in rule.needs):
            signs.setdefault(hindrances[rule.sign], []).append(rule.sign)
    if not signs.pop("nothing", None):
        return RuleStatus("unavailable", None, "; ".join(HINDRANCES[name] for name in signs))
    blind = [f"not watched for {', '.join(each)}: {HINDRANCES[name]}" for name, each in signs.items()]
    return RuleStatus("active", None, "; ".join(filter(None, [why, *blind])) or None)
