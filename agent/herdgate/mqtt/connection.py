"""A line to a broker that is kept up, and what comes in on it.

paho runs on the service's own thread, between batches: beside a busy thread it is many times slower.
Only connecting, which can block, is done aside. Each connection has a new client, with an empty queue.
"""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from paho.mqtt.client import MQTTMessage

from herdgate.config import MqttSettings
from herdgate.mqtt.connect import BrokerError, Session, connect, exchange, hang_up
from herdgate_bridge.errors import InputError

FIRST_RETRY_S, MAX_RETRY_S = 0.25, 5
MAX_INBOUND_BYTES = 8 << 20  # in one turn; the rest waits at the broker
MESSAGE_OVERHEAD_BYTES = 1000

log = logging.getLogger(__name__)


class Address(NamedTuple):
    """All that, if it changes, calls for a new connection."""

    settings: MqttSettings
    client_id: str
    subscriptions: tuple[str, ...]
    live_subscriptions: tuple[str, ...]


class Connection:
    def __init__(self, address: Address, counts: Counter[str]) -> None:
        self.address, self.counts = address, counts
        self.connection: Session | None = None
        self.last_refusal: str | None = None
        self.owed: list[int] = []  # the ids of messages that have been taken, and not yet acknowledged
        self._inbox: list[MQTTMessage] = []
        self._inbox_bytes = 0
        self._attempt: SimpleQueue[Session | Exception] | None = None
        self._retry_at, self._retry_s, self._error = 0.0, FIRST_RETRY_S, ""

    def take(self) -> list[tuple[str, bytes]]:
        """The topics and payloads that have come."""
        inbox, self._inbox, self._inbox_bytes = self._inbox, [], 0
        if self.connection and self.connection.version == "5":
            self.owed += [message.mid for message in inbox if message.qos]
        return [(message.topic, bytes(message.payload)) for message in inbox]

    def acknowledge(self) -> None:
        """What was taken is safe. Until now, the broker would have sent it again after a crash."""
        if self.connection:
            for mid in self.owed:
                self.connection.client.ack(mid, 1)
        self.owed = []

    def work(self, until: float, done: Callable[[], bool] = lambda: False) -> None:
        """Send and receive until a time on the monotonic clock, and a little longer if much is coming."""
        while True:
            left_s = until - time.monotonic()
            if self.connection:
                self._send(self.connection)
                busy = self._exchange(self.connection, max(left_s, 0))
            else:
                self._connect(max(left_s, 0))
                busy = False
            if left_s <= (-0.1 if busy else 0) or self._inbox_bytes > MAX_INBOUND_BYTES or done():
                return

    def subscribe_again(self) -> None:
        """Have the retained messages sent once more."""
        if self.connection and self.address.subscriptions:
            self.connection.client.subscribe([(topic, 1) for topic in self.address.subscriptions])

    def close(self) -> None:
        if connection := self.connection:
            connection.client.disconnect()
            self._lose(connection)

    def _will(self) -> tuple[str, bytes] | None:
        return None

    def _begin(self, connection: Session) -> None:
        client = connection.client
        client.on_message, client.on_subscribe = self._received, self._subscribed
        # Under 3.1.1 we cannot ask for a wide window, so late acknowledgements would hold up the rest.
        client.manual_ack_set(connection.version == "5")

    def _send(self, connection: Session) -> None:
        pass

    def _dropped(self) -> None:
        log.warning("Lost %s; connecting again", self.address.settings.url)
        self.counts["connections_lost"] += 1

    def _lose(self, connection: Session) -> None:
        hang_up(connection.client)
        self.connection, self.owed = None, []
        for message in self._inbox:
            message.qos = 0  # its id means nothing to the next connection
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
                threading.Thread(target=self._try, args=(self._attempt, self._will()), daemon=True).start()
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
            self.connection, self._error = outcome, ""
            self._begin(outcome)

    def _try(self, outcome: "SimpleQueue[Session | Exception]", will: tuple[str, bytes] | None) -> None:
        try:
            outcome.put(connect(**self.address._asdict(), will=will, persistent=True))
        except (BrokerError, InputError) as error:
            outcome.put(error)
        except Exception as error:  # whatever it is, there must be another attempt
            outcome.put(BrokerError(f"{self.address.settings.url}: {error!r}"))

    def _exchange(self, connection: Session, wait_s: float) -> bool:
        try:
            came = bool(connection.client.socket()) and exchange(connection.client, wait_s)
            if connection.client.socket():
                return came
        except Exception as error:  # paho raises all sorts at a packet that it cannot parse
            log.warning("The broker sent something unreadable: %r", error)
        self._dropped()
        self._lose(connection)
        return False

    def _subscribed(self, _client: Any, _data: Any, _mid: int, reasons: list[Any], _properties: Any) -> None:
        topics = self.address.subscriptions + self.address.live_subscriptions
        for topic, reason in zip(topics, reasons, strict=False):
            if reason.is_failure:
                self._refused(f"the subscription to {topic}", reason)

    def _received(self, _client: Any, _data: Any, message: MQTTMessage) -> None:
        self._inbox.append(message)
        self._inbox_bytes += len(message.payload) + MESSAGE_OVERHEAD_BYTES
