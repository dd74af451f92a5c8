"""The one pipeline: readings and the time go in, messages come out. It does no I/O.

    readings → clocks → register → admission → features → states → intervals ↘
                                           a collar's or a vendor's totals → ledger → activity index
                                                                                    → hours → scores → alerts
                                                                                    → days

Only the pipeline hands rows from one stage to the next. Its part from the ledger on is in totals_pipeline.py.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from herdgate.alert_kinds import Cause
from herdgate.config import Config
from herdgate.core import grouped
from herdgate.core.admission import Admission
from herdgate.core.alerts.alerting import Alerting
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.rules.collar_wear import OFF_REASON
from herdgate.core.alerts.usuals import usuals
from herdgate.core.behavior.bundle import Bundle
from herdgate.core.behavior.states import Classified, States, blank_states
from herdgate.core.behavior.told_states import told_states
from herdgate.core.collar_clocks import CollarClocks
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.features.extractor import Extract, Extractor
from herdgate.core.herd.book import HerdBook
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.farm_map import FarmMap
from herdgate.core.herd.lists.observed import Observed
from herdgate.core.herd.mutes import Acknowledgement, Mute
from herdgate.core.herd.paddock_use import PaddockUse
from herdgate.core.herd.records import Record
from herdgate.core.herd.register import Register
from herdgate.core.herd.retirement import Retirement
from herdgate.core.history import HistoryLog, HistoryRows
from herdgate.core.listing import Listing
from herdgate.core.live import LiveAlert, RollCall, SensorUsuals
from herdgate.core.observing import Observing
from herdgate.core.outgoing import Outgoing
from herdgate.core.publishing import Publishing
from herdgate.core.snapshot import Snapshot, SnapshotView
from herdgate.core.state import HerdState
from herdgate.core.streams import Streams
from herdgate.core.totals.activity_index import Fits
from herdgate.core.totals.intervals import Intervals
from herdgate.core.totals.patience import complete_until
from herdgate.core.totals.thermometers import Thermometers
from herdgate.core.totals_pipeline import TotalsPipeline
from herdgate.core.waiting_room import WaitingRoom
from herdgate.messages import Command, Message, Topics
from herdgate_bridge.readings import OWN_SENSOR, Array, Provenance, Readings, Rows

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

ON_TIME_S = 3 * HOUR_S


class Pipeline:
    """All that a gateway knows and decides."""

    def __init__(
        self,
        config: Config,
        bundle: Bundle,
        snapshot: Snapshot | None = None,
        *,
        everything: bool = False,
        keep_history: bool = False,
    ) -> None:
        """It carries on from the `snapshot`, if there is one.

        With `everything`, each window, fix and step makes a message, not only those that are due. With
        `keep_history`, rows gather for `take_history`.
        """
        self.herd = herd = HerdState(config.max_collars, snapshot)
        self.topics = Topics(config.farm, config.gateway)
        self._config, self._everything = config, everything
        self._clocks = CollarClocks(herd, self._count_on_time)
        self._facts = HerdFacts(config, herd)
        self._map = FarmMap()
        self._admission = Admission(herd)
        self._retirement = Retirement(herd, self._facts, self._admission)
        self._waiting_room = WaitingRoom(herd, self._admission.established)
        self._extractor = Extractor(herd, bundle.manifest.recipe, every_step=everything)
        self._states = States(herd, bundle, self._extractor)
        self._status_streams = Streams(herd, "status")
        self._intervals = Intervals(herd, 60 * config.activity.interval_min)
        self._thermometers = Thermometers(herd)
        self._alerting = Alerting(config, herd, self._admission, self._facts, self._retirement, self.topics)
        self._paddock_use = PaddockUse(herd, self._facts, self._alerting.location.whereabouts)
        self._observing = Observing(config, herd, self._admission, self._alerting.episodes)
        self._listing = Listing(config, self._observing, self._paddock_use, self.topics)
        self._publishing = Publishing(herd, self.topics, config.zone, everything=everything)
        self._history = HistoryLog(herd, is_kept=keep_history)
        self._out = Outgoing(self._alerting.episodes, self._observing, self._history)
        self._totals = TotalsPipeline(
            config,
            herd,
            self._facts,
            admission=self._admission,
            alerting=self._alerting,
            observing=self._observing,
            paddock_use=self._paddock_use,
            publishing=self._publishing,
            history=self._history,
            out=self._out,
        )
        self.book_changes = 0  # the records and withdrawals that it has been told of, as their teller counts
        self._classified: list[Classified] = []

    # Readings and time.

    def feed(self, batch: Iterable[Readings], now: float) -> list[Message]:
        """Take the readings that arrived at `now`. With none, time passes."""
        self._review_names(now)
        self._alerting.tick(now)
        self._out.collect_alerts()
        admitted: dict[tuple[object, ...], list[Readings]] = {}
        for arrived in batch:
            for readings in self._admit(arrived, now):
                admitted.setdefault(readings.nature, []).append(readings)
        self._review_names(now)  # what has just come may be a backlog, under a number that is fitted by now
        # Samples go first, so that an animal with an IMU is known to have one; unless windows need the fixes.
        first = "fix" if self.bundle.manifest.recipe.mixed else "imu"
        for parts in sorted(admitted.values(), key=lambda parts: parts[0].kind != first):
            rows = Rows.concat(parts)  # every port in one pass
            if len(rows):
                self._take(replace(parts[0], who=rows.who, time=rows.time, columns=rows.columns), now)
        self._close_intervals(
            complete_until(self.herd, self._extractor, self.bundle.manifest.recipe, now), now
        )
        return self._take_messages()

    def finish(self) -> list[Message]:
        """The recording is over: close its last windows, steps, intervals, hours and days."""
        for extract in self._extractor.finish():
            extract.steps = extract.steps.take(self._totals.none_sent(extract.steps))
            self._take_extract(extract)
        self._close_intervals(np.full(len(self.herd), np.inf), np.nan)
        self._alerting.finish()
        self._totals.finish()
        return self._take_messages()

    def clock_stepped(self, by_s: float) -> None:
        """Arrival time has jumped, which is no collar's silence."""
        self.herd.clock_stepped(by_s)
        self._alerting.clock_stepped(by_s)

    def resume(self, down_s: float) -> None:
        """The gateway has been down. That raises no alert, but nobody was heard meanwhile."""
        self._admission.note_stop()
        self.clock_stepped(down_s)

    # What the farm and its people say.

    def use_bundle(self, bundle: Bundle, fallback: Bundle | None = None) -> None:
        """Change models between two windows. If the new one ever fails, `fallback` takes over."""
        self._states.use(bundle, fallback)

    def use_register(
        self, register: Register, fences: "Fences | None", redrawn_at: dict[str, float] | None = None
    ) -> None:
        """What the farm's files say. `redrawn_at` tells when the fences file last changed each place."""
        self._map.use_file(fences, redrawn_at or {})
        self._use_book(register, self._facts.book.records)

    def use_records(self, records: Iterable[Record]) -> None:
        """All the records that stand, in place of those given before."""
        self._use_book(self._facts.book.register, records)

    def use_mutes(self, mutes: dict[str, Mute], now: float) -> list[Message]:
        """All the snoozes and pauses that stand, by animal."""
        self._alerting.use_mutes(mutes, now)
        return self._take_messages()

    def use_fits(self, fits: Fits) -> None:
        self._totals.index.adopt(fits)

    def obey(self, animal: str, command: Command, now: float) -> list[Message]:
        """Carry out a command for an animal who has a slot. Raises ValueError if that cannot be done."""
        self._alerting.obey(self.herd.slots[animal], command, now)
        return self._take_messages()

    def take_back(
        self, animal: str, episode: str, standing: Sequence[Acknowledgement], now: float
    ) -> list[Message]:
        """An acknowledgement of this episode has been withdrawn, and these are left, oldest first."""
        if animal in self.herd.slots:
            self._alerting.take_back(self.herd.slots[animal], episode, standing, now)
        return self._take_messages()

    def air(self, temperature_c: float, humidity_percent: float | None, now: float) -> list[Message]:
        """The air around the herd has been measured."""
        self._alerting.heat_stress.follow_air(temperature_c, humidity_percent, now)
        return self._take_messages()

    def gateway_fault(
        self, cause: Cause, subject: str, reason: str | None, now: float, severity: str = "critical"
    ) -> list[Message]:
        """Raise an alert about the gateway itself, unless it is open. With no `reason`, clear it."""
        if reason is None:
            self._alerting.episodes.end_for_gateway(cause, subject, now)
        else:
            self._alerting.episodes.begin_for_gateway(cause, subject, now, Finding(reason, now, {}, severity))
        return self._take_messages()

    def gateway_notice(self, fault: str, reason: str | None, now: float) -> list[Message]:
        """Have `attention` warn of something that is no alert. With no `reason`, it is over."""
        self._alerting.episodes.note_blind_spot(fault, reason, now, "warning")
        return self._take_messages()

    # What others may ask.

    @property
    def bundle(self) -> Bundle:
        return self._states.bundle

    @property
    def book(self) -> HerdBook:
        return self._facts.book

    @property
    def fences(self) -> "Fences | None":
        """Those in force, by the fences file and the book together."""
        return self._facts.fences

    @property
    def last_heard(self) -> Array:
        """By slot, on the gateway's clock."""
        return self._admission.last_heard[: len(self.herd)]

    def truly_heard(self) -> Array:
        """As `last_heard`, but not moved on by the time for which the gateway was down."""
        return self._admission.truly_heard()

    @property
    def established(self) -> Array:
        """By slot: whether she is known to be an animal, and not a number that noise has made."""
        return self._admission.established[: len(self.herd)]

    def mutes(self) -> dict[str, Mute]:
        return self._alerting.mutes()

    def wearer(self, collar: str, time: float) -> str:
        return self._facts.book.register.wearer(collar, time)

    def retired(self, now: float) -> set[str]:
        """The names that nothing goes by any more, such as the numbers of collars that have been fitted."""
        self._review_names(now)
        return self._retirement.names()

    def former_numbers(self, now: float) -> dict[str, str]:
        """By cow: the retired number that her collar went by until she got it."""
        return self._retirement.former_numbers(now)

    def open_faults(self, cause: Cause) -> list[str]:
        """The subjects of the gateway's open alerts of this cause."""
        return list(self._alerting.episodes.of_gateway(cause))

    def progress(self) -> Array:
        """By slot: the time of her latest sample, fix or totals."""
        latest = (
            self._extractor.imu_streams.latest,
            self._extractor.fix_streams.latest,
            self._totals.newest_sent,
        )
        return np.max([each[: len(self.herd)] for each in latest], axis=0)

    def take_model_failure(self) -> str | None:
        """Why a bundle has been given up for its fallback, if one has since this was last asked."""
        failure, self._states.failure = self._states.failure, None
        return failure

    def open_totals(self, wanted: Array) -> list[Message]:
        """`activity` messages for the open intervals of the marked slots, as far as they have come."""
        return self._publishing.open_activity(self._intervals.peek(wanted), self._own_provenance())

    def changed_lists(self, now: float) -> list[Message]:
        """The lists that have changed since this was last asked; the first time, all."""
        return self._listing.changed_messages(self._facts.book, now)

    @property
    def observed(self) -> Observed:
        """What the lists took from the collars when they were last asked for."""
        return self._observing.observed

    def open_alerts(self, now: float) -> list[LiveAlert]:
        return self._alerting.episodes.live_alerts(now)

    def roll_call(self, now: float) -> RollCall:
        return self._alerting.roll_call(now)

    def usuals(self, now: float) -> dict[str, SensorUsuals]:
        """By sensor."""
        return {
            sensor: usuals(self.herd, self._facts, stages.scorer.baselines, now)
            for sensor, stages in self._totals.sensors.items()
        }

    def standing_messages(self) -> list[Message]:
        """Every animal's `alerts`, `attention` and the lists, as they were last published."""
        messages = self._alerting.episodes.standing_messages() + self._listing.standing_messages()
        retired = self._retirement.names()
        return [each for each in messages if each.animal not in retired]

    def latest_messages(self, *, retired_too: bool = False) -> list[Message]:
        """Every animal's last retained `activity`, `daily`, `position` and `device`.

        A retired name has the clearing of its topics in their place, unless they are asked for.
        """
        retired = set() if retired_too else self._retirement.names()
        messages = [each for each in self._publishing.latest() if each.animal not in retired]
        return messages + self.topics.clearings(retired)

    # The past.

    def snapshot(self, *, everything: bool = False) -> Snapshot:
        """What must outlast a crash; with `everything`, also open windows, so that a stop loses nothing."""
        self._intervals.compact()
        return self.herd.snapshot(everything=everything)

    def snapshot_view(self, *, everything: bool = False) -> SnapshotView:
        """The same with nothing copied, to be saved before anything more is fed."""
        self._intervals.compact()
        return self.herd.snapshot_view(everything=everything)

    def take_history(self) -> HistoryRows:
        return self._history.take()

    def relearn(self, history: Iterable[Readings]) -> None:
        """Learn baselines, fits and days afresh from past totals in time order, and publish nothing.

        The days go to the history.
        """
        self._totals.forget()
        for readings in history:
            self._totals.learn(self._admission.admit_past(readings), readings.provenance)

    # The stages, in order.

    def _review_names(self, now: float) -> None:
        if self._retirement.review(now):
            self._alerting.book_changed()

    def _admit(self, arrived: Readings, now: float) -> list[Readings]:
        book, admitted = self._facts.book, []
        arrived, clock_news = self._clocks.retime(arrived, now)
        for readings in self._waiting_room.screen(book.register.identify(arrived), now, book.animals):
            readings = self._admission.admit(readings, now, book.animals)
            self._retirement.heard(readings)
            self._alerting.heard(readings, now)
            self._thermometers.heard(readings)
            self._publishing.heard(readings)
            admitted.append(readings)
        for news in clock_news:
            if (slot := self.herd.slots.get(book.register.wearer(news.collar, now))) is not None:
                self._alerting.clock(slot, news, now)
        self._out.collect_alerts()
        return admitted

    def _take(self, readings: Readings, now: float) -> None:
        if readings.kind == "totals":
            self._totals.take(readings, readings.provenance, now, made_here=False)
            return
        if "no_fix" in readings.columns:  # a failed fix has been heard, and that is all it tells
            readings = readings.take(readings["no_fix"] != 1)
            if not len(readings):
                return
        if readings.beside_totals:
            readings = self._without_backlog(readings, now)
        if readings.kind == "status":
            for progress in self._status_streams.admit(readings, now):
                self._take_status(progress.rows, now)
            return
        for extract in self._extractor.feed(readings, now):
            self._take_extract(extract, to_history=not readings.beside_totals)

    def _without_backlog(self, readings: Readings, now: float) -> Readings:
        """What comes beside totals comes in any order, like them. Old fixes go only to the history."""
        streams = self._extractor.fix_streams if readings.kind == "fix" else self._status_streams
        if readings.kind == "fix":
            self._history.add_positions(readings)
        readings = readings.take(np.argsort(grouped.key(readings.who, readings.time), kind="stable"))
        latest = streams.latest[readings.who]
        return readings.take((readings.time > latest) | (latest > now + DAY_S))

    def _take_extract(self, extract: Extract, *, to_history: bool = True) -> None:
        if len(extract.spans):
            self._intervals.add_motion(extract.spans)
            self._alerting.motion(extract.spans)
        if len(extract.windows):
            self._take_states(self._states.of_windows(extract.windows))
        if len(fixes := extract.fixes):
            fixes.columns["paddock"] = self._facts.paddock_at(fixes["lat"], fixes["lon"])
            self._intervals.add_track(extract.track)
            due = self._publishing.due_fixes(fixes)
            self._out.add(self._publishing.positions(fixes, due))
            if to_history:
                self._history.add_positions(fixes.take(due))
            needed = fixes.take(fixes["needed"])
            self._paddock_use.add_fixes(needed)
            self._alerting.fixes(needed)
            for stages in self._totals.sensors.values():
                stages.scorer.wear.located(needed)
        if len(extract.steps):
            self._take_states(self._states.of_steps(extract.steps, everyone=self._everything))
        self._out.collect_alerts()

    def _take_states(self, classified: Classified) -> None:
        self._intervals.add_states(classified)
        self._classified.append(classified)  # published last, when it is known whose collar is off

    def _take_status(self, status: Rows, now: float) -> None:
        self._intervals.add_temperature(status.take(self._extractor.hears(status.who)))
        self._out.add(self._publishing.devices(status))
        self._take_told_states(told_states(status))
        self._alerting.status(status)
        self._totals.take_temperatures(self._thermometers.totals(status), now)
        self._out.collect_alerts()

    def _take_told_states(self, states: Rows) -> None:
        if not len(states):
            return
        if own := self._totals.sensors.get(OWN_SENSOR):
            is_off = own.scorer.wear.is_off(states.who, states.time, states.get("activity"))
            blank_states(states, is_off, OFF_REASON)
        self._out.add(self._publishing.states(states, source="imu"))

    def _close_intervals(self, reached: Array, now: float) -> None:
        totals = self._intervals.close(reached, np.maximum(self.progress(), reached))
        if not len(totals):
            return
        # Beside a vendor's totals, those from her fixes alone would be a second series on the same topic.
        totals = totals.take((totals["sampled"] == 1) | self._totals.none_sent(totals))
        if len(totals):
            self._totals.take(totals, self._own_provenance(), now, made_here=True)

    def _take_messages(self) -> list[Message]:
        self._out.collect_alerts()
        states = []
        for classified in self._classified:
            if own := self._totals.sensors.get(OWN_SENSOR):
                classified.make_unknown(own.scorer.wear.is_off, OFF_REASON)
            states += self._publishing.movements(classified.movements, classified.model)
            states += self._publishing.states(
                classified.states,
                source=classified.source,
                model=classified.model,
                window_s=classified.window_s,
            )
        self._classified = []
        return states + self._out.take()

    def _use_book(self, register: Register, records: Iterable[Record]) -> None:
        book = HerdBook(register, records, self._config.zone, self._config.lists.gestation_days)
        self._facts.use(book, self._map.fences(book.records))
        self._alerting.book_changed()

    def _own_provenance(self) -> Provenance:
        return Provenance(OWN_SENSOR, self.bundle.id, "animals")

    def _count_on_time(self, now: float) -> int:
        return int((self.established & (np.abs(self.progress() - now) < ON_TIME_S)).sum())
