"""The second half of the pipeline, which is the same for totals that were made here and those that were sent.

totals → ledger → activity index
                → hours → scores → alerts
                → days
"""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from herdgate.config import Config
from herdgate.core.admission import Admission
from herdgate.core.alerts.alerting import Alerting
from herdgate.core.alerts.scores import Scores, in_time_order
from herdgate.core.durations import DAY_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.paddock_use import PaddockUse
from herdgate.core.history import HistoryLog
from herdgate.core.observing import Observing
from herdgate.core.outgoing import Outgoing
from herdgate.core.publishing import Publishing
from herdgate.core.sensor import SensorStages
from herdgate.core.state import HerdState
from herdgate.core.totals.absurd import blank_absurd_activity
from herdgate.core.totals.activity_index import ActivityIndex
from herdgate.core.totals.intervals import blank_minutes
from herdgate.core.totals.ledger import Entries
from herdgate.core.totals.thermometers import THERMOMETER
from herdgate_bridge.readings import OWN_SENSOR, Array, Provenance, Rows

MAX_SENSORS = 16


class KnownSensors(Struct):
    """The sensors that totals have come from."""

    names: list[str] = []


class TotalsPipeline:
    """Takes totals through their sensor's stages, and tells the stages that all sensors share."""

    def __init__(
        self,
        config: Config,
        herd: HerdState,
        facts: HerdFacts,
        *,
        admission: Admission,
        alerting: Alerting,
        observing: Observing,
        paddock_use: PaddockUse,
        publishing: Publishing,
        history: HistoryLog,
        out: Outgoing,
    ) -> None:
        self._config, self._herd, self._facts, self._admission = config, herd, facts, admission
        self._alerting, self._observing, self._paddock_use = alerting, observing, paddock_use
        self._publishing, self._history, self._out = publishing, history, out
        self.index = ActivityIndex(herd, config.activity)
        # The start of her newest total that was not made here.
        self.newest_sent = herd.column("totals.given_until", -np.inf, durable=True)
        self.sensors: dict[str, SensorStages] = {}
        self._known_sensors = herd.record("totals.sensors", KnownSensors)
        for sensor in self._known_sensors.names.copy():
            self._stages_of(sensor)

    def take(self, totals: Rows, provenance: Provenance, now: float, *, made_here: bool) -> None:
        sensor = provenance.sensor
        if not (stages := self._stages_of(sensor)):
            self._herd.counts["totals_of_too_many_sensors"] += len(totals)
            return
        entries = stages.ledger.enter(totals, now, in_order=made_here)
        if not len(totals := entries.totals):
            return
        if not made_here:
            self.newest_sent[totals.who] = stages.ledger.newest[totals.who]
        is_new = ~totals["better"] & ~totals["stale"]
        self.index.add_to(totals, sensor, teaches=self._admission.trusted(totals) & is_new)
        self._score(stages, entries, provenance, made_here=made_here)
        end = totals.time + totals["interval_s"]
        blank_minutes(totals, stages.scorer.wear.is_off(totals.who, end, totals["activity"]))
        if absurd := blank_absurd_activity(totals, sensor):
            self._herd.counts["absurd_totals"] += absurd
        self._out.add(self._publishing.activity(totals, provenance))
        self._history.add_totals(totals, provenance)
        counted = totals.kept(~totals["stale"])
        self._paddock_use.add_totals(counted, entries.replaced, sensor)
        self._out.collect_alerts()
        if self._config.role != "feeder":
            self._publish_days(stages.days.add(counted, entries.replaced), sensor)

    def take_temperatures(self, totals: Rows, now: float) -> None:
        """Those of a collar's own thermometer are judged, but not published as totals."""
        if len(totals) and (stages := self._stages_of(THERMOMETER)):
            entries = stages.ledger.enter(totals, now, in_order=True)
            self._score(stages, entries, Provenance(THERMOMETER), made_here=True)

    def finish(self) -> None:
        """The recording is over: close its last hours and days."""
        for stages in self.sensors.values():
            stages.ledger.finish()
            self._take_scores(stages.score_the_rest())
        self._out.collect_alerts()
        for sensor, stages in self.sensors.items():
            self._publish_days(stages.days.finish(), sensor)

    def none_sent(self, rows: Rows) -> Array:
        """Whether no collar or vendor has sent totals for her in the day before each row."""
        return self.newest_sent[rows.who] < rows.time - DAY_S

    def forget(self) -> None:
        self.index.forget()
        for sensor, stages in self.sensors.items():
            stages.forget()
            self._alerting.use_baselines(sensor, stages.scorer.baselines)

    def learn(self, totals: Rows, provenance: Provenance) -> None:
        """Take totals from the history, which raise and publish nothing."""
        if not len(totals) or not (stages := self._stages_of(provenance.sensor)):
            return
        totals, _ = stages.ledger.enter(totals, np.nan, in_order=True)
        if not len(totals):
            return
        self._history.add_days(stages.days.add(totals, Rows()), provenance.sensor)
        totals = totals.kept(self._admission.trusted(totals))
        self.index.add_to(totals, provenance.sensor, teaches=np.ones(len(totals), bool))
        for hour in in_time_order(stages.score(totals, Rows(), provenance)):
            self._alerting.past_scores(hour)

    def _score(
        self, stages: SensorStages, entries: Entries, provenance: Provenance, *, made_here: bool
    ) -> None:
        totals, replaced = entries
        if self._config.role == "feeder" or not len(totals):
            return
        totals = totals.kept(self._admission.trusted(totals) & ~totals["stale"])
        if len(totals):
            self._alerting.totals(totals, made_here=made_here)
            replaced = replaced.take(self._admission.trusted(replaced))
            self._take_scores(stages.score(totals, replaced, provenance))

    def _take_scores(self, scored: Iterable[list[Scores]]) -> None:
        for hour in in_time_order(scored):
            self._alerting.scores(hour)
            self._observing.scores(hour)

    def _publish_days(self, days: Rows, sensor: str) -> None:
        if len(days):
            days.columns["alerts"] = self._alerting.count_raised(days)
            self._out.add(self._publishing.daily(days, sensor))
            self._observing.days(days, sensor)
            self._history.add_days(days, sensor)

    def _stages_of(self, sensor: str) -> SensorStages | None:
        if sensor not in self.sensors and (len(self.sensors) < MAX_SENSORS or sensor == OWN_SENSOR):
            self.sensors[sensor] = SensorStages(self._config, self._herd, self._facts, sensor)
            self._alerting.use_baselines(sensor, self.sensors[sensor].scorer.baselines)
            self._known_sensors.names = list(self.sensors)
        return self.sensors.get(sensor)
