"""Putting back what the broker may have lost.

A broker acknowledges a message long before it saves it. After a power cut it comes back as it was at its
last save, sessions and all, and shows no sign of that. So in each new session:

1. Every animal's `alerts` and the `attention` list are published again, whatever has happened.
2. Each animal's latest totals, day, position, device and state are published again, unless the broker still
   has the `offline` with which the gateway last stopped cleanly, or the gateway has never had a broker.
3. The serial in the broker's retained `recent_alerts` shows how far its memory goes. If a later alert had
   been delivered, all from that one on are sent again. If it retains none, the last hour's are.

After an unclean stop the gateway's own memory of what was delivered is in doubt, so the last hour's alerts
are sent again in any case. Everything goes under its first id. Steps 1 and 2 wait for their lane of the
outbox to empty, so that a link that keeps failing does not pile up copies.
"""

from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from msgspec import DecodeError, Struct, json

from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message
from herdgate.mqtt.publisher import Publisher
from herdgate.service.alert_log import AlertLog, LoggedAlert
from herdgate.store.outbox import GATEWAY, ROUTINE, TOTALS, Outbox

LAST_HOUR_S = 3600  # twice the time between mosquitto's saves, by its default


class LastRun(Struct):
    """How the service stood when the state was saved."""

    stopped_cleanly: bool = True
    connected_at: float = 0  # the last time at which it had a broker
    latest_due: bool = False  # step 2 has yet to be done


class _FoundStatus(Struct):
    status: str
    time: datetime


class _FoundList(Struct):
    serial: int


class Recovery:
    """Says what must be published again, and keeps `recent_alerts` up to date."""

    def __init__(self, pipeline: Pipeline, outbox: Outbox, clock: Callable[[], float]) -> None:
        self._outbox, self._clock = outbox, clock
        self.use(pipeline)
        self._states: dict[str, Message] = {}  # each animal's last, which the pipeline does not keep
        self._standing_due = self._states_due = False
        self._listed_serial: int | None = None  # in this session
        # These two are set when a session begins, until it is known what the broker has.
        self._alerts_in_doubt: list[LoggedAlert] = []
        self._left_at: float | None = None
        self._after_clean_stop, self._run.stopped_cleanly = self._run.stopped_cleanly, False
        self._hour_began_at = self._run.connected_at - LAST_HOUR_S
        if not self._after_clean_stop:
            self._send_again(self._of_last_hour(self._log.own_entries))

    def use(self, pipeline: Pipeline) -> None:
        """Take up the pipeline of the start, or of a reload."""
        self._pipeline, self._log = pipeline, AlertLog(pipeline.herd)
        self._run = pipeline.herd.record("last_run", LastRun)

    def watch(self, publisher: Publisher) -> None:
        self._publisher, self._states = publisher, {}  # a new one may have other topics
        publisher.on_session = self._session_began
        publisher.on_alert_delivered = lambda message: self._log.delivered(message, self._clock())

    def from_state(self) -> list[Message]:
        """The pipeline's retained messages that are due again. They have yet to pass the plugins."""
        publisher, outbox, messages = self._publisher, self._outbox, []
        if not publisher.session:
            return []
        if self._left_at is not None and ("status" in publisher.found or publisher.found_all):
            self._run.latest_due |= not self._has_farewell(self._left_at)
            self._left_at = None
        if self._standing_due and not outbox.backlog(GATEWAY):
            self._standing_due = False
            messages += self._pipeline.standing_messages()
        if self._run.latest_due and not outbox.backlog(TOTALS) and not outbox.backlog(ROUTINE):
            self._run.latest_due, self._states_due = False, True
            messages += self._pipeline.latest_messages()
        return messages

    def observe(self, messages: list[Message], now: float, *, stopping: bool) -> list[Message]:
        """Note what has passed the plugins in this turn. Returns all that is to be published."""
        return self._keep_states(messages) + messages + self._log_alerts(messages, now, stopping=stopping)

    def stopped(self) -> None:
        """The last messages have gone, and the state is about to be saved for the last time."""
        self._run.stopped_cleanly = True

    def _keep_states(self, messages: list[Message]) -> list[Message]:
        """Returns the earlier states, if they are due again."""
        due = list(self._states.values()) if self._states_due else []
        self._states_due = False
        self._states |= {each.animal: each for each in messages if each.leaf == "state" and each.animal}
        slots = self._pipeline.herd.slots
        if len(self._states) > len(slots):
            self._states = {animal: each for animal, each in self._states.items() if animal in slots}
        return due

    def _log_alerts(self, messages: list[Message], now: float, *, stopping: bool) -> list[Message]:
        """Returns `recent_alerts`, if that is due."""
        publisher = self._publisher
        if publisher.session and ("recent_alerts" in publisher.found or publisher.found_all):
            self._send_again(self._lost_by_broker())
            self._alerts_in_doubt = []
        self._log.add(messages, now)
        if not publisher.session or self._alerts_in_doubt:
            return []
        self._run.connected_at = now
        if self._listed_serial == self._log.serial or (self._outbox.backlog(GATEWAY) and not stopping):
            return []
        self._listed_serial = self._log.serial
        return [self._pipeline.topics.gateway(now, self._log.recent(), str(self._log.serial))]

    def _session_began(self) -> None:
        self._standing_due, self._listed_serial = True, None
        if self._after_clean_stop:
            self._after_clean_stop, self._left_at = False, self._run.connected_at or None
        else:
            self._run.latest_due = True
        self._hour_began_at = self._run.connected_at - LAST_HOUR_S
        self._alerts_in_doubt = [each for each in self._log.own_entries if each.delivered_at is not None]

    def _has_farewell(self, left_at: float) -> bool:
        with suppress(KeyError, DecodeError):
            found = json.decode(self._publisher.found["status"], type=_FoundStatus)
            return found.status == "offline" and found.time.timestamp() > left_at - 1
        return False

    def _lost_by_broker(self) -> list[LoggedAlert]:
        if not self._alerts_in_doubt:
            return []
        with suppress(KeyError, DecodeError):
            found = json.decode(self._publisher.found["recent_alerts"], type=_FoundList)
            return [each for each in self._alerts_in_doubt if each.serial > found.serial]
        return self._of_last_hour(self._alerts_in_doubt)

    def _of_last_hour(self, entries: list[LoggedAlert]) -> list[LoggedAlert]:
        """The hour is the last one with a broker, however long ago that was."""
        return [
            each for each in entries if each.delivered_at is None or each.delivered_at > self._hour_began_at
        ]

    def _send_again(self, lost: list[LoggedAlert]) -> None:
        """All later ones follow, so that no topic ends on a raise that has been cleared since."""
        if lost:
            for message in self._log.from_serial(lost[0].serial):
                self._outbox.append(message)
                self._outbox.counts["alerts_sent_again"] += 1
