"""What the history says of a whole herd, in a time that a screen can wait for."""

import json
import math
import sqlite3
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from herdgate.store import series
from herdgate.store.history import History
from herdgate.store.series import DAY_SERIES, POSITION_SERIES, TOTAL_SERIES, StoredRows

MIN_COVERAGE = 0.5  # of a cow's day, for it to count toward the herd's
_AMONG = "(SELECT id FROM names WHERE name IN (SELECT value FROM json_each(:animals)))"


class HerdDay(NamedTuple):
    """One day's means for a cow, each scaled to a whole day. A total that no collar counted is None."""

    time: float  # the day's start
    animals: int
    means: dict[str, float | None]


class Sample(NamedTuple):
    """The positions and the totals of the same animals in the same spells of a few hours."""

    positions: StoredRows
    totals: StoredRows
    is_whole: bool


def herd_days(
    history: History,
    since: float,
    until: float,
    totals: Sequence[str],
    animals: Collection[str] | None = None,
) -> list[HerdDay]:
    """Of these `animals`, or of all. The `totals` must be such as add up."""
    with history.database.transaction() as connection:
        scales = series.scales_of(connection, DAY_SERIES)
        stored = [name for name in totals if name in scales]
        means = "".join(
            f', avg("{name}" * {scales["coverage"] / scales[name]} / coverage)' for name in stored
        )
        rows = connection.execute(
            f"SELECT block * {DAY_SERIES.block_s} + min(second), count(DISTINCT animal){means} FROM days"
            f" WHERE block BETWEEN :since / {DAY_SERIES.block_s} AND :until / {DAY_SERIES.block_s}"
            f" AND coverage >= {MIN_COVERAGE * scales['coverage']}"
            f" {'' if animals is None else f'AND +animal IN {_AMONG}'} GROUP BY block, second",
            {"since": int(since), "until": int(until), "animals": json.dumps(list(animals or ()))},
        ).fetchall()
    return [
        HerdDay(time, count, dict.fromkeys(totals) | dict(zip(stored, values, strict=True)))
        for time, count, *values in rows
        if since <= time < until
    ]


def sample(
    history: History, animals: Collection[str], since: float, until: float, totals: Sequence[str], spells: int
) -> Sample:
    """A spell is one animal's block of totals. Of more than `spells`, so many are taken, evenly over time."""
    with history.database.transaction() as connection:
        numbers = _numbers(connection, animals)
        first, last = _blocks_with_positions(connection, since, until)
        count = len(numbers) * max(last - first + 1, 0)
        chosen = np.linspace(0, count, min(count, spells), endpoint=False).astype(int)
        blocks, nth = np.divmod(chosen, max(len(numbers), 1))
        if count > spells:  # or the same few animals might stand for the herd in every block
            nth = (
                nth + np.random.default_rng(0).integers(len(numbers), size=last - first + 1)[blocks]
            ) % len(numbers)
        keys = [
            (first + block, numbers[each]) for block, each in zip(blocks.tolist(), nth.tolist(), strict=True)
        ]
        parts = TOTAL_SERIES.block_s // POSITION_SERIES.block_s
        finer = [(block * parts + part, animal) for block, animal in keys for part in range(parts)]
        positions = series.of_keys(connection, POSITION_SERIES, finer, None)
        return Sample(
            positions.take((positions.time >= since) & (positions.time < until)),
            series.of_keys(connection, TOTAL_SERIES, keys, totals),
            is_whole=count <= spells,
        )


def _numbers(connection: sqlite3.Connection, animals: Collection[str]) -> list[int]:
    found = connection.execute(f"SELECT id FROM {_AMONG} ORDER BY id", {"animals": json.dumps(list(animals))})
    return [number for (number,) in found]


def _blocks_with_positions(connection: sqlite3.Connection, since: float, until: float) -> tuple[int, int]:
    """The first and the last block of totals in which there can be any."""
    first, last = (
        block * POSITION_SERIES.block_s for block in series.block_range(connection, POSITION_SERIES)
    )
    block_s = TOTAL_SERIES.block_s
    return math.floor(max(since, first) / block_s), math.floor(min(until, last) / block_s)
