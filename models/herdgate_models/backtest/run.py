"""Recorded totals through the gateway's own scorer and watches, at several sensitivities at once."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from herdgate.alert_kinds import SCORED_KINDS
from herdgate.config import Config
from herdgate.core.admission import Admission
from herdgate.core.alerts.rules.table import SIGNALS
from herdgate.core.alerts.scores import Scores
from herdgate.core.durations import HOUR_S
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.sensor import SensorStages
from herdgate.core.state import HerdState
from herdgate.replay.batches import Arrival, gathered
from herdgate_bridge.readings import Array, Readings, Rows
from herdgate_models.backtest.sweep import Alerts, Sweep

SENSITIVITIES = (0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5)


@dataclass
class Outcome:
    """What the rules made of a recording."""

    animals: list[str]
    hours: Array  # the start of each hour in which anything was scored
    activity: dict[str, Array]  # by sensor, as (hours, animals)
    scores: Array  # (kinds, hours, animals)
    observed: Array  # (hours, animals)
    alerts: dict[str, dict[float, Alerts]]  # by kind and sensitivity


class KeptHours(NamedTuple):
    """What is kept of one stretch, as (hours, animals). It is NaN where her collar was not on."""

    sensor: str
    starts: Array
    slots: Array
    worn: Array
    activity: Array
    scores: Array  # by kind


class Backtest:
    """Drives the stages from the ledger to the scorer, and follows the episodes at each sensitivity."""

    def __init__(self, config: Config, book: HerdBook) -> None:
        self._config = config
        self._herd = herd = HerdState(config.max_collars)
        self._admission = Admission(herd)
        self._facts = HerdFacts(config, herd)
        self._facts.use(book, None)
        self._sensors: dict[str, SensorStages] = {}
        sensitivities = sorted({*SENSITIVITIES, *(config.alerts.sensitivity[kind] for kind in SCORED_KINDS)})
        self._sweeps = [Sweep(herd, kind, sensitivities) for kind in SCORED_KINDS]
        self._kept: list[KeptHours] = []

    def run(self, arrivals: Iterable[Arrival]) -> Outcome:
        register = self._facts.book.register
        for readings in _gathered(arrivals):
            now, provenance = float(readings.time[0]), readings.provenance
            readings = self._admission.admit(register.identify(readings), now, self._facts.book.animals)
            stages = self._stages_of(provenance.sensor)
            totals, _ = stages.ledger.enter(readings, now)
            if len(totals):
                totals = totals.kept(self._admission.trusted(totals) & ~totals["stale"] & ~totals["better"])
                self._take(stages.score(totals, Rows(), provenance))
        for stages in self._sensors.values():
            self._take(stages.score_the_rest())
        return self._outcome()

    def _stages_of(self, sensor: str) -> SensorStages:
        if sensor not in self._sensors:
            self._sensors[sensor] = SensorStages(self._config, self._herd, self._facts, sensor)
        return self._sensors[sensor]

    def _take(self, scored: Iterable[list[Scores]]) -> None:
        for scores in chain.from_iterable(scored):
            hours = scores.stretch
            watched = hours.present & (hours.ends < self._facts.at(hours.ends).watched_until[hours.slots])
            for sweep in self._sweeps:
                sweep.follow(scores, watched)
            worn, had = watched & ~scores.worn.off & hours.any_of(SIGNALS), hours.present.any(axis=1)
            values = np.where(worn, [hours["activity"], *scores.by_kind.values()], np.nan)[:, had]
            starts = hours.ends[had, 0] - HOUR_S
            self._kept.append(KeptHours(scores.sensor, starts, hours.slots, worn[had], values[0], values[1:]))

    def _outcome(self) -> Outcome:
        hours = np.unique(np.concatenate([[], *(each.starts for each in self._kept)]))
        shape = (len(hours), len(self._herd))
        activity = {sensor: np.full(shape, np.nan, np.float32) for sensor in self._sensors}
        scores, observed = np.full((len(SCORED_KINDS), *shape), np.nan, np.float32), np.zeros(shape, bool)
        while self._kept:
            kept = self._kept.pop()
            cells = (hours.searchsorted(kept.starts)[:, None] * len(self._herd) + kept.slots)[kept.worn]
            observed.ravel()[cells], activity[kept.sensor].ravel()[cells] = True, kept.activity[kept.worn]
            for of_kind, more in zip(scores.reshape(len(scores), -1), kept.scores, strict=True):
                of_kind[cells] = np.fmax(of_kind[cells], more[kept.worn])
        alerts = {sweep.kind: sweep.alerts() for sweep in self._sweeps}
        return Outcome(self._herd.names, hours, activity, scores.clip(0, 100, out=scores), observed, alerts)


def _gathered(arrivals: Iterable[Arrival]) -> Iterator[Readings]:
    """The totals, in larger batches. That changes no score, and nothing here runs on arrival time."""
    for _, batch in gathered(arrivals, math.inf):
        totals = (readings for readings in batch if readings.kind == "totals")
        for _, alike in groupby(totals, key=lambda readings: (readings.nature, readings.collars)):
            parts = list(alike)
            rows = Rows.concat(parts)
            yield replace(parts[0], who=rows.who, time=rows.time, columns=rows.columns)
