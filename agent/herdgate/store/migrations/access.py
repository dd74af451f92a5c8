"""The versions of access.db."""

import sqlite3

from herdgate.store.database import Migration


def _create(connection: sqlite3.Connection) -> None:
    # A number is never given twice, so that a stale form cannot revoke somebody else.
    whose = "number INTEGER PRIMARY KEY AUTOINCREMENT, hash BLOB UNIQUE NOT NULL, name TEXT, role TEXT"
    connection.execute(f"CREATE TABLE invitations ({whose}, expires_at REAL)")
    connection.execute(f"CREATE TABLE devices ({whose}, label TEXT, signed_in_at REAL, seen_at REAL)")


MIGRATIONS = (Migration(_create, ("invitations", "devices")),)
