"""The versions of history.db."""

import json
import sqlite3
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from herdgate.store.database import Migration

SUMS_V1 = (
    "grazing_min", "ruminating_min", "resting_min", "walking_min", "lying_min", "lying_bouts", "distance_m",
)  # fmt: skip
TOTAL_SCALES_V1 = {"interval_s": 1, "activity": 1000} | dict.fromkeys(SUMS_V1, 100)
TOTAL_SCALES_V1 |= {"temperature": 100, "coverage": 1000, "activity_index": 10_000}

SCALES_V2 = {
    "totals": TOTAL_SCALES_V1,
    "days": {"activity": 1000} | dict.fromkeys(SUMS_V1, 100) | {"coverage": 1000},
    "positions": {"lat": 100_000, "lon": 100_000},
}
TOTALS_BLOCK_S_V2, DAYS_BLOCK_S_V2 = 14_400, 86_400
WHOLE_DAY_S_V2 = 82_800  # a total this long belongs to the day in which it begins


def migrations(zone: ZoneInfo) -> tuple[Migration, ...]:
    """`zone` is the farm's, for adding up the days of the past."""
    tables_v2 = ("names", "scales", "totals", "days", "positions", "position_count", "episodes")
    return (
        Migration(_create, tables=("names", "totals", "alerts")),
        Migration(partial(_keep_rows_by_animal, zone=zone), tables=tables_v2),
    )


def _create(connection: sqlite3.Connection) -> None:
    connection.execute("CREATE TABLE names (id INTEGER PRIMARY KEY, name TEXT UNIQUE)")
    connection.execute(
        f"CREATE TABLE totals (time INT, animal INT, sensor INT, model INT, {_integers(TOTAL_SCALES_V1)},"
        " PRIMARY KEY (time, animal, sensor)) WITHOUT ROWID"
    )
    connection.execute("CREATE TABLE alerts (id TEXT UNIQUE, time REAL, payload BLOB)")
    connection.execute("CREATE INDEX alerts_by_time ON alerts (time)")


def _keep_rows_by_animal(connection: sqlite3.Connection, zone: ZoneInfo) -> None:
    """Totals get a key that finds one animal's, messages become episodes, and days and positions are new."""
    connection.execute("ALTER TABLE totals RENAME TO totals_v1")
    _create_tables_v2(connection)
    for start, end in _days_with_totals(connection, zone):
        _add_up_day(connection, start, end)
    _move_totals(connection)
    _make_episodes(connection)
    connection.execute("DROP TABLE totals_v1")
    connection.execute("DROP TABLE alerts")


def _create_tables_v2(connection: sqlite3.Connection) -> None:
    by_sensor = "PRIMARY KEY (block, animal, second, sensor)"
    for statement in (
        "CREATE TABLE scales (id INTEGER PRIMARY KEY, series TEXT, name TEXT, scale INT)",
        "CREATE TABLE totals (block INT, animal INT, second INT, sensor INT, model INT,"
        f" {_integers(SCALES_V2['totals'])}, {by_sensor}) WITHOUT ROWID",
        "CREATE TABLE days (block INT, animal INT, second INT, sensor INT,"
        f" {_integers(SCALES_V2['days'])}, {by_sensor}) WITHOUT ROWID",
        "CREATE TABLE positions (block INT, animal INT, step INT, second INT, lat INT, lon INT,"
        " PRIMARY KEY (block, animal, step)) WITHOUT ROWID",
        "CREATE TABLE position_count (count INT)",
        "INSERT INTO position_count VALUES (0)",
        "CREATE TRIGGER position_added AFTER INSERT ON positions"
        " BEGIN UPDATE position_count SET count = count + 1; END",
        "CREATE TRIGGER position_deleted AFTER DELETE ON positions"
        " BEGIN UPDATE position_count SET count = count - 1; END",
        "CREATE TABLE episodes (animal INT, episode TEXT, kind TEXT, fault TEXT, subject TEXT, severity TEXT,"
        " reason TEXT, figures TEXT, onset REAL, raised REAL, cleared REAL, verdict INT,"
        " UNIQUE (animal, episode))",
        "CREATE INDEX episodes_by_time ON episodes (raised)",
    ):
        connection.execute(statement)
    connection.executemany(
        "INSERT INTO scales (series, name, scale) VALUES (?, ?, ?)",
        [(table, name, scale) for table, scales in SCALES_V2.items() for name, scale in scales.items()],
    )


def _days_with_totals(connection: sqlite3.Connection, zone: ZoneInfo) -> Iterator[tuple[float, float]]:
    """The start and end of each of the farm's days in which a total begins."""
    end = 0.0
    query = "SELECT min(time) FROM totals_v1 WHERE time >= ? AND time < 2e11"  # `datetime` ends in 9999
    while (first := connection.execute(query, [end]).fetchone()[0]) is not None:
        date = datetime.fromtimestamp(first, zone).date()
        start, end = (
            datetime.combine(each, time(), zone).timestamp() for each in (date, date + timedelta(1))
        )
        end = max(end, first + 1)  # where clocks go back across midnight, a date comes round twice
        yield start, end


def _add_up_day(connection: sqlite3.Connection, start: float, end: float) -> None:
    """A total across midnight is shared between its two days. A sum that is infinite, 9e999, is unknown."""
    sums = ", ".join(f"nullif(round(sum({name} * share)), 9e999)" for name in SUMS_V1)
    connection.execute(
        f"""
        WITH shared AS (
            SELECT *, interval_s * coalesce(coverage, 1000) / 1000.0 AS observed_s,
                CASE WHEN interval_s >= :whole THEN 1.0
                ELSE (min(time + interval_s, :end) - max(time, :start)) * 1.0 / interval_s END AS share
            FROM totals_v1
            WHERE time > :start - :whole AND time < :end AND interval_s > 0
                AND (time >= :start OR (time + interval_s > :start + 1 AND interval_s < :whole))
        )
        INSERT OR IGNORE INTO days SELECT :block, animal, :second, sensor,
            nullif(
                round(sum(activity * observed_s * share) / sum((activity NOT NULL) * observed_s * share)),
                9e999
            ),
            {sums}, round(1000 * min(sum(observed_s * share) / (:end - :start), 1))
        FROM shared GROUP BY animal, sensor HAVING sum(observed_s * share) > 0
        """,
        {"start": start, "end": end, "whole": WHOLE_DAY_S_V2}
        | {"block": start // DAYS_BLOCK_S_V2, "second": start % DAYS_BLOCK_S_V2},
    )


def _move_totals(connection: sqlite3.Connection) -> None:
    """Block by block, so that the new table takes up the pages that the old one frees."""
    while (first := connection.execute("SELECT min(time) FROM totals_v1").fetchone()[0]) is not None:
        block = int(first // TOTALS_BLOCK_S_V2)
        span = {"block": block, "start": block * TOTALS_BLOCK_S_V2, "end": (block + 1) * TOTALS_BLOCK_S_V2}
        connection.execute(
            "INSERT OR IGNORE INTO totals SELECT :block, animal, round(time - :start, 3), sensor,"
            f" coalesce(model, 0), {', '.join(TOTAL_SCALES_V1)} FROM totals_v1 WHERE time < :end"
            " ORDER BY animal, time",
            span,
        )
        connection.execute("DELETE FROM totals_v1 WHERE time < :end", span)


def _make_episodes(connection: sqlite3.Connection) -> None:
    """One row from the messages of each episode, even if the one that raised it has rolled off."""
    episodes: dict[tuple[str | None, str], dict[str, Any]] = {}
    for moment, payload in connection.execute("SELECT time, payload FROM alerts ORDER BY time, rowid"):
        try:
            message = json.loads(payload)
            key = (message.get("animal"), message["episode"])
        except (ValueError, KeyError):
            continue  # one spoiled row must not cost the rest
        row = episodes.setdefault(key, {"raised": _seconds(key[1].rpartition("/")[2]) or moment})
        status = message.get("status")
        if status == "raised":
            row |= message | {"raised": moment}
        elif status == "cleared":
            episodes[key] = message | row | {"cleared": moment}
        else:
            row |= {"kind": message.get("kind"), "verdict": message.get("verdict")}
    for (animal, episode), row in episodes.items():
        if animal:
            connection.execute("INSERT OR IGNORE INTO names (name) VALUES (?)", [animal])
        connection.execute(
            "INSERT OR IGNORE INTO episodes"
            " VALUES (coalesce((SELECT id FROM names WHERE name = ?), 0), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                *(animal, episode, row.get("kind") or "", row.get("fault"), row.get("subject")),
                *(row.get("severity") or "", row.get("reason") or "", json.dumps(row.get("figures") or {})),
                *(_seconds(row.get("onset")), row["raised"], row.get("cleared"), row.get("verdict")),
            ],
        )


def _seconds(text: str | None) -> float | None:
    try:
        return datetime.fromisoformat(text or "").timestamp()
    except ValueError:
        return None


def _integers(columns: dict[str, int]) -> str:
    return ", ".join(f"{name} INT" for name in columns)
