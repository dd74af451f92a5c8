"""What is known about a byte stream before it is read: one `[[source]]` of the configuration."""

from pathlib import Path
from typing import Annotated
from zoneinfo import available_timezones

from msgspec import Meta, Struct

MAX_COLLARS = 65536  # remembered by a decoder; the one heard longest ago makes room
FORMAT_NAMES = ("frames", "nmea", "csv", "artemis", "witmotion")  # each has its decoder in `FORMATS`


class Source(Struct, frozen=True, forbid_unknown_fields=True):
    """A port, and what the user says of the stream that comes through it."""

    port: str
    """A device; a glob, of which each match is a link; or a pyserial URL such as `socket://host:4001`."""
    format: str = "frames"
    """What the link speaks: `frames`, `nmea`, `csv`, `artemis` or `witmotion`."""
    baud: Annotated[int, Meta(gt=0)] = 115200
    """Native USB devices ignore it."""
    animal: str | None = None
    """Whose readings they are, on a link that carries no id. Without it, the port's name."""
    mapping: Path | None = None
    """A file that gives units, axes and the order of columns."""
    rate_hz: Annotated[float, Meta(ge=0.1, le=1000)] | None = None
    """For a stream without times, the rate to start from. Without it, the rate is measured."""
    timezone: str | None = None
    """Of a device whose clock is set but writes no zone."""

    def __post_init__(self) -> None:
        if self.format not in FORMAT_NAMES:
            raise ValueError(f"`format` {self.format!r} is unknown; use one of {', '.join(FORMAT_NAMES)}")
        if self.timezone and self.timezone not in available_timezones():
            raise ValueError(f"`timezone` {self.timezone!r} is unknown; use a name like Europe/Zurich")

    @property
    def unnamed(self) -> str:
        """Whose readings they are where the stream does not say."""
        is_device = "://" in self.port or self.port.startswith("/dev/")  # whose dots begin no ending
        return self.animal or (Path(self.port).name if is_device else Path(self.port).stem)
