"""The versions of records.db."""

import sqlite3

from herdgate.store.database import Migration


def _create(connection: sqlite3.Connection) -> None:
    connection.execute(
        "CREATE TABLE records (number INTEGER PRIMARY KEY, time REAL NOT NULL, event TEXT NOT NULL,"
        ' animal TEXT NOT NULL, value TEXT NOT NULL, note TEXT NOT NULL, "group" TEXT NOT NULL,'
        " alert TEXT NOT NULL, made_by TEXT NOT NULL, made_at REAL NOT NULL)"
    )
    connection.execute(
        "CREATE TABLE withdrawals (number INTEGER PRIMARY KEY, made_by TEXT NOT NULL, made_at REAL NOT NULL)"
    )
    connection.execute("CREATE TABLE heard (animal TEXT PRIMARY KEY) WITHOUT ROWID")
    for table in ("records", "withdrawals"):
        for change in ("update", "delete"):
            connection.execute(
                f"CREATE TRIGGER {table}_{change} BEFORE {change} ON {table}"
                " BEGIN SELECT RAISE(ABORT, 'the herd book is append-only'); END"
            )


MIGRATIONS = (Migration(_create, ("records", "withdrawals", "heard")),)
