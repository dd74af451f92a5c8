"""Whole copies of the databases, taken by another process while the service writes them.

How it works
------------
SQLite itself copies history.db and records.db, within one read transaction. It cannot open state.db, which
the service holds alone, so that one is copied as bytes: first the file, and then its write-ahead log.

Every page that is written to the file is in the log first, and stays there until the log starts again, which
changes the log's header. So if the header is the same before and after, the copied log mends whatever page
changed under the copy, just as it would after a power cut. If not, the copy is taken again.
"""

import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from herdgate.store.database import check_integrity
from herdgate_bridge.errors import InputError

LOG_HEADER_BYTES = 32
MAX_TRIES = 20
BUSY_S = 30


def copy_shared(path: Path, copy: Path) -> None:
    with closing(sqlite3.connect(path, timeout=BUSY_S)) as source, closing(sqlite3.connect(copy)) as target:
        source.backup(target)
    check(copy)


def copy_exclusive(path: Path, copy: Path) -> None:
    for _ in range(MAX_TRIES):
        before = _generation(path)
        shutil.copyfile(path, copy)
        _log_of(copy).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(_log_of(path), _log_of(copy))
        if _generation(path) == before:
            check(copy)  # closing it folds the log in
            return
    raise InputError(f"{path} changes too fast to be copied; try again once its backlog has been sent")


def check(path: Path) -> int:
    """Returns a database's format. Raises `sqlite3.DatabaseError` if it is damaged."""
    with closing(sqlite3.connect(path)) as connection:
        check_integrity(connection)
        version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version <= 0:
        raise sqlite3.DatabaseError("it is empty, or has no format version")
    return version


def _generation(path: Path) -> bytes | int:
    """The log's header. Without a log, the file itself must not change."""
    with suppress(FileNotFoundError), _log_of(path).open("rb") as log:
        if header := log.read(LOG_HEADER_BYTES):
            return header
    return path.stat().st_mtime_ns


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")
