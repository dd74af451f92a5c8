"""Sending one order over the broker, and waiting for the gateways' answers."""

import hashlib
import queue
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from herdgate.config import Config
from herdgate.core.behavior.bundle import Bundle
from herdgate.mqtt.connect import BrokerError, connect
from herdgate.plugins.model_updates.orders import CHUNK_BYTES, MAX_CHUNKS, Chunk, Order, push_root
from herdgate_deploy.fleet import Answer, Fleet, Gateway

QUIET_S = 0.3  # after which the broker has sent all that it retains
ABSENT_WAIT_S = 10  # for a gateway that is offline, in case it is only restarting


class Sender:
    """A connection that signs and publishes orders, and keeps `fleet` up to date while it is entered."""

    def __init__(self, config: Config, key: Ed25519PrivateKey, wait_s: float) -> None:
        """`wait_s` is how long the broker or a gateway may show no sign of progress."""
        self.fleet, self._key, self._wait_s = Fleet(config.farm), key, wait_s
        self._heard: queue.Queue[Any] = queue.Queue()
        self._acks: queue.Queue[Any] = queue.Queue()
        self._client = connect(
            config.mqtt,
            client_id="",
            subscriptions=self.fleet.subscriptions,
            on_message=lambda _client, _data, message: self._heard.put(message),
        ).client
        self._client.on_publish = lambda _client, _data, _mid, reason, _properties: self._acks.put(reason)
        self._client.on_unsubscribe = lambda *_: self._acks.put(None)

    def __enter__(self) -> "Sender":
        self._client.loop_start()
        self._client.unsubscribe("herdgate/none")  # its answer comes after that to the subscriptions
        self._await_ack()
        deadline = time.monotonic() + self._wait_s
        while self._hear(QUIET_S) and time.monotonic() < deadline:
            pass
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def push_order(self, gateway: str | None, bundle: Bundle) -> Order:
        digest = hashlib.sha256(bundle.data).hexdigest()
        serial = self.fleet.next_serial()
        return Order(self.fleet.farm, gateway, serial, "push", bundle.id, len(bundle.data), digest)

    def rollback_order(self, gateway: str | None) -> Order:
        leave = {
            name: model for name in self._addressed(gateway) if (model := self.fleet.model_to_leave(name))
        }
        return Order(self.fleet.farm, gateway, self.fleet.next_serial(), "rollback", leave=leave)

    def send(self, order: Order, data: bytes, advance: Callable[[int], None]) -> None:
        """`advance` is given the bytes of each chunk that the broker has taken."""
        root = push_root(order.farm, order.gateway)
        earlier = self.fleet.orders.get(root)
        self._publish({f"{root}/order": msgspec.json.encode(order.signed(self._key))})
        parts = [data[start : start + CHUNK_BYTES] for start in range(0, len(data), CHUNK_BYTES)]
        for number, part in enumerate(parts):
            payload = msgspec.json.encode(Chunk(order.serial, part))
            self._client.publish(f"{root}/chunk/{number}", payload, qos=1, retain=True)
        for part in parts:
            self._await_ack()
            advance(len(part))
        if earlier:
            self._clear_chunks(root, range(order.chunks, min(earlier.chunks, MAX_CHUNKS)))

    def answers(self, orders: Sequence[Order]) -> Iterator[dict[str, Answer]]:
        """The answers by gateway, each time they change, until all are final or none progresses."""
        answers: dict[str, Answer] = {}
        changed = time.monotonic()
        while True:
            latest = {
                name: self.fleet.answer(name, each)
                for each in orders
                for name in self._addressed(each.gateway)
            }
            latest |= {name: answer for name, answer in answers.items() if answer.final}
            if latest != answers:
                answers, changed = latest, time.monotonic()
                yield answers
            waiting = [
                self.fleet.gateways.get(name, Gateway()) for name in answers if not answers[name].final
            ]
            patience_s = (
                self._wait_s if any(each.online for each in waiting) else min(self._wait_s, ABSENT_WAIT_S)
            )
            if (answers and not waiting) or time.monotonic() - changed > patience_s:
                return
            self._hear(QUIET_S)

    def tidy(self, order: Order, answers: dict[str, Answer]) -> None:
        """Take an order off the broker once nobody needs it. A model for all stays, for new gateways."""
        own = [answers[name] for name in self._addressed(order.gateway) if name in answers]
        wanted = order.gateway is None and order.action == "push" and any(answer.good for answer in own)
        if own and all(answer.final for answer in own) and not wanted:
            root = push_root(order.farm, order.gateway)
            self._publish({f"{root}/order": b""})
            self._clear_chunks(root, range(order.chunks))

    def _addressed(self, gateway: str | None) -> list[str]:
        return sorted(self.fleet.gateways) if gateway is None else [gateway]

    def _clear_chunks(self, root: str, numbers: range) -> None:
        self._publish({f"{root}/chunk/{number}": b"" for number in numbers})

    def _publish(self, payloads: dict[str, bytes]) -> None:
        for topic, payload in payloads.items():
            self._client.publish(topic, payload, qos=1, retain=True)
        for _ in payloads:
            self._await_ack()

    def _await_ack(self) -> None:
        try:
            reason = self._acks.get(timeout=self._wait_s)
        except queue.Empty:
            raise BrokerError(f"the broker has not answered for {self._wait_s:g} s; try again") from None
        if reason is not None and reason.is_failure:
            raise BrokerError(
                f"the broker refused the order ({reason}); let this user write to herdgate/+/push/#"
            )

    def _hear(self, timeout_s: float) -> bool:
        with suppress(queue.Empty):
            message = self._heard.get(timeout=timeout_s)
            self.fleet.hear(message.topic, message.payload)
            return True
        return False
