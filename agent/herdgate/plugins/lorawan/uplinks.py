"""The plugin that listens to a LoRaWAN network server."""

import logging
from typing import Any

from herdgate.config import Uplink
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message
from herdgate.plugins.lorawan.reader import UplinkReader
from herdgate.service.plugins import Plugin
from herdgate_bridge.readings import Readings

log = logging.getLogger(__name__)


class LoRaWan(Plugin):
    """Subscribes to one network server."""

    def __init__(self, uplink: Uplink, pipeline: Pipeline) -> None:
        self._reader = UplinkReader(uplink, pipeline.herd.counts)
        self.subscriptions, self.broker, self.uplink = [self._reader.topic], uplink.mqtt, uplink
        self._has_judged_mapping = False

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        if fault := self._reader.take(payload, now):
            log.warning("%s: %s", topic[:200], fault)
        else:
            self.unsaved = True
        return []

    def readings(self, now: float) -> list[Readings]:
        batch = self._reader.readings()
        if batch and not self._has_judged_mapping:
            self._has_judged_mapping = True
            if absent := self._reader.report().absent_fields:
                log.warning("The mapping names fields that no uplink has had so far: %s", ", ".join(absent))
        return batch

    def health(self) -> dict[str, Any]:
        return {"uplinks": [self._reader.report()]}
