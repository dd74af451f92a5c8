"""The weeks before now, put through the pipeline and into a state directory, as a gateway would have them.

To be ready in seconds, each of the earlier days goes through in one batch, with only a few of its fixes. That
is enough to count the use of paddocks but not to judge fences, so those are not watched yet. The history gets
every fix. The last days go through report by report, with every rule.
"""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from itertools import groupby

import numpy as np
from msgspec import structs

from herdgate.config import Config
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.records import Record
from herdgate.core.history import HistoryRows, NamedRows
from herdgate.core.pipeline import Pipeline
from herdgate.files.load import load_pipeline
from herdgate.messages import Alert, Command
from herdgate.service.decoding import Decoding
from herdgate.service.recovery import LastRun
from herdgate.simulation.demo.story import Story
from herdgate.store.records import RecordStore
from herdgate.store.store import Store
from herdgate_bridge.readings import Readings
from herdgate_bridge.serial_ports import Chunk

DETAILED_S = 3.5 * DAY_S  # at least, which is enough to learn when the milkers are away
FIX_HOURS = (0, 4, 9, 14, 19)  # of the earlier days, in local time; the herd is never at milking then
ANSWERED_AFTER_S = 8 * HOUR_S

Report = tuple[float, bytes]  # when frames were received, and the frames


class Past:
    """Takes the reports up to `now`, in order, and then saves what they have left."""

    def __init__(self, config: Config, story: Story, records: list[Record], now: float) -> None:
        self._config, self._story, self._records, self._now = config, story, records, now
        self._detailed_from = story.season.at_hour(now - DETAILED_S, 0)  # when the herd is in its paddock
        self._decoding, self._answers = Decoding(0), list[Record]()
        self._unanswered: list[tuple[float, Alert]] = []

    def live_through(self, reports: Iterable[Report]) -> None:
        with Store(self._config) as store:
            pipeline = self._pipeline(_without_fence_alerts(self._config), None)
            for is_detailed, era in groupby(reports, lambda report: report[0] > self._detailed_from):
                if is_detailed:
                    pipeline = self._pipeline(self._config, pipeline)
                    for report in era:
                        self._feed(pipeline, self._decoded([report]), report[0], report[0])
                else:
                    for _, of_day in groupby(era, lambda report: report[0] // DAY_S):
                        day = list(of_day)
                        batch = self._thinned(self._decoded(day), pipeline, store)
                        self._feed(pipeline, batch, day[0][0], day[-1][0])
                store.add_history(pipeline.take_history())
            pipeline.herd.record("last_run", LastRun).latest_due = True  # the broker has nothing retained
            store.checkpoint(pipeline.snapshot(everything=True), self._now, everything=True)
        records = sorted(self._records + self._answers, key=lambda each: each.made_at)
        RecordStore(self._config.state_dir).add(records)

    def _pipeline(self, config: Config, before: Pipeline | None) -> Pipeline:
        snapshot = before.snapshot(everything=True) if before else None
        pipeline = load_pipeline(config, snapshot=snapshot, keep_history=True)
        pipeline.use_records(self._records)
        return pipeline

    def _decoded(self, reports: list[Report]) -> list[Readings]:
        batch = []
        for arrival, frames in reports:
            for readings in self._decoding.feed([Chunk(self._config.source[0], frames, cut=False)], arrival):
                arrivals = np.full(len(readings), float(arrival))
                batch.append(replace(readings, columns=readings.columns | {"arrival": arrivals}))
        return batch

    def _thinned(self, batch: list[Readings], pipeline: Pipeline, store: Store) -> list[Readings]:
        """The fixes that are left out go straight to the history."""
        kept = [each for each in batch if each.kind == "totals"]
        for fixes in (each for each in batch if each.kind == "fix" and len(each)):
            if self._story.season.hour_of(fixes.time.min()) in FIX_HOURS:
                kept.append(fixes)
            else:
                named = pipeline.book.register.identify(fixes)
                animals = [named.collars[who] for who in named.who.tolist()]
                positions = NamedRows(animals, named.time, {"lat": named["lat"], "lon": named["lon"]})
                store.add_history(HistoryRows(positions=[positions]))
        return kept

    def _feed(self, pipeline: Pipeline, batch: list[Readings], start: float, end: float) -> None:
        for message in pipeline.feed(batch, start):
            alert = message.payload
            if isinstance(alert, Alert) and alert.animal and alert.status == "raised":
                self._unanswered.append((datetime.fromisoformat(alert.time).timestamp(), alert))
        for raised, alert in self._unanswered:
            if raised + ANSWERED_AFTER_S <= end:
                self._answer(pipeline, alert, raised)
        self._unanswered = [each for each in self._unanswered if each[0] + ANSWERED_AFTER_S > end]

    def _answer(self, pipeline: Pipeline, alert: Alert, raised: float) -> None:
        """People go and look, and say whether the alert was right. They have not got to the story's yet."""
        animal, time = str(alert.animal), raised + ANSWERED_AFTER_S
        if animal in self._story.cast:
            return
        verdict = self._story.bears_out(animal, alert.kind, raised)
        pipeline.obey(animal, Command("acknowledge", episode=alert.episode, verdict=verdict), time)
        said = Record(time=time, event="acknowledged", animal=animal, alert=alert.episode, made_by="demo")
        self._answers.append(structs.replace(said, value=str(verdict).lower(), made_at=time))


def _without_fence_alerts(config: Config) -> Config:
    sensitivity = structs.replace(config.alerts.sensitivity, geofence=0)
    return structs.replace(config, alerts=structs.replace(config.alerts, sensitivity=sensitivity))
