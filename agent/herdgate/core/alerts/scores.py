"""What scoring a stretch gives, and how one hour of it looks: the group's, and one animal's."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from herdgate.core.alerts.episode import Level, Watch
from herdgate.core.alerts.measures import Comparison, GroupComparison, Norm
from herdgate.core.alerts.rules.collar_wear import Worn
from herdgate.core.alerts.rules.table import RULE_BY_SIGN
from herdgate.core.alerts.signals import Measure
from herdgate.core.alerts.stretch import Stretch
from herdgate.core.durations import DAY_H
from herdgate_bridge.readings import Array

MIN_H = 3  # that a change is said to have lasted
ROOT_OF_HOURS = np.sqrt(np.arange(1, DAY_H + 1))


@dataclass
class Scores:
    """A stretch that has been scored. Arrays end in (hours, animals)."""

    sensor: str
    stretch: Stretch
    norms: list[Norm]  # by hour
    sets_norm: list[bool]  # false for latecomers, and without a group
    cows: Comparison
    by_rule: dict[str, Array]  # by the rule's sign
    by_kind: dict[str, Array]  # the strongest of its rules, where the kind applies to her
    explained: Array  # by rule: whether it was left out for what the book says
    in_calf: Array
    worn: Worn
    _judged: dict[tuple[str, str], Array] = field(default_factory=dict)

    def judged(self, kind: str, sign: str) -> Array:
        """Whether one rule saw enough to call her well. A rule that is no more leaves it to its kind."""
        if (judged := self._judged.get((kind, sign))) is None:
            judged = self._judged[kind, sign] = np.isfinite(self.by_kind[kind])
            if rule := RULE_BY_SIGN.get(sign):
                patchy = [self.cows.recent.is_patchy(measure) for measure in rule.measures[: rule.fed_by]]
                judged &= np.isfinite(self.by_rule[sign]) & ~np.logical_and.reduce(patchy)
        return judged


class GroupHour:
    """One hour of a stretch, for the animals that have it. Its `time` is the end of the hour."""

    def __init__(self, scores: Scores, hour: int) -> None:
        stretch, present = scores.stretch, scores.stretch.present[hour]
        self.scores, self.hour, self.sensor, self.group = scores, hour, scores.sensor, stretch.group
        self.time: float = stretch.ends.item(hour)
        self.sets_norm = scores.sets_norm[hour]
        self.rows = np.flatnonzero(present)  # theirs in the stretch
        self.slots = stretch.slots[self.rows]
        self._at = ..., hour, slice(None) if len(self.rows) == len(present) else self.rows

    def of(self, values: Array) -> Array:
        """This hour of an array that ends in (hours, animals)."""
        return values[self._at]

    def comparison(self) -> GroupComparison:
        return GroupComparison(self.scores.cows, self.scores.norms[self.hour], self.hour, self.rows)


def in_time_order(scored: Iterable[list[Scores]]) -> Iterator[GroupHour]:
    """Each hour of each group, from what `Scorer.score_due` gives."""
    for together in scored:
        hours = [
            GroupHour(scores, hour)
            for scores in together
            for hour in np.flatnonzero(scores.stretch.present.any(axis=1)).tolist()
        ]
        yield from sorted(hours, key=lambda hour: hour.time)


class AnimalHour:
    """One animal at the end of one hour, by the rules of one kind."""

    __slots__ = ("_at", "_clearest_h", "_judged", "_scores", "kind", "score", "sensor", "time")

    def __init__(self, scores: Scores, kind: str, hour: int, row: int) -> None:
        self._scores, self._at, self.kind, self.sensor = scores, (hour, row), kind, scores.sensor
        self.time: float = scores.stretch.ends.item(hour)
        self.score: float = scores.by_kind[kind].item(hour, row)  # at the default sensitivity
        # These are kept, since each sensitivity of a backtest asks.
        self._judged: dict[str, bool] = {}  # by the rule's sign
        self._clearest_h: dict[str, int] = {}  # by measure

    @property
    def in_calf(self) -> bool:
        return self._scores.in_calf.item(self._at)

    def can_judge(self, watch: Watch) -> bool:
        """Whether the sensor and the rule that raised an episode saw enough to call her well."""
        if watch.rule not in self._judged:
            self._judged[watch.rule] = self._scores.judged(self.kind, watch.rule).item(self._at)
        return self._judged[watch.rule] and watch.sensor == self.sensor

    def rule_score(self, sign: str) -> float:
        return self._scores.by_rule[sign].item(self._at)

    def own_change(self, measure: Measure) -> float:
        cows = self._scores.cows
        return cows.own.item(cows.places[measure.name], *self._at)

    def departure(self, measure: Measure) -> float:
        cows = self._scores.cows
        return cows.departure.item(cows.places[measure.name], *self._at)

    def group_change(self, measure: Measure) -> float:
        return self._norm.changes.get(measure.name, math.nan)

    def level(self, signal: str) -> Level:
        recent = self._scores.cows.recent
        own = recent.level.item(recent.signals.index(signal), *self._at)
        return Level(own, self._norm.levels.get(signal) or math.nan)

    def last_day(self, signal: str) -> tuple[Array, Array]:
        """What was seen and what was expected, newest hour first."""
        return self._scores.cows.recent.last_day(signal, *self._at)

    def clearest_hours(self, measure: Measure) -> int:
        """Over how many of her last hours the change in this measure stands out most."""
        if measure.name not in self._clearest_h:
            seen, usual = self.last_day(measure.signal.column)
            change = (seen - usual) * np.sign(np.float32(self.departure(measure)))
            evidence = np.where(np.isnan(change), 0, change).cumsum() / ROOT_OF_HOURS
            self._clearest_h[measure.name] = MIN_H + int(evidence[MIN_H - 1 :].argmax())
        return self._clearest_h[measure.name]

    @property
    def _norm(self) -> Norm:
        return self._scores.norms[self._at[0]]
