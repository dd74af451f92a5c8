"""The history by pandas and sqlite3: `export DATABASE FOLDER`, `insert CSV DATABASE`, `backup DATABASE FILE`.

The export leaves the rows in the database's order. The insert learns nothing, and adds up no days.
"""

import sqlite3
import sys
import tempfile
import zipfile
from pathlib import Path

BLOCK_S = {"totals": 14_400, "days": 86_400, "positions": 7200}


def export(database, folder):
    import pandas as pd

    connection = sqlite3.connect(database)
    names = dict(connection.execute("SELECT id, name FROM names"))
    for table, block_s in BLOCK_S.items():
        rows = pd.read_sql(f"SELECT * FROM {table}", connection)
        seconds = (rows.pop("block") * block_s + rows.pop("second")).astype("category")
        stamps = pd.to_datetime(seconds.cat.categories, unit="s").strftime("%Y-%m-%dT%H:%M:%SZ")
        rows["time"] = seconds.cat.rename_categories(stamps)
        for label in rows.columns.intersection(["animal", "sensor", "model"]):
            rows[label] = rows[label].map(names)
        for name, scale in connection.execute("SELECT name, scale FROM scales WHERE series = ?", [table]):
            rows[name] = rows[name].astype(float) / scale
        rows.to_csv(Path(folder) / f"{table}.csv", index=False)


def insert(table, database):
    import pandas as pd

    rows = pd.read_csv(table, dtype={"time": "category"})
    rows["time"] = pd.to_datetime(rows.time.cat.categories).astype("int64")[rows.time.cat.codes]
    with sqlite3.connect(database) as connection:
        columns = ", ".join(rows.columns)
        connection.execute(f"CREATE TABLE totals ({columns}, PRIMARY KEY (time, animal)) WITHOUT ROWID")
        connection.executemany(
            f"INSERT INTO totals VALUES ({', '.join('?' * len(rows.columns))})",
            zip(*(rows[name].tolist() for name in rows.columns), strict=True),
        )


def backup(database, file):
    with tempfile.NamedTemporaryFile(dir=Path(file).parent) as copy:
        sqlite3.connect(database).backup(sqlite3.connect(copy.name))
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(copy.name, "history.db")


if __name__ == "__main__":
    {"export": export, "insert": insert, "backup": backup}[sys.argv[1]](*sys.argv[2:])
