"""The pipeline's one door to the alert rules. Rows are sorted by animal and time, with `who` as slots."""

import math
from collections import deque
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from herdgate.config import Config
from herdgate.core import grouped
from herdgate.core.alerts import kinds
from herdgate.core.alerts.availability import status, status_from_totals
from herdgate.core.alerts.episodes import Book, Episodes, distinct
from herdgate.core.alerts.hourly import HourlyAlerts
from herdgate.core.alerts.measures import Norm
from herdgate.core.alerts.rules.collar_sensors import Devices
from herdgate.core.alerts.rules.collar_silence import Silence
from herdgate.core.alerts.rules.location import Strays, Trespass, by_round, sound
from herdgate.core.herd.columns import CALVING_DAYS, RegisterColumns
from herdgate.core.herd.register import Register
from herdgate.core.state import HerdState
from herdgate.core.totals.days import Day, Days
from herdgate.core.totals.hours import possible
from herdgate.core.totals.thermometers import THERMOMETER, Thermometers
from herdgate.messages import Message, Topics, topic_level
from herdgate_bridge.readings import Readings, Rows

if TYPE_CHECKING:
    from herdgate.core.herd.paddocks import Fences

MAX_SENSORS = 16
REVIEW_EVERY_S = 60
OWN_SENSOR = "imu"


class Memory(msgspec.Struct):
    """What is remembered of groups and ports, which have no slot."""

    ports: list[str]
    norms: dict[str, dict[str, dict[int, Norm]]]  # by sensor
    group_watch: dict[str, list[float]]
    reach_m: dict[str, tuple[float, int]]


class Monitor:
    def __init__(self, config: Config, herd: HerdState, topics: Topics) -> None:
        self._herd, self._topics, self._zone = herd, topics, config.zone
        self._feeder, self._hub = config.role == "feeder", config.role == "hub"
        settings, self._sensitivity = config.alerts, config.alerts.sensitivity
        self.roster = roster = RegisterColumns(herd, settings.synchronized)
        self.episodes = episodes = Episodes(herd, roster, topics, settings.sensitivity)
        episodes.rules_of = self._rules_of
        self._condition = HourlyAlerts(config, herd, roster, episodes)
        self._silence = Silence(herd, episodes, settings, ports_only=self._feeder)
        self._devices = Devices(herd, episodes, settings)
        self._trespass = Trespass(herd, roster, episodes, settings.sensitivity.geofence)
        self._strays = Strays(herd, roster, episodes, settings.sensitivity.geofence)
        self._thermometers = Thermometers(herd)
        self._days: dict[str, Days] = {}
        self._located = herd.column("alerts.located", False, durable=True)
        self._reviewed, self._files_changed = -math.inf, False

    def use(self, register: Register, fences: "Fences | None") -> None:
        self.roster.use(register)
        self._trespass.fences, self._files_changed = fences, True

    def identify(self, readings: Readings) -> Readings:
        """Name each collar by the animal that wore it."""
        return self.roster.register.identify(readings)

    def tick(self, now: float) -> list[Message]:
        """Arrival time has come to `now`. Called before the readings that arrived then."""
        self._silence.tick(now)
        if self._files_changed or abs(now - self._reviewed) >= REVIEW_EVERY_S:
            self._review(now)
        return self.episodes.flush()

    def heard(self, readings: Readings, now: float) -> list[Message]:
        self._silence.heard(readings, now)
        self._thermometers.heard(readings)
        return self.episodes.flush()

    def motion(self, spans: Rows) -> list[Message]:
        """Five-second spans with `activity`, `gravity_g`, `rate_hz` and `seconds`."""
        if not self._feeder:
            self._devices.motion(spans)
        return self.episodes.flush()

    def fixes(self, fixes: Rows) -> list[Message]:
        if not self._feeder and len(fixes := sound(fixes)):
            self._located[fixes.who] = True
            for part in by_round(fixes):
                self._strays.follow(part)
                self._trespass.follow(part)
        return self.episodes.flush()

    def status(self, status: Rows) -> list[Message]:
        if not self._feeder:
            self._devices.status(status)
            totals = self._thermometers.totals(status)
            if len(totals := totals.take(self._silence.real[totals.who])):
                self._condition.totals(totals, THERMOMETER, None)
        return self.episodes.flush()

    def totals(self, totals: Rows, sensor: str, model: str | None) -> list[Message]:
        if not (real := self._silence.real[totals.who]).all():
            totals = totals.take(real)
        if self._feeder or not len(totals):
            return []
        if sensor not in self._days and len(self._days) == MAX_SENSORS:
            self._herd.counts["totals_of_too_many_sensors"] += len(totals)
            return []
        totals = possible(totals, self._herd.counts)
        days, first = self._days_of(sensor), grouped.starts(totals.who)
        for row in first[self.episodes.told[totals.who[first]] == 0].tolist():
            self.episodes.tell(int(totals.who[row]), float(totals.time[row]))
        if self._hub or sensor != OWN_SENSOR or model is None:  # no samples of theirs came this way
            self._devices.gravity(totals)
        self._condition.totals(totals, sensor, model)
        return self.episodes.flush() + [self._daily(sensor, day) for day in days.add(totals)]

    def learn(self, totals: Rows, sensor: str, model: str | None) -> None:
        """Build baselines from past totals, and raise nothing."""
        deque(self._condition.judge(sensor).feed(totals, model), maxlen=0)

    def finish(self) -> list[Message]:
        self._strays.judge_before(math.inf)
        self._condition.finish()
        summaries = [self._daily(sensor, day) for sensor, days in self._days.items() for day in days.finish()]
        return self.episodes.flush() + summaries

    def snapshot(self) -> dict[str, bytes]:
        """State that is not in the herd's columns, by name."""
        condition = self._condition
        norms = {sensor: judge.norms for sensor, judge in condition.judges.items()}
        memory = Memory(self._silence.ports, norms, condition.group_watch, self._strays.reach_m)
        encode = msgspec.msgpack.encode
        return {"alerts.memory": encode(memory), "alerts.episodes": encode(self.episodes.book)}

    def restore(self, snapshot: dict[str, bytes]) -> None:
        if "alerts.memory" not in snapshot:
            return
        memory = msgspec.msgpack.decode(snapshot["alerts.memory"], type=Memory)
        self._silence.ports, self._strays.reach_m = memory.ports, memory.reach_m
        self._condition.group_watch = memory.group_watch
        for sensor, norms in memory.norms.items():
            self._days_of(sensor)
            self._condition.judge(sensor).norms = norms
        self.episodes.restore(msgspec.msgpack.decode(snapshot["alerts.episodes"], type=Book))
        self._files_changed = True

    def review(self, slot: int, now: float) -> None:
        """End those of her episodes that nothing watches any more, and say how things stand."""
        rules = self._rules_of(slot, now)
        for episode in self.episodes.open_of(self._herd.names[slot]):
            kind, fenced = episode.cause.kind, episode.cause in (kinds.OUTSIDE, kinds.KEEP_OUT)
            if why := self._barred(slot, kind, now) or (fenced and rules[kind]["why"]):
                self.episodes.end(slot, episode.cause, now, why=why)
        self.episodes.tell(slot, now)

    def _review(self, now: float) -> None:
        """Look at the animals whose snooze or collar has just ended, or under new files at all of them."""
        count, since = len(self._herd), self._reviewed
        changed = self.episodes.told[:count] > 0
        if not self._files_changed:
            ends = np.column_stack([self.episodes.snoozed_until[:count], self.roster.watched_until[:count]])
            changed &= ((ends > since) & (ends <= now)).any(axis=1)
        self._reviewed, self._files_changed = now, False
        for slot in np.flatnonzero(changed).tolist():
            self.review(slot, now)

    def _barred(self, slot: int, kind: str, time: float) -> str | None:
        slots = np.array([slot])
        if self._feeder:
            return "this gateway leaves alerts to its hub"
        if not self._sensitivity[kind]:
            return "its sensitivity is 0"
        if self.episodes.paused[slot]:
            return "she is paused"
        if time >= self.roster.update().watched_until[slot]:
            return "the register has her as sold, paused or without a collar"
        if kind == "heat" and not self.roster.can_be_in_heat(slots, time)[0]:
            return "the register has this animal as male or pregnant"
        if kind == "calving" and not self.roster.near_calving(slots, time)[0]:
            return "she has no due date in the register from {1} days ago to {0} days ahead".format(
                *np.abs(CALVING_DAYS)
            )
        return None

    def _rules_of(self, slot: int, time: float) -> dict[str, Any]:
        condition, rules = self._condition, {}
        usable_from, hindered = condition.usable_from(slot, time), condition.hindered(slot)
        for kind in kinds.ANIMAL_KINDS:
            if why := self._barred(slot, kind, time):
                rules[kind] = status("unavailable", why)
            elif kind == "geofence":
                rules[kind] = self._geofence_status(slot)
            elif kind == "device":
                rules[kind] = status("active")
            else:
                rules[kind] = status_from_totals(
                    kind, usable_from, float(condition.rumination_min[slot]), hindered
                )
        return rules

    def _geofence_status(self, slot: int) -> dict[str, Any]:
        fences = self._trespass.fences
        if not self._located[slot]:
            return status("unavailable", "her collar has given no position")
        if fences is None or not fences.applies(self.roster.groups[self.roster.group[slot]]):
            return status("active", "she has no fences, so only her distance from the herd is watched")
        return status("active")

    def _days_of(self, sensor: str) -> Days:
        if sensor not in self._days:
            self._days[sensor] = Days(self._herd, sensor, self._zone)
        return self._days[sensor]

    def _daily(self, sensor: str, day: Day) -> Message:
        name = self._herd.names[day.slot]
        raised = sum(day.start <= each.raised < day.end for each in self.episodes.book.animals.get(name, ()))
        message = self._topics.animal(
            name, "daily", day.start, day.fields | {"sensor": sensor, "alerts": raised}
        )
        return message if sensor == OWN_SENSOR else distinct(message, topic_level(sensor))  # she may wear two
