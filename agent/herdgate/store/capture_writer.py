"""Recording captures: compressed, rotated and capped. A failure to record stops nothing else."""

import gzip
import logging
import re
import shutil
import time
import uuid
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from herdgate.config import Config
from herdgate.messages import topic_level
from herdgate.store.capture_format import LENGTH, SUFFIX, VERSION, CaptureRecord, Header, Port, Turn
from herdgate_bridge.serial_ports import Chunk
from herdgate_bridge.wire.source import Source

FLUSH_S = 2
RETRY_S = 60
FILES = 10  # the cap holds at least this many, so that dropping the oldest loses little
MAX_FILE_BYTES = 50e6
RESERVE_BYTES = 200e6  # of the disk, left for the outbox and the history

log = logging.getLogger(__name__)


def mapping_bytes(source: Source) -> bytes | None:
    """The content of the source's mapping, if that is a file."""
    with suppress(OSError):
        return source.mapping.read_bytes() if source.mapping else None
    return None


class CaptureWriter:
    """Records the bytes of every port in capture files, while captures are on."""

    def __init__(self, config: Config) -> None:
        self.counts: Counter[str] = Counter()
        self._run, self._number = uuid.uuid4().hex, 0
        self._file: gzip.GzipFile | None = None
        self._ports: dict[Source, int] = {}
        self._opened_at = self._flushed_at = self._retry_at = 0.0
        self.configure(config)

    def configure(self, config: Config) -> None:
        self.close()
        self._settings, self._gateway = config.capture, config.gateway
        self._folder = config.capture.folder or config.state_dir / "captures"
        self._file_bytes = min(config.capture.max_mb * 1e6 / FILES, MAX_FILE_BYTES)

    def write(self, chunks: list[Chunk], arrival: float, step_s: float = 0) -> None:
        if not self._settings.enabled:
            return
        moment = time.monotonic()
        try:
            if moment < self._retry_at:
                self.counts["unrecorded_bytes"] += sum(len(chunk.data) for chunk in chunks)
            elif chunks or step_s:
                self._turn(chunks, arrival, step_s)
            if self._file and moment - self._flushed_at > FLUSH_S:
                self._file.flush()
                self._flushed_at = moment
        except OSError as error:
            log.error("%s: %s; recording pauses for a minute", self._folder, error.strerror or error)
            self.counts["unrecorded_bytes"] += sum(len(chunk.data) for chunk in chunks)
            self._retry_at = moment + RETRY_S
            self.close()

    def close(self) -> None:
        if self._file:
            with suppress(OSError):
                self._file.close()
        self._file, self._ports = None, {}

    def _turn(self, chunks: list[Chunk], arrival: float, step_s: float) -> None:
        if not self._file:
            self._file = self._open(arrival)
        for source, _, _ in chunks:
            if source not in self._ports:
                self._ports[source] = len(self._ports)
                _put(self._file, Port(msgspec.to_builtins(source, enc_hook=str), mapping_bytes(source)))
        _put(
            self._file,
            Turn(arrival, [(self._ports[each.source], each.data, each.cut) for each in chunks], step_s),
        )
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
