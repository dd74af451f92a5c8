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

from herdgate.alert_kinds import CALVING, HEALTH, KINDS, SEVERITIES
from herdgate.core.alerts import recovery
from herdgate.core.alerts.episode import LOW_SCORE, Watch
from herdgate.core.alerts.measures import Rule
from herdgate.core.alerts.reasons import MIN_H, clearest_hours
from herdgate.core.alerts.rules.table import RULES_OF
from herdgate.core.alerts.scoring import HourScores
from herdgate.core.durations import DAY_H, DAY_S, HOUR_S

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
    """One animal's hour, by the rules of one kind and at one sensitivity."""

    def __init__(self, kind: str, scores: HourScores, row: int, sensitivity: float) -> None:
        self.kind, self.scores, self.row, self._sensitivity = kind, scores, row, sensitivity
        self.score = scores.by_kind[kind].item(row) * sensitivity
        self.shortfall: recovery.Shortfall | None = None  # set by `follow`, where it outweighs the score

    def rule(self) -> Rule:
        """The gravest rule that holds, or else the one that comes nearest. Her score must be known."""

        def weight(rule: Rule) -> tuple[bool, int, float]:
            score = by_rule[rule.sign].item(self.row) * self._sensitivity
            mildness = SEVERITIES.index(self._severity(rule))
            return score >= 1, -mildness if score >= 1 else mildness, score

        by_rule = self.scores.by_rule
        known = [rule for rule in RULES_OF[self.kind] if math.isfinite(by_rule[rule.sign].item(self.row))]
        return max(known, key=weight) if len(known) > 1 else known[0]

    def start(self) -> Watch:
        scores, rule = self.scores, self.rule()
        watch = Watch(scores.sensor, rule.sign, scores.time, scores=[self.score])
        self.note_raised(watch)
        return watch

    def note_raised(self, watch: Watch) -> None:
        """The episode has been raised in this hour, for the first time or again."""
        scores, rule = self.scores, self.rule()
        if watch.sensor != scores.sensor:
            watch.sensor, watch.rule, watch.scores, watch.before = scores.sensor, rule.sign, [self.score], {}
        if self.kind == HEALTH.kind and not watch.before:
            watch.before = recovery.levels(scores.cows, self.row)
        watch.raised_at, watch.settled, watch.severity = scores.time, False, self._severity(rule)
        if watch.severity == "critical":
            watch.critical_at = scores.time

    def follow(self, watch: Watch) -> Turn | None:
        """Take this hour into the watch. Whoever acts on a turn that is `WORSE` must call `note_raised`."""
        scores, kind, score = self.scores, self.kind, self.score
        own_sensor = watch.sensor == scores.sensor
        could_judge = own_sensor and scores.can_judge(kind, watch.rule, self.row)
        if could_judge:
            watch.quiet_h = 0 if score >= LOW_SCORE else watch.quiet_h + 1
            watch.settled |= watch.quiet_h >= KINDS[kind].calm_h
            shortfall = recovery.shortfall(watch.before, scores.cows, self.row) if watch.before else None
            if shortfall and shortfall.score * self._sensitivity > max(score, LOW_SCORE):
                self.shortfall, score = shortfall, shortfall.score * self._sensitivity
            del watch.scores[:-DAY_H]
            watch.scores.append(score)
        if watch.follow(kind, score, could_judge, scores.time):
            return Turn.CALM if watch.is_calm(kind) else Turn.UNJUDGED
        if kind == HEALTH.kind:
            return self._turn_of_illness(watch)
        return Turn.ANEW if own_sensor and self.score >= 1 and self._is_new_change(watch) else None

    def _turn_of_illness(self, watch: Watch) -> Turn | None:
        time = self.scores.time
        if self.score >= 1:
            critical = self._severity(self.rule()) == "critical"
            if watch.settled or (critical and watch.severity != "critical"):
                return Turn.WORSE
            if critical:
                watch.critical_at = time
        could_tell = watch.sensor == self.scores.sensor and math.isfinite(self.score)
        if could_tell and time - watch.critical_at >= CRITICAL_H * HOUR_S:
            watch.severity = "warning"
        if self.shortfall and watch.settled and time - watch.raised_at >= GIVE_UP_DAYS * DAY_S:
            return Turn.NOT_RECOVERED
        return None

    def _is_new_change(self, watch: Watch) -> bool:
        """Whether the change that now stands out began after the alert, and tops her last day's scores."""
        later_h = (self.scores.time - watch.raised_at) / HOUR_S - SAME_CHANGE_H
        if later_h <= MIN_H or not watch.scores:
            return False
        if self.score < max(watch.scores) or self.score < CLEARER * min(watch.scores):
            return False  # however long the change has lasted, which is slow to work out
        hours = clearest_hours(self.rule(), self.scores, self.row)
        lowest = min(watch.scores[-hours - 1 :])
        if self.kind == CALVING.kind and lowest >= EASED:
            return False  # signs of calving grow as it comes nearer, and are still the same calving
        return hours < later_h and self.score >= CLEARER * lowest

    def _severity(self, rule: Rule) -> str:
        change = self.scores.cows.own_change(rule.measures[0], self.row)
        return "critical" if change <= -rule.critical_drop else rule.severity
