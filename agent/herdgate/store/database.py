"""An SQLite file that may be damaged, or on a full disk, without stopping the gateway."""

import fcntl
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from herdgate_bridge.errors import InputError

CHECKED_BYTES = 50e6  # a larger file would hold up the start; its damage is found when it is read
DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)  # the last: a table is gone


class StoreError(Exception):
    """A transaction came to nothing. The database has noted why."""


def prepare(state_dir: Path) -> None:
    """Have a state directory that is ours. A card that has turned read-only is trouble, not a mistake."""
    try:
        state_dir.mkdir(parents=True, exist_ok=True)
        if not os.access(state_dir, os.R_OK | os.W_OK) and not os.statvfs(state_dir).f_flag & os.ST_RDONLY:
            raise PermissionError(0, "Permission denied")
    except OSError as error:
        raise InputError(
            f"{state_dir}: {error.strerror}; set `state_dir` to a folder you can write"
        ) from None


@contextmanager
def lock(state_dir: Path) -> Iterator[None]:
    """Be the only writer of a state directory."""
    prepare(state_dir)
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"{state_dir}: herdgate is running there already; stop it first") from None
        yield
    finally:
        os.close(folder)


class Database:
    def __init__(
        self, path: Path, schema: str, version: int, *, shared: bool = False, owned: bool = True
    ) -> None:
        """A `shared` one can be read by other processes, and the other kind on a full disk.

        Only one that is `owned` is set aside when it is damaged.
        """
        self.path = path
        self.failure: str | None = None  # why the last write failed, until one succeeds
        self.troubles: list[str] = []  # for the owner to report and clear
        self.on_loss: list[Callable[[], None]] = []  # called when the content has been set aside
        self._schema, self._version, self._shared, self._owned = schema, version, shared, owned
        self._connection: sqlite3.Connection | None = None
        self._committed: list[Callable[[], None]] = []

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._connection = self._connection or self._open()
            changes = connection.total_changes
            with connection:
                connection.execute("BEGIN")
                yield connection
        except (sqlite3.Error, zlib.error, msgspec.DecodeError) as error:
            if self._owned and getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF in DAMAGE:
                self.set_aside(str(error))
            else:
                self.failure = f"{self.path.name} cannot be written: {error}"
            raise StoreError(f"{self.path}: {error}") from error
        else:
            if connection.total_changes > changes:
                self.failure = None
            for callback in self._committed:
                callback()
        finally:
            self._committed = []

    def then(self, callback: Callable[[], None]) -> None:
        """Call this once the transaction has been committed, so that memory never runs ahead of the disk."""
        self._committed.append(callback)

    def check(self) -> None:
        """Look for damage, if that is quick."""
        with suppress(StoreError), self.transaction() as connection:
            small = self.path.stat().st_size < CHECKED_BYTES
            if small and connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")

    def shrink(self) -> None:
        """Give back the room that a long backlog took."""
        with suppress(sqlite3.Error):
            if self._connection and self._connection.execute("PRAGMA freelist_count").fetchone()[0] > 10_000:
                self._connection.execute("VACUUM")

    def set_aside(self, reason: str) -> None:
        stem = f"{self.path.name}.damaged-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}"
        name = f"{stem}-{len(list(self.path.parent.glob(f'{stem}*')))}".removesuffix("-0")
        # Renamed before it is closed: SQLite then leaves it as it is, and does not fold its log in.
        for ending in "", "-wal", "-shm":
            with suppress(OSError):
                Path(f"{self.path}{ending}").rename(self.path.with_name(name + ending))
        self.close()
        self.troubles.append(f"{self.path.name} was damaged ({reason}) and has been set aside as {name}")
        for callback in self.on_loss:
            callback()

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _open(self) -> sqlite3.Connection:
        connection = self._connection = sqlite3.connect(
            self.path, isolation_level=None, check_same_thread=False
        )
        try:
            connection.execute(f"PRAGMA locking_mode = {'NORMAL' if self._shared else 'EXCLUSIVE'}")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA journal_size_limit = 8000000")
            connection.execute("PRAGMA secure_delete = OFF")  # it would write every freed page again
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if not version:
                connection.execute("PRAGMA journal_mode = WAL")
                connection.executescript(
                    f"BEGIN; {self._schema}; PRAGMA user_version = {self._version}; COMMIT"
                )
        except sqlite3.OperationalError:
            self.close()
            raise
        if version > self._version:
            self.close()
            raise InputError(f"{self.path}: it has format {version}; upgrade herdgate")
        return connection
