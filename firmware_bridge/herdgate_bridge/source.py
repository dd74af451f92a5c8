"""What is known about a byte stream before it is read: one `[[source]]` of the configuration."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    port: str
    format: str = "frames"
    baud: Annotated[int, Meta(gt=0)] = 115200
    animal: str | None = None  # for links that carry no id
    mapping: Path | None = None
    rate_hz: Annotated[float, Meta(gt=0)] | None = None  # for streams that carry no time
