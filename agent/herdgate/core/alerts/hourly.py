"""Hourly scores to the episodes about an animal's condition, her collar's wear and her group."""

import math

import numpy as np
from msgspec.structs import replace

from herdgate.alert_kinds import CAUSES, HEAT, HERD, SCORED_KINDS, STUCK
from herdgate.config import Config
from herdgate.core.alerts.circumstances import may_be_bred
from herdgate.core.alerts.course import GIVE_UP_DAYS, Course, Turn
from herdgate.core.alerts.episode import LOW_SCORE, Episode, Finding, Watch
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.reasons import explain, explain_easing, explain_shortfall
from herdgate.core.alerts.rules import group_change, heat
from herdgate.core.alerts.rules.heat_stress import HeatStress
from herdgate.core.alerts.scores import AnimalHour, GroupHour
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
        self._courses = [Course(kind, self._sensitivity[kind]) for kind in SCORED_KINDS]

    def follow(self, hour: GroupHour) -> None:
        self._wear(hour)
        for course in self._courses:
            self._animals(hour, course)
        if hour.sets_norm:
            self._heat_stress.follow_group(hour.comparison(), hour.sensor, hour.group, hour.time)
            self._group(hour)

    def advise_breeding(self, slot: int, episode: Episode, time: float) -> None:
        """Give a heat its breeding window, or take that away."""
        onset = episode.finding.onset
        episode.breed_from = episode.breed_until = None
        if episode.kind == HEAT.kind and may_be_bred(self._facts, slot, onset, time):
            episode.breed_from, episode.breed_until = heat.breeding_window(onset, episode.raised)

    def _wear(self, hour: GroupHour) -> None:
        episodes, slots, time, worn = self._episodes, hour.slots, hour.time, hour.scores.worn
        for cause, faulty in worn.faults.items():
            holds, is_open = hour.of(faulty), episodes.is_open(cause)[slots]
            for slot in slots[is_open & ~holds].tolist():
                episodes.end(slot, cause, time, origin=hour.sensor)
            # A frozen accelerometer looks like a collar on the ground, and has its own alert.
            for at in np.flatnonzero(holds & (is_open | ~episodes.is_open(STUCK)[slots])).tolist():
                finding = worn.finding(cause, hour.hour, hour.rows[at], time)
                say = episodes.renew if is_open[at] else episodes.begin
                say(int(slots[at]), cause, time, finding, hour.sensor)

    def _animals(self, hour: GroupHour, course: Course) -> None:
        cause, score = CAUSES[course.kind], hour.of(hour.scores.by_kind[course.kind])
        may_change = self._episodes.is_open(cause)[hour.slots] | course.reaches(score)
        for slot, row in zip(hour.slots[may_change].tolist(), hour.rows[may_change].tolist(), strict=True):
            cow = AnimalHour(hour.scores, course.kind, hour.hour, row)
            if not (episode := self._episodes.find(slot, cause)):
                self._begin(slot, course, cow)
            elif episode.watch:
                self._follow(slot, episode, episode.watch, course, cow)

    def _begin(self, slot: int, course: Course, cow: AnimalHour) -> None:
        watch = course.start(cow)
        finding = replace(explain(course.rule(cow), cow, self._zone), severity=watch.severity)
        episode = Episode(course.kind, None, cow.time, finding, watch=watch)
        self.advise_breeding(slot, episode, cow.time)
        self._episodes.add(slot, episode)

    def _follow(self, slot: int, episode: Episode, watch: Watch, course: Course, cow: AnimalHour) -> None:
        episodes, cause, time = self._episodes, CAUSES[course.kind], cow.time
        turn = course.follow(watch, cow)
        if turn is Turn.ANEW:
            episode.retract()
        if turn in ENDINGS:
            episodes.end(slot, cause, time, why=ENDINGS[turn])
            if turn is Turn.ANEW:
                self._begin(slot, course, cow)
        elif turn is Turn.WORSE and episodes.may_alert(slot, cause, time):
            course.note_raised(watch, cow)
            finding = explain(course.rule(cow), cow, self._zone, episode.finding.onset)
            episodes.raise_again(slot, episode, time, replace(finding, severity=watch.severity))
        elif watch.sensor == cow.sensor:
            if math.isfinite(cow.score):
                episode.latest = replace(self._current(episode, watch, course, cow), severity=watch.severity)
            self.advise_breeding(slot, episode, time)
            episodes.tell(slot, time, same_rules=True)

    def _current(self, episode: Episode, watch: Watch, course: Course, cow: AnimalHour) -> Finding:
        onset, score = episode.finding.onset, course.score(cow)
        if shortfall := course.shortfall(watch, cow):
            return explain_shortfall(shortfall, onset, cow.time, self._zone)
        if score < 1 and not cow.can_judge(watch):
            return episode.current
        if score >= LOW_SCORE:
            return explain(course.rule(cow), cow, self._zone, onset)
        return explain_easing(episode.finding, cow.score, watch.calm_h)

    def _group(self, hour: GroupHour) -> None:
        episodes, cows, group, time = self._episodes, hour.comparison(), hour.group, hour.time
        by_measure = group_change.scores(cows)
        score = max(by_measure.values(), default=math.nan) * self._sensitivity[HERD.kind]
        episode = episodes.of_gateway(HERD).get(group)
        if episode and (watch := episode.watch):
            could_judge = watch.sensor == hour.sensor and any(each.name == watch.rule for each in by_measure)
            if watch.follow(HERD.kind, score, could_judge, time):
                why = "" if watch.is_calm(HERD.kind) else "the group can no longer be judged"
                episodes.end_for_gateway(HERD, group, time, why)
        elif score >= 1:
            measure = max(by_measure, key=by_measure.__getitem__)
            if self._heat_stress.explains(group, cows.group_change(measure), score):
                return
            finding = group_change.finding(cows, measure, group, time)
            episodes.begin_for_gateway(HERD, group, time, finding, Watch(hour.sensor, measure.name, time))
