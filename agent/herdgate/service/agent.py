"""The pipeline with its extensions: all that a configuration makes, and that a reload makes anew."""

import logging

from paho.mqtt.client import topic_matches_sub

from herdgate.assembly import assemble
from herdgate.config import Config
from herdgate.messages import Message
from herdgate.service.client import credentials
from herdgate.service.extensions import extensions
from herdgate.service.line import Address
from herdgate.service.settings import MqttSettings
from herdgate_bridge import links
from herdgate_bridge.formats import FORMATS
from herdgate_bridge.readings import Readings

Inbound = tuple[MqttSettings, str, bytes]  # the broker, the topic and the payload

log = logging.getLogger(__name__)


class Agent:
    def __init__(self, config: Config) -> None:
        """Raises InputError for anything wrong with the configuration or the files that it names."""
        links.check(config.source)
        for source in config.source:
            FORMATS[source.format](source, 0)  # it reads the mapping
        self.config = config
        self.pipeline = assemble(config)
        self.doctor_topic = f"{self.pipeline.topics.gateway_root}/doctor"  # asks for a fresh `health`
        self.extensions = extensions(config, self.pipeline)
        for address in self.addresses():
            credentials(address.settings)

    def addresses(self) -> list[Address]:
        """The lines that it needs. The first is to the gateway's own broker."""
        addresses: list[Address] = []
        own = self.config.mqtt
        for broker in dict.fromkeys([own, *(extension.broker or own for extension in self.extensions)]):
            client_id = self.pipeline.topics.gateway_root.replace("/", ".") + f".{len(addresses)}" * (
                broker != own
            )
            there = [extension for extension in self.extensions if (extension.broker or own) == broker]
            lasting = dict.fromkeys(topic for extension in there for topic in extension.subscriptions)
            live = dict.fromkeys(topic for extension in there for topic in extension.live_subscriptions)
            if broker == own:
                live[self.doctor_topic] = None
            addresses.append(Address(broker, broker.client_id or client_id, tuple(lasting), tuple(live)))
        return addresses

    def connected(self, now: float) -> list[Message]:
        return [message for extension in self.extensions for message in extension.connected(now)]

    def receive(self, inbox: list[Inbound], now: float) -> list[Message]:
        messages = []
        for broker, topic, payload in inbox:
            for extension in self.extensions:
                filters = (*extension.subscriptions, *extension.live_subscriptions)
                if (extension.broker or self.config.mqtt) == broker and any(
                    topic_matches_sub(each, topic) for each in filters
                ):
                    try:
                        messages += extension.receive(topic, payload, now)
                    except Exception:  # or one retained message could stop the gateway for good
                        log.exception("Could not use a message on %r", topic[:200])
                        self.pipeline.herd.counts["unusable_messages"] += 1
        return messages

    def feed(self, batch: list[Readings], answers: list[Message], now: float) -> list[Message]:
        """One turn's readings, and what extensions have already said in it. Returns what to publish."""
        batch = batch + [readings for extension in self.extensions for readings in extension.readings(now)]
        messages = answers + self.pipeline.feed(batch, now)
        for extension in self.extensions:
            messages = extension.observe(messages, now)
        return messages

    @property
    def unsaved(self) -> bool:
        return any(extension.unsaved for extension in self.extensions)

    def snapshot(self, *, everything: bool) -> dict[str, bytes]:
        snapshot = self.pipeline.snapshot(everything=everything)
        for extension in self.extensions:
            snapshot |= extension.snapshot()
            extension.unsaved = False
        return snapshot

    def restore(self, snapshot: dict[str, bytes]) -> None:
        self.pipeline.restore(snapshot)
        for extension in self.extensions:
            extension.restore(snapshot)

    def close(self) -> None:
        for extension in self.extensions:
            extension.close()
