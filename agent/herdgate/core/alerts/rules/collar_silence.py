"""Collars that are no longer heard, and ports on which none is. All of this runs on arrival time."""

import math

import numpy as np

from herdgate.config import AlertSettings
from herdgate.core.alerts import kinds
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.kinds import ANIMAL_KINDS, Finding
from herdgate.core.alerts.words import duration
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Readings

MISSED_REPORTS = 3.5  # a collar that reports seldom is silent once it has missed three
REAL_S = 10  # a collar number whose readings span less than this may be an invented one
CHECK_EVERY_S = 10


class Silence:
    def __init__(
        self, herd: HerdState, episodes: Episodes, settings: AlertSettings, *, ports_only: bool
    ) -> None:
        self._herd, self._episodes, self._ports_only = herd, episodes, ports_only
        self._least_s, self._sensitivity = 60 * settings.silent_min, settings.sensitivity.device or 1
        self.ports: list[str] = []
        self.real = herd.column("silence.real", False, durable=True)
        self._first_time = herd.column("silence.first_time", np.inf)
        self._port = herd.column("silence.port", np.int16(-1), durable=True)
        self._heard = herd.column("silence.heard", np.nan, arrival=True)
        self._excused = herd.column("silence.excused", -np.inf, durable=True, arrival=True)
        self._gap_s = herd.column("silence.gap_s", np.float32("nan"))
        self._cadence_s = herd.column("silence.cadence_s", np.float32(0), durable=True)
        self._interval_s = herd.column("silence.interval_s", np.float32(0), durable=True)
        self._checked, self._next_due = -math.inf, -math.inf

    def heard(self, readings: Readings, now: float) -> None:
        if not len(readings):
            return
        slots = np.flatnonzero(np.bincount(readings.who))
        if readings.port not in self.ports:
            self.ports.append(readings.port)
        port = self._port[slots] = self.ports.index(readings.port)
        if readings.kind == "totals":
            self._interval_s[readings.who], self.real[slots] = np.nan_to_num(readings["interval_s"]), True
        elif not self.real[slots].all():
            np.minimum.at(self._first_time, readings.who, readings.time)
            self.real[readings.who[readings.time - self._first_time[readings.who] >= REAL_S]] = True

        # The shorter of the last two gaps is her cadence, so that one outage is not taken for it.
        gap_s = self._herd.came[slots] - self._heard[slots]
        again, gap_s = slots[gap_s > 0], gap_s[gap_s > 0]
        self._cadence_s[again] = np.fmin(gap_s, self._gap_s[again])
        self._gap_s[again], self._heard[slots] = gap_s, self._herd.last_heard[slots]

        for slot in slots[self._episodes.is_open(kinds.SILENT)[slots]].tolist():
            self._episodes.end(slot, kinds.SILENT, float(self._herd.came[slot]))
        if self._episodes.book.gateway and self._episodes.of_gateway(kinds.PORT_QUIET, readings.port):
            back = float(self._herd.came[slots].min())
            self._episodes.end_for_gateway(kinds.PORT_QUIET, readings.port, back)
            self._excused[np.flatnonzero(self._port[: len(self._herd)] == port)] = back

    def tick(self, now: float) -> None:
        if self._checked <= now < self._next_due:
            return
        herd, episodes = self._herd, self._episodes
        slots = np.flatnonzero(self.real[: len(herd)] & herd.established[: len(herd)])
        for episode in [each for each in episodes.book.gateway if each.cause.fault == kinds.PORT_QUIET.fault]:
            if episode.subject in self.ports and self.ports.index(episode.subject) not in self._port[slots]:
                episodes.end_for_gateway(
                    kinds.PORT_QUIET, episode.subject, now
                )  # it is back under another name
        slots = slots[episodes.watched(slots, now) & ~episodes.is_open(kinds.SILENT)[slots]]
        cadence_s = np.maximum(self._cadence_s[slots], self._interval_s[slots]).astype(float)
        limit_s = np.maximum(self._least_s, MISSED_REPORTS * cadence_s) / self._sensitivity
        due = np.maximum(herd.last_heard[slots], self._excused[slots]) + limit_s
        self._checked, self._next_due = now, due[due >= now].min(initial=now + CHECK_EVERY_S)
        for port in set(self._port[slots[due < now]].tolist()):
            on_it = self._port[slots] == port
            self._overdue(self.ports[port], slots[on_it], due[on_it], limit_s[on_it], now)

    def _overdue(self, port: str, slots: Array, due: Array, limit_s: Array, now: float) -> None:
        """`slots` are all the animals of one port, of which some are overdue."""
        episodes, last_heard = self._episodes, self._herd.last_heard
        port_heard, overdue = float(last_heard[slots].max()), due < now
        if len(slots) > 1 or self._ports_only:
            with_port = overdue & (due - port_heard >= limit_s / 2)
            self._excused[slots[with_port]] = now
            if (lasted := with_port & (due - port_heard >= limit_s - 1)).any():
                time = float(due[lasted].min())
                reason = f"none of the {len(slots)} collars on {port} heard for {duration(time - port_heard)}"
                finding = Finding(reason, port_heard, {"collars": len(slots)}, "critical")
                episodes.begin_for_gateway(kinds.PORT_QUIET, port, time, finding)
            overdue &= ~with_port
        if self._ports_only:
            return
        overdue &= episodes.may_begin(slots, kinds.SILENT, now)
        times = np.maximum(due, episodes.snoozed_until[slots, ANIMAL_KINDS.index("device")])
        for slot, time in zip(slots[overdue].tolist(), times[overdue].tolist(), strict=True):
            quiet_s = time - float(last_heard[slot])
            reason = f"nothing heard from her collar for {duration(quiet_s)}"
            episodes.begin(
                slot, kinds.SILENT, time, Finding(reason, time - quiet_s, {"minutes": round(quiet_s / 60)})
            )
