"""The `[alerts]` table of the configuration."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

Factor = Annotated[float, Meta(ge=0, le=4)]


class Sensitivity(Struct, frozen=True, forbid_unknown_fields=True):
    """By kind of alert. At 2 a rule needs half the evidence that it needs at 1, and at 0 it is off."""

    heat: Factor = 1
    health: Factor = 1
    calving: Factor = 1
    geofence: Factor = 1
    device: Factor = 1
    herd: Factor = 1

    def __getitem__(self, kind: str) -> float:
        return getattr(self, kind)


class AlertSettings(Struct, frozen=True, forbid_unknown_fields=True):
    sensitivity: Sensitivity = Sensitivity()
    fences: Path | None = None  # GeoJSON
    synchronized: tuple[str, ...] = ()  # groups whose cows come into heat together
    silent_min: Annotated[float, Meta(gt=0)] = 30
    low_battery_mv: Annotated[float, Meta(ge=0)] = 3400
