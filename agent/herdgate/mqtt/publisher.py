"""The connection to the gateway's own broker, on which its status and its outbox go out.

What becomes of a message that has been sent:

| The broker                   | Then                                                                       |
| ---------------------------- | -------------------------------------------------------------------------- |
| takes it                     | It is settled.                                                             |
| refuses it for good          | It is settled, logged and counted.                                         |
| says "not now", or nothing   | Sending slows down (pacing.py), and the outbox is rewound.                 |
| hangs up                     | What was in flight goes again one at a time, to find one that is to blame. |

A message that is put off again and again steps back, so that others get their turn. If those get through
and it still does not, it has been refused. An alert is never given up in that way.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from paho.mqtt.client import MQTTMessage
from paho.mqtt.subscribeoptions import SubscribeOptions

from herdgate.messages import Topics
from herdgate.mqtt.connect import Session, corked
from herdgate.mqtt.connection import FIRST_RETRY_S, MAX_RETRY_S, Address, Connection
from herdgate.mqtt.pacing import Pacing
from herdgate.mqtt.presence import Presence
from herdgate.store.outbox import ALERTS, Outbox, QueuedMessage

# MQTT 5's reasons that may pass: unspecified, busy, id in use, rate too high, quota exceeded.
NOT_NOW = {0x80, 0x89, 0x91, 0x96, 0x97}
ANSWER_S, MAX_ANSWER_S = 5, 60  # the wait for an acknowledgement, and on a link that has proved slow
PROMPT_TRIES = 3  # after these, a message steps back
STEP_BACK_S = 3
MAX_TIMES_PASSED = 10  # by other messages, before one that is put off counts as refused
MAX_HANG_UPS = 5  # on one message, sent alone, before that counts as a refusal
HANG_UP_S = 5  # a later hang-up is the network's doing
RETAINED_WAIT_S = 1.5  # from the broker's first answer until it has surely sent what it retains
STATUS_GAP_S = 10  # between two corrections of the status
PACKET_OVERHEAD_BYTES = 10
FAREWELL_S = 2
WATCHED_LEAVES = ("status", "bridge", "recent_alerts")  # the gateway's own, which it must subscribe to

log = logging.getLogger(__name__)


@dataclass
class _Setbacks:
    """What has gone wrong with one message so far."""

    hang_ups: int = 0
    times_put_off: int = 0
    times_passed: int = 0
    published_before: int = 0  # the count of all accepted messages when it was last put off


class Publisher(Connection):
    """Sends the outbox, as fast as the broker takes it, and keeps `status` true."""

    def __init__(self, address: Address, topics: Topics, outbox: Outbox, clock: Callable[[], float]) -> None:
        super().__init__(address, outbox.counts)
        self.topics, self.presence = topics, Presence(topics, clock)
        self.on_session: Callable[[], None] = lambda: None  # called before anything is sent in it
        self.on_alert_delivered: Callable[[QueuedMessage], None] = lambda message: None
        self.found: dict[str, bytes] = {}  # by leaf, what the broker retained of ours when the session began
        self._outbox, self._pacing = outbox, Pacing()
        self._in_flight: dict[int, QueuedMessage | None] = {}  # by message id; None for the status
        self._unanswered: set[int] = set()  # the ids that are no longer waited for
        self._setbacks: dict[QueuedMessage, _Setbacks] = {}
        self._suspects = 0  # messages to send one at a time, since the broker may have hung up on one
        self._bridged = False
        self._answer_s: float = ANSWER_S
        self._waiting_since = self._status_said_at = 0.0
        self._rewind_at = self._status_due_at = self._first_answer_at = math.inf

    def idle(self) -> bool:
        """Whether there is nothing that could be sent now."""
        return not (self.session and len(self._outbox))

    @property
    def found_all(self) -> bool:
        """Whether a leaf that is not in `found` by now is one that the broker does not have."""
        return time.monotonic() - self._first_answer_at > RETAINED_WAIT_S

    def stop_listening(self) -> None:
        """What comes from now on stays with the broker, for the next session."""
        if self.session:
            self.session.client.manual_ack_set(True)
            self.session.client.on_message = None

    def close(self) -> None:
        """Say that the gateway is offline, and leave. If that gets no answer, the will says it."""
        if session := self.session:
            self.stop_listening()
            deadline = time.monotonic() + FAREWELL_S
            self._await_answers(deadline)
            self._say(session, "offline")
            self._await_answers(deadline)
            if self._in_flight or self._status_due_at < math.inf:
                self._lose(session)
        super().close()

    def _await_answers(self, deadline: float) -> None:
        while self.session and self._in_flight and time.monotonic() < deadline:
            self._exchange(self.session, 0.1)

    def _will(self) -> tuple[str, bytes]:
        return self.presence.topic, self.presence.status("offline")

    def _begin(self, session: Session) -> None:
        super()._begin(session)
        session.client.on_publish, session.client.on_disconnect = self._answered, self._disconnected
        self.found, self._first_answer_at, self._answer_s = {}, math.inf, ANSWER_S
        self.on_session()
        self._say(session, "online")

    def _say(self, session: Session, status: Literal["online", "offline"]) -> None:
        self._status_said_at, self._status_due_at = time.monotonic(), math.inf
        sent = session.client.publish(self.presence.topic, self.presence.status(status), qos=1, retain=True)
        self._expect_answer(sent.mid, None)

    def _expect_answer(self, mid: int, message: QueuedMessage | None) -> None:
        if not self._in_flight:
            self._waiting_since = time.monotonic()
        self._in_flight[mid] = message

    def _send(self, session: Session) -> float:
        now = time.monotonic()
        if now < self._pacing.next_at:
            return self._pacing.next_at - now
        if now >= self._rewind_at:
            if self._in_flight:
                return math.inf
            self._rewind_at = math.inf
            self._outbox.rewind()
        # The broker may count the unanswered against its limit.
        window = 1 if self._suspects else session.max_in_flight - len(self._unanswered)
        if now >= self._status_due_at and len(self._in_flight) < window:
            self._say(session, "online")
        if len(self._in_flight) > window // 2 or not len(self._outbox):
            return math.inf
        with corked(session.client):
            while len(self._in_flight) < window and now >= self._pacing.next_at and session.client.socket():
                if not (message := self._outbox.next()):
                    break
                self._publish(session, message)
                self._pacing.sent(now)
        return self._pacing.next_at - now if now < self._pacing.next_at else math.inf

    def _publish(self, session: Session, message: QueuedMessage) -> None:
        try:
            if len(message.topic) + len(message.payload) + PACKET_OVERHEAD_BYTES > session.max_packet_bytes:
                raise ValueError(f"over its limit of {session.max_packet_bytes} bytes")
            sent = session.client.publish(message.topic, message.payload, 1, message.retain)
        except ValueError as error:
            self._give_up(message, error)
        else:
            self._expect_answer(sent.mid, message)

    def _exchange(self, session: Session, wait_s: float) -> bool:
        came = super()._exchange(session, wait_s)
        # Only an empty socket shows that an answer is missing, and not merely unread after a long turn.
        if not came and self._in_flight and time.monotonic() - self._waiting_since > self._answer_s:
            self._stop_waiting(session)
        return came

    def _stop_waiting(self, session: Session) -> None:
        """Some brokers throttle by not answering."""
        in_flight, self._in_flight = self._in_flight, {}
        self._unanswered |= in_flight.keys()
        for message in in_flight.values():
            self._put_off(message, "no answer")
        if len(self._unanswered) > session.max_in_flight // 2:  # only a new session forgets them
            super()._dropped()
            self._lose(session)

    def _answered(self, _client: Any, _data: Any, mid: int, reason: Any, _properties: Any) -> None:
        if mid not in self._in_flight:
            if mid in self._unanswered:
                self._unanswered.remove(mid)
                self._answer_s = min(2 * self._answer_s, MAX_ANSWER_S)
            return
        if mid == next(iter(self._in_flight)):  # the wait is always for the oldest
            self._waiting_since = time.monotonic()
        self._first_answer_at = min(self._first_answer_at, self._waiting_since)
        message = self._in_flight.pop(mid)
        if not reason.is_failure:
            self.counts["published"] += 1
            self._pacing.accepted()
            if message:
                self._settle(message)
                if message.lane == ALERTS:
                    self.on_alert_delivered(message)
        elif reason.value in NOT_NOW:
            self._put_off(message, reason)
        elif message:
            self._give_up(message, reason)
        else:
            self._refused(self.presence.topic, reason)

    def _put_off(self, message: QueuedMessage | None, reason: object) -> None:
        now = time.monotonic()
        self._pacing.turned_away(now)
        self.counts["put_off_by_broker"] += 1
        log.warning("The broker has not taken a message (%s); slowing down and trying again", reason)
        if message is None:
            self._status_due_at = now
            return
        setbacks = self._setbacks.setdefault(message, _Setbacks())
        setbacks.times_put_off += 1
        if setbacks.times_put_off > PROMPT_TRIES and self.counts["published"] > setbacks.published_before:
            setbacks.times_passed += 1
        setbacks.published_before = self.counts["published"]
        if setbacks.times_passed >= MAX_TIMES_PASSED and message.lane != ALERTS:
            self._give_up(message, reason)
        if setbacks.times_put_off > PROMPT_TRIES:
            self._rewind_at = max(self._pacing.next_at, now) + STEP_BACK_S
        else:
            self._rewind_at = now

    def _give_up(self, message: QueuedMessage, reason: object) -> None:
        self._settle(message)
        self._refused(message.topic, reason)

    def _settle(self, message: QueuedMessage) -> None:
        if not self._outbox.settle(message):
            self._rewind_at = min(self._rewind_at, time.monotonic() + STEP_BACK_S)
        self._suspects, self._retry_s = max(self._suspects - 1, 0), FIRST_RETRY_S
        self._setbacks.pop(message, None)

    def _disconnected(self, _client: Any, _data: Any, flags: Any, reason: Any, _properties: Any) -> None:
        if flags.is_disconnect_packet_from_server and reason.value in NOT_NOW:
            self._pacing.turned_away(time.monotonic())
            self._in_flight = {}  # none of them is to blame

    def _dropped(self) -> None:
        """Under 3.1.1, hanging up is a broker's only way to refuse. Find the message that it means."""
        super()._dropped()
        if self.presence.name_clash:
            self._retry_s = MAX_RETRY_S  # so that each of the two gateways gets some work done
            return
        messages = [message for message in self._in_flight.values() if message]
        self._suspects = max(self._suspects, len(messages))
        if len(messages) == len(self._in_flight) == 1 and time.monotonic() - self._waiting_since < HANG_UP_S:
            setbacks = self._setbacks.setdefault(messages[0], _Setbacks())
            setbacks.hang_ups += 1
            self._retry_s = FIRST_RETRY_S
            if setbacks.hang_ups == MAX_HANG_UPS:
                self._give_up(messages[0], "it hangs up on this message, which may be too large")

    def _lose(self, session: Session) -> None:
        super()._lose(session)
        self._in_flight, self._unanswered, self._rewind_at = {}, set(), math.inf
        self._outbox.rewind()

    def _received(self, client: Any, data: Any, message: MQTTMessage) -> None:
        super()._received(client, data, message)
        root, _, leaf = message.topic.rpartition("/")
        if root != self.topics.gateway_root or not self.session:
            return
        payload = bytes(message.payload)
        if leaf == "bridge":
            self._hear_bridge(self.session, payload)
        elif leaf == "status" and self.presence.hear(payload) and not message.retain:
            self._status_due_at = self._status_said_at + STATUS_GAP_S  # it has replaced ours
        if message.retain:
            self.found.setdefault(leaf, payload)

    def _hear_bridge(self, session: Session, payload: bytes) -> None:
        """A mosquitto bridge says 0 at both of its ends while it is down."""
        if payload == b"0":  # those at this end can still hear the gateway
            session.client.publish(f"{self.topics.gateway_root}/bridge", b"1", retain=True)
        # Each time that it connects, it brings retained commands again. Only their flag gives them away,
        # and a broker passes that on only if it is asked to.
        commands = [topic for topic in self.address.subscriptions if topic.endswith("/command")]
        if commands and session.version == "5":
            options = SubscribeOptions(
                qos=1, retainAsPublished=True, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND
            )
            if not self._bridged:  # mosquitto 2.0 does not change the options of a subscription that it has
                session.client.unsubscribe(commands)
            session.client.subscribe([(topic, options) for topic in commands])
        self._bridged = True
