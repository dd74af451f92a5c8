"""What has happened to each animal: her totals, days, positions and episodes.

Rows may be added in any order and any number of times, and the history comes out the same.
"""

import math
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext

from herdgate.config import Config, StoreSettings
from herdgate.core.durations import DAY_S
from herdgate.core.history import EpisodeRow, HistoryRows, NamedRows
from herdgate.store import episodes, series
from herdgate.store.database import Database, KeepAlive, errors_for_users
from herdgate.store.migrations.history import migrations
from herdgate.store.series import (
    CORRECTED_DAY_SERIES,
    DAY_SERIES,
    POSITION_SERIES,
    TOTAL_SERIES,
    Names,
    Series,
    StoredRows,
)
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array

FILE_NAME = "history.db"
BATCH_ROWS = 50_000
POSITION_BYTES = 32  # on disk, with its share of a page's slack
MAX_EXTRA_DELETED = 50_000  # positions at a time, after their budget has been lowered


class History:
    """history.db, which other processes may read while the service writes it."""

    def __init__(self, database: Database) -> None:
        self.database = database

    # Writing.

    def add(self, rows: HistoryRows, now: float, settings: StoreSettings) -> None:
        """Keep what the pipeline has just made, and make room for it."""
        with self.database.transaction() as connection:
            _add(connection, rows, are_newer=True)
            _delete_old(connection, rows, now, settings.history_days)
            (count,) = connection.execute("SELECT count FROM position_count").fetchone()
            if (excess := count - int(settings.positions_mb * 1e6 / POSITION_BYTES)) > 0:
                max_rows = min(excess, count_rows(rows.positions) + MAX_EXTRA_DELETED)
                series.delete_oldest(connection, POSITION_SERIES, max_rows)

    def add_past(self, batches: Iterable[HistoryRows]) -> None:
        """Keep all of these or none. What is stored gives way only to a row with a higher coverage."""
        with self.database.transaction() as connection:
            for rows in batches:
                _add(connection, rows, are_newer=False)

    # One animal's rows from `since` and before `until`, oldest first. Fewer `values` are read sooner.

    def totals_of(
        self,
        animal: str | Sequence[str],
        since: float = 0,
        until: float = math.inf,
        values: Sequence[str] | None = None,
    ) -> StoredRows:
        with self.database.transaction() as connection:
            return series.of_animal(connection, TOTAL_SERIES, animal, since, until, values)

    def days_of(
        self,
        animal: str | Sequence[str],
        since: float = 0,
        until: float = math.inf,
        values: Sequence[str] | None = None,
    ) -> StoredRows:
        with self.database.transaction() as connection:
            return series.of_animal(connection, DAY_SERIES, animal, since, until, values)

    def block_means(self, animals: Sequence[str], value: str, blocks: Sequence[int]) -> Array:
        """One of their totals' values, averaged in each of these blocks. It is far quicker than the rows."""
        with self.database.transaction() as connection:
            return series.block_means(connection, TOTAL_SERIES, animals, value, blocks)

    def track_of(self, animal: str, since: float = 0, until: float = math.inf) -> StoredRows:
        with self.database.transaction() as connection:
            return series.of_animal(connection, POSITION_SERIES, animal, since, until, None)

    def episodes(
        self, animal: str | None = None, since: float = 0, until: float = math.inf
    ) -> list[EpisodeRow]:
        """Without an `animal`, those of every animal and of the gateway."""
        with self.database.transaction() as connection:
            return episodes.read(connection, animal, since, until)

    # Everyone's rows, in batches, by time and then by name.

    def totals(self, since: float = 0, until: float = math.inf) -> Iterator[StoredRows]:
        return self._batches(TOTAL_SERIES, since, until)

    def days(self, since: float = 0, until: float = math.inf) -> Iterator[StoredRows]:
        return self._batches(DAY_SERIES, since, until)

    def positions(self, since: float = 0, until: float = math.inf) -> Iterator[StoredRows]:
        return self._batches(POSITION_SERIES, since, until)

    # What there is.

    def total_values(self) -> list[str]:
        """The names of the values that totals have a column for, oldest first."""
        with self.database.transaction() as connection:
            return list(series.scales_of(connection, TOTAL_SERIES))

    def names(self) -> list[str]:
        """Those of all animals, sensors and models that it has ever held."""
        with self.database.transaction() as connection:
            return [name for (name,) in connection.execute("SELECT name FROM names")]

    def has_rows(self) -> bool:
        with self.database.transaction() as connection:
            return connection.execute("SELECT 1 FROM names").fetchone() is not None

    def last_days_with_totals(self, count: int, until: float) -> list[float]:
        """The starts of up to `count` days of UTC that have totals and begin by `until`, newest first."""
        starts: list[float] = []
        block_s = TOTAL_SERIES.block_s
        with self.database.transaction() as connection:
            while len(starts) < count:
                query = "SELECT max(block) FROM totals WHERE block < ?"
                (block,) = connection.execute(query, [until / block_s]).fetchone()
                if block is None:
                    break
                until = block * block_s // DAY_S * DAY_S
                starts.append(until)
        return starts

    def _batches(self, which: Series, since: float, until: float) -> Iterator[StoredRows]:
        """Each is whole blocks, read in a transaction of its own, so the caller may write between them."""
        first, last = int(since // which.block_s), int(min(until / which.block_s, 2**53))
        ahead = f"SELECT block FROM {which.table} WHERE block >= ? ORDER BY block LIMIT 1 OFFSET {BATCH_ROWS}"
        while first <= last:
            with self.database.transaction() as connection:
                (end,) = connection.execute(ahead, [first]).fetchone() or [last]
                rows = series.of_blocks(connection, which, first, min(end, last))
            first = end + 1
            if len(rows := rows.take((rows.time >= since) & (rows.time < until))):
                yield rows


def own_history(config: Config, *, provisional: bool = False, keep_alive: KeepAlive = nullcontext) -> History:
    """For the one process that has locked the state directory."""
    path, steps = config.state_dir / FILE_NAME, migrations(config.zone)
    return History(Database(path, steps, shared=True, provisional=provisional, keep_alive=keep_alive))


@contextmanager
def read_history(config: Config) -> Iterator[History]:
    """For any process. The file stays as it is, even if it is damaged or of an older format."""
    path = config.state_dir / FILE_NAME
    if not path.exists():
        raise InputError(f"{config.state_dir}: no history there; check `state_dir`, or run the service first")
    database = Database(path, migrations(config.zone), shared=True, owned=False)
    with errors_for_users(), closing(database):
        yield History(database)


def count_rows(parts: Sequence[NamedRows]) -> int:
    return sum(len(part.time) for part in parts)


def _add(connection: sqlite3.Connection, rows: HistoryRows, *, are_newer: bool) -> None:
    names = Names(connection)
    series.add(connection, TOTAL_SERIES, rows.totals, names)
    series.add(connection, CORRECTED_DAY_SERIES if are_newer else DAY_SERIES, rows.days, names)
    series.add(connection, POSITION_SERIES, rows.positions, names)
    episodes.add(connection, rows.episodes, names, are_newer=are_newer)


def _delete_old(connection: sqlite3.Connection, new: HistoryRows, now: float, days: int) -> None:
    """A wrong clock or date cannot wipe much: both must call a row old, and two go for each new one."""
    newest = max(
        (series.block_range(connection, each)[1] + 1) * each.block_s
        for each in (TOTAL_SERIES, POSITION_SERIES)
    )
    before = min(now, newest) - days * DAY_S
    for which, parts in (TOTAL_SERIES, new.totals), (DAY_SERIES, new.days), (POSITION_SERIES, new.positions):
        series.delete_oldest(connection, which, 2 * count_rows(parts), before)
    episodes.delete_oldest(connection, 2 * len(new.episodes), before)
