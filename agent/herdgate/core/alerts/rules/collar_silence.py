"""Collars that are no longer heard, and ports on which none is. All of this runs on arrival time."""

import math

import numpy as np

from herdgate.alert_kinds import PORT_QUIET, SILENT
from herdgate.config import Config
from herdgate.core.admission import Admission
from herdgate.core.alerts.episode import Finding
from herdgate.core.alerts.episodes import Episodes
from herdgate.core.alerts.muting import Muting
from herdgate.core.alerts.words import duration
from herdgate.core.state import HerdState, Vocabulary
from herdgate_bridge.readings import Array, Readings

MISSED_REPORTS = 3.5  # a collar that reports seldom is silent once it has missed three
CHECK_EVERY_S = 10


class Silence:
    """Learns how often each collar is heard, and notices when it is overdue."""

    def __init__(
        self, config: Config, herd: HerdState, admission: Admission, episodes: Episodes, muting: Muting
    ) -> None:
        self._herd, self._admission, self._episodes, self._muting = herd, admission, episodes, muting
        self._ports_only = config.role == "feeder"
        self._min_s, self._sensitivity = (
            60 * config.alerts.silent_min,
            config.alerts.sensitivity["device"] or 1,
        )
        self._ports = herd.record("ports", Vocabulary)
        self._port = herd.column("silence.port", np.int32(0), durable=True)
        self._heard = herd.column("silence.heard", np.nan, arrival=True)
        self._excused = herd.column("silence.excused", -np.inf, durable=True, arrival=True)
        self._gap_s = herd.column("silence.gap_s", np.float32("nan"))
        self._cadence_s = herd.column("silence.cadence_s", np.float32(0), durable=True)
        self._interval_s = herd.column("silence.interval_s", np.float32(0), durable=True)
        self._checked, self._next_due = -math.inf, -math.inf

    def heard(self, readings: Readings, slots: Array) -> None:
        """`slots` are those that the readings are of."""
        episodes, came = self._episodes, self._admission.came
        port = self._port[slots] = self._ports.number(readings.port)
        if readings.kind == "totals":
            self._interval_s[readings.who] = np.nan_to_num(readings["interval_s"])

        # The shorter of the last two gaps is her cadence, so that one outage is not taken for it.
        gap_s = came[slots] - self._heard[slots]
        again, gap_s = slots[gap_s > 0], gap_s[gap_s > 0]
        self._cadence_s[again] = np.fmin(gap_s, self._gap_s[again])
        self._gap_s[again], self._heard[slots] = gap_s, self._admission.last_heard[slots]

        for slot in slots[episodes.is_open(SILENT)[slots]].tolist():
            episodes.end(slot, SILENT, float(came[slot]))
        if readings.port in episodes.of_gateway(PORT_QUIET):
            back = float(came[slots].min())
            episodes.end_for_gateway(PORT_QUIET, readings.port, back)
            self._excused[np.flatnonzero(self._port[: len(self._herd)] == port)] = back

    def tick(self, now: float) -> None:
        if self._checked <= now < self._next_due:
            return
        episodes = self._episodes
        slots = np.flatnonzero(
            self._admission.established[: len(self._herd)] & (self._port[: len(self._herd)] > 0)
        )
        for name in episodes.of_gateway(PORT_QUIET):
            if self._ports.number(name) not in self._port[slots]:  # it is back under another name
                episodes.end_for_gateway(PORT_QUIET, name, now)
        slots = slots[self._muting.watched(slots, now) & ~episodes.is_open(SILENT)[slots]]
        cadence_s = np.maximum(self._cadence_s[slots], self._interval_s[slots]).astype(float)
        limit_s = np.maximum(self._min_s, MISSED_REPORTS * cadence_s) / self._sensitivity
        due = np.maximum(self._admission.last_heard[slots], self._excused[slots]) + limit_s
        self._checked, self._next_due = now, due[due >= now].min(initial=now + CHECK_EVERY_S)
        for port in set(self._port[slots[due < now]].tolist()):
            on_it = self._port[slots] == port
            self._overdue(self._ports[port] or "", slots[on_it], due[on_it], limit_s[on_it], now)

    def _overdue(self, port: str, slots: Array, due: Array, limit_s: Array, now: float) -> None:
        """`slots` are all the animals of one port, of which some are overdue."""
        episodes, last_heard = self._episodes, self._admission.last_heard
        port_heard, overdue = float(last_heard[slots].max()), due < now
        if len(slots) > 1 or self._ports_only:
            with_port = overdue & (due - port_heard >= limit_s / 2)
            self._excused[slots[with_port]] = now
            if (lasted := with_port & (due - port_heard >= limit_s - 1)).any():
                time = float(due[lasted].min())
                reason = f"none of the {len(slots)} collars on {port} heard for {duration(time - port_heard)}"
                finding = Finding(reason, port_heard, {"collars": len(slots)}, "critical")
                episodes.begin_for_gateway(PORT_QUIET, port, time, finding)
            overdue &= ~with_port
        if self._ports_only:
            return
        overdue &= episodes.may_begin(slots, SILENT, now)
        times = np.maximum(due, self._muting.snooze_end(SILENT.kind)[slots])
        for slot, time in zip(slots[overdue].tolist(), times[overdue].tolist(), strict=True):
            quiet_s = time - float(last_heard[slot])
            reason = f"nothing heard from her collar for {duration(quiet_s)}"
            episodes.begin(
                slot, SILENT, time, Finding(reason, time - quiet_s, {"minutes": round(quiet_s / 60)})
            )
