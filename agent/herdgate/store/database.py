"""An SQLite file that may be old, damaged or on a full disk, without stopping the gateway.

Invariants:
- The migrations that a file lacks run in one transaction with its new version. If that is cut short, the file
  is as it was, and they are tried again.
- A `provisional` upgrade is not committed until it is confirmed. Until then the release that wrote the file
  can still open it, which matters because the installer goes back to that one if the new one does not start.
- Only corruption is damage. Any other error is a `failure`, and leaves the file where it is.
"""

import fcntl
import logging
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from herdgate_bridge.errors import InputError

CHECKED_BYTES = 50e6  # a larger file would hold up the start; its damage is found when it is read
RETRY_FACTOR = 20  # a failed upgrade waits this many times as long as it took, so that collars are still read

KeepAlive = Callable[[], AbstractContextManager[object]]  # is entered for work that may take minutes

log = logging.getLogger(__name__)


class StoreError(Exception):
    """A transaction came to nothing. The database has noted why."""


class Migration(NamedTuple):
    """The step from one version of a database to the next."""

    apply: Callable[[sqlite3.Connection], None]  # it must not commit, as `executescript` would
    tables: tuple[str, ...]  # those that a file has after it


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


@contextmanager
def errors_for_users() -> Iterator[None]:
    """Have a command end with a message, if a transaction fails."""
    try:
        yield
    except StoreError as error:
        raise InputError(str(error)) from error


class Database:
    """One SQLite file, which is opened and upgraded when it is first needed, and again after a failure."""

    def __init__(
        self,
        path: Path,
        migrations: Sequence[Migration],
        *,
        shared: bool = False,
        owned: bool = True,
        provisional: bool = False,
        keep_alive: KeepAlive = nullcontext,
    ) -> None:
        """A `shared` one can be read by other processes, and the other kind on a full disk.

        One that is not `owned` is never set aside. If it is old, a temporary copy is upgraded and read.
        """
        self.path = path
        self.failure: str | None = None  # why the last write failed, until one succeeds
        self.troubles: list[str] = []  # for the owner to report and clear
        self.on_loss: list[Callable[[], None]] = []  # called when the content has been set aside
        self.was_blank = False  # whether it had no tables when it was opened
        self._migrations, self._shared, self._owned = migrations, shared, owned
        self._provisional, self._keep_alive = provisional, keep_alive
        self._connection: sqlite3.Connection | None = None
        self._committed: list[Callable[[], None]] = []
        self._retry_at = 0.0

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        if not self._connection and time.monotonic() < self._retry_at:
            raise StoreError(f"{self.path}: its upgrade has failed, and will be tried again")
        try:
            with self._noting_errors():
                connection = self._connection or self._open()
                changes = connection.total_changes
                with self._within_upgrade(connection) if connection.in_transaction else _atomic(connection):
                    yield connection
            if connection.total_changes > changes:
                self.failure = None
            for callback in self._committed:
                callback()
        finally:
            self._committed = []

    def then(self, callback: Callable[[], None]) -> None:
        """Call this once the transaction has been committed, so that memory never runs ahead of the disk."""
        self._committed.append(callback)

    def try_again_now(self) -> None:
        """Let the next transaction repeat a failed upgrade, however lately that was tried."""
        self._retry_at = 0.0

    def confirm_upgrade(self) -> None:
        """Commit a provisional upgrade, with all that has been written since."""
        self._provisional = False
        if self._connection and self._connection.in_transaction:
            with suppress(StoreError), self._noting_errors(), self._keep_alive():
                try:
                    self._connection.commit()
                except sqlite3.OperationalError:
                    self.close()
                    raise

    def check(self) -> None:
        """Look for damage, if that is quick."""
        with suppress(OSError):
            if not self.path.stat().st_size:
                self.set_aside("it was emptied")
        with suppress(StoreError), self.transaction() as connection:
            (pages,) = connection.execute("PRAGMA page_count").fetchone()
            (page_bytes,) = connection.execute("PRAGMA page_size").fetchone()
            if pages * page_bytes < CHECKED_BYTES:
                check_integrity(connection)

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

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, zlib.error, msgspec.DecodeError) as error:
            if self._owned and _is_damage(error):
                self.set_aside(str(error))
            else:
                self.failure = f"{self.path.name} cannot be written: {error}"
                if not self._owned:
                    self.close()
            raise StoreError(f"{self.path}: {error}") from error

    @contextmanager
    def _within_upgrade(self, connection: sqlite3.Connection) -> Iterator[None]:
        """A transaction inside that of a provisional upgrade."""
        connection.execute("SAVEPOINT work")
        try:
            yield
        except BaseException:
            if connection.in_transaction:
                connection.execute("ROLLBACK TO work")
            else:  # on a full disk, SQLite may have rolled the upgrade back too
                self.close()
            raise
        connection.execute("RELEASE work")

    def _open(self) -> sqlite3.Connection:
        connection = self._connection = _connect(self.path)
        try:
            connection.execute(f"PRAGMA locking_mode = {'NORMAL' if self._shared else 'EXCLUSIVE'}")
            connection.execute("PRAGMA synchronous = FULL")
            connection.execute("PRAGMA journal_size_limit = 8000000")
            connection.execute("PRAGMA secure_delete = OFF")  # it would write every freed page again
            with _atomic(connection):
                version = self._version(connection)
            self.was_blank |= not version
            if version < len(self._migrations):
                if not self._owned:
                    connection = self._connection = _temporary_copy(connection)
                self._upgrade(connection)
        except BaseException as error:
            if not _is_damage(error):  # a damaged file is closed only after it has been renamed
                self.close()
            raise
        return connection

    def _version(self, connection: sqlite3.Connection) -> int:
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
        if version > len(self._migrations):
            raise InputError(f"{self.path}: it has format {version}; upgrade herdgate")
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if version <= 0 and tables:
            raise sqlite3.DatabaseError("it has no format version")
        if version > 0 and (missing := set(self._migrations[version - 1].tables) - tables):
            raise sqlite3.DatabaseError(f"it has no table {min(missing)}")
        return max(version, 0)

    def _upgrade(self, connection: sqlite3.Connection) -> None:
        began = time.monotonic()
        try:
            with self._keep_alive():
                connection.execute("PRAGMA journal_mode = WAL")
                # The upgrade of a file that must be readable on a full disk stays in memory until its commit.
                connection.execute(f"PRAGMA cache_spill = {'ON' if self._shared else 'OFF'}")
                connection.execute("BEGIN IMMEDIATE")
                version = self._version(connection)  # another process may have been quicker
                if version and self._owned:
                    log.info("Upgrading %s from format %d", self.path.name, version)
                for migration in self._migrations[version:]:
                    migration.apply(connection)
                connection.execute(f"PRAGMA user_version = {len(self._migrations)}")
                if not self._provisional:
                    connection.commit()
                connection.execute("PRAGMA cache_spill = ON")
        except sqlite3.OperationalError:
            self._retry_at = time.monotonic() + RETRY_FACTOR * (time.monotonic() - began)
            raise


def check_integrity(connection: sqlite3.Connection) -> None:
    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("it fails SQLite's integrity check")


def _connect(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, check_same_thread=False)


def _temporary_copy(connection: sqlite3.Connection) -> sqlite3.Connection:
    """Close a database, and return a copy on disk that SQLite deletes when it is closed in turn."""
    copy = _connect("")
    with closing(connection):
        connection.backup(copy)
    return copy


@contextmanager
def _atomic(connection: sqlite3.Connection) -> Iterator[None]:
    with connection:
        connection.execute("BEGIN")
        yield


def _is_damage(error: BaseException) -> bool:
    """A bare `DatabaseError` without a code is one that we raised, for content that cannot be right."""
    if type(error) is sqlite3.DatabaseError:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
    return isinstance(error, zlib.error | msgspec.DecodeError)
