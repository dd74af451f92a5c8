"""From the ports to readings: links, the capture and decoders."""

import logging
import time
from typing import Any

from herdgate.config import Config
from herdgate.core.features.tracks import FIX_PERIOD_S
from herdgate.service.decoding import Decoding
from herdgate.store.capture_writer import CaptureWriter, mapping_bytes
from herdgate_bridge.readings import Readings
from herdgate_bridge.serial_ports import Chunk, Link, Links, expand
from herdgate_bridge.wire.source import Source

GLOB_S = 1
TURN_BYTES = 2 << 20  # from one link
BABBLE_BYTES = 64 << 10  # from one that gave this much and no reading, since noise is slow to decode
UNREADABLE_BYTES = 8192  # with no reading in these first bytes, a port is worth a warning

log = logging.getLogger(__name__)


class Intake:
    """Gives each turn the readings that have come on all ports."""

    def __init__(self, config: Config, tails: dict[str, bytes]) -> None:
        """`tails` are the torn frames that the last run ended on, by port."""
        self.links, self.decoding, self.recorder = Links(), Decoding(FIX_PERIOD_S), CaptureWriter(config)
        self.readings = 0
        self._stopped = False
        self._tails = dict(tails)
        self._chunks: list[Chunk] = []
        self._judged: set[str] = set()  # ports that have given a reading, or been warned of
        self._babbling: set[str] = set()
        self._mappings: dict[Source, bytes | None] = {}
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.recorder.configure(config)
        for port, link in self.links.items():
            mapping = mapping_bytes(link.source)
            if self._mappings.get(link.source, mapping) != mapping:
                self.decoding.forget(port)
        self._sources = config.source
        self._follow()
        for pattern in self._unmatched():
            log.warning("%s: no port matches; looking again each second", pattern)
        self._mappings = {link.source: mapping_bytes(link.source) for link in self.links.values()}

    def stop(self) -> None:
        """Close the ports. The next `take` has all that they gave."""
        self._chunks += Link.close(list(self.links.values()))
        self._stopped = True

    @property
    def behind(self) -> bool:
        """Whether the next turn should not wait."""
        return any(
            link.waiting > TURN_BYTES / 2 for port, link in self.links.items() if port not in self._babbling
        )

    def take(self, now: float, step_s: float) -> list[Readings]:
        if time.monotonic() - self._followed_at > GLOB_S and not self._stopped:
            self._follow()
        chunks, self._chunks = self._chunks, []
        for port, link in self.links.items():
            chunks += link.take(BABBLE_BYTES if port in self._babbling else TURN_BYTES)
        if self._tails:
            chunks = [
                each._replace(data=self._tails.pop(each.source.port, b"") + each.data) for each in chunks
            ]
        self.recorder.write(chunks, now, step_s)
        if step_s:
            self.decoding.clock_stepped(step_s)
        batch = self.decoding.feed(chunks, now)
        if self._stopped:
            self._tails |= self.decoding.tails()
            batch += self.decoding.feed(
                [Chunk(link.source, b"", cut=True) for link in self.links.values()], now
            )
        loud = {chunk.source.port for chunk in chunks if len(chunk.data) >= BABBLE_BYTES}
        readable = {readings.port for readings in batch}
        self._babbling = loud - readable
        self._warn_of_unreadable(readable)
        self.readings += sum(map(len, batch))
        return batch

    def tails(self) -> dict[str, bytes]:
        """What each port's next decoder must be fed first. After a crash, a torn line's end will not come."""
        whole_lines = {port: tail[: tail.rfind(b"\n") + 1] for port, tail in self.decoding.tails().items()}
        return whole_lines | self._tails

    def ports(self) -> list[dict[str, Any]]:
        ports: list[dict[str, Any]] = [
            {"port": port, "open": link.open, "error": link.error or self.decoding.errors.get(port)}
            | {"counts": {"bytes": link.received} | self.decoding.counts(port)}
            for port, link in self.links.items()
        ]
        unmatched = {"open": False, "error": "no port matches", "counts": {"bytes": 0}}
        return ports + [{"port": pattern} | unmatched for pattern in self._unmatched()]

    def _unmatched(self) -> list[str]:
        return [source.port for source in self._sources if not expand(source)]

    def _warn_of_unreadable(self, readable: set[str]) -> None:
        self._judged |= readable
        for port, link in self.links.items():
            if port not in self._judged and link.received - link.waiting > UNREADABLE_BYTES:
                self._judged.add(port)
                log.warning("%s: bytes come, but no readings yet; check `format` and `baud`", port)

    def _follow(self) -> None:
        self._chunks += self.links.follow(self._sources)
        self._followed_at = time.monotonic()
