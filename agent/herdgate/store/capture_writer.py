"""Recording captures: compressed, rotated and capped. A failure to record stops nothing else."""

import gzip
import logging
import re
import shutil
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec

from herdgate.config import Config, Uplink
from herdgate.messages import topic_level
from herdgate.store.capture_format import (
    LENGTH,
    SUFFIX,
    VERSION,
    CaptureRecord,
    Header,
    Port,
    Server,
    Turn,
    Uplinks,
)
from herdgate_bridge.serial_ports import Chunk
from herdgate_bridge.wire.source import Source

FLUSH_S = 2
RETRY_S = 60
FILES = 10  # the cap holds at least this many, so that dropping the oldest loses little
MAX_FILE_BYTES = 50e6
UPLINKS_A_RECORD = 50  # a message may have a megabyte, and a record only so many
RESERVE_BYTES = 200e6  # of the disk, left for the outbox and the history

log = logging.getLogger(__name__)


def mapping_bytes(source: Source | Uplink) -> bytes | None:
    """The content of the source's mapping, if that is a file."""
    with suppress(OSError):
        return source.mapping.read_bytes() if source.mapping else None
    return None


class CaptureWriter:
    """Records the bytes of every port, and every uplink, in capture files, while captures are on."""

    def __init__(self, config: Config) -> None:
        self.counts: Counter[str] = Counter()
        self._run, self._number = uuid.uuid4().hex, 0
        self._file: gzip.GzipFile | None = None
        self._ports: dict[Source, int] = {}
        self._servers: dict[Uplink, int] = {}
        self._opened_at = self._flushed_at = self._retry_at = 0.0
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.close()
        self._settings, self._gateway = config.capture, config.gateway
        self._folder = config.capture.folder or config.state_dir / "captures"
        self._file_bytes = min(config.capture.max_mb * 1e6 / FILES, MAX_FILE_BYTES)

    def write(self, chunks: list[Chunk], arrival: float, step_s: float = 0) -> None:
        if self._settings.enabled:
            put = partial(self._put_turn, chunks, arrival, step_s) if chunks or step_s else None
            self._record(put, arrival, sum(len(chunk.data) for chunk in chunks))

    def write_uplinks(self, uplinks: Iterable[tuple[Uplink, bytes]], arrival: float) -> None:
        if self._settings.enabled and (messages := list(uplinks)):
            size = sum(len(message) for _, message in messages)
            self._record(partial(self._put_uplinks, messages, arrival), arrival, size)

    def _record(self, put: Callable[[gzip.GzipFile], None] | None, arrival: float, size: int) -> None:
        moment = time.monotonic()
        try:
            if moment < self._retry_at:
                self.counts["unrecorded_bytes"] += size
            elif put:
                self._file = self._file or self._open(arrival)
                put(self._file)
                self._rotate()
            if self._file and moment - self._flushed_at > FLUSH_S:
                self._file.flush()
                self._flushed_at = moment
        except OSError as error:
            log.error("%s: %s; recording pauses for a minute", self._folder, error.strerror or error)
            self.counts["unrecorded_bytes"] += size
            self._retry_at = moment + RETRY_S
            self.close()

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
        self._file, self._ports, self._servers = None, {}, {}

    def _put_turn(self, chunks: list[Chunk], arrival: float, step_s: float, file: gzip.GzipFile) -> None:
        for source, _, _ in chunks:
            if source not in self._ports:
                self._ports[source] = len(self._ports)
                _put(file, Port(msgspec.to_builtins(source, enc_hook=str), mapping_bytes(source)))
        _put(
            file, Turn(arrival, [(self._ports[each.source], each.data, each.cut) for each in chunks], step_s)
        )

    def _put_uplinks(self, uplinks: list[tuple[Uplink, bytes]], arrival: float, file: gzip.GzipFile) -> None:
        for uplink, _ in uplinks:
            if uplink not in self._servers:
                self._servers[uplink] = len(self._servers)
                settings = msgspec.to_builtins(msgspec.structs.replace(uplink, mqtt=None), enc_hook=str)
                _put(file, Server(settings, mapping_bytes(uplink)))
        messages = [(self._servers[uplink], message) for uplink, message in uplinks]
        for first in range(0, len(messages), UPLINKS_A_RECORD):
            _put(file, Uplinks(arrival, messages[first : first + UPLINKS_A_RECORD]))

    def _rotate(self) -> None:
        old = time.monotonic() - self._opened_at > 60 * self._settings.rotate_min
        if old or self._path.stat().st_size > self._file_bytes:
            self.close()
            self._make_room()

    def _open(self, arrival: float) -> gzip.GzipFile:
        self._folder.mkdir(parents=True, exist_ok=True)
        if not self._make_room():
            raise OSError("the disk is nearly full")
        # Files are numbered, so that the oldest is known whatever the clock has done.
        serial = max(map(_serial, self._files()), default=0) + 1
        began = datetime.fromtimestamp(arrival, UTC).strftime("%Y%m%dT%H%M%SZ")
        self._path = self._folder / f"{topic_level(self._gateway)}-{serial:06}-{began}{SUFFIX}"
        file = gzip.GzipFile(self._path, "xb", compresslevel=1)
        self._number, self._opened_at = self._number + 1, time.monotonic()
        _put(file, Header(VERSION, self._gateway, self._run, self._number))
        return file

    def _files(self) -> list[Path]:
        """This gateway's captures, oldest first. One that has been renamed is someone's to keep."""
        own = re.compile(rf"{re.escape(topic_level(self._gateway))}-\d+-\d{{8}}T\d{{6}}Z\{SUFFIX}")
        return sorted((path for path in self._folder.iterdir() if own.fullmatch(path.name)), key=_serial)

    def _make_room(self) -> bool:
        """Delete the oldest until another file fits under the cap. Returns whether the disk can take it."""
        sizes = {path: path.stat().st_size for path in self._files()}
        excess = sum(sizes.values()) + self._file_bytes - self._settings.max_mb * 1e6
        for path, size in list(sizes.items())[:-1]:
            if excess > 0:
                path.unlink()
                excess -= size
        return shutil.disk_usage(self._folder).free > RESERVE_BYTES + self._file_bytes


def _serial(path: Path) -> int:
    return int(path.name.split("-")[-2])


def _put(file: gzip.GzipFile, record: CaptureRecord) -> None:
    data = msgspec.msgpack.encode(record)
    file.write(LENGTH.pack(len(data)) + data)
