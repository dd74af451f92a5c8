"""One `[[uplink]]` of the configuration."""

from msgspec import Struct


class Uplink(Struct, frozen=True, forbid_unknown_fields=True):
    format: str
