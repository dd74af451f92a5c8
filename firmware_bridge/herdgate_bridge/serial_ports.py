"""Serial links: ports that are read in bulk, opened again after an unplug, and never written to.

Each link has a thread, because a tty holds only 4 kB and the pipeline or the disk may be busy for longer.
"""

import glob
import logging
import os
import select
import socket
import threading
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Self, cast

import serial
from msgspec.structs import replace

from herdgate_bridge.errors import InputError
from herdgate_bridge.wire.source import Source

TTY_BYTES = 4095  # what the kernel holds for a reader before it throttles the device
MAX_WAITING_BYTES = 8 << 20  # past this, reading pauses
RETRY_S = 1.0
SHORTEST_NAP_S = 0.001  # waking from a shorter one costs more than the reads that it saves

log = logging.getLogger(__name__)


class Chunk(NamedTuple):
    """Bytes that came from one port."""

    source: Source
    data: bytes
    cut: bool = False  # the stream broke off after these bytes


def expand(source: Source) -> list[Source]:
    """The source itself or, if its port is a glob, one for each port that matches now."""
    if "://" in source.port or not glob.has_magic(source.port):
        return [source]
    return [replace(source, port=path) for path in sorted(glob.glob(source.port))]  # noqa: PTH207


def check(sources: Sequence[Source]) -> None:
    """Refuse what no amount of waiting would open."""
    ports = [source.port for source in sources]
    for port in ports:
        if ports.count(port) > 1:
            raise InputError(f"`port` {port!r} is in two [[source]] tables; keep one")
        try:
            with suppress(OSError):
                serial.serial_for_url(port, do_not_open=True)
        except ValueError as error:
            raise InputError(f"`port` {port!r}: {error}; use a path, or socket://host:port") from None


class Port:
    """An open port, locked against other readers. Whatever goes wrong with it is an OSError."""

    def __init__(self, source: Source) -> None:
        self._serial = cast(
            Any, serial.serial_for_url(source.port, source.baud, exclusive=True, do_not_open=True)
        )
        # pyserial would throw away what came before it was opened.
        self._serial.reset_input_buffer = self._serial._reset_input_buffer = lambda: None
        try:
            self._serial.open()
        except OSError:
            raise
        except Exception as error:  # termios has an error of its own, and a refused baud is a ValueError
            raise OSError(f"could not set up {source.port}: {error}") from error
        if connection := getattr(self._serial, "_socket", None):
            # A reader that never writes would not otherwise learn that the far end lost power.
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in ("TCP_KEEPIDLE", 30), ("TCP_KEEPINTVL", 10), ("TCP_KEEPCNT", 3):
                if hasattr(socket, option):
                    connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
        self._fd: int | None = None
        with suppress(OSError):  # rfc2217:// has no descriptor
            self._fd = self._serial.fileno()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._serial.close()

    def read(self, timeout_s: float) -> bytes:
        """What is waiting, as soon as there is any. Unlike pyserial's read, an unplug loses none of it."""
        if self._fd is None:
            if self._serial.timeout != timeout_s:
                self._serial.timeout = timeout_s
            return self._serial.read(self._serial.in_waiting or 1)
        if not select.select([self._fd], [], [], timeout_s)[0]:
            return b""
        if data := os.read(self._fd, 1 << 16):
            return data
        raise OSError("the device is gone")


class Link:
    """One port, and the bytes that have come from it."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.open = False
        self.error: str | None = None  # why it is not
        self.received = self._taken = 0  # bytes; each has one thread that writes it
        self._reads: deque[bytes | None] = deque()  # None where the stream broke off
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_open, name=source.port, daemon=True)
        self._thread.start()

    @property
    def waiting(self) -> int:
        return self.received - self._taken

    def take(self, max_bytes: int) -> list[Chunk]:
        parts: list[bytes] = []
        chunks, until = [], min(self.received, self._taken + max_bytes)
        while self._reads and (self._taken < until or self._reads[0] is None):
            if (data := self._reads.popleft()) is None:
                chunks.append(Chunk(self.source, b"".join(parts), cut=True))
                parts = []
            else:
                parts.append(data)
                self._taken += len(data)
        return [*chunks, Chunk(self.source, b"".join(parts))] if parts else chunks

    def _keep_open(self) -> None:
        while not self._closing.is_set():
            before = self.received
            try:
                with Port(self.source) as port:
                    log.info("%s is open", self.source.port)
                    self.open, self.error = True, None
                    self._read(port)
            except OSError as error:
                reason = os.strerror(error.errno) if error.errno else str(error)
                if reason != self.error:
                    log.warning("%s: %s; trying again each second", self.source.port, reason)
                self.open, self.error = False, reason
                if self.received > before:
                    self._reads.append(None)
                self._closing.wait(RETRY_S)

    def _read(self, port: Port) -> None:
        # A nap lets a trickle gather into one read. It adapts to keep the tty about half full at most.
        longest_nap_s, nap_s = min(0.1, 10 * TTY_BYTES / 2 / self.source.baud), 0.001
        while not self._closing.is_set():
            if self.waiting > MAX_WAITING_BYTES:
                time.sleep(0.02)
            elif data := port.read(0.5):
                self._keep(data)
                nap_s = min(max(nap_s * min(2, TTY_BYTES / 2 / len(data)), 1e-4), longest_nap_s)
                if len(data) < TTY_BYTES and nap_s >= SHORTEST_NAP_S:
                    time.sleep(nap_s)
        # What the kernel holds goes when a device is closed.
        until = self.received + (1 << 17)
        while self.received < until and (data := port.read(0)):
            self._keep(data)

    def _keep(self, data: bytes) -> None:
        self._reads.append(data)
        self.received += len(data)

    @staticmethod
    def close(links: Sequence["Link"]) -> list[Chunk]:
        """Stop reading, and give up what was read."""
        for link in links:
            link._closing.set()
        deadline = time.monotonic() + 2
        for link in links:
            link._thread.join(max(deadline - time.monotonic(), 0))
        return [chunk for link in links for chunk in link.take(link.waiting)]


class Links(dict[str, Link]):
    """A link for each port that the sources name, by port."""

    def follow(self, sources: Sequence[Source]) -> list[Chunk]:
        """Open and close links to match the sources and their globs. Returns the last of those closed."""
        wanted = {each.port: each for source in sources for each in expand(source)}
        wanted |= {source.port: source for source in sources if source.port in wanted}  # outranks a glob
        stale = [port for port, link in self.items() if wanted.get(port) != link.source]
        last = Link.close([self.pop(port) for port in stale])
        self.update({port: Link(source) for port, source in wanted.items() if port not in self})
        return last
