"""A connection to a broker that is kept up, and what comes in on it.

paho runs on the service's own thread, between batches: beside a busy thread it is many times slower.
Only connecting, which can block, is done aside. Each session has a new client, with an empty queue.
"""

import logging
import math
import threading
import time
from collections import Counter
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from paho.mqtt.client import MQTTMessage

from herdgate.config import MqttSettings
from herdgate.mqtt.connect import (
    MAX_IN_FLIGHT_INBOUND,
    MAX_PAYLOAD_BYTES,
    BrokerError,
    Session,
    connect,
    corked,
    exchange,
    hang_up,
)
from herdgate_bridge.errors import InputError

FIRST_RETRY_S, MAX_RETRY_S = 0.25, 5
MAX_INBOUND_BYTES = 8 << 20  # in one turn; the rest waits at the broker
MESSAGE_OVERHEAD_BYTES = 1000
NARROWEST_WINDOW = 20  # some brokers send no more until this many messages are acknowledged
READS_IN_A_ROW = 100  # while messages keep coming, before anything else is looked at

log = logging.getLogger(__name__)


class Address(NamedTuple):
    """All that, if it changes, calls for a new connection."""

    settings: MqttSettings
    client_id: str
    subscriptions: tuple[str, ...]
    live_subscriptions: tuple[str, ...]


class Received(NamedTuple):
    """A message that has come. A `retained` one may have been published long ago, and have come before."""

    topic: str
    payload: bytes
    retained: bool


class Connection:
    """A lasting subscription at one broker, which connects again whenever it must."""

    def __init__(self, address: Address, counts: Counter[str]) -> None:
        self.address, self.counts = address, counts
        self.session: Session | None = None
        self.last_refusal: str | None = None
        self.owed: list[int] = []  # the ids of messages that have been taken, and not yet acknowledged
        self._inbox: list[Received] = []  # paho's own message takes about 8 kB, so it is not kept
        self._inbox_ids: list[int] = []  # those that will be owed
        self._inbox_bytes = 0
        self._window = NARROWEST_WINDOW  # the most that this session's broker has let be owed
        self._attempt: SimpleQueue[Session | Exception] | None = None
        self._retry_at, self._retry_s, self._error = 0.0, FIRST_RETRY_S, ""

    @property
    def error(self) -> str | None:
        """Why the last try to connect failed."""
        return self._error or None

    @property
    def may_be_held_up(self) -> bool:
        """Whether the broker may be waiting for acknowledgements. It does not say how many it allows."""
        return len(self.owed) >= self._window

    def take(self) -> list[Received]:
        """What has come since the last call, less what is too large."""
        inbox, self._inbox, self._inbox_bytes = self._inbox, [], 0
        self.owed += self._inbox_ids
        self._inbox_ids = []
        received = []
        for message in inbox:
            if len(message.payload) > MAX_PAYLOAD_BYTES:
                self.counts["oversize_messages"] += 1
                log.warning("A message on %r is ignored: it is over 1 MB", message.topic[:200])
            else:
                received.append(message)
        return received

    def acknowledge(self) -> None:
        """What was taken is safe. Until now, the broker would have sent it again after a crash."""
        if self.session and self.owed:
            with corked(self.session.client):
                for mid in self.owed:
                    self.session.client.ack(mid, 1)
            self._window = min(max(self._window, len(self.owed)), MAX_IN_FLIGHT_INBOUND)
        self.owed = []

    def work(self, until: float, done: Callable[[], bool] = lambda: False) -> None:
        """Send and receive until a time on the monotonic clock, and a little longer if much is coming."""
        while True:
            left_s = until - time.monotonic()
            if self.session:
                session = self.session
                wait_s = min(left_s, self._send(session))
                busy = self._exchange(session, max(wait_s, 0))
            else:
                self._connect(max(left_s, 0))
                busy = False
            if left_s <= (-0.1 if busy else 0) or self._inbox_bytes > MAX_INBOUND_BYTES or done():
                return

    def subscribe_again(self) -> None:
        """Have the retained messages sent once more."""
        if self.session and self.address.subscriptions:
            self.session.client.subscribe([(topic, 1) for topic in self.address.subscriptions])

    def close(self) -> None:
        if session := self.session:
            session.client.disconnect()
            self._lose(session)

    def _will(self) -> tuple[str, bytes] | None:
        return None

    def _begin(self, session: Session) -> None:
        client = session.client
        client.on_message, client.on_subscribe = self._received, self._subscribed
        # Under 3.1.1 we cannot ask for a wide window, so late acknowledgements would hold up the rest.
        client.manual_ack_set(session.version == "5")

    def _send(self, session: Session) -> float:
        """Returns the seconds after which there may be more to send, even if nothing comes."""
        return math.inf

    def _dropped(self) -> None:
        log.warning("Lost %s; connecting again", self.address.settings.url)
        self.counts["connections_lost"] += 1

    def _lose(self, session: Session) -> None:
        hang_up(session.client)
        self.session, self._window = None, NARROWEST_WINDOW
        self.owed, self._inbox_ids = [], []  # they mean nothing to the next connection
        self._back_off()

    def _refused(self, what: str, reason: object) -> None:
        self.counts["refused_by_broker"] += 1
        self.last_refusal = f"{what[:200]}: {reason}"
        log.error("The broker refused %s", self.last_refusal)

    def _back_off(self) -> None:
        self._retry_at = time.monotonic() + self._retry_s
        self._retry_s = min(2 * self._retry_s, MAX_RETRY_S)

    def _connect(self, wait_s: float) -> None:
        if self._attempt is None:
            time.sleep(min(wait_s, max(self._retry_at - time.monotonic(), 0)))
            if time.monotonic() >= self._retry_at:
                self._attempt = SimpleQueue()
                threading.Thread(
                    target=self._connect_aside, args=(self._attempt, self._will()), daemon=True
                ).start()
            return
        try:
            outcome = self._attempt.get(timeout=wait_s)
        except Empty:
            return
        self._attempt = None
        if isinstance(outcome, Exception):
            if str(outcome) != self._error:
                log.warning("%s. Trying again", outcome)
            self._error = str(outcome)
            self._back_off()
        else:
            log.info("Connected to %s by MQTT %s", self.address.settings.url, outcome.version)
            self.session, self._error = outcome, ""
            self._begin(outcome)

    def _connect_aside(
        self, outcome: "SimpleQueue[Session | Exception]", will: tuple[str, bytes] | None
    ) -> None:
        try:
            outcome.put(connect(**self.address._asdict(), will=will, persistent=True))
        except (BrokerError, InputError) as error:
            outcome.put(error)
        except Exception as error:  # whatever it is, there must be another attempt
            outcome.put(BrokerError(f"{self.address.settings.url}: {error!r}"))

    def _exchange(self, session: Session, wait_s: float) -> bool:
        try:
            count = len(self._inbox)
            came = bool(session.client.socket()) and exchange(session.client, wait_s)
            self._read_on(session, count)
            if session.client.socket():
                return came
        except Exception as error:  # paho raises all sorts at a packet that it cannot parse
            log.warning("The broker sent something unreadable: %r", error)
        self._dropped()
        self._lose(session)
        return False

    def _read_on(self, session: Session, count: int) -> None:
        """paho may read only one message a call. If the inbox has grown past `count`, more may be there."""
        enough = count + READS_IN_A_ROW
        while count < len(self._inbox) < enough and self._inbox_bytes <= MAX_INBOUND_BYTES:
            count = len(self._inbox)
            session.client.loop_read()

    def _subscribed(self, _client: Any, _data: Any, _mid: int, reasons: list[Any], _properties: Any) -> None:
        topics = self.address.subscriptions + self.address.live_subscriptions  # as they were asked for
        for topic, reason in zip(topics, reasons, strict=False):
            if reason.is_failure:
                self._refused(f"the subscription to {topic}", reason)

    def _received(self, _client: Any, _data: Any, message: MQTTMessage) -> None:
        self._inbox.append(Received(message.topic, bytes(message.payload), bool(message.retain)))
        if message.qos and self.session and self.session.version == "5":
            self._inbox_ids.append(message.mid)
        self._inbox_bytes += len(message.payload) + MESSAGE_OVERHEAD_BYTES
