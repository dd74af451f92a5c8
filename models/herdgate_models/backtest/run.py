"""Recorded totals through the gateway's own scorer and watches, at several sensitivities at once."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import NamedTuple

import numpy as np

from herdgate.alert_kinds import SCORED_KINDS
from herdgate.config import Config
from herdgate.core.admission import Admission
from herdgate.core.alerts.course import RAISES, Course, Turn
from herdgate.core.alerts.episode import Watch
from herdgate.core.alerts.scoring import HourScores
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.sensor import SensorStages
from herdgate.core.state import HerdState
from herdgate.replay.batches import Arrival, gathered
from herdgate_bridge.readings import Array, Readings, Rows

SENSITIVITIES = (0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5)


class Alerts(NamedTuple):
    """Who had an alert, and when."""

    who: Array
    time: Array


@dataclass
class Outcome:
    """What the rules made of a recording."""

    animals: list[str]
    hours: Array  # the start of each hour in which anything was scored
    activity: dict[str, Array]  # by sensor, as (hours, animals)
    scores: Array  # (kinds, hours, animals)
    observed: Array  # (hours, animals)
    alerts: dict[str, dict[float, Alerts]]  # by kind and sensitivity


class ScoredHour(NamedTuple):
    """What is kept of one group's hour, for the animals whose collars were on."""

    sensor: str
    start: float
    slots: Array
    activity: Array
    scores: Array  # (kinds, animals)


class Backtest:
    """Drives the stages from the ledger to the scorer, and follows the episodes at each sensitivity."""

    def __init__(self, config: Config, book: HerdBook) -> None:
        self._config = config
        self._herd = herd = HerdState(config.max_collars)
        self._admission = Admission(herd)
        self._facts = HerdFacts(config, herd)
        self._facts.use(book, None)
        self._sensors: dict[str, SensorStages] = {}
        self._sensitivities = sorted(
            {*SENSITIVITIES, *(config.alerts.sensitivity[kind] for kind in SCORED_KINDS)}
        )
        # By kind, slot and sensitivity: the watches of the open episodes.
        self._open: dict[str, dict[int, dict[float, Watch]]] = {kind: {} for kind in SCORED_KINDS}
        self._has_open = {kind: herd.column(f"backtest.{kind}", False) for kind in SCORED_KINDS}
        self._raised: dict[tuple[str, float], list[tuple[int, float]]] = defaultdict(list)
        self._scored: list[ScoredHour] = []

    def run(self, arrivals: Iterable[Arrival]) -> Outcome:
        register = self._facts.book.register
        for readings in _gathered(arrivals):
            now, provenance = float(readings.time[0]), readings.provenance
            readings = self._admission.admit(register.identify(readings), now, self._facts.book.animals)
            stages = self._stages_of(provenance.sensor)
            totals, _ = stages.ledger.enter(readings, now)
            if len(totals):
                totals = totals.take(self._admission.trusted(totals) & ~totals["stale"] & ~totals["better"])
                for scores in stages.score(totals, Rows(), provenance):
                    self._take(scores)
        for stages in self._sensors.values():
            for scores in stages.score_the_rest():
                self._take(scores)
        return self._outcome()

    def _stages_of(self, sensor: str) -> SensorStages:
        if sensor not in self._sensors:
            self._sensors[sensor] = SensorStages(self._config, self._herd, self._facts, sensor)
        return self._sensors[sensor]

    def _take(self, scores: HourScores) -> None:
        slots = scores.slots
        watched = scores.time < self._facts.at(scores.time).watched_until[slots]
        for kind in scores.by_kind:
            # Nothing can change for an animal with no open episode and a score too low to begin one.
            may_change = scores.reaching(kind, self._sensitivities[-1]) | self._has_open[kind][slots]
            for row in np.flatnonzero(may_change & watched).tolist():
                self._follow(scores, kind, row)
        worn = np.flatnonzero(watched & ~scores.worn.off & scores.observed)
        by_kind = np.array([score[worn] for score in scores.by_kind.values()])
        start, few_bytes = scores.time - HOUR_S, slots[worn].astype(np.uint16)
        self._scored.append(ScoredHour(scores.sensor, start, few_bytes, scores.activity[worn], by_kind))

    def _follow(self, scores: HourScores, kind: str, row: int) -> None:
        """One animal's episodes of one kind, at each sensitivity."""
        slot = int(scores.slots[row])
        watches = self._open[kind].setdefault(slot, {})
        for sensitivity in self._sensitivities:
            course = Course(kind, scores, row, sensitivity)
            if watch := watches.get(sensitivity):
                turn = course.follow(watch)
            else:
                turn = Turn.ANEW if course.score >= 1 else None
            if turn is None:
                continue
            if turn in RAISES:
                self._raised[kind, sensitivity].append((slot, scores.time))
            if turn is Turn.ANEW:
                watches[sensitivity] = course.start()
            elif watch and turn is Turn.WORSE:
                course.note_raised(watch)
            else:
                del watches[sensitivity]
        self._has_open[kind][slot] = bool(watches)

    def _outcome(self) -> Outcome:
        hours = np.unique([each.start for each in self._scored])
        shape = (len(hours), len(self._herd))
        activity = {sensor: np.full(shape, np.nan, np.float32) for sensor in self._sensors}
        scores, observed = np.full((len(SCORED_KINDS), *shape), np.nan, np.float32), np.zeros(shape, bool)
        while self._scored:
            scored = self._scored.pop()
            hour, slots = hours.searchsorted(scored.start), scored.slots.astype(np.intp)
            activity[scored.sensor][hour, slots], observed[hour, slots] = scored.activity, True
            scores[:, hour, slots] = np.fmax(scores[:, hour].take(slots, axis=1), scored.scores)
        alerts = {
            kind: {each: _alerts(self._raised[kind, each]) for each in self._sensitivities}
            for kind in SCORED_KINDS
        }
        return Outcome(self._herd.names, hours, activity, scores.clip(0, 100, out=scores), observed, alerts)


def _gathered(arrivals: Iterable[Arrival]) -> Iterator[Readings]:
    """The totals, in larger batches. That changes no score, and nothing here runs on arrival time."""
    for _, batch in gathered(arrivals, math.inf):
        totals = (readings for readings in batch if readings.kind == "totals")
        for _, alike in groupby(totals, key=lambda readings: (readings.nature, readings.collars)):
            parts = list(alike)
            rows = Rows.concat(parts)
            yield replace(parts[0], who=rows.who, time=rows.time, columns=rows.columns)


def _alerts(raised: list[tuple[int, float]]) -> Alerts:
    who, time = np.array(raised).reshape(-1, 2).T
    return Alerts(who.astype(np.intp), time)
