"""The versions of history.db."""

import sqlite3

from herdgate.store.database import Migration

VALUES_V1 = (
    "interval_s", "activity", "grazing_min", "ruminating_min", "resting_min", "walking_min", "lying_min",
    "lying_bouts", "distance_m", "temperature", "coverage", "activity_index",
)  # fmt: skip


def _create(connection: sqlite3.Connection) -> None:
    values = ", ".join(f"{name} INT" for name in VALUES_V1)
    connection.execute("CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT UNIQUE)")
    connection.execute(
        f"CREATE TABLE totals (time INT, animal INT, sensor INT, model INT, {values},"
        " PRIMARY KEY (time, animal, sensor)) WITHOUT ROWID"
    )
    connection.execute("CREATE TABLE alerts (id TEXT UNIQUE, time REAL, payload BLOB)")
    connection.execute("CREATE INDEX alerts_by_time ON alerts (time)")


MIGRATIONS = (Migration(_create, tables=("names", "totals", "alerts")),)
