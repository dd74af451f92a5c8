"""Totals, alerts and verdicts, kept for export. Values are whole numbers, which SQLite stores short."""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any, Self

from msgspec import json

from herdgate.store.database import Database, StoreError
from herdgate.store.migrations.history import MIGRATIONS
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import TOTALS

HistoryRow = dict[str, Any]

# What each value is multiplied by. These keep every decimal that is published.
SCALES = {"interval_s": 1} | dict.fromkeys((*TOTALS, "temperature"), 100)
SCALES |= {"activity": 1000, "coverage": 1000, "activity_index": 10_000}
DAY_S = 86400


class History:
    def __init__(self, state_dir: Path, *, create: bool = False) -> None:
        path = state_dir / "history.db"
        if not (create or path.exists()):
            raise InputError(f"{state_dir}: no history there; check `state_dir`, or run the service first")
        self.database = Database(path, MIGRATIONS, shared=True, owned=create)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.database.close()
        if isinstance(error, StoreError):
            raise InputError(str(error)) from error

    def totals(self) -> Iterator[HistoryRow]:
        """Oldest first. `time` is in Unix seconds, and an unknown value is None."""
        values = ", ".join(f"{name} / {scale}.0" for name, scale in SCALES.items())
        with self.database.transaction() as connection:
            names = dict(connection.execute("SELECT id, name FROM names"))
            query = f"SELECT time, animal, sensor, model, {values} FROM totals ORDER BY time"
            for time, animal, sensor, model, *known in connection.execute(query):
                record = {
                    "time": time,
                    "animal": names[animal],
                    "sensor": names[sensor],
                    "model": names.get(model),
                }
                yield record | dict(zip(SCALES, known, strict=True))

    def alerts(self) -> Iterator[HistoryRow]:
        """The payloads of `alert` and `verdict` messages, oldest first."""
        with self.database.transaction() as connection:
            for (payload,) in connection.execute("SELECT payload FROM alerts ORDER BY time, rowid"):
                yield json.decode(payload)

    def add(self, totals: Iterable[HistoryRow] = (), alerts: Iterable[HistoryRow] = ()) -> None:
        """Keep these, in place of any of the same animal, sensor and time, or of the same id."""
        with self.database.transaction() as connection:
            _add(connection, totals, alerts)

    def roll(self, totals: list[HistoryRow], alerts: list[HistoryRow], now: float, days: int) -> None:
        """Add, and make room. A wrong clock or date cannot wipe much: two rows go for each new one."""
        with self.database.transaction() as connection:
            _add(connection, totals, alerts)
            (newest,) = connection.execute("SELECT max(time) FROM totals").fetchone()
            limits = [min(now, newest or now) - days * DAY_S, 2 * (len(totals) + len(alerts))]
            for table, key in ("totals", "time, animal, sensor"), ("alerts", "rowid"):
                oldest = f"SELECT {key} FROM {table} WHERE time < ? ORDER BY time LIMIT ?"
                connection.execute(f"DELETE FROM {table} WHERE ({key}) IN ({oldest})", limits)


def _add(connection: sqlite3.Connection, totals: Iterable[HistoryRow], alerts: Iterable[HistoryRow]) -> None:
    @cache
    def number(name: str | None) -> int | None:
        if name is None:
            return None
        known = connection.execute("SELECT id FROM names WHERE name = ?", [name]).fetchone()
        return (
            known[0] if known else connection.execute("INSERT INTO names (name) VALUES (?)", [name]).lastrowid
        )

    def row(record: HistoryRow) -> list[float | None]:
        names = (record["animal"], record.get("sensor") or "imu", record.get("model"))
        values = (_whole(record.get(name), scale) for name, scale in SCALES.items())
        return [_seconds(record["time"]), *map(number, names), *values]

    marks = ", ".join("?" * (4 + len(SCALES)))
    connection.executemany(f"INSERT OR REPLACE INTO totals VALUES ({marks})", map(row, totals))
    connection.executemany(
        "INSERT OR REPLACE INTO alerts VALUES (?, ?, ?)",
        ((alert["id"], _seconds(alert["time"]), json.encode(alert)) for alert in alerts),
    )


def _seconds(time: str | float) -> float:
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else float(time)


def _whole(value: float | None, scale: int) -> float | None:
    """A float, since an integer could be too large for SQLite; an INT column stores it as one if it can."""
    return float(round(value * scale)) if value is not None and math.isfinite(value * scale) else None
