"""The `[mqtt]`, `[store]` and `[capture]` tables of the configuration."""

from msgspec import Struct


class MqttSettings(Struct, frozen=True, forbid_unknown_fields=True):
    url: str = "mqtt://127.0.0.1:1883"


class StoreSettings(Struct, frozen=True, forbid_unknown_fields=True):
    history_days: int = 400


class CaptureSettings(Struct, frozen=True, forbid_unknown_fields=True):
    enabled: bool = False
