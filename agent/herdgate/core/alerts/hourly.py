"""Hourly scores to the episodes about an animal's condition, her collar's wear and her group."""

import math

import numpy as np

from herdgate.alert_kinds import CAUSES, HERD, STUCK
from herdgate.config import Config
from herdgate.core.alerts.episode import Watch
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.reasons import explain
from herdgate.core.alerts.rules import group_change
from herdgate.core.alerts.scoring import HourScores


def follow_score(watch: Watch, kind: str, scores: HourScores, row: int, score: float) -> bool:
    """Take one hour of an open episode, with its `score` at the sensitivity. Returns whether it is over."""
    could_judge = watch.sensor == scores.sensor and scores.can_judge(kind, watch.rule, row)
    return watch.follow(kind, score, could_judge, scores.time)


def start_watch(kind: str, scores: HourScores, row: int) -> Watch:
    return Watch(scores.sensor, scores.strongest(kind, row).sign, scores.time)


class HourlyAlerts:
    """An episode begins when its score reaches 1, and ends when its `Watch` says so."""

    def __init__(self, config: Config, episodes: Episodes) -> None:
        self._episodes, self._sensitivity, self._zone = episodes, config.alerts.sensitivity, config.zone

    def follow(self, scores: HourScores) -> None:
        self._wear(scores)
        for kind in scores.by_kind:
            self._animals(scores, kind)
        if scores.sets_norm:
            self._group(scores)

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
        episodes, slots, time, cause = self._episodes, scores.slots, scores.time, CAUSES[kind]
        score, is_open = scores.by_kind[kind] * self._sensitivity[kind], episodes.is_open(cause)[slots]
        for row in np.flatnonzero(is_open).tolist():
            episode = episodes.find(int(slots[row]), cause)
            watch = episode.watch if episode else None
            if watch and follow_score(watch, kind, scores, row, float(score[row])):
                why = "" if watch.is_calm(kind) else "she can no longer be judged"
                episodes.end(int(slots[row]), cause, time, why=why)
        for row in np.flatnonzero(~is_open & (score >= 1)).tolist():
            finding = explain(scores.strongest(kind, row), scores, row, self._zone)
            episodes.begin(int(slots[row]), cause, time, finding, watch=start_watch(kind, scores, row))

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
            finding = group_change.finding(scores.cows, measure, group, time)
            episodes.begin_for_gateway(HERD, group, time, finding, Watch(scores.sensor, measure.name, time))
