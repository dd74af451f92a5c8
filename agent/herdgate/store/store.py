"""The state directory as a whole. A disk that fails or is full is noted, and stops nothing."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext, suppress
from typing import Any, Self

from herdgate.config import Config
from herdgate.core.history import HistoryRows, NamedRows
from herdgate.core.snapshot import Snapshot, SnapshotView
from herdgate.messages import Message
from herdgate.store import outbox
from herdgate.store.database import Database, KeepAlive, StoreError, errors_for_users, lock
from herdgate.store.history import count_rows, own_history
from herdgate.store.migrations.state import MIGRATIONS
from herdgate.store.snapshots import Snapshots

RETRY_S = 2
MAX_UNSAVED = 50_000  # rows of each of the history's tables, while the disk fails
LASTING_LANES = (outbox.ALERTS, outbox.GATEWAY, outbox.TOTALS)  # a snapshot would not make theirs again
ALL_LANES = (*LASTING_LANES, outbox.ROUTINE)


class Store:
    """The outbox, the snapshot and the history, for the one process that may write them."""

    def __init__(
        self, config: Config, *, provisional: bool = False, keep_alive: KeepAlive = nullcontext
    ) -> None:
        """If it is `provisional`, files of an older format stay as they are until `confirm_upgrade`."""
        with ExitStack() as stack:
            stack.enter_context(errors_for_users())
            stack.enter_context(lock(config.state_dir))
            self.state = Database(
                config.state_dir / "state.db", MIGRATIONS, provisional=provisional, keep_alive=keep_alive
            )
            self.history = own_history(config, provisional=provisional, keep_alive=keep_alive)
            self.databases = (self.state, self.history.database)
            for database in self.databases:
                stack.callback(database.close)
                database.check()
            self.outbox = outbox.Outbox(self.state, config.store.outbox_mb)
            self._snapshots = Snapshots(self.state)
            self._notice_loss()
            self._stack = stack.pop_all()
        self._settings = config.store
        self._unsaved = HistoryRows()
        self._unsaved_rows = 0
        self._retry_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        self._stack.__exit__(*failure)

    @property
    def failure(self) -> str | None:
        return self.state.failure or self.history.database.failure

    @property
    def history_due(self) -> bool:
        return self._unsaved_rows > MAX_UNSAVED // 2

    def configure(self, config: Config) -> None:
        self.outbox.budget_mb, self._settings = config.store.outbox_mb, config.store

    def confirm_upgrade(self) -> None:
        """This release has started, so the one before it is no longer needed."""
        for database in self.databases:
            database.confirm_upgrade()
        self._snapshots.start_chain_again()  # if the commit has failed, the chain on disk is another

    def load(self) -> Snapshot:
        return self._snapshots.load()

    def set_snapshot_aside(self, reason: str) -> None:
        self._snapshots.set_aside(reason)

    def save(self, snapshot: SnapshotView, *, everything: bool = False) -> None:
        """Commit a snapshot with the messages that it would not make again; routine ones only if asked."""
        with self.state.transaction() as connection:
            self.outbox.store(connection, ALL_LANES if everything else LASTING_LANES)
            self._snapshots.save(connection, snapshot)
        self.outbox.keep_to_budget()

    def add(self, messages: list[Message]) -> bool:
        """Take messages to publish. Returns whether any must be committed at once."""
        self.outbox.add(messages)
        return any(outbox.LANES.get(message.leaf) == outbox.ALERTS for message in messages)

    def add_history(self, rows: HistoryRows) -> None:
        """Take rows to write at the next checkpoint."""
        self._unsaved.totals += rows.totals
        self._unsaved.days += rows.days
        self._unsaved.positions += rows.positions
        self._unsaved.episodes += rows.episodes
        self._unsaved_rows += count_rows([*rows.totals, *rows.days, *rows.positions])

    def checkpoint(self, snapshot: SnapshotView, now: float, *, everything: bool = False) -> bool:
        """Write the history, then the snapshot. Returns whether the snapshot is on disk."""
        self._write_history(now)
        try:
            self.save(snapshot, everything=everything)
        except StoreError:
            return False
        if not self.outbox.stored_mb:
            self.state.shrink()
        return True

    def spool(self, *, everything: bool = False) -> None:
        """Write the messages that the broker has been slow to take."""
        if everything or (self.outbox.overdue() and time.monotonic() >= self._retry_at):
            try:
                with self.state.transaction() as connection:
                    self.outbox.store(connection, ALL_LANES if everything else ())
            except StoreError:
                self._retry_at = time.monotonic() + RETRY_S
            self.outbox.keep_to_budget()

    def _write_history(self, now: float) -> None:
        rows, self._unsaved, self._unsaved_rows = self._unsaved, HistoryRows(), 0
        if not (rows.totals or rows.days or rows.positions or rows.episodes):
            return
        try:
            self.history.add(rows, now, self._settings)
        except StoreError:
            self._unsaved = HistoryRows(
                _newest(rows.totals),
                _newest(rows.days),
                _newest(rows.positions),
                rows.episodes[-MAX_UNSAVED:],
            )

    def _notice_loss(self) -> None:
        """The two files are made together, so a blank one beside one that has been used was lost."""
        for database, other_was_used in (
            (self.state, self.history.has_rows),
            (self.history.database, self._snapshots.exists),
        ):
            with suppress(StoreError):
                if database.was_blank and not database.troubles and other_was_used():
                    database.troubles.append(f"{database.path.name} was missing or empty, and starts afresh")


def _newest(parts: Sequence[NamedRows]) -> list[NamedRows]:
    """The last of them, until they have `MAX_UNSAVED` rows."""
    first, count = len(parts), 0
    while first and count < MAX_UNSAVED:
        first -= 1
        count += len(parts[first].time)
    return list(parts[first:])
