"""The air's temperature and humidity, from a weather station or a barn's sensor on the broker."""

import logging
import math
from typing import Any

import msgspec

from herdgate.config import AirSettings, Config
from herdgate.core.durations import HOUR_S
from herdgate.core.pipeline import Pipeline
from herdgate.messages import Message
from herdgate.service.plugins import Plugin
from herdgate_bridge.errors import InputError

MAX_BYTES = 16_384
PLAUSIBLE_C = (-60, 55)
HUMIDITY_KEPT_S = 3 * HOUR_S

log = logging.getLogger(__name__)


class AirSensor(Plugin):
    """Hands each reading to the pipeline. It counts as of now, so nothing queued or retained is taken."""

    def __init__(self, config: Config, settings: AirSettings, pipeline: Pipeline) -> None:
        if config.role == "feeder":
            raise InputError("a feeder leaves alerts to its hub; set [air] on the hub alone")
        self.live_subscriptions = list(filter(None, [settings.topic, settings.humidity_topic]))
        self._settings, self._pipeline = settings, pipeline
        self._humidity_percent: float | None = None
        self._humidity_at = -math.inf
        self._has_warned = False

    def receive_retained(self, topic: str, payload: bytes, now: float) -> list[Message]:
        return []

    def receive(self, topic: str, payload: bytes, now: float) -> list[Message]:
        try:
            temperature_c = self._read(topic, payload, now)
        except ValueError as error:
            self._pipeline.herd.counts["bad_air_readings"] += 1
            if not self._has_warned:
                log.warning("A reading of the air on %r is ignored, and more may be: %s", topic, error)
            self._has_warned = True
            return []
        if temperature_c is None:
            return []
        is_fresh = now - self._humidity_at <= HUMIDITY_KEPT_S
        return self._pipeline.air(temperature_c, self._humidity_percent if is_fresh else None, now)

    def _read(self, topic: str, payload: bytes, now: float) -> float | None:
        """Notes the humidity, and returns the temperature if this is its topic."""
        if len(payload) > MAX_BYTES:
            raise ValueError(f"it is over {MAX_BYTES} bytes long")
        settings, said = self._settings, msgspec.json.decode(payload)
        may_have_humidity = topic == settings.humidity_topic or isinstance(said, dict)
        if may_have_humidity and (humidity := _number(said, settings.humidity_field)) is not None:
            if not 0 <= humidity <= 100:
                raise ValueError(f"a humidity of {humidity:g} is not a percentage")
            self._humidity_percent, self._humidity_at = humidity, now
        if topic != settings.topic:
            return None
        if (temperature := _number(said, settings.temperature_field)) is None:
            raise ValueError(f"it has no {settings.temperature_field!r}; set `temperature_field`")
        temperature_c = (temperature - 32) / 1.8 if settings.unit == "F" else temperature
        if not PLAUSIBLE_C[0] <= temperature_c <= PLAUSIBLE_C[1]:
            raise ValueError(f"air is not at {temperature:g} °{settings.unit}; check `unit`")
        return temperature_c


def _number(said: Any, field: str) -> float | None:
    """A bare number, or the one in this field. Dots lead into nested objects."""
    if isinstance(said, dict):
        for key in field.split("."):
            said = said.get(key) if isinstance(said, dict) else None
    return msgspec.convert(said, float | None, strict=False)
