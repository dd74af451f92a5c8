"""The `[alerts]` table of the configuration."""

from typing import Annotated

from msgspec import Meta, Struct


class AlertSettings(Struct, frozen=True, forbid_unknown_fields=True):
    silent_min: Annotated[float, Meta(gt=0)] = 30
