"""Tell Home Assistant of the gateway and each animal, and take back the retired, or all when it is off."""

import hashlib
import math
import re
from importlib.metadata import version
from typing import Any

import msgspec

from herdgate.config import Config
from herdgate.core.durations import DAY_S
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message, topic_level
from herdgate.plugins.home_assistant.device_config import Device, DeviceConfig, Origin
from herdgate.plugins.home_assistant.entities import GATEWAY_ENTITIES, LIST_ENTITIES, Entity, animal_entities
from herdgate.service.plugins import Plugin
from herdgate_bridge.readings import BEHAVIORS

PREFIX = "homeassistant"
# An animal who is silent for this long is not announced again, so that deleting her device sticks.
GONE_S = 30 * DAY_S
MIN_GAP_S = 10  # between two rounds of announcing everything


class Announced(msgspec.Struct):
    """The animals that Home Assistant has been told of; None while it does not know even the gateway."""

    animals: set[str] | None = None


class Discovery(Plugin):
    """Publishes each device's entities when it is new, and again whenever Home Assistant may lack them."""

    def __init__(self, config: Config, pipeline: Pipeline) -> None:
        self._config, self._pipeline = config, pipeline
        self.subscriptions = [f"{PREFIX}/status"] if config.home_assistant else []
        self._bridge_topic, self._bridged = f"{pipeline.topics.gateway_root}/bridge", False
        self.live_subscriptions = [self._bridge_topic] if config.home_assistant else []
        self._announced = pipeline.herd.record("home_assistant", Announced)
        self._origin = Origin("herdgate", version("herdgate"))
        self._classes = {"behavior": set(BEHAVIORS), "posture": {"standing", "lying"}}
        self._model = ""
        self._due, self._announced_at = True, -math.inf

    def connected(self, now: float) -> list[Message]:
        self._due = True
        return []

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        if topic == self._bridge_topic:
            self._due |= self._bridged != bool(payload)
            self._bridged = bool(payload)
        else:
            self._due |= payload == b"online"
        return []

    def observe(self, messages: list[Message], now: float) -> list[Message]:
        if not self._config.home_assistant:
            return self._removals() + messages
        herd, root = self._pipeline.herd, f"{self._pipeline.topics.root}/animal/"
        known = self._announced.animals = self._announced.animals or set()
        # A stranger's number may be noise, and a feeder's animals belong to the hub.
        names = {
            each.animal
            for each in messages
            if each.animal and each.animal not in known and each.topic.startswith(root)
        }
        names = {
            name for name in names if name in herd.slots and self._pipeline.established[herd.slots[name]]
        }
        retired = self._pipeline.retired(now)
        names -= retired
        known |= names
        known -= retired
        # Her device goes whenever her topics do, which is again if the broker may have forgotten.
        gone = {each.animal for each in messages if each.animal and each.payload is None}
        devices = [_config(self._id("animal", name), None) for name in sorted(gone)]
        if self._new_classes() or (self._due and abs(now - self._announced_at) >= MIN_GAP_S):
            self._due, self._announced_at = False, now
            names |= {
                name
                for name in known & herd.slots.keys()
                if now - self._pipeline.last_heard[herd.slots[name]] < GONE_S
            }
            devices.append(self._gateway_device())
        return devices + [self._animal_device(name) for name in sorted(names)] + messages

    def _new_classes(self) -> bool:
        """Whether the model has a class that Home Assistant would refuse as not among a sensor's options."""
        bundle, before = self._pipeline.bundle, sum(map(len, self._classes.values()))
        if bundle.id != self._model:
            self._model = bundle.id
            for head in bundle.manifest.heads:
                self._classes[head.target].update(head.classes)
        return sum(map(len, self._classes.values())) > before

    def _removals(self) -> list[Message]:
        if self._announced.animals is None:
            return []
        ids = [self._id("animal", name) for name in sorted(self._announced.animals)]
        self._announced.animals = None
        return [_config(each, None) for each in [*ids, self._id("gateway", self._config.gateway)]]

    def _gateway_device(self) -> Message:
        name = self._config.gateway
        device = Device(
            [self._id("gateway", name)], f"{name} gateway", "Gateway", sw_version=self._origin.sw_version
        )
        lists = {} if self._config.role == "feeder" else LIST_ENTITIES
        return self._device("gateway", name, device, GATEWAY_ENTITIES | lists)

    def _animal_device(self, name: str) -> Message:
        device = Device(
            [self._id("animal", name)], name, "Animal", via_device=self._id("gateway", self._config.gateway)
        )
        entities = animal_entities(self._classes["behavior"], self._classes["posture"])
        return self._device("animal", name, device, entities)

    def _device(self, kind: str, name: str, device: Device, entities: dict[str, Entity]) -> Message:
        identifier, topics = self._id(kind, name), self._pipeline.topics
        root = f"{topics.root}/{kind}/{topic_level(name)}"
        online = {"topic": f"{topics.gateway_root}/status", "value_template": "{{ value_json.status }}"}
        bridge_up = {"topic": self._bridge_topic, "payload_available": "1", "payload_not_available": "0"}
        components: dict[str, Any] = {}
        for key, entity in entities.items():
            own = {field: root + value[1:] for field, value in entity.items() if field.endswith("_topic")}
            # The status must stay available to say "off".
            needed = [] if key == "status" else [online]
            if self._bridged:
                needed.append(bridge_up)
            availability = {"availability": needed, "availability_mode": "all"} if needed else {}
            components[key] = entity | own | availability | {"unique_id": f"{identifier}_{key}"}
        return _config(identifier, msgspec.to_builtins(DeviceConfig(device, self._origin, components)))

    def _id(self, kind: str, name: str) -> str:
        """Only letters, digits and `_` may be in it, so a digest keeps `Rösli` apart from `Räsli`."""
        path = f"{topic_level(self._config.farm)}/{kind}/{topic_level(name)}"
        words = re.sub(r"[^A-Za-z0-9]+", "_", f"{self._config.farm} {name}")
        return f"herdgate_{words}_{hashlib.sha256(path.encode()).hexdigest()[:10]}"


def _config(identifier: str, payload: dict[str, Any] | None) -> Message:
    return Message(f"{PREFIX}/device/{identifier}/config", payload, retain=True, leaf="config")
