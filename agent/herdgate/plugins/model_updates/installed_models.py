"""The pushed bundles and the record of orders, in `<state_dir>/models`.

The bundles are a stack: the top one is in use, a rollback takes it off, and under them all lies the
configured bundle. A bundle's file is on disk before the record names it.
"""

import hashlib
import time
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from herdgate.config import Config
from herdgate.core.behavior.bundle import Bundle
from herdgate.files.bundle_file import load_bundle
from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.errors import InputError

FORMAT_VERSION = 1
MAX_KEPT = 5


class PushOutcome(Struct, frozen=True):
    """What became of the last order. These are fields of the `model` message."""

    push_status: Literal["receiving", "running", "refused", "rolled_back"] | None = None
    push_action: str | None = None
    push_serial: int | None = None
    push_model: str | None = None
    reason: str | None = None


class PushRecord(Struct, frozen=True):
    """What record.json holds: the stack of pushed bundles, and how far the orders have got."""

    stack: tuple[str, ...] = ()  # SHA-256 digests, oldest first
    serials: dict[str, int] = {}  # the last order that was settled, by the topic that it came on
    outcome: PushOutcome = field(default=PushOutcome(), name="fate")  # format 1 stores it under this key
    # How many starts in a row crashed before the top bundle gave a state. It is None once it has given one.
    crashes: int | None = None
    checking: tuple[int, int] = (0, 0)  # a serial, and how often the check of its bundle was begun
    format: int = FORMAT_VERSION

    @property
    def serial(self) -> int:
        return max(self.serials.values(), default=0)


class InstalledModels:
    """A gateway's pushed bundles on disk, with their record.

    Opening one writes nothing, so `doctor` can look at a running gateway's.
    """

    def __init__(self, config: Config) -> None:
        self._folder, self._configured = config.state_dir / "models", load_bundle(config.models.bundle)
        self._path = self._folder / "record.json"
        self._damaged = False
        self._opened: dict[str, Bundle] = {}
        self.record = self.read()

    def current(self) -> Bundle:
        """The bundle to run. One that no longer opens is given up for the one before."""
        while True:
            try:
                return self._bundle(self.record.stack)
            except (InputError, OSError) as error:
                self.record = self.given_up(f"the pushed model no longer opens: {error}")

    def previous(self) -> Bundle | None:
        """The bundle that a rollback would return to."""
        for depth in reversed(range(len(self.record.stack))):
            with suppress(InputError, OSError):
                return self._bundle(self.record.stack[:depth])
        return None

    def given_up(self, reason: str) -> PushRecord:
        """The record without its top bundle."""
        outcome = replace(self.record.outcome, push_status="rolled_back", reason=reason)
        return replace(self.record, stack=self.record.stack[:-1], outcome=outcome, crashes=None)

    def put(self, bundle: Bundle) -> PushRecord:
        """Store a bundle, and give the record that has it on top."""
        digest = hashlib.sha256(bundle.data).hexdigest()
        self._write(f"{digest}.bundle", bundle.data)
        self._opened[digest] = bundle
        return replace(self.record, stack=(*self.record.stack, digest)[-MAX_KEPT:], crashes=0)

    def save(self, record: PushRecord) -> None:
        """Raises OSError, and then changes nothing."""
        if self._damaged:
            self._path.rename(self._path.with_name(f"record.damaged-{time.time():.0f}"))
            self._damaged = False
        self._write(self._path.name, msgspec.json.encode(record))
        dropped, self.record = {*self.record.stack} - {*record.stack}, record
        self._opened = {each: self._opened[each] for each in record.stack[-2:] if each in self._opened}
        for digest in dropped:
            with suppress(OSError):
                (self._folder / f"{digest}.bundle").unlink()

    def _write(self, name: str, data: bytes) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        write_atomically(self._folder / name, data)

    def read(self) -> PushRecord:
        try:
            record = msgspec.json.decode(self._path.read_bytes(), type=PushRecord)
        except FileNotFoundError:
            return PushRecord()
        except ValueError as error:
            self._damaged = True
            reason = f"{self._path} is damaged ({error}), so the configured model runs; push again"
            return PushRecord(outcome=PushOutcome("rolled_back", reason=reason))
        if record.format > FORMAT_VERSION:
            raise InputError(f"{self._path}: it has format {record.format}; upgrade herdgate")
        return record

    def _bundle(self, stack: tuple[str, ...]) -> Bundle:
        if not stack:
            return self._configured
        digest = stack[-1]
        if digest not in self._opened:
            path = self._folder / f"{digest}.bundle"
            data = path.read_bytes()
            if hashlib.sha256(data).hexdigest() != digest:
                raise InputError(f"{path} is damaged")
            self._opened[digest] = Bundle(data, str(path))
        return self._opened[digest]
