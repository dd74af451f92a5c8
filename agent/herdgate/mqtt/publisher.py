"""The line to the gateway's own broker, on which its status and its outbox go out."""

import socket
import time
from collections import Counter
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, Literal

from msgspec import json

from herdgate.messages import Status, Topics
from herdgate.mqtt.connect import Session
from herdgate.mqtt.connection import FIRST_RETRY_S, Address, Connection
from herdgate.store.outbox import Outbox, QueuedMessage

STRIKES = 5  # hang-ups on one message, sent alone, that count as a refusal
STRIKE_S = 5  # a later hang-up is the network's doing
PACKET_OVERHEAD_BYTES = 10
FAREWELL_S = 2


class Publisher(Connection):
    def __init__(self, address: Address, topics: Topics, outbox: Outbox, clock: Callable[[], float]) -> None:
        super().__init__(address, outbox.counts)
        self.topics, self._outbox, self._clock = topics, outbox, clock
        self._version = version("herdgate")
        self._in_flight: dict[int, QueuedMessage | None] = {}  # by message id; None for the status
        self._sent_at = 0.0
        self._suspects = 0  # messages to send one at a time, since the broker may have hung up on one
        self._strikes: Counter[QueuedMessage] = Counter()

    def idle(self) -> bool:
        """Whether there is nothing that could be sent now."""
        return not (self.connection and len(self._outbox))

    def stop_listening(self) -> None:
        """What comes from now on stays with the broker, for the next session."""
        if self.connection:
            self.connection.client.manual_ack_set(True)
            self.connection.client.on_message = None

    def close(self) -> None:
        """Say that the gateway is offline, and leave. If that gets no answer, the will says it."""
        if connection := self.connection:
            self.stop_listening()
            deadline = time.monotonic() + FAREWELL_S
            self._land(deadline)
            self._say(connection, "offline")
            self._land(deadline)
            if self._in_flight:
                self._lose(connection)
        super().close()

    def _land(self, deadline: float) -> None:
        while self.connection and self._in_flight and time.monotonic() < deadline:
            self._exchange(self.connection, 0.1)

    def _status(self, status: Literal["online", "offline"]) -> tuple[str, bytes]:
        payload = Status(status=status, version=self._version)
        return self.topics.gateway(self._clock(), payload, status).topic, json.encode(payload)

    def _say(self, connection: Session, status: Literal["online", "offline"]) -> None:
        self._in_flight[connection.client.publish(*self._status(status), qos=1, retain=True).mid] = None

    def _will(self) -> tuple[str, bytes]:
        return self._status("offline")

    def _begin(self, connection: Session) -> None:
        super()._begin(connection)
        connection.client.on_publish = self._answered
        self._say(connection, "online")

    def _send(self, connection: Session) -> None:
        client, window = connection.client, 1 if self._suspects else connection.window
        if len(self._in_flight) > window // 2 or not len(self._outbox):
            return
        _cork(client, True)
        while len(self._in_flight) < window and client.socket() and (parcel := self._outbox.next()):
            try:
                if len(parcel.topic) + len(parcel.payload) + PACKET_OVERHEAD_BYTES > connection.most_bytes:
                    raise ValueError(f"over its limit of {connection.most_bytes} bytes")
                self._in_flight[client.publish(parcel.topic, parcel.payload, 1, parcel.retain).mid] = parcel
                self._sent_at = time.monotonic()
            except ValueError as error:
                self._settle(parcel)
                self._refused(parcel.topic, error)
        _cork(client, False)

    def _answered(self, _client: Any, _data: Any, mid: int, reason: Any, _properties: Any) -> None:
        if parcel := self._in_flight.pop(mid, None):
            self._settle(parcel)
        if reason.is_failure:
            self._refused(parcel.topic if parcel else f"{self.topics.gateway_root}/status", reason)
        else:
            self.counts["published"] += 1

    def _settle(self, parcel: QueuedMessage) -> None:
        self._outbox.settle(parcel)
        self._suspects, self._retry_s = max(self._suspects - 1, 0), FIRST_RETRY_S
        self._strikes.pop(parcel, None)

    def _dropped(self) -> None:
        """Under 3.1.1, hanging up is a broker's only way to refuse. Find the message that it means."""
        super()._dropped()
        in_flight = list(self._in_flight.values())
        self._suspects = max(self._suspects, sum(parcel is not None for parcel in in_flight))
        if len(in_flight) == 1 and (parcel := in_flight[0]) and time.monotonic() - self._sent_at < STRIKE_S:
            self._strikes[parcel] += 1
            self._retry_s = FIRST_RETRY_S
            if self._strikes[parcel] == STRIKES:
                self._settle(parcel)
                self._refused(parcel.topic, "it hangs up on this message, which may be too large")

    def _lose(self, connection: Session) -> None:
        super()._lose(connection)
        self._in_flight = {}
        self._outbox.rewind()


def _cork(client: Any, on: bool) -> None:
    """paho writes each message by itself. Corked, a burst of them shares TCP segments."""
    if hasattr(socket, "TCP_CORK") and (sock := client.socket()):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, on)
