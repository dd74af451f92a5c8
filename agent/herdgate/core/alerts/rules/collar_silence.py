"""Collars that are no longer heard: one alone, most of a group, or all on a port. This runs on arrival time.

A collar is *missing* after half its limit and *overdue* after all of it. By the time that one is overdue, it
is therefore known who else has gone, and the silence is told once, of the widest of these that fits:

1. the port, if all its collars are missing;
2. her group, if most of it is;
3. herself.

Nothing is raised while the port's or the group's silence is usual (see routine.py). The herd is looked over
at fixed moments, which are gone through in order, so it does not matter how often `tick` is called.

The time for which the gateway was down raises nothing. But it counts in the *roll call*, which the herd page
shows, and by which `attention` says who is unheard.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from herdgate.alert_kinds import GROUP_SILENT, PORT_QUIET, SILENT
from herdgate.config import Config
from herdgate.core.admission import Admission
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.muting import Muting
from herdgate.core.alerts.report_pace import ReportPace
from herdgate.core.alerts.words import of_group
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.lists.cow import Calendar
from herdgate.core.herd.routine import STRAGGLER_S, Absences, Outing, Routine
from herdgate.core.name_lists import some_names
from herdgate.core.state import HerdState, Vocabulary
from herdgate_bridge.readings import Array, Readings

LEAVING_SHARE = 1 / 3.5  # of the limit, which on a good link is one report
REVIEWS_PER_LIMIT = 30  # so, by default, each minute
GATHERING_WAIT_S = 1800  # while others of her group are going missing too
USUAL_HOUR_WAIT_S = 900  # at an hour when her group usually does, since she may only be the first


class Reviewed(Struct):
    """How far the reviews have come."""

    at: float = -math.inf
    is_waiting: bool = False  # whether the next review may have news even if no collar is due


class Collars(NamedTuple):
    """Some collars as they stood at one moment."""

    slots: Array
    heard_at: Array
    limit_s: Array
    missing_at: Array  # when she last went missing, or will if she is not heard
    back_at: Array
    due: Array  # when she is overdue

    def take(self, chosen: Array) -> "Collars":
        return Collars(*(column[chosen] for column in self))

    def absences(self, time: float) -> Absences:
        return Absences(np.where(self.missing_at <= time, self.missing_at, -np.inf), self.back_at)


class Silence:
    """Notices when a collar is overdue."""

    def __init__(
        self,
        config: Config,
        herd: HerdState,
        admission: Admission,
        facts: HerdFacts,
        episodes: Episodes,
        muting: Muting,
    ) -> None:
        self._herd, self._admission, self._facts = herd, admission, facts
        self._episodes, self._muting, self._zone = episodes, muting, config.zone
        self._ports_only = config.role == "feeder"
        self._sensitivity = config.alerts.sensitivity["device"] or 1
        self._min_s = 60 * config.alerts.silent_min
        self._step_s = min(60, self._min_s / self._sensitivity / REVIEWS_PER_LIMIT)
        self._ports = herd.record("ports", Vocabulary)
        self._port = herd.column("silence.port", np.int32(0), durable=True)
        self._heard = herd.column("silence.heard", np.nan, arrival=True)
        self._excused = herd.column("silence.excused", -np.inf, durable=True, arrival=True)
        self._pace = ReportPace(herd, self._min_s)
        # The two ends of the latest gap in which she was missing.
        self._gone_at = herd.column("silence.gone_at", -np.inf, arrival=True)
        self._back_at = herd.column("silence.back_at", -np.inf, arrival=True)
        self._reviewed = herd.record("silence.reviewed", Reviewed)
        self._of_ports = Routine(herd, "quiet_ports", config.zone)
        self._of_groups = Routine(herd, "unheard", config.zone)
        self._must_review, self._has_stepped = True, False

    def book_changed(self) -> None:
        self._must_review = True

    def clock_stepped(self, by_s: float) -> None:
        self._reviewed.at += by_s
        self._has_stepped = True
        self._of_ports.clock_stepped(by_s)
        self._of_groups.clock_stepped(by_s)

    def heard(self, readings: Readings, slots: Array) -> None:
        """`slots` are those that the readings are of."""
        episodes, came = self._episodes, self._admission.came
        self._pace.note_new(slots[self._port[slots] == 0])
        if readings.kind == "imu" or "arrival" in readings.columns:  # the second is a table
            self._pace.note_streaming(slots)
        self._port[slots] = self._ports.number(readings.port)
        if readings.kind == "totals":
            self._pace.note_intervals(readings.who, readings["interval_s"])

        gap_s = came[slots] - self._heard[slots]
        self._must_review |= bool(np.isnan(gap_s).any())  # she is new, or the gateway has restarted
        again, gap_s = slots[gap_s > 0], gap_s[gap_s > 0]
        if gap_s.max(initial=0) > self._min_s / self._sensitivity / 2:
            back = again[gap_s > self._limit_s(again) / 2]
            self._gone_at[back], self._back_at[back] = self._heard[back], came[back]
        self._pace.note_gaps(again, gap_s)
        self._heard[slots] = self._admission.last_heard[slots]

        for slot in slots[episodes.is_open(SILENT)[slots]].tolist():
            episodes.end(slot, SILENT, float(came[slot]))
        if self._of_ports.current(readings.port) or readings.port in episodes.of_gateway(PORT_QUIET):
            self._port_is_back(readings.port, float(came[slots].min()))

    def answered(self, now: float) -> None:
        """Someone has acknowledged, snoozed, paused or resumed an animal."""
        self._must_review = True
        self._note_unheard(self._collars(now), now)

    def tick(self, now: float) -> None:
        """Go through the moments before `now` at which something may have changed."""
        if self._has_stepped:  # an all clear from before a stop must not stand until the next review
            self._must_review, self._has_stepped = True, False
            self._note_unheard(self._collars(now), now)
        reviewed, step_s = self._reviewed, self._step_s
        last = (math.ceil(now / step_s) - 1) * step_s
        if not -math.inf < reviewed.at <= now:
            reviewed.at = last - step_s
        while reviewed.at < last:
            change = max(self._next_change(reviewed.at), reviewed.at + step_s / 2)
            if change > last:
                reviewed.at = last
            else:
                reviewed.at = min(last, math.ceil(change / step_s) * step_s)
                self._review(reviewed.at)

    def roll_call(self, now: float) -> tuple[int, Array]:
        """How many are on the roll, and the slots of those who are unheard, for whatever cause."""
        collars = self._without_spares(self._collars(now))
        return len(collars.slots), collars.slots[self._unheard_from(collars) <= now]

    def has_heard_anyone(self, time: float) -> bool:
        """Whether anyone who is watched has ever been heard."""
        return bool(self._muting.watched(self._known(), time).any())

    def _without_spares(self, collars: Collars) -> Collars:
        """Where the book knows most of the collars, one that it does not is taken to be on no cow."""
        names, animals = self._herd.names, self._facts.book.animals
        is_in_book = np.array([names[slot] in animals for slot in collars.slots.tolist()], bool)
        return collars.take(is_in_book) if 2 * is_in_book.sum() > len(is_in_book) else collars

    def _truly_heard(self, collars: Collars) -> Array:
        return np.fmin(collars.heard_at, self._admission.truly_heard()[collars.slots])

    def _unheard_from(self, collars: Collars) -> Array:
        return self._truly_heard(collars) + collars.limit_s

    def _since(self, collars: Collars) -> str:
        """A time stays true while the alert is open, which a duration would not."""
        heard_at = float(self._truly_heard(collars).max())
        return f"since {Calendar(heard_at, self._zone).say_time(heard_at)}"

    def _is_unheard_since_stop(self, collars: Collars) -> bool:
        return bool((self._truly_heard(collars) < collars.heard_at).any())

    def _port_is_back(self, port: str, time: float) -> None:
        """Those who went quiet with it get their whole limit afresh."""
        slots = np.flatnonzero(self._port[: len(self._herd)] == self._ports.number(port))
        outing = self._of_ports.current(port)
        if outing and port not in self._episodes.of_gateway(PORT_QUIET):
            slots = slots[self._admission.last_heard[slots] + self._limit_s(slots) > outing.start]
        self._excused[slots] = time
        self._of_ports.end(port, time)
        self._episodes.end_for_gateway(PORT_QUIET, port, time)

    def _limit_s(self, slots: Array) -> Array:
        return self._pace.limit_s(slots) / self._sensitivity

    def _known(self) -> Array:
        count = len(self._herd)
        return np.flatnonzero(self._admission.established[:count] & (self._port[:count] > 0))

    def _collars(self, time: float) -> Collars:
        """The watched ones. Readings that arrived after `time` may already have been taken."""
        slots = self._known()
        slots = slots[self._muting.watched(slots, time)]
        is_back = self._back_at[slots] <= time
        heard_at = np.where(is_back, self._admission.last_heard[slots], self._gone_at[slots])
        limit_s = self._limit_s(slots)
        due = np.where(is_back, np.maximum(heard_at, self._excused[slots]) + limit_s, np.inf)
        back_at = np.where(is_back, self._back_at[slots], -np.inf)
        return Collars(slots, heard_at, limit_s, heard_at + limit_s / 2, back_at, due)

    def _next_change(self, after: float) -> float:
        if self._must_review or self._reviewed.is_waiting:
            return after
        collars = self._collars(after)
        ends = [
            moment
            for routine in (self._of_ports, self._of_groups)
            for subject, outing in routine.under_way().items()
            for moment in (outing.given_up_at, routine.usual_until(subject, outing.start))
        ]
        snooze_ends = self._muting.snooze_end(SILENT.kind)[collars.slots]
        moments = np.concatenate(
            [collars.missing_at, collars.due, self._back_at[collars.slots], snooze_ends, ends]
        )
        return float(moments[moments > after].min(initial=np.inf))

    def _review(self, time: float) -> None:
        collars = self._collars(time)
        self._must_review, self._reviewed.is_waiting = False, self._is_unheard_since_stop(collars)
        with_port = self._review_ports(collars, time)
        if self._ports_only:
            return
        facts = self._facts.at(time)
        groups = {facts.groups[each]: each for each in np.unique(facts.group[collars.slots]).tolist()}
        for group in {*self._of_groups.under_way(), *self._episodes.of_gateway(GROUP_SILENT)} - groups.keys():
            self._of_groups.end(group, time)
            self._episodes.end_for_gateway(GROUP_SILENT, group, time, "none of them is watched any more")
        for group, number in sorted(groups.items()):
            members = facts.group[collars.slots] == number
            self._review_group(group, collars.take(members), with_port[members], time)
        self._note_unheard(collars, time)

    def _review_ports(self, collars: Collars, time: float) -> Array:
        """Returns, for each collar, whether its port's silence accounts for its own."""
        episodes, port = self._episodes, self._port[collars.slots]
        for name in {*episodes.of_gateway(PORT_QUIET), *self._of_ports.under_way()}:
            if self._ports.number(name) not in self._port[self._known()]:  # it is back under another name
                self._of_ports.end(name, time)
                episodes.end_for_gateway(PORT_QUIET, name, time)
        unexplained = ~episodes.is_open(SILENT)[collars.slots]
        with_port = np.zeros(len(port), bool)
        for number in np.unique(port[collars.missing_at <= time]).tolist():
            on_it = unexplained & (port == number)
            if on_it.sum() >= (1 if self._ports_only else 2):
                with_port[on_it] = self._review_port(self._ports[number] or "", collars.take(on_it), time)
        return with_port

    def _review_port(self, port: str, collars: Collars, time: float) -> Array:
        heard_at = float(collars.heard_at.max())
        with_port = time - heard_at >= collars.limit_s / 2
        if not with_port.any():
            return with_port
        outing = self._of_ports.current(port) or self._of_ports.begin(port, heard_at)
        due = heard_at + float(np.median(collars.limit_s))
        if time < due:
            self._reviewed.is_waiting = True
        elif time >= self._of_ports.usual_until(port, outing.start) and not self._told(collars, time).all():
            raised, count = self._raised_at(due, time), len(collars.slots)
            reason = f"none of the {count} collars on {port} heard {self._since(collars)}"
            finding = Finding(reason, heard_at, {"collars": count}, "critical")
            self._episodes.begin_for_gateway(PORT_QUIET, port, raised, finding)
        return with_port

    def _review_group(self, group: str, collars: Collars, with_port: Array, time: float) -> None:
        episodes, absences = self._episodes, collars.absences(time)
        before = self._of_groups.current(group)
        outing = self._of_groups.follow(group, time, absences)
        if before and not outing:  # one lost report after the others' return is no silence
            late = collars.slots[absences.away]
            self._excused[late] = np.maximum(self._excused[late], before.returned_at)
            due = np.maximum(collars.due, before.returned_at + collars.limit_s)
            collars.due[absences.away] = due[absences.away]
        if outing is None:
            why = "most of their collars are heard again" if absences.away.any() else ""
            episodes.end_for_gateway(GROUP_SILENT, group, time, why)
        elif group in episodes.of_gateway(GROUP_SILENT) or time < self._of_groups.usual_until(
            group, outing.start
        ):
            return
        overdue = (collars.due <= time) & ~with_port & ~episodes.is_open(SILENT)[collars.slots]
        if not overdue.any():
            return
        if outing and self._is_back_with_port(outing, collars.take(overdue), time):
            self._reviewed.is_waiting = True
        elif outing and outing.is_most:
            self._raise_for_group(group, outing, collars.take(overdue), time)
        elif outing and 2 * outing.peak > outing.size:
            return  # they are coming back, and any who do not are raised when the outing ends
        else:
            has_waited = collars.due + self._wait_s(group, collars, time) <= time
            self._reviewed.is_waiting |= bool((overdue & ~has_waited).any())
            self._raise_for_each(collars.take(overdue & has_waited), time)

    def _wait_s(self, group: str, collars: Collars, time: float) -> float:
        """How long an overdue collar's alert waits to see whether the rest of her group follows."""
        absences, limit_s = collars.absences(time), float(np.median(collars.limit_s))
        if absences.leaving(time, limit_s * LEAVING_SHARE).sum() >= absences.gathering:
            return GATHERING_WAIT_S
        return USUAL_HOUR_WAIT_S if self._of_groups.usual_until(group, time) > time else 0

    def _is_back_with_port(self, outing: Outing, overdue: Collars, time: float) -> bool:
        """Whether their port was quiet, and they are still trickling back into its range."""
        was_quiet = (self._excused[overdue.slots] > overdue.heard_at).all()
        return bool(was_quiet) and time < outing.returned_at + STRAGGLER_S

    def _raise_for_group(self, group: str, outing: Outing, overdue: Collars, time: float) -> None:
        raised, onset = self._raised_at(float(overdue.due.min()), time), float(np.median(overdue.heard_at))
        reason = f"{of_group(outing.away, outing.size, group)} not heard {self._since(overdue)}"
        finding = Finding(reason, onset, {"collars": outing.away})
        self._episodes.begin_for_gateway(GROUP_SILENT, group, raised, finding)

    def _raise_for_each(self, overdue: Collars, time: float) -> None:
        due = np.maximum(overdue.due, self._muting.snooze_end(SILENT.kind)[overdue.slots])
        for row in np.flatnonzero(self._episodes.may_begin(overdue.slots, SILENT, time)).tolist():
            raised, onset = self._raised_at(float(due[row]), time), float(overdue.heard_at[row])
            reason = f"nothing heard from her collar {self._since(overdue.take(np.array([row])))}"
            finding = Finding(reason, onset, {"minutes": round((raised - onset) / 60)})
            self._episodes.begin(int(overdue.slots[row]), SILENT, raised, finding)

    def _raised_at(self, due: float, time: float) -> float:
        """The very moment that it fell due, unless it has been held back since."""
        return due if due > time - self._step_s else time

    def _told(self, collars: Collars, time: float) -> Array:
        """For each, whether an alert is open for the silence of her group."""
        facts, silent = self._facts.at(time), self._episodes.of_gateway(GROUP_SILENT)
        return np.array([group in silent for group in facts.groups])[facts.group[collars.slots]]

    def _note_unheard(self, collars: Collars, time: float) -> None:
        """Say on `attention` who is unheard, unless an alert there already says so."""
        if self._ports_only:
            return
        quiet = [self._ports.number(port) for port in self._episodes.of_gateway(PORT_QUIET)]
        if (unheard := self._unheard_from(collars) <= time).any():
            unheard &= np.isin(collars.slots, self._without_spares(collars).slots)
        unheard &= ~self._told(collars, time) & ~np.isin(self._port[collars.slots], quiet)
        slots = collars.slots[unheard].tolist()
        names = [self._herd.names[slot] for slot in slots if not self._is_listed(slot, time)]
        reason = f"not heard: {some_names(sorted(names))}" if names else None
        self._episodes.note_blind_spot("unheard", reason, time)

    def _is_listed(self, slot: int, time: float) -> bool:
        episode = self._episodes.find(slot, SILENT)
        is_awake = time >= self._muting.snooze_end(SILENT.kind)[slot]
        return episode is not None and is_awake and not episode.acknowledged
