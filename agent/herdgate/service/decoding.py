"""Chunks to readings, by a decoder for each port. The service and the reader of its captures share this."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace

from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Readings
from herdgate_bridge.serial_ports import Chunk
from herdgate_bridge.wire.formats import FORMATS, Decoder
from herdgate_bridge.wire.source import Source

log = logging.getLogger(__name__)


class Decoding:
    """Keeps each port's decoder, and what it has counted."""

    def __init__(self, fix_period_s: float) -> None:
        self.errors: dict[str, str] = {}  # by port: what its decoder last complained of
        self._fix_period_s = fix_period_s
        self._decoders: dict[str, tuple[Source, Decoder]] = {}
        self._earlier: defaultdict[str, Counter[str]] = defaultdict(Counter)  # of decoders that are gone

    def feed(self, chunks: Iterable[Chunk], arrival: float) -> list[Readings]:
        batch = []
        for source, data, cut in chunks:
            try:
                decoder = self._decoder(source)
                if data and (decoded := decoder.feed(data, arrival)):
                    batch += [replace(readings, port=source.port) for readings in decoded]
                    self.errors.pop(source.port, None)
                if cut:
                    batch += [replace(readings, port=source.port) for readings in decoder.finish()]
            except Exception as error:  # one port's trouble must not stop the others
                expected = isinstance(error, InputError)
                log.error("%s: %s", source.port, error, exc_info=not expected)
                self.errors[source.port] = str(error)
                self._earlier[source.port]["undecoded_bytes"] += len(data)
                if not expected:
                    self.forget(source.port)
        return batch

    def counts(self, port: str) -> Counter[str]:
        return self._earlier[port] + (self._decoders[port][1].counts if port in self._decoders else Counter())

    def total_counts(self) -> Counter[str]:
        return sum(map(self.counts, {*self._decoders, *self._earlier}), Counter())

    def tails(self) -> dict[str, bytes]:
        """By port: what a new decoder must be fed to carry on, such as the start of a frame."""
        return {port: decoder.tail for port, (_, decoder) in self._decoders.items()}

    def clock_stepped(self, by_s: float) -> None:
        for _, decoder in self._decoders.values():
            decoder.clock_stepped(by_s)

    def forget(self, port: str) -> None:
        """Give the port a new decoder, which reads its mapping again."""
        self._earlier[port] = self.counts(port)
        self._decoders.pop(port, None)

    def _decoder(self, source: Source) -> Decoder:
        if source.port not in self._decoders or self._decoders[source.port][0] != source:
            self.forget(source.port)
            self._decoders[source.port] = source, FORMATS[source.format](source, self._fix_period_s)
        return self._decoders[source.port][1]
