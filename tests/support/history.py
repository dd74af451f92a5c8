"""Rows for the history, and a history as version 1 wrote it."""

import json
import sqlite3
from contextlib import closing
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core.history import HistoryRows, NamedRows
from herdgate.store.migrations.history import migrations
from support.totals import START, at


def totals_row(time, animal="daisy", sensor="imu", model=None, **values):
    columns = {name: np.array([value], float) for name, value in ({"interval_s": 900} | values).items()}
    return HistoryRows(totals=[NamedRows([animal], np.array([time], float), columns, sensor, model)])


def read(batches):
    """A dict for each row, with names as text and None for what is unknown."""
    found = []
    for rows in batches:
        columns = {"time": rows.time.tolist(), "animal": [rows.names[each] for each in rows.who]}
        for name, values in rows.columns.items():
            if name in ("sensor", "model"):
                columns[name] = [rows.names[each] for each in values]
            else:
                columns[name] = [None if np.isnan(each) else each for each in values.tolist()]
        found += [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return found


def write_version_1(state_dir, days=3):
    """Two cows' quarter hours and three episodes. Returns the connection, to be closed."""
    state_dir.mkdir(exist_ok=True)
    connection = sqlite3.connect(state_dir / "history.db")
    connection.execute("PRAGMA journal_mode = WAL")
    migrations(ZoneInfo("UTC"))[0].apply(connection)
    connection.execute("PRAGMA user_version = 1")
    connection.executemany("INSERT INTO names VALUES (?, ?)", enumerate(["daisy", "007", "imu", "m-1"], 1))
    connection.executemany(
        "INSERT INTO totals (time, animal, sensor, model, interval_s, activity, ruminating_min, coverage)"
        " VALUES (?, ?, 3, ?, 900, ?, 725, 1000)",
        [
            (START + 900 * n, cow, 4 if cow == 1 else None, 50_000 + n)
            for n in range(96 * days)
            for cow in (1, 2)
        ],
    )
    heat = {"animal": "daisy", "kind": "heat", "episode": f"heat/{at(5)}"}
    alert = {"severity": "warning", "onset": at(3), "fault": None, "subject": None, "figures": {}}
    storage = alert | {"kind": "device", "fault": "storage", "episode": f"device/storage/{at(20)}"}
    rolled_off = alert | {"animal": "sold", "kind": "health", "episode": f"health/{at(-9)}"}
    messages = [
        (1, rolled_off | {"status": "cleared", "reason": "she is well"}),
        (5, heat | alert | {"status": "raised", "reason": "activity is up", "figures": {"score": 2.5}}),
        (6, heat | {"raised": at(5), "verdict": False}),
        (9, heat | alert | {"status": "cleared", "reason": "it is over"}),
        (10, heat | {"raised": at(5), "verdict": True}),
        (20, storage | {"status": "raised", "reason": "the disk is full"}),
    ]
    connection.executemany(
        "INSERT INTO alerts VALUES (?, ?, ?)",
        [
            (hour, START + 3600 * hour, json.dumps(each | {"time": at(hour)}).encode())
            for hour, each in messages
        ],
    )
    connection.commit()
    return closing(connection)
