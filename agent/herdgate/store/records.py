"""records.db, where the herd book's records are kept. Any process may write it while the service runs.

Invariants:
- A record is never changed or deleted. It is withdrawn by a row in another table.
- What a call has written is on the disk when the call returns, all of it or none.
- The file is open only during a call, and is whole by itself between calls, so it can be copied or put back.
- A damaged file stays where it is, and every call fails. Nothing could rebuild what people have told it.

It also lists the animals that the service has heard, so that other processes know their names.
"""

import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from herdgate.core.herd.records import ALERT_EVENTS, Record
from herdgate.store.database import Database, StoreError, check_integrity
from herdgate.store.migrations.records import MIGRATIONS

FIELDS = ("number", "time", "event", "animal", "value", "note", "group", "alert", "made_by", "made_at")
COLUMNS = ", ".join(f'"{name}"' for name in FIELDS)
CURE = "put a copy from a backup in its place, or move it away to begin an empty book"


class Withdrawal(NamedTuple):
    """Who withdrew a record, and when."""

    made_by: str
    made_at: float


class Stored(NamedTuple):
    """All that the file holds."""

    records: list[Record]  # in the order in which they were made, the withdrawn ones too
    withdrawals: dict[int, Withdrawal]  # by the record's number
    heard: set[str]

    def standing(self) -> list[Record]:
        return [record for record in self.records if record.number not in self.withdrawals]

    def with_their_answers(self, records: Sequence[Record]) -> list[int]:
        """Their numbers, and those of the answers to alerts that the same taps made."""
        tap_of = attrgetter("animal", "made_by", "made_at")
        taps = {tap_of(each) for each in records if each.event not in ALERT_EVENTS}
        answers = [each for each in self.records if each.event == "acknowledged" and tap_of(each) in taps]
        return sorted({each.number for each in (*records, *answers)})

    def in_book(self) -> list[Record]:
        """Those that a `HerdBook` is made of: all that stand, but for what was said about alerts."""
        return [record for record in self.standing() if record.event not in ALERT_EVENTS]


class RecordStore:
    """The records of one state directory. Each call raises StoreError if it cannot be done."""

    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "records.db"

    def stamp(self) -> tuple[int, ...]:
        """It changes whenever the file does."""
        try:
            status = self.path.stat()
        except OSError as error:
            return (error.errno or 0,)
        return status.st_ino, status.st_size, status.st_ctime_ns

    def read(self, known: Sequence[Record] = ()) -> Stored:
        """`known` are the records of an earlier reading. If the file goes on from them, it is quicker."""
        if not os.path.lexists(self.path) and os.access(self.path.parent, os.X_OK):
            return Stored([], {}, set())
        with self._transaction() as connection:
            return _read(connection, known)

    def add(
        self, records: Iterable[Record], is_held: Callable[[Stored], Callable[[Record], bool]] | None = None
    ) -> list[Record]:
        """Returns those that were added, with their numbers.

        `is_held` makes a test for those to leave out, from what is stored while no other process can write.
        """
        added = []
        with self._transaction(writing=True) as connection:
            held = is_held(_read(connection)) if is_held else None
            for record in records:
                if not (held and held(record)):
                    values = [None, *(getattr(record, name) for name in FIELDS[1:])]
                    places = ", ".join("?" * len(values))
                    cursor = connection.execute(f"INSERT INTO records ({COLUMNS}) VALUES ({places})", values)
                    added.append(replace(record, number=cursor.lastrowid))
        return added

    def withdraw(self, number: int, withdrawal: Withdrawal) -> None:
        self.withdraw_all([number], withdrawal)

    def withdraw_all(self, numbers: Iterable[int], withdrawal: Withdrawal) -> None:
        with self._transaction(writing=True) as connection:
            rows = ((number, *withdrawal) for number in numbers)
            connection.executemany("INSERT OR IGNORE INTO withdrawals VALUES (?, ?, ?)", rows)

    def note_heard(self, animals: Iterable[str]) -> None:
        with self._transaction(writing=True) as connection:
            connection.executemany("INSERT OR IGNORE INTO heard VALUES (?)", ((name,) for name in animals))

    def _create(self) -> None:
        """It takes its name only when it is whole, so that a full disk leaves nothing that looks damaged."""
        blank = Database(self.path.with_name(f"{self.path.name}.new-{os.getpid()}"), MIGRATIONS, shared=True)
        try:
            with blank.transaction():
                pass
            blank.close()
            with suppress(FileExistsError):  # another process was quicker
                self.path.hardlink_to(blank.path)
        except OSError as error:
            raise StoreError(f"{self.path}: {error.strerror}") from None
        finally:
            blank.close()
            with suppress(OSError):
                blank.path.unlink()

    @contextmanager
    def _transaction(self, *, writing: bool = False) -> Iterator[sqlite3.Connection]:
        database = _IrreplaceableDatabase(self.path, MIGRATIONS, shared=True)
        with as_owner_of(self.path.parent):
            try:
                if not os.path.lexists(self.path):
                    self._create()
                with suppress(OSError):
                    if not self.path.stat().st_size:  # SQLite would take it for a new one
                        database.set_aside("it was emptied")
                with database.transaction() as connection:
                    if writing:  # SQLite waits for another writer only if nothing has been read yet
                        connection.execute("DELETE FROM heard WHERE 0")
                    yield connection
            finally:
                database.close()


class JournaledDatabase(Database):
    """A database without a write-ahead log: it is whole by itself, and can be read on a full disk."""

    def _open(self) -> sqlite3.Connection:
        connection = super()._open()
        connection.execute("PRAGMA synchronous = EXTRA")
        with suppress(sqlite3.OperationalError):  # another process has the new file open, and will do it
            connection.execute("PRAGMA journal_mode = DELETE")
        return connection


class _IrreplaceableDatabase(JournaledDatabase):
    """A database that is never set aside."""

    def set_aside(self, reason: str) -> None:
        raise StoreError(f"{self.path} is damaged ({reason}); {CURE}")


def _read(connection: sqlite3.Connection, known: Sequence[Record] = ()) -> Stored:
    check_integrity(connection)
    records = _records_from(connection, known[-1].number if known else 0)
    if known:  # another copy of the book may have been put in its place
        records = [*known[:-1], *records] if records[:1] == [known[-1]] else _records_from(connection, 0)
    withdrawals = connection.execute("SELECT number, made_by, made_at FROM withdrawals")
    return Stored(
        records,
        {number: Withdrawal(made_by, made_at) for number, made_by, made_at in withdrawals},
        {name for (name,) in connection.execute("SELECT animal FROM heard")},
    )


def _records_from(connection: sqlite3.Connection, number: int) -> list[Record]:
    rows = connection.execute(f"SELECT {COLUMNS} FROM records WHERE number >= ? ORDER BY number", [number])
    return [Record(**dict(zip(FIELDS, row, strict=True))) for row in rows]


@contextmanager
def as_owner_of(folder: Path) -> Iterator[None]:
    """Root acts as the folder's owner, since the service could not write a file that root had made."""
    if os.geteuid() != 0 or not folder.exists():
        yield
        return
    status, own_group = folder.stat(), os.getegid()
    os.setegid(status.st_gid)
    os.seteuid(status.st_uid)
    try:
        yield
    finally:
        os.seteuid(0)
        os.setegid(own_group)
