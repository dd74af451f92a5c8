"""The live view's files, which the service writes and the herd page reads.

They change every few seconds, which would wear an SD card out. So while the service runs, `live` in the state
directory is a link to a folder in memory. A clean stop leaves a real folder there, with the last view.

Each file is replaced whole, so neither side ever waits for the other. They are only copies, and one that
cannot be read counts as missing.
"""

import math
import os
import shutil
import tempfile
from array import array
from contextlib import suppress
from pathlib import Path
from typing import Generic, TypeVar

from msgspec import DecodeError, Raw, Struct, msgpack

from herdgate.core.durations import DAY_H
from herdgate.core.live import LiveView, SensorUsuals, Usual

FOLDER, VIEW, USUALS = "live", "view.msgpack", "usuals.msgpack"
FORMAT = 1
SHARED_MEMORY, PREFIX = Path("/dev/shm"), "herdgate-live-"

T = TypeVar("T")


class _Versioned(Struct):
    format: int
    content: Raw


class LiveReader:
    """Reads a file again only when it has changed. What it returns is shared, and must not be changed."""

    def __init__(self, state_dir: Path) -> None:
        self._view = _CachedFile(state_dir / FOLDER / VIEW, LiveView)
        self._usuals = _CachedFile(state_dir / FOLDER / USUALS, dict[str, SensorUsuals])

    def view(self) -> LiveView:
        return self._view.read() or LiveView()

    def usual(self, animal: str) -> dict[str, Usual]:
        """By sensor, for those that have learned anything of her."""
        usuals = {}
        for sensor, known in (self._usuals.read() or {}).items():
            if animal in known.animals:
                group, own = known.animals[animal]
                usuals[sensor] = Usual(
                    _by_signal(own, known.signals), _by_signal(known.groups.get(group, b""), known.signals)
                )
        return usuals


class LiveWriter:
    """For the process that holds the state directory's lock. Each call may raise OSError."""

    def __init__(self, state_dir: Path) -> None:
        self._link = state_dir / FOLDER
        self._memory: Path | None = None

    def write_view(self, view: LiveView) -> None:
        self._write(VIEW, view)

    def write_usuals(self, usuals: dict[str, SensorUsuals]) -> None:
        self._write(USUALS, usuals)

    def close(self) -> None:
        """Move the files from memory to the state directory."""
        if memory := self._memory:
            self._memory = None
            try:
                self._link.unlink()
                shutil.copytree(memory, self._link)
            finally:
                if memory.name.startswith(PREFIX):
                    shutil.rmtree(memory)

    def _write(self, name: str, content: object) -> None:
        if not (self._memory and self._link.exists()):
            self._memory = self._link_to_memory()
        partial = self._memory / f".{name}"
        partial.write_bytes(msgpack.encode({"format": FORMAT, "content": content}))
        partial.replace(self._memory / name)

    def _link_to_memory(self) -> Path:
        """The folder is systemd's `RuntimeDirectory`, or else a new one that only this user can open."""
        if self._link.is_symlink():  # the last run was killed
            if (left := self._link.readlink()).name.startswith(PREFIX):
                shutil.rmtree(left, ignore_errors=True)
            self._link.unlink()
        elif self._link.exists():
            shutil.rmtree(self._link)
        given = os.environ.get("RUNTIME_DIRECTORY")
        parent = SHARED_MEMORY if SHARED_MEMORY.is_dir() else None  # macOS has none
        memory = Path(given or tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        try:
            self._link.symlink_to(memory)
        except OSError:
            if not given:
                memory.rmdir()
            raise
        return memory


class _CachedFile(Generic[T]):
    def __init__(self, path: Path, kind: type[T]) -> None:
        self._path, self._kind = path, kind
        self._cached: tuple[tuple[int, int], T] | None = None

    def read(self) -> T | None:
        with suppress(OSError, DecodeError), self._path.open("rb") as file:
            status, cached = os.fstat(file.fileno()), self._cached
            stamp = status.st_ino, status.st_mtime_ns
            if not cached or cached[0] != stamp:
                versioned = msgpack.decode(file.read(), type=_Versioned)
                if versioned.format != FORMAT:
                    return None
                cached = self._cached = stamp, msgpack.decode(versioned.content, type=self._kind)
            return cached[1]
        return None


def _by_signal(packed: bytes, signals: list[str]) -> dict[str, list[float | None]]:
    values = [None if math.isnan(value) else round(value, 2) for value in array("f", packed)]
    hours = {signal: values[place :: len(signals)] for place, signal in enumerate(signals)}
    return {signal: day for signal, day in hours.items() if day.count(None) < len(day) == DAY_H}
