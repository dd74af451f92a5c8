"""The course of an alert that a score has raised. The gateway and `backtest` both follow it here.

Each hour, her score decides what happens to the episode:

- It is *over* once the score has stayed low, or nothing could judge her for days.
- She is *worse*, and raised again in the same episode, when a graver rule holds than the one she was raised
  for. So is she when she drops again from a low that had become her usual.
- A heat or a calving begins *anew* when a clearer change follows the one that was told. The first was a false
  start, and without this a higher sensitivity would hide the real thing behind it.

Her usual moves toward any change that lasts, which brings the score down though she is no better. So an
illness is also measured against how she was before it; see `recovery`.
"""

import math
from enum import Enum, auto

import numpy as np

from herdgate.alert_kinds import CALVING, HEALTH, KINDS, SEVERITIES
from herdgate.core.alerts import recovery
from herdgate.core.alerts.episode import LOW_SCORE, Watch
from herdgate.core.alerts.measures import Rule
from herdgate.core.alerts.reasons import clearest_hours
from herdgate.core.alerts.rules.table import RULES_OF
from herdgate.core.alerts.scores import MIN_H, AnimalHour
from herdgate.core.durations import DAY_H, DAY_S, HOUR_S
from herdgate_bridge.readings import Array

SAME_CHANGE_H = 6  # a change that began no later than this after an alert is the one that it told of
CLEARER = 4 / 3  # how much a later change must have lifted the score
EASED = 0.8  # the score that signs of calving must have fallen below, before later ones are new
CRITICAL_H = 12  # she stays critical for this long after a critical rule last held
GIVE_UP_DAYS = 30


class Turn(Enum):
    """What an hour may do to an open episode. Most do nothing."""

    WORSE = auto()
    ANEW = auto()
    CALM = auto()
    UNJUDGED = auto()
    NOT_RECOVERED = auto()


RAISES = (Turn.WORSE, Turn.ANEW)


class Course:
    """How the episodes of one kind run, at one sensitivity."""

    def __init__(self, kind: str, sensitivity: float) -> None:
        self.kind, self.sensitivity, self._is_illness = kind, sensitivity, kind == HEALTH.kind

    def score(self, cow: AnimalHour) -> float:
        """1 raises an alert."""
        return cow.score * self.sensitivity

    def reaches(self, scores: Array) -> Array:
        """Which of these scores at the default sensitivity are enough to raise an alert."""
        return scores * np.float64(self.sensitivity) >= 1

    def rule(self, cow: AnimalHour) -> Rule:
        """The gravest rule that holds, or else the one that comes nearest. Her score must be known."""

        def weight(rule: Rule) -> tuple[bool, int, float]:
            score = cow.rule_score(rule.sign) * self.sensitivity
            mildness = SEVERITIES.index(_severity(rule, cow))
            return score >= 1, -mildness if score >= 1 else mildness, score

        known = [rule for rule in RULES_OF[self.kind] if math.isfinite(cow.rule_score(rule.sign))]
        return max(known, key=weight) if len(known) > 1 else known[0]

    def start(self, cow: AnimalHour) -> Watch:
        watch = Watch(cow.sensor, self.rule(cow).sign, cow.time, scores=[self.score(cow)])
        self.note_raised(watch, cow)
        return watch

    def note_raised(self, watch: Watch, cow: AnimalHour) -> None:
        """The episode has been raised in this hour, for the first time or again."""
        rule = self.rule(cow)
        if watch.sensor != cow.sensor:
            watch.sensor, watch.rule = cow.sensor, rule.sign
            watch.scores, watch.before = [self.score(cow)], {}
        if self._is_illness and not watch.before:
            watch.before = recovery.levels(cow)
        watch.raised_at, watch.settled, watch.severity = cow.time, False, _severity(rule, cow)
        if watch.severity == "critical":
            watch.critical_at = cow.time

    def follow(self, watch: Watch, cow: AnimalHour) -> Turn | None:
        """Take this hour into the watch. Whoever acts on a turn that is `WORSE` must call `note_raised`."""
        score = followed = self.score(cow)
        could_judge, shortfall = cow.can_judge(watch), None
        if could_judge:
            if self._is_illness:
                watch.quiet_h = 0 if score >= LOW_SCORE else watch.quiet_h + 1
                watch.settled |= watch.quiet_h >= KINDS[self.kind].calm_h
                if shortfall := self.shortfall(watch, cow):
                    followed = shortfall.score * self.sensitivity
            del watch.scores[:-DAY_H]
            watch.scores.append(followed)
        if watch.follow(self.kind, followed, could_judge, cow.time):
            return Turn.CALM if watch.is_calm(self.kind) else Turn.UNJUDGED
        if self._is_illness:
            return self._turn_of_illness(watch, cow, falls_short=shortfall is not None)
        if score >= 1 and watch.sensor == cow.sensor and self._is_new_change(watch, cow, score):
            return Turn.ANEW
        return None

    def shortfall(self, watch: Watch, cow: AnimalHour) -> recovery.Shortfall | None:
        """How far she is from how she was before an illness, where that outweighs her score."""
        found = recovery.shortfall(watch.before, cow) if watch.before and cow.can_judge(watch) else None
        return found if found and found.score * self.sensitivity > max(self.score(cow), LOW_SCORE) else None

    def _turn_of_illness(self, watch: Watch, cow: AnimalHour, *, falls_short: bool) -> Turn | None:
        if self.score(cow) >= 1:
            critical = _severity(self.rule(cow), cow) == "critical"
            if watch.settled or (critical and watch.severity != "critical"):
                return Turn.WORSE
            if critical:
                watch.critical_at = cow.time
        could_tell = watch.sensor == cow.sensor and math.isfinite(cow.score)
        if could_tell and cow.time - watch.critical_at >= CRITICAL_H * HOUR_S:
            watch.severity = "warning"
        if falls_short and watch.settled and cow.time - watch.raised_at >= GIVE_UP_DAYS * DAY_S:
            return Turn.NOT_RECOVERED
        return None

    def _is_new_change(self, watch: Watch, cow: AnimalHour, score: float) -> bool:
        """Whether the change that now stands out began after the alert, and tops her last day's scores."""
        later_h = (cow.time - watch.raised_at) / HOUR_S - SAME_CHANGE_H
        if later_h <= MIN_H or not watch.scores:
            return False
        if score < max(watch.scores) or score < CLEARER * min(watch.scores):
            return False  # however long the change has lasted, which is slow to work out
        hours = clearest_hours(self.rule(cow), cow)
        lowest = min(watch.scores[-hours - 1 :])
        if self.kind == CALVING.kind and lowest >= EASED:
            return False  # signs of calving grow as it comes nearer, and are still the same calving
        return hours < later_h and score >= CLEARER * lowest


def _severity(rule: Rule, cow: AnimalHour) -> str:
    return "critical" if cow.own_change(rule.measures[0]) <= -rule.critical_drop else rule.severity
