"""Recorded totals through the gateway's own judge and triggers, at several sensitivities at once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from herdgate.config import Config
from herdgate.core.alerts.rules.table import KINDS, OF_KIND
from herdgate.core.alerts.scoring import HourScores, Scorer
from herdgate.core.alerts.triggers import WATCH, trigger
from herdgate.core.herd.columns import RegisterColumns
from herdgate.core.state import HerdState
from herdgate.core.streams import Streams
from herdgate.core.totals.hours import HOUR_S
from herdgate.files.register_file import read_register
from herdgate.replay.batches import Arrival
from herdgate_bridge.readings import Array, Readings, Rows

BATCH_ROWS = 60_000
SENSITIVITIES = (0.7, 0.8, 0.9, 1.0, 1.1, 1.25, 1.5)


class Alerts(NamedTuple):
    who: Array
    time: Array


@dataclass
class Outcome:
    animals: list[str]
    hours: Array  # the start of each hour in which anything was judged
    activity: dict[str, Array]  # by sensor, as (hours, animals)
    scores: Array  # (kinds, hours, animals)
    observed: Array  # (hours, animals)
    alerts: dict[str, dict[float, Alerts]]  # by kind and sensitivity


class Backtest:
    def __init__(self, config: Config) -> None:
        self._config, self._zone = config, config.zone
        self._herd = herd = HerdState(config.max_collars)
        self._roster = RegisterColumns(herd, config.alerts.synchronized)
        self._roster.use(read_register(config.register, self._zone))
        self._sources: dict[str, tuple[Streams, Scorer]] = {}
        chosen = {config.alerts.sensitivity[kind] for kind in KINDS}
        self._sensitivities = np.array(sorted({*SENSITIVITIES, *chosen}))
        shape = (len(KINDS), len(self._sensitivities))
        self._open = herd.column("trial.open", False, shape)
        self._watch = herd.column("trial.watch", WATCH, (*shape, len(WATCH)))
        self._raised: dict[tuple[str, int], list[tuple[int, float]]] = defaultdict(list)
        self._judged: list[tuple[str, float, Array, Array, Array]] = []

    def run(self, arrivals: Iterable[Arrival]) -> Outcome:
        for readings in _gathered(arrivals):
            now = float(readings.time[0])
            readings = self._herd.admit(self._roster.register.identify(readings), now)
            streams, judge = self._source(readings.provenance.sensor)
            for progress in streams.admit(readings, now):
                if len(progress.rows):
                    self._take(
                        readings.provenance.sensor, judge.feed(progress.rows, readings.provenance.counted_by)
                    )
        for sensor, (_, judge) in self._sources.items():
            self._take(sensor, judge.finish())
        return self._outcome()

    def _source(self, sensor: str) -> tuple[Streams, Scorer]:
        if sensor not in self._sources:
            judge = Scorer(
                self._herd, self._roster, sensor, self._zone, self._config.alerts.sensitivity.device
            )
            self._sources[sensor] = Streams(self._herd, sensor), judge
        return self._sources[sensor]

    def _take(self, sensor: str, judgements: Iterator[HourScores]) -> None:
        for judged in judgements:
            slots, time = judged.slots, judged.time
            watched = time < self._roster.watched_until[slots]
            # Nothing can change for an animal with no open episode and a score too low to begin one.
            stirring = (judged.scores * self._sensitivities[-1] >= 1) | self._open[slots].any(axis=2).T
            stirring &= watched
            for index in np.flatnonzero(stirring.any(axis=1)).tolist():
                self._follow(sensor, judged, index, np.flatnonzero(stirring[index]))
            worn = np.flatnonzero(watched & ~judged.wear["off"] & judged.observed)
            kept = (slots[worn].astype(np.uint16), judged.activity[worn], judged.scores.take(worn, axis=1))
            self._judged.append((sensor, time - HOUR_S, *kept))

    def _follow(self, sensor: str, judged: HourScores, index: int, rows: Array) -> None:
        """One kind of episode, at every sensitivity."""
        slots, score, time = judged.slots[rows], judged.scores[index, rows], judged.time
        kind, at = KINDS[index], (slots, index)
        by_rule = judged.by_rule.take(rows, axis=1)[OF_KIND[kind], :, None]
        weighed, is_open = score[:, None] * self._sensitivities.astype(np.float32), self._open[at]
        begins, ends, _, self._watch[at] = trigger(
            kind, weighed, by_rule, is_open, self._watch[at], time, sensor
        )
        self._open[at] = (is_open | begins) & ~ends
        for row, column in zip(*begins.nonzero(), strict=True):
            self._raised[kind, column].append((slots[row], time))

    def _outcome(self) -> Outcome:
        hours = np.unique([start for _, start, *_ in self._judged])
        shape = (len(hours), len(self._herd))
        activity = {sensor: np.full(shape, np.nan, np.float32) for sensor in self._sources}
        scores, observed = np.full((len(KINDS), *shape), np.nan, np.float32), np.zeros(shape, bool)
        while self._judged:
            sensor, start, slots, values, own_scores = self._judged.pop()
            hour, slots = hours.searchsorted(start), slots.astype(np.intp)
            activity[sensor][hour, slots], observed[hour, slots] = values, True
            scores[:, hour, slots] = np.fmax(scores[:, hour].take(slots, axis=1), own_scores)
        alerts = {
            kind: {
                sensitivity: _alerts(self._raised[kind, column])
                for column, sensitivity in enumerate(self._sensitivities.tolist())
            }
            for kind in KINDS
        }
        return Outcome(self._herd.names, hours, activity, scores.clip(0, 100, out=scores), observed, alerts)


def _gathered(arrivals: Iterable[Arrival]) -> Iterator[Readings]:
    """The totals, in larger batches. That changes no score, and nothing here runs on arrival time."""
    parts = (readings for _, batch in arrivals for readings in batch if readings.kind == "totals")
    for _, alike in groupby(parts, key=lambda readings: (readings.nature, readings.collars)):
        for first in alike:
            rows = Rows.concat([first, *islice(alike, BATCH_ROWS // len(first))])  # noqa: B031
            yield replace(first, who=rows.who, time=rows.time, columns=rows.columns)


def _alerts(raised: list[tuple[int, float]]) -> Alerts:
    who, time = np.array(raised).reshape(-1, 2).T
    return Alerts(who.astype(np.intp), time)
