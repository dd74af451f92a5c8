"""The one pipeline: readings and the time go in, messages come out. It does no I/O.

readings → features → states → interval totals → activity index → alerts → messages
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from herdgate.config import Config
from herdgate.core.alerts.monitor import OWN_SENSOR, Monitor
from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.states import Classified, States
from herdgate.core.features.extractor import Extract, Extractor
from herdgate.core.features.gps import FIXES_LEAD_S
from herdgate.core.publishing import RoutineMessages
from herdgate.core.state import HerdState
from herdgate.core.streams import Streams
from herdgate.core.totals.activity_index import ActivityIndex, Fits
from herdgate.core.totals.intervals import Intervals
from herdgate.messages import Message, Topics
from herdgate_bridge.readings import Array, Readings, Rows

PATIENCE_S = 900  # an interval waits for each of her streams that was heard this recently
MAX_PATIENCE_S = 7200  # or, for a slow receiver, within one and a half of its steps


class Pipeline:
    def __init__(self, config: Config, bundle: Bundle, *, everything: bool = False) -> None:
        """With `everything`, each window, fix and step makes a message, not only those that are due."""
        self.herd = herd = HerdState(config.max_collars)
        self.topics = Topics(config.farm, config.gateway)
        self.activity = ActivityIndex(config.activity)
        self.monitor = Monitor(config, herd, self.topics)
        self._everything = everything
        self._extractor = Extractor(herd, bundle.manifest.recipe, every_step=everything)
        self._intervals = Intervals(herd, 60 * config.activity.interval_min)
        self._announcer = RoutineMessages(herd, self.topics, everything=everything)
        self._states = States(herd, bundle, self._extractor)
        self._status_streams = Streams(herd, "status")
        self._totals_streams: dict[str, Streams] = {}

    @property
    def bundle(self) -> Bundle:
        return self._states.bundle

    def take_model_failure(self) -> str | None:
        """Why a bundle has been given up for its fallback, if one has since this was last asked."""
        failure, self._states.failure = self._states.failure, None
        return failure

    def use(self, bundle: Bundle, fallback: Bundle | None = None) -> None:
        """Change models between two windows. If the new one ever fails, `fallback` takes over."""
        self._states.use(bundle, fallback)

    def feed(self, batch: Iterable[Readings], now: float) -> list[Message]:
        """Take the readings that arrived at `now`. With none, time passes."""
        messages = self.monitor.tick(now)
        self.herd.forget_strangers(now)
        admitted: dict[tuple[Any, ...], list[Readings]] = {}
        for readings in batch:
            readings = self.herd.admit(self.monitor.identify(readings), now)
            messages += self.monitor.heard(readings, now)
            self._announcer.heard(readings)
            admitted.setdefault(readings.nature, []).append(readings)
        # Samples go first, so that an animal with an IMU is known to have one; unless windows need the fixes.
        first = "fix" if self.bundle.manifest.recipe.mixed else "imu"
        for parts in sorted(admitted.values(), key=lambda parts: parts[0].kind != first):
            rows = Rows.concat(parts)  # every port in one pass
            messages += self._take(replace(parts[0], who=rows.who, time=rows.time, columns=rows.columns), now)
        return messages + self._close(self._reached(now))

    def finish(self) -> list[Message]:
        """The recording is over: close its last windows, steps and intervals."""
        messages = [message for extract in self._extractor.finish() for message in self._extract(extract)]
        return messages + self._close(np.full(len(self.herd), np.inf)) + self.monitor.finish()

    def open_totals(self, wanted: Array) -> list[Message]:
        """`activity` messages for the open intervals of the marked slots, as far as they have come."""
        return self._announcer.activity(self._intervals.peek(wanted), sensor=OWN_SENSOR, model=self.bundle.id)

    def snapshot(self, *, everything: bool = False) -> dict[str, bytes]:
        """What must outlast a crash; with `everything`, also open windows, so that a stop loses nothing."""
        self._intervals.compact()
        fits = msgspec.json.encode(self.activity.fits())
        return self.herd.snapshot(everything=everything) | {"fits": fits} | self.monitor.snapshot()

    def restore(self, snapshot: dict[str, bytes]) -> None:
        self.herd.restore(snapshot)
        if "fits" in snapshot:
            self.activity.adopt(msgspec.json.decode(snapshot["fits"], type=Fits))
        self.monitor.restore(snapshot)

    def clock_stepped(self, by_s: float) -> None:
        """Arrival time has jumped, or the gateway was down for this long. Neither is a collar's silence."""
        self.herd.clock_stepped(by_s)

    def progress(self) -> Array:
        """By slot: the time of her latest sample, fix or totals."""
        streams = [self._extractor.imu_streams, self._extractor.fix_streams, *self._totals_streams.values()]
        return np.max([each.latest[: len(self.herd)] for each in streams], axis=0)

    def _take(self, readings: Readings, now: float) -> list[Message]:
        if readings.kind == "status":
            return self._status(readings, now)
        if readings.kind == "totals":
            return self._given_totals(readings, now)
        messages = []
        for extract in self._extractor.feed(readings, now):
            if readings.beside_totals:
                extract.track = extract.steps = Rows()
            messages += self._extract(extract)
        return messages

    def _extract(self, extract: Extract) -> list[Message]:
        messages = []
        if len(extract.spans):
            self._intervals.add_motion(extract.spans)
            messages += self.monitor.motion(extract.spans)
        if len(extract.windows):
            messages += self._classified(self._states.of_windows(extract.windows))
        if len(extract.fixes):
            self._intervals.add_track(extract.track)
            messages += self._announcer.positions(extract.fixes)
            messages += self.monitor.fixes(extract.fixes.take(extract.fixes["needed"]))
        if len(extract.steps):
            messages += self._classified(self._states.of_steps(extract.steps, everyone=self._everything))
        return messages

    def _classified(self, said: Classified) -> list[Message]:
        self._intervals.add_behavior(said.counted, said.hop_s, said.behavior, said.source)
        if said.source == "imu" and said.posture.offered:
            self._intervals.add_posture(said.counted, said.hop_s, said.posture)
        return self._announcer.movements(said.movements, model=said.model) + self._announcer.states(
            said.states, source=said.source, model=said.model, window_s=said.window_s
        )

    def _status(self, readings: Readings, now: float) -> list[Message]:
        messages = []
        for progress in self._status_streams.admit(readings, now):
            self._intervals.add_temperature(progress.rows.take(self._extractor.hears(progress.rows.who)))
            messages += self._announcer.devices(progress.rows) + self.monitor.status(progress.rows)
        return messages

    def _given_totals(self, readings: Readings, now: float) -> list[Message]:
        """Totals that a collar, a vendor or another gateway has made."""
        if readings.provenance.sensor not in self._totals_streams:
            self._totals_streams[readings.provenance.sensor] = Streams(
                self.herd, f"totals.{readings.provenance.sensor}"
            )
        messages = []
        for progress in self._totals_streams[readings.provenance.sensor].admit(readings, now):
            totals = progress.rows
            totals.columns["coverage"] = np.nan_to_num(totals["coverage"], nan=1)
            messages += self._totals(totals, readings.provenance.sensor, readings.provenance.counted_by)
        return messages

    def _reached(self, now: float) -> Array:
        """By slot: the time up to which her totals are complete."""
        recipe, extractor, everyone = self.bundle.manifest.recipe, self._extractor, np.arange(len(self.herd))
        imu, fix = extractor.imu_streams, extractor.fix_streams
        by_imu = np.floor(imu.latest[everyone] / recipe.imu.hop_s) * recipe.imu.hop_s
        by_fix = fix.latest[everyone]
        # On fixes alone, her behavior is known only after the look-ahead; or her IMU is yet to be heard.
        by_fix -= max(recipe.gps.span_s, FIXES_LEAD_S) * extractor.lacks_imu(everyone, by_fix)
        fix_patience_s = np.clip(1.5 * extractor.tracks.step_s[everyone], PATIENCE_S, MAX_PATIENCE_S)
        waited_for = (now - imu.heard[everyone] < PATIENCE_S) & (now - fix.heard[everyone] < fix_patience_s)
        return np.where(waited_for, np.minimum(by_imu, by_fix), np.maximum(by_imu, by_fix))

    def _close(self, reached: Array) -> list[Message]:
        totals = self._intervals.close(reached, np.maximum(self.progress(), reached))
        # Beside a vendor's totals, those from her fixes alone would be a second series on the same topic.
        for streams in self._totals_streams.values() if len(totals) else ():
            totals = totals.take(
                np.isfinite(totals["gravity_g"]) | (streams.latest[totals.who] < totals.time - 86400)
            )
        return self._totals(totals, OWN_SENSOR, self.bundle.id)

    def _totals(self, totals: Rows, sensor: str, model: str | None) -> list[Message]:
        if not len(totals):
            return []
        self.activity.add_to(totals, sensor)
        return self._announcer.activity(totals, sensor=sensor, model=model) + self.monitor.totals(
            totals, sensor, model
        )
