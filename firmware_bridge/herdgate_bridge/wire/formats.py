"""The wire formats, and what a decoder of one promises."""

from collections import Counter
from collections.abc import Callable
from typing import Protocol

from herdgate_bridge.readings import Readings
from herdgate_bridge.wire.frames import FrameDecoder
from herdgate_bridge.wire.nmea import NmeaDecoder
from herdgate_bridge.wire.source import Source
from herdgate_bridge.wire.witmotion import WitMotionDecoder


class Decoder(Protocol):
    """Bytes in, readings out. It does no I/O, holds a bounded tail, and counts what it skips."""

    counts: Counter[str]

    @property
    def tail(self) -> bytes:
        """What a new decoder must be fed first, to carry on where this one stands."""

    def feed(self, data: bytes, arrival: float) -> list[Readings]:
        """Decode what `data` completes. `arrival` is Unix seconds, or NaN in a capture that has none."""

    def finish(self) -> list[Readings]:
        """The stream has ended or was cut: give up what was waiting for more bytes."""

    def clock_stepped(self, by_s: float) -> None:
        """The gateway's clock has jumped. Times that are tied to it move with it."""


def _line_decoder(source: Source, fix_period_s: float) -> Decoder:
    from herdgate_bridge.wire.text.decoder import LineDecoder  # much code, which most gateways never need

    return LineDecoder(source, fix_period_s)


# Each takes the source and `fix_period_s`. A decoder may leave out a fix that comes in the same period as
# the one before and less than half a period after it. With a period of 0, every fix is wanted.
FORMATS: dict[str, Callable[[Source, float], Decoder]] = {
    "frames": FrameDecoder,
    "nmea": NmeaDecoder,
    "csv": _line_decoder,
    "artemis": _line_decoder,
    "witmotion": WitMotionDecoder,
}
