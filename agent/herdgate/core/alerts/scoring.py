"""One sensor's hours to scores. The gateway, `replay` and `backtest` all score through here.

An animal is compared with her usual and with her group, so her hour *waits* until the group's is due. Then
the whole group is scored at once: the collars' wear is followed, the baselines move on, each measure is
taken, and each rule gives a score. The group's medians for that hour are kept as its *norm*.

Invariants:
- A group's hour is due when all its animals have reached its end, or most have moved beyond it. So for totals
  that come in time order, it does not matter how they were batched.
- Each animal's hours are scored in order, and each once. One that comes after her group's meets the stored
  norm. One that comes after a later hour of her own only fills in her last day. Nothing is retracted.
- Scores do not depend on the sensitivities of the rules that they are for.
"""

from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from herdgate.alert_kinds import KINDS
from herdgate.config import Config
from herdgate.core import grouped
from herdgate.core.alerts.baselines import Baselines
from herdgate.core.alerts.circumstances import in_calf
from herdgate.core.alerts.known_causes import KnownCauses
from herdgate.core.alerts.measures import MIN_PEERS, Comparison, Measuring, Norm
from herdgate.core.alerts.rules import heat
from herdgate.core.alerts.rules.collar_wear import Wear, Worn
from herdgate.core.alerts.rules.table import FEEDS, MEASURES, RULE_BY_SIGN, RULES, RULES_OF, SIGNALS
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import StatePart
from herdgate.core.totals.hours import SLACK_S, Hours, adds_up
from herdgate_bridge.readings import Array, Provenance, Rows

RECENTLY_S = 6 * HOUR_S  # an animal whose totals are this near an hour has a say in when it is due
LATELY_S = 48 * HOUR_S  # and one this near is waited for, until most have moved on
PATIENCE_S = 2 * HOUR_S  # if most of a group has fallen silent, the rest wait this long
NORMS_KEPT = 7 * 24
SAME_INTERVAL = (0.6, 1.6)  # an interval within these ratios of her last is taken for the same length


class Norms(Struct):
    """Each group's norms, by the hour since 1970."""

    groups: dict[str, dict[int, Norm]] = {}


class DueHour(NamedTuple):
    """One hour of some animals of one group, ready to be scored."""

    group: str
    rows: Rows


@dataclass
class HourScores:
    """Some animals of one group, at the end of one hour. Arrays have a value for each animal."""

    sensor: str
    group: str
    slots: Array
    time: float
    sets_norm: bool  # false for latecomers, and without a group
    cows: Comparison
    by_rule: dict[str, Array]  # by the rule's sign
    by_kind: dict[str, Array]  # the strongest of its rules, where the kind applies to her
    explained: Array  # (rules, animals): whether a rule was left out for what the book says
    in_calf: Array
    worn: Worn
    activity: Array  # in this hour
    observed: Array  # whether any signal was
    baselines: Baselines  # as they stand until the next hour is scored
    clearest_h: dict[tuple[str, int], int] = field(default_factory=dict)  # by sign and row; see `reasons`
    _judged: dict[tuple[str, str], list[bool]] = field(default_factory=dict)

    def can_judge(self, kind: str, sign: str, row: int) -> bool:
        """Whether one rule saw enough to call her well. A rule that is no more leaves it to its kind."""
        if (known := self._judged.get((kind, sign))) is None:
            judged = np.isfinite(self.by_kind[kind])
            if rule := RULE_BY_SIGN.get(sign):
                patchy = [self.cows.recent.is_patchy(measure) for measure in rule.measures[: rule.fed_by]]
                judged &= np.isfinite(self.by_rule[sign]) & ~np.logical_and.reduce(patchy)
            known = self._judged[kind, sign] = judged.tolist()
        return known[row]

    def reaching(self, kind: str, sensitivity: float) -> Array:
        """Whose score for this kind is enough to raise an alert."""
        return self.by_kind[kind] * np.float64(sensitivity) >= 1


class Scorer:
    """The stage that keeps one sensor's baselines, and scores its hours."""

    def __init__(self, config: Config, state: StatePart, facts: HerdFacts, sensor: str) -> None:
        self._herd, self._facts, self._sensor, self._zone = state.herd, facts, sensor, config.zone
        self._in_milli_g = Provenance(sensor).in_milli_g
        self.baselines = Baselines(state, SIGNALS, MEASURES)
        self.wear = Wear(state, sensor, config.alerts.sensitivity["device"])
        self.norms = state.herd.record(f"{state.name}.norms", Norms).groups
        self._measuring, self._cycle = Measuring(SIGNALS, MEASURES), heat.Cycle(state)
        self._absences = heat.Absences(state)
        self._known_causes = KnownCauses(config, state, facts)
        self._waiting = state.buffer("waiting")
        self._model = state.column("model", np.int32(-1))
        self._interval_s = state.column("interval_s", np.nan)

    def add(self, hours: Rows) -> None:
        """Take what `Hours.add` gave."""
        if len(hours) and hours["late"].any():
            scored = hours["late"] & (hours.time // HOUR_S <= self.baselines.latest[hours.who])
            self._fill_in(hours.take(scored))
            hours = hours.take(~scored)
        self._waiting.add(hours)

    def take_due(self, progress: Hours, *, everything: bool = False) -> list[DueHour]:
        """The hours that need wait no longer, in the order in which they are to be scored."""
        if not len(self._waiting):
            return []
        hours = self._waiting.pull(np.ones(len(self._herd), bool))
        if hours["late"].any():  # a correction replaces the hour that was waiting
            hours = hours.take(np.roll(grouped.starts(hours.who, hours.time) - 1, -1))
        hours, due = hours.take(np.argsort(hours.time, kind="stable")), []
        held = np.zeros(len(self._herd), bool)  # her hours are scored in order
        for start, stop in pairwise([*grouped.starts(hours.time).tolist(), len(hours)]):
            hour, time = hours.take(slice(start, stop)), float(hours.time[start])
            group = self._facts.at(time).group[hour.who]
            groups = np.flatnonzero(np.bincount(group)).tolist()
            for number in groups:
                part = hour if len(groups) == 1 else hour.take(group == number)
                if not (everything or self._is_due(progress, number, time)):
                    held[part.who] = True
                if held[part.who].any():
                    self._waiting.add(part.take(held[part.who]))
                    part = part.take(~held[part.who])
                if len(part):
                    due.append(DueHour(self._facts.groups[number], part))
        return due

    def score(self, due: DueHour) -> HourScores:
        group, hours = due
        slots, start = hours.who, float(hours.time[0])
        hour, end = int(start // HOUR_S), start + HOUR_S
        values = _values(hours)
        observed = np.isfinite(values).sum(axis=1) > 0
        self._forget_other_scales(hours, observed)
        worn = self.wear.advance(hours)
        if worn.spoiled.any():
            self.baselines.discard_last_day(slots[worn.spoiled])
        unusable = worn.unusable
        values[unusable] = np.nan
        recent = self.baselines.advance(slots, hour, self._local_hour(start), values)

        norms = self.norms.setdefault(group, {})
        spread = self.baselines.spread.take(slots, axis=0).T
        facts = self._facts.at(end)
        days_to_due = (facts.expected_calving[slots] - end) / DAY_S
        cows = self._measuring.compare(
            recent, spread, norms.get(hour), facts.synchronized[slots], days_to_due
        )
        if sets_norm := hour not in norms and len(slots) > MIN_PEERS:
            norms[hour] = cows.norm
            if len(norms) > NORMS_KEPT:
                del norms[next(iter(norms))]

        by_rule = _rule_scores(cows)
        just_back = self._absences.just_back(slots, end, np.isfinite(hours["activity"]) & ~unusable)
        by_rule[heat.RULE.sign] = np.where(just_back, np.nan, by_rule[heat.RULE.sign])
        could_tell = np.isfinite(list(by_rule.values()))
        by_rule, stir_h = self._known_causes.weigh(by_rule, slots, end)
        by_kind = self._kind_scores(by_rule, slots, end)
        longest_h = [np.where(score >= 1, KINDS[kind].longest_h, np.nan) for kind, score in by_kind.items()]
        departures = np.where(self._measuring.patchy(recent), np.nan, cows.departure)
        self.baselines.settle(slots, hour, departures.T, np.fmax.reduce([*longest_h, stir_h]))
        unjudged = worn.off | worn.stuck | worn.doubtful | worn.erratic
        for score in by_kind.values():
            score[unjudged] = np.nan
        return HourScores(
            sensor=self._sensor,
            group=group,
            slots=slots,
            time=end,
            sets_norm=sets_norm,
            cows=cows,
            by_rule=by_rule,
            by_kind=by_kind,
            explained=could_tell & np.isnan(list(by_rule.values())),
            in_calf=in_calf(self._facts, slots, end),
            worn=worn,
            activity=hours["activity"],
            observed=observed,
            baselines=self.baselines,
        )

    def _is_due(self, progress: Hours, group: int, start: float) -> bool:
        if start // HOUR_S in self.norms.get(self._facts.groups[group], ()):
            return True
        members = np.flatnonzero(self._facts.group[: len(self._herd)] == group)
        end = start + HOUR_S - SLACK_S
        beyond_s = progress.reached[members] - end
        if not ((beyond_s < 0) & (beyond_s > -LATELY_S)).any():
            return True
        # A small group may fall silent for good, and its last hours must not be looked at for ever.
        began = progress.began[: len(self._herd)]
        if 2 * (began > end + NORMS_KEPT * HOUR_S).sum() > np.isfinite(began).sum():
            return True
        near = (beyond_s > -RECENTLY_S) & (beyond_s < LATELY_S)
        moved_on_s = progress.began[members[near]] - end
        most_moved_on = 2 * (moved_on_s >= 0).sum() > near.sum()
        waited_enough = 2 * (moved_on_s >= PATIENCE_S).sum() > (beyond_s[near] >= 0).sum()
        return bool(most_moved_on or waited_enough)

    def _kind_scores(self, by_rule: dict[str, Array], slots: Array, time: float) -> dict[str, Array]:
        scores = {
            kind: np.fmax.reduce([by_rule[rule.sign] for rule in rules]) for kind, rules in RULES_OF.items()
        }
        scores["heat"][:] = self._cycle.weigh(slots, time, scores["heat"])
        return scores

    def _fill_in(self, hours: Rows) -> None:
        usable = ~self.wear.is_off(hours.who, hours.time + HOUR_S, hours["activity"]) & (
            hours["model"] == self._model[hours.who]
        )
        for start in np.unique(hours.time[usable]).tolist():
            part = hours.take(usable & (hours.time == start))
            self.baselines.fill_in(part.who, int(start // HOUR_S), self._local_hour(start), _values(part))

    def _forget_other_scales(self, hours: Rows, observed: Array) -> None:
        """Another model counts minutes differently, and a vendor's sum grows with its interval."""
        slots = hours.who
        if (changed := observed & (hours["model"] != self._model[slots])).any():
            was_known = self._model[slots] >= 0  # released state may not name the model that she has had
            self.baselines.forget(slots[changed & was_known], list(filter(adds_up, SIGNALS)))
            self._model[slots[changed]] = hours["model"][changed]
        if not self._in_milli_g:
            ratio = hours["interval_s"] / self._interval_s[slots]
            if (changed := observed & ~((ratio > SAME_INTERVAL[0]) & (ratio < SAME_INTERVAL[1]))).any():
                self.baselines.forget(slots[changed], ["activity"])
                self._interval_s[slots[changed]] = hours["interval_s"][changed]

    def _local_hour(self, time: float) -> int:
        return datetime.fromtimestamp(time, self._zone).hour


def _values(hours: Rows) -> Array:
    """(animals, signals). An hour that was saved before a signal was added does not have it."""
    return np.array([hours.get(signal) for signal in SIGNALS]).T


def _rule_scores(cows: Comparison) -> dict[str, Array]:
    """Few sensors give every signal, and a rule that none feeds is not worked out."""
    feeding = (FEEDS @ cows.recent.ready.any(axis=1)).tolist()
    unknown = np.full(cows.own.shape[1], np.nan, np.float32)
    return {
        rule.sign: rule.score(cows).astype(np.float32) if signals else unknown
        for rule, signals in zip(RULES, feeding, strict=True)
    }
