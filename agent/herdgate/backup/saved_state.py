"""The state that comes out of a backup: checking it, and comparing it with the one that it would replace."""

import math
import sqlite3
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import msgpack
from msgspec.structs import replace

from herdgate.backup.archive import damaged
from herdgate.config import Config
from herdgate.plugins.notifications.notifier import SavedQueues
from herdgate.service.alert_log import SavedAlerts
from herdgate.store.copies import check
from herdgate.store.database import Database, StoreError, errors_for_users
from herdgate.store.history import read_history
from herdgate.store.migrations import access, history, records, state
from herdgate.store.records import RecordStore
from herdgate.store.snapshots import Snapshots
from herdgate_bridge.errors import InputError

ALERT_LOG, NOTIFICATIONS = "record/alert_log", "record/notifications"


def check_databases(backup_path: Path, folder: Path, config: Config) -> None:
    migrations = {
        "state.db": state.MIGRATIONS,
        "history.db": history.migrations(config.zone),
        "records.db": records.MIGRATIONS,
        "access.db": access.MIGRATIONS,
    }
    for name, steps in migrations.items():
        try:
            if (folder / name).exists() and (version := check(folder / name)) > len(steps):
                raise InputError(f"{backup_path}: its {name} has format {version}; upgrade herdgate")
        except sqlite3.DatabaseError as error:
            raise damaged(backup_path, f"{name}: {error}") from None


def mark_alerts_as_told(folder: Path) -> None:
    """The old machine has told of them, or they are stale. Those that are open stay open."""
    if not (path := folder / "state.db").exists():
        return
    with errors_for_users(), closing(Database(path, state.MIGRATIONS)) as database:
        snapshots = Snapshots(database)
        if not (parts := snapshots.load()):
            return
        # The service begins afresh with a record that is absent or that it cannot read.
        with suppress(KeyError, msgspec.DecodeError):
            log = msgpack.decode(parts[ALERT_LOG], type=SavedAlerts)
            parts[ALERT_LOG] = msgpack.encode(replace(log, restored_serial=log.serial))
        with suppress(KeyError, msgspec.DecodeError):
            saved = msgpack.decode(parts[NOTIFICATIONS], type=SavedQueues)
            for queue in saved.queues.values():
                queue.waiting = []
            parts[NOTIFICATIONS] = msgpack.encode(saved)
        with database.transaction() as connection:
            snapshots.save(connection, parts)


def lacking_in(saved: Path, present: Path, config: Config) -> list[str]:
    """In words, what the present state directory has and the saved one lacks."""
    lacking = []
    if count := len(_book_entries(present) - _book_entries(saved)):
        lacking.append(f"entries in the herd book ({count:,})")
    if (newest := _newest_total(present, config)) > _newest_total(saved, config):
        lacking.append(f"totals up to {datetime.fromtimestamp(newest, config.zone):%Y-%m-%d %H:%M}")
    return lacking


def _book_entries(state_dir: Path) -> set[object]:
    try:
        stored = RecordStore(state_dir).read()
    except StoreError:  # a damaged book is what a restore is for
        return set()
    return {*stored.records, *stored.withdrawals.items()}


def _newest_total(state_dir: Path, config: Config) -> float:
    with suppress(InputError), read_history(replace(config, state_dir=state_dir)) as stored:
        for day in stored.last_days_with_totals(1, math.inf):
            return max(float(rows.time.max()) for rows in stored.totals(day))
    return -math.inf
