"""The `[[uplink]]` and `[hub]` tables of the configuration."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from herdgate.service.settings import MqttSettings

TopicFilter = Annotated[str, Meta(pattern=r"^((\+|[^/+#]*)/)*(\+|#|[^/+#]+)$")]


class Uplink(Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal["chirpstack", "things-stack"]
    topic: TopicFilter | None = None  # without it, the uplinks of every application
    mqtt: MqttSettings | None = None  # without it, the gateway's own broker
    collar: Literal["eui", "name"] = "eui"
    f_port: Annotated[int, Meta(ge=1, le=255)] | None = None
    mapping: Path | None = None  # for the fields that the server has decoded


class HubSettings(Struct, frozen=True, forbid_unknown_fields=True):
    wait_s: Annotated[float, Meta(ge=0)] = 90  # for a better copy of an interval's totals
    offline_wait_h: Annotated[float, Meta(ge=0)] = 6  # for the backlog of a feeder that is offline
