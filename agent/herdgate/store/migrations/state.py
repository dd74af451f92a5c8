"""The versions of state.db."""

import logging
import sqlite3

from herdgate.store.database import Migration
from herdgate.store.migrations import snapshot_v1
from herdgate.store.snapshots import append_link, read_chain

log = logging.getLogger(__name__)


def _create(connection: sqlite3.Connection) -> None:
    connection.execute(
        "CREATE TABLE outbox"
        " (id INTEGER PRIMARY KEY AUTOINCREMENT, lane INT, count INT, size INT, parcels BLOB)"
    )
    connection.execute("CREATE INDEX outbox_by_lane ON outbox (lane, id, count, size)")
    connection.execute("CREATE TABLE snapshot (id INTEGER PRIMARY KEY, changes BLOB NOT NULL)")


def _name_the_state(connection: sqlite3.Connection) -> None:
    """The snapshot's arrays get labels. One that cannot be read stays, to be set aside when it is loaded."""
    connection.execute("CREATE TABLE unread_snapshot (id INTEGER PRIMARY KEY, changes BLOB NOT NULL)")
    links = [link for (link,) in connection.execute("SELECT changes FROM snapshot ORDER BY id")]
    if not links:
        return
    try:
        parts = snapshot_v1.upgrade(read_chain(links))
    except Exception:  # or the gateway would never start again
        log.exception("The saved state of version 1 cannot be upgraded")
        return
    connection.execute("DELETE FROM snapshot")
    append_link(connection, {}, parts)


MIGRATIONS = (
    Migration(_create, tables=("outbox", "snapshot")),
    Migration(_name_the_state, tables=("outbox", "snapshot", "unread_snapshot")),
)
