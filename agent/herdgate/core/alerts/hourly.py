"""Hourly scores to the episodes about an animal's condition, her collar's wear and her group."""

import math

import numpy as np
from msgspec.structs import replace

from herdgate.alert_kinds import CAUSES, HEAT, HERD, STUCK
from herdgate.config import Config
from herdgate.core.alerts.circumstances import may_be_bred
from herdgate.core.alerts.course import GIVE_UP_DAYS, Course, Turn
from herdgate.core.alerts.episode import LOW_SCORE, Episode, Finding, Watch
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.reasons import explain, explain_easing, explain_shortfall
from herdgate.core.alerts.rules import group_change, heat
from herdgate.core.alerts.rules.heat_stress import HeatStress
from herdgate.core.alerts.scoring import HourScores
from herdgate.core.herd.columns import HerdFacts

ENDINGS = {
    Turn.CALM: "",
    Turn.UNJUDGED: "she can no longer be judged",
    Turn.NOT_RECOVERED: f"she has not recovered in {GIVE_UP_DAYS} days; only a new drop will be told",
    Turn.ANEW: "a clearer change has followed, which has an alert of its own",
}


class HourlyAlerts:
    """An episode begins when its score reaches 1, and then runs its `Course`."""

    def __init__(self, config: Config, facts: HerdFacts, episodes: Episodes, heat_stress: HeatStress) -> None:
        self._facts, self._heat_stress = facts, heat_stress
        self._episodes, self._sensitivity, self._zone = episodes, config.alerts.sensitivity, config.zone

    def follow(self, scores: HourScores) -> None:
        self._wear(scores)
        for kind in scores.by_kind:
            self._animals(scores, kind)
        if scores.sets_norm:
            self._heat_stress.follow_group(scores.cows, scores.sensor, scores.group, scores.time)
            self._group(scores)

    def advise_breeding(self, slot: int, episode: Episode, time: float) -> None:
        """Give a heat its breeding window, or take that away."""
        onset = episode.finding.onset
        episode.breed_from = episode.breed_until = None
        if episode.kind == HEAT.kind and may_be_bred(self._facts, slot, onset, time):
            episode.breed_from, episode.breed_until = heat.breeding_window(onset, episode.raised)

    def _wear(self, scores: HourScores) -> None:
        episodes, slots, time = self._episodes, scores.slots, scores.time
        for cause, holds in scores.worn.faults.items():
            is_open = episodes.is_open(cause)[slots]
            for slot in slots[is_open & ~holds].tolist():
                episodes.end(slot, cause, time, origin=scores.sensor)
            # A frozen accelerometer looks like a collar on the ground, and has its own alert.
            for row in np.flatnonzero(holds & ~is_open & ~episodes.is_open(STUCK)[slots]).tolist():
                episodes.begin(
                    int(slots[row]), cause, time, scores.worn.finding(cause, row, time), scores.sensor
                )

    def _animals(self, scores: HourScores, kind: str) -> None:
        cause, sensitivity = CAUSES[kind], self._sensitivity[kind]
        is_open = self._episodes.is_open(cause)[scores.slots]
        for row in np.flatnonzero(is_open | scores.reaching(kind, sensitivity)).tolist():
            slot, course = int(scores.slots[row]), Course(kind, scores, row, sensitivity)
            if not (episode := self._episodes.find(slot, cause)):
                self._begin(slot, course)
            elif episode.watch:
                self._follow(slot, episode, episode.watch, course)

    def _begin(self, slot: int, course: Course) -> None:
        time, watch = course.scores.time, course.start()
        finding = replace(self._explain(course), severity=watch.severity)
        episode = Episode(course.kind, None, time, finding, watch=watch)
        self.advise_breeding(slot, episode, time)
        self._episodes.add(slot, episode)

    def _follow(self, slot: int, episode: Episode, watch: Watch, course: Course) -> None:
        episodes, cause, time = self._episodes, CAUSES[course.kind], course.scores.time
        turn = course.follow(watch)
        if turn is Turn.ANEW:
            episode.retract()
        if turn in ENDINGS:
            episodes.end(slot, cause, time, why=ENDINGS[turn])
            if turn is Turn.ANEW:
                self._begin(slot, course)
        elif turn is Turn.WORSE and episodes.may_alert(slot, cause, time):
            course.note_raised(watch)
            finding = self._explain(course, episode.finding.onset)
            episodes.raise_again(slot, episode, time, replace(finding, severity=watch.severity))
        elif watch.sensor == course.scores.sensor:
            if math.isfinite(course.score):
                episode.latest = replace(self._current(episode, watch, course), severity=watch.severity)
            self.advise_breeding(slot, episode, time)
            episodes.tell(slot, time, same_rules=True)

    def _current(self, episode: Episode, watch: Watch, course: Course) -> Finding:
        onset = episode.finding.onset
        if course.shortfall:
            return explain_shortfall(course.shortfall, onset, course.scores.time, self._zone)
        if course.score < 1 and not course.scores.can_judge(course.kind, watch.rule, course.row):
            return episode.current
        if course.score >= LOW_SCORE:
            return self._explain(course, onset)
        score = float(course.scores.by_kind[course.kind][course.row])
        return explain_easing(episode.finding, score, watch.calm_h)

    def _explain(self, course: Course, onset: float | None = None) -> Finding:
        return explain(course.rule(), course.scores, course.row, self._zone, onset)

    def _group(self, scores: HourScores) -> None:
        episodes, group, time = self._episodes, scores.group, scores.time
        by_measure = group_change.scores(scores.cows)
        score = max(by_measure.values(), default=math.nan) * self._sensitivity[HERD.kind]
        episode = episodes.of_gateway(HERD).get(group)
        if episode and (watch := episode.watch):
            could_judge = watch.sensor == scores.sensor and any(
                each.name == watch.rule for each in by_measure
            )
            if watch.follow(HERD.kind, score, could_judge, time):
                why = "" if watch.is_calm(HERD.kind) else "the group can no longer be judged"
                episodes.end_for_gateway(HERD, group, time, why)
        elif score >= 1:
            measure = max(by_measure, key=by_measure.__getitem__)
            if self._heat_stress.explains(group, scores.cows.group_change(measure), score):
                return
            finding = group_change.finding(scores.cows, measure, group, time)
            episodes.begin_for_gateway(HERD, group, time, finding, Watch(scores.sensor, measure.name, time))
