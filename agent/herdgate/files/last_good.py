"""What the service keeps of the farm's files, in `last_good/` of its state directory.

| File | Holds |
| --- | --- |
| `register.json`, `fences.json` | A `KeptReading` |
| `copy-<checksum of the path>` | The bytes of a mapping, of saved fits or of a bundle |
| `config/` | See kept_config.py |

A disk that cannot be written stops nothing: the readings are also held in memory.
"""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from herdgate.files.contents import FileContents
from herdgate_bridge.atomic_write import write_atomically

FORMAT_VERSION = 1

log = logging.getLogger(__name__)


class KeptReading(Struct):
    """The last contents of a file that could be used, and how the latest try at reading it went."""

    contents: FileContents | None = None
    error: str | None = None  # why the file could not be read at all
    stamp: str | None = None  # of the file as it was at that try; None if it must be tried again
    format: int = FORMAT_VERSION


class LastGood:
    """The folder of kept readings and copies."""

    def __init__(self, state_dir: Path) -> None:
        self._folder = state_dir / "last_good"
        self._readings: dict[str, KeptReading] = {}

    def reading(self, kind: str) -> KeptReading:
        if kind not in self._readings:
            self._readings[kind] = self._load(self._folder / f"{kind}.json")
        return self._readings[kind]

    def keep_reading(self, kind: str, reading: KeptReading) -> None:
        if reading != self.reading(kind):
            self._readings[kind] = reading
            self._write(self._folder / f"{kind}.json", msgspec.json.encode(reading))

    def copy_of(self, path: Path) -> Path:
        """Where the copy of this file is, if there is one."""
        return self._folder / f"copy-{hashlib.sha256(bytes(path)).hexdigest()[:16]}"

    def keep_copy(self, path: Path) -> bool:
        """Returns whether the copy is now the same as the file."""
        data, copy = path.read_bytes(), self.copy_of(path)
        with suppress(OSError):
            if copy.read_bytes() == data:
                return True
        return self._write(copy, data)

    def _load(self, path: Path) -> KeptReading:
        try:
            reading = msgspec.json.decode(path.read_bytes(), type=KeptReading)
        except FileNotFoundError:
            return KeptReading()
        except (OSError, ValueError) as error:
            log.warning("Doing without %s: %s", path, error)
            return KeptReading()
        if reading.format > FORMAT_VERSION:
            log.warning("Doing without %s, which a later release wrote", path)
            return KeptReading()
        return reading

    def _write(self, path: Path, data: bytes) -> bool:
        try:
            self._folder.mkdir(exist_ok=True)
            write_atomically(path, data)
        except OSError as error:
            log.error("Could not keep %s for the next start: %s", path, error.strerror)
            return False
        return True
