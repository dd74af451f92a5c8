"""What a plugin may do, and the service's calls to all of them."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from herdgate.config import Config, MqttSettings, Uplink
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message
from herdgate.mqtt.connection import Address, Received
from herdgate_bridge.readings import Readings

Inbound = tuple[MqttSettings, Received]  # with the broker that it came from

log = logging.getLogger(__name__)


class Plugin:
    """The service calls these from its one thread, between batches. `now` is arrival time.

    A plugin is made at the start and again at each reload. What it must remember, it keeps in a record of
    `pipeline.herd`, which is saved with the rest.
    """

    subscriptions: Sequence[str] = ()  # topic filters
    live_subscriptions: Sequence[str] = ()  # at QoS 0, so that the broker does not queue them for us
    broker: MqttSettings | None = None  # where to subscribe, if not at the gateway's broker
    uplink: Uplink | None = None  # set it if what comes on the subscriptions is uplinks, which are captured
    unsaved: bool = False  # set it to have a snapshot soon; until then, what was received is not acknowledged

    def connected(self, now: float) -> list[Message]:
        """The broker has been reached, or reached again; also called after a reload."""
        return []

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        """A message has come on one of the subscriptions. Returns what to publish."""
        return []

    def receive_retained(self, topic: str, payload: bytes, now: float) -> list[Message]:
        """The same for a retained message, which comes again with each connection and each reload."""
        return self.receive(topic, payload, now)

    def readings(self, now: float) -> list[Readings]:
        """Called each turn. Returns readings to put through the pipeline with those from the ports."""
        return []

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        """Called each turn, even with no messages. Returns what to publish in their place."""
        return messages

    def health(self) -> dict[str, Any]:
        """Fields to add to the gateway's `health`."""
        return {}

    def close(self) -> None:
        """The service is stopping cleanly, or a reload has replaced this plugin."""


MakePlugins = Callable[[Config, Pipeline], list[Plugin]]


class Plugins:
    """The plugins of one configuration, called in order."""

    def __init__(self, plugins: list[Plugin], own_broker: MqttSettings, counts: Counter[str]) -> None:
        self._plugins, self._own_broker, self._counts = plugins, own_broker, counts

    def addresses(self, client_id: str, own_topics: Sequence[str]) -> list[Address]:
        """The connections that they need. The first, to the gateway's broker, also hears `own_topics`."""
        addresses: list[Address] = []
        for broker in dict.fromkeys([self._own_broker, *map(self._broker_of, self._plugins)]):
            there = [plugin for plugin in self._plugins if self._broker_of(plugin) == broker]
            lasting = dict.fromkeys(topic for plugin in there for topic in plugin.subscriptions)
            live = dict.fromkeys(topic for plugin in there for topic in plugin.live_subscriptions)
            if broker == self._own_broker:
                name = client_id
                live |= dict.fromkeys(own_topics)
            else:
                name = f"{client_id}.{len(addresses)}"
            addresses.append(Address(broker, broker.client_id or name, tuple(lasting), tuple(live)))
        return addresses

    def connected(self, now: float) -> list[Message]:
        return [message for plugin in self._plugins for message in plugin.connected(now)]

    def receive(self, inbox: list[Inbound], now: float) -> list[Message]:
        messages = []
        for plugin, (topic, payload, retained) in self._addressed(inbox, self._plugins):
            receive = plugin.receive_retained if retained else plugin.receive
            try:
                messages += receive(topic, payload, now)
            except Exception:  # or one retained message could stop the gateway for good
                log.exception("Could not use a message on %r", topic[:200])
                self._counts["unusable_messages"] += 1
        return messages

    def uplinks(self, inbox: list[Inbound]) -> Iterator[tuple[Uplink, bytes]]:
        """The uplinks among the messages, each with the settings that it is read by."""
        for plugin, message in self._addressed(inbox, [each for each in self._plugins if each.uplink]):
            if plugin.uplink:
                yield plugin.uplink, message.payload

    def readings(self, now: float) -> list[Readings]:
        return [readings for plugin in self._plugins for readings in plugin.readings(now)]

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        for plugin in self._plugins:
            messages = plugin.observe(messages, now)
        return messages

    def health(self) -> dict[str, Any]:
        """Lists under the same name are joined."""
        fields: dict[str, Any] = {}
        for plugin in self._plugins:
            for name, value in plugin.health().items():
                fields[name] = fields.get(name, []) + value if isinstance(value, list) else value
        return fields

    @property
    def unsaved(self) -> bool:
        return any(plugin.unsaved for plugin in self._plugins)

    def saved(self) -> None:
        """A snapshot has been taken."""
        for plugin in self._plugins:
            plugin.unsaved = False

    def close(self) -> None:
        for plugin in self._plugins:
            plugin.close()

    def _addressed(self, inbox: list[Inbound], plugins: list[Plugin]) -> Iterator[tuple[Plugin, Received]]:
        if not inbox:
            return
        wanted = [(plugin, self._broker_of(plugin), _pattern_of(plugin)) for plugin in plugins]
        for broker, message in inbox:
            for plugin, its_broker, pattern in wanted:
                if pattern and pattern.fullmatch(message.topic) and its_broker == broker:
                    yield plugin, message

    def _broker_of(self, plugin: Plugin) -> MqttSettings:
        return plugin.broker or self._own_broker


def _pattern_of(plugin: Plugin) -> re.Pattern[str] | None:
    """It matches the topics that the plugin has subscribed to, in a tenth of the time of paho's matcher."""
    filters = [*plugin.subscriptions, *plugin.live_subscriptions]
    return re.compile("|".join(map(filter_pattern, filters)), re.DOTALL) if filters else None


def filter_pattern(topic_filter: str) -> str:
    """An MQTT topic filter as a regular expression. `a/#` takes in `a`, and no wildcard a leading `$`."""
    levels = [{"+": "[^/]*", "#": ".*"}.get(level, re.escape(level)) for level in topic_filter.split("/")]
    pattern = "/".join(levels[:-1]) + "(/.*)?" if topic_filter.endswith("/#") else "/".join(levels)
    return rf"(?!\$){pattern}" if topic_filter.startswith(("+", "#")) else pattern
