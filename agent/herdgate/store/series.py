"""The history's tables of numbers by animal and time: totals, days and positions.

How it works
------------
Time is cut into *blocks* of a few hours, and a row's key is its block, its animal, and then its time within
the block. So all that is written today lands on a few pages, which spares the SD card, and one cow's year
takes one look-up for each block, however large the herd is.

Names are stored as numbers from the table `names`. A value is stored times its column's `scale`, from the
table `scales`, which makes it a whole number that SQLite stores short. A value that no column is there for
gets a new one, so a new total needs no migration, and one that a later release drops stays.

Invariant: which of two rows with one key stays depends on the rows, and not on which came first.
"""

import math
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from msgspec import json

from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.history import NamedRows
from herdgate_bridge.readings import TOTALS, Array, Rows

POSITION_STEP_S = 600  # of each animal's positions, the earliest in each such step is kept
OTHER_DECIMALS = {"interval_s": 0, "temperature": 2, "coverage": 3, "activity_index": 4, "lat": 5, "lon": 5}

_IS_ONE_OF = "animal IN (SELECT id FROM names WHERE name IN (SELECT value FROM json_each(?)))"
_CELLS = json.Decoder(list[float | None])


class Series(NamedTuple):
    """One table. Its blocks and key are part of the file's format."""

    table: str
    block_s: int
    key: tuple[str, ...]
    labels: tuple[str, ...]  # the columns beside `animal` that hold names
    is_better: str  # in SQL: when a new row, `excluded`, takes the place of the stored one


# A total that does not say how much of its interval was observed counts as whole, as it does in the ledger.
_COVERS_MORE = "coalesce(excluded.coverage, 1000) > coalesce(coverage, 1000)"
_BY_SENSOR = ("block", "animal", "second", "sensor")

TOTAL_SERIES = Series("totals", 4 * HOUR_S, _BY_SENSOR, ("sensor", "model"), _COVERS_MORE)
DAY_SERIES = Series("days", DAY_S, _BY_SENSOR, ("sensor",), _COVERS_MORE)
# A correction holds all that the day held before, though its coverage may round to the same.
CORRECTED_DAY_SERIES = DAY_SERIES._replace(is_better="excluded.coverage >= coverage")
POSITION_SERIES = Series(
    "positions",
    2 * HOUR_S,
    ("block", "animal", "step"),
    (),
    "(excluded.second, excluded.lat, excluded.lon) < (second, lat, lon)",
)


@dataclass(kw_only=True)
class StoredRows(Rows):
    """Rows of the history. `who`, and the columns `sensor` and `model`, index `names`, where 0 is no name."""

    names: list[str]


class Names(dict[str | None, int]):
    """The number of each name, which is given one if it is new. It is good for one transaction."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        super().__init__({None: 0})
        self._connection = connection

    def __missing__(self, name: str) -> int:
        self._connection.execute("INSERT OR IGNORE INTO names (name) VALUES (?)", [name])
        self[name] = self._connection.execute("SELECT id FROM names WHERE name = ?", [name]).fetchone()[0]
        return self[name]


def add(connection: sqlite3.Connection, series: Series, parts: Sequence[NamedRows], names: Names) -> None:
    """Store each row, unless one as good is there."""
    if not parts:
        return
    scales = _with_columns(connection, series, [name for part in parts for name in part.columns])
    for part in parts:
        block, second = np.divmod(np.round(part.time, 3), series.block_s)
        columns = {"block": block, "animal": np.array([names[animal] for animal in part.animals])}
        if "step" in series.key:
            columns |= {"step": second // POSITION_STEP_S, "second": np.floor(second)}
        else:
            columns["second"] = second.round(3)
        for label, name in ("sensor", part.sensor), ("model", part.model):
            if label in series.labels:
                columns[label] = np.full(len(block), names[name])
        columns |= {name: _scaled(name, values, scales[name]) for name, values in part.columns.items()}
        replaced = [name for name in ("second", *series.labels, *scales) if name not in series.key]
        connection.executemany(
            f"INSERT INTO {series.table} ({_listed(list(columns))}) VALUES ({', '.join('?' * len(columns))})"
            f" ON CONFLICT ({_listed(series.key)}) DO UPDATE"
            f" SET ({_listed(replaced)}) = ({_listed(replaced, 'excluded.')}) WHERE {series.is_better}",
            zip(*(values.tolist() for values in columns.values()), strict=True),  # SQLite takes NaN as NULL
        )


def of_animal(
    connection: sqlite3.Connection,
    series: Series,
    animal: str | Sequence[str],
    since: float,
    until: float,
    values: Sequence[str] | None,
) -> StoredRows:
    """Her rows, or theirs, from `since` and before `until`, oldest first, with these `values` or with all."""
    first, last = block_range(connection, series)
    first = int(max(since, first * series.block_s) // series.block_s)
    last = int(min(until, last * series.block_s) // series.block_s)
    blocks = "WITH RECURSIVE b(n) AS (SELECT ? UNION ALL SELECT n + 1 FROM b WHERE n < ?) SELECT n FROM b"
    where = f"block IN ({blocks}) AND {_IS_ONE_OF}"
    animals = json.encode([animal] if isinstance(animal, str) else animal).decode()
    rows = _select(connection, series, where, [first, last, animals], values)
    rows = rows.take((rows.time >= since) & (rows.time < until))
    return rows.take(np.argsort(rows.time, kind="stable"))


def block_means(
    connection: sqlite3.Connection, series: Series, animals: Sequence[str], value: str, blocks: Sequence[int]
) -> Array:
    """The mean of a value over these animals' rows in each of these blocks, or NaN."""
    if not (scale := scales_of(connection, series).get(value)):
        return np.full(len(blocks), np.nan)
    where = f"block IN (SELECT value FROM json_each(?)) AND {_IS_ONE_OF}"
    query = f'SELECT block, avg("{value}") FROM {series.table} WHERE {where} GROUP BY block'
    means = dict(connection.execute(query, [json.encode(each).decode() for each in (blocks, animals)]))
    return np.array([means.get(block) for block in blocks], float) / scale


def of_blocks(connection: sqlite3.Connection, series: Series, first: int, last: int) -> StoredRows:
    """Everyone's rows, by time and then by name."""
    rows = _select(connection, series, "block BETWEEN ? AND ?", [first, last], None)
    rank = np.argsort(np.argsort(rows.names))
    sensor = rank[rows["sensor"]] if "sensor" in series.labels else rows.who
    return rows.take(np.lexsort((sensor, rank[rows.who], rows.time)))


def of_keys(
    connection: sqlite3.Connection,
    series: Series,
    keys: Sequence[tuple[int, int]],
    values: Sequence[str] | None,
) -> StoredRows:
    """The rows of these pairs of a block and an animal's number, in no order."""
    pairs = "SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)"
    return _select(connection, series, f"(block, animal) IN ({pairs})", [json.encode(keys).decode()], values)


def block_range(connection: sqlite3.Connection, series: Series) -> tuple[int, int]:
    """The first and the last that have rows, or zeros."""
    ends = ", ".join(f"(SELECT {end}(block) FROM {series.table})" for end in ("min", "max"))
    first, last = connection.execute(f"SELECT {ends}").fetchone()
    return first or 0, last or 0


def delete_oldest(
    connection: sqlite3.Connection, series: Series, max_rows: int, before: float = math.inf
) -> None:
    """Delete up to `max_rows`, from the blocks that end by `before`."""
    key = _listed(series.key)
    oldest = f"SELECT {key} FROM {series.table} WHERE block <= ? ORDER BY {key} LIMIT ?"
    connection.execute(
        f"DELETE FROM {series.table} WHERE ({key}) IN ({oldest})", [before / series.block_s - 1, max_rows]
    )


def scales_of(connection: sqlite3.Connection, series: Series) -> dict[str, int]:
    """By the name of each column of values, in the order in which they were added."""
    return dict(
        connection.execute("SELECT name, scale FROM scales WHERE series = ? ORDER BY id", [series.table])
    )


def _select(
    connection: sqlite3.Connection,
    series: Series,
    where: str,
    parameters: Sequence[object],
    values: Sequence[str] | None,
) -> StoredRows:
    scales = scales_of(connection, series)
    stored = [name for name in scales if values is None or name in values]
    selected = ["block", "second", "animal", *series.labels, *stored]
    # A column as one JSON array reaches NumPy sooner than its cells do in a tuple for each row.
    arrays = ", ".join(f'json_group_array("{name}")' for name in selected)
    texts = connection.execute(f"SELECT {arrays} FROM {series.table} WHERE {where}", parameters).fetchone()
    read = {name: np.array(_CELLS.decode(text), float) for name, text in zip(selected, texts, strict=True)}
    time = read["block"] * series.block_s + read["second"]
    columns = {label: read[label].astype(np.intp) for label in series.labels}
    columns |= {name: read[name] / scales[name] for name in stored}
    columns |= {name: np.full(len(time), np.nan) for name in values or () if name not in scales}
    numbered = dict(connection.execute("SELECT id, name FROM names"))
    names = [numbered.get(number, "") for number in range(max(numbered, default=0) + 1)]
    return StoredRows(read["animal"].astype(np.intp), time, columns, names=names)


def _with_columns(connection: sqlite3.Connection, series: Series, values: Sequence[str]) -> dict[str, int]:
    """The table's scales, once it has a column for each of these values."""
    scales = scales_of(connection, series)
    for name in values:
        if name not in scales:
            scales[name] = 10 ** _decimals(name)
            connection.execute(f'ALTER TABLE {series.table} ADD COLUMN "{name}" INT')
            connection.execute(
                "INSERT INTO scales (series, name, scale) VALUES (?, ?, ?)",
                [series.table, name, scales[name]],
            )
    return scales


def _decimals(name: str) -> int:
    return TOTALS[name].decimals if name in TOTALS else OTHER_DECIMALS[name]


def _scaled(name: str, values: Array, scale: int) -> Array:
    """Floats, since an integer could be too large for SQLite. It stores the whole ones as integers."""
    published_scale = 10 ** _decimals(name)  # a later release may keep more decimals than the column's scale
    with np.errstate(over="ignore"):
        scaled = np.rint(values.astype(float) * published_scale) * (scale / published_scale)
    return np.where(np.isfinite(scaled), scaled, np.nan)


def _listed(columns: Sequence[str], prefix: str = "") -> str:
    return ", ".join(f'{prefix}"{name}"' for name in columns)
