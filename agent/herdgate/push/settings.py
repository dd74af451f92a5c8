"""The `[models]` table of the configuration."""

from pathlib import Path

from msgspec import Struct


class ModelSettings(Struct, frozen=True, forbid_unknown_fields=True):
    bundle: Path | None = None  # used until one is pushed; without it, the default
    trusted_keys: tuple[Path, ...] = ()  # with none, every push is refused
