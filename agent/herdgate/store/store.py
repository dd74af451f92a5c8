"""The state directory as a whole. A disk that fails or is full is noted, and stops nothing."""

import time
from collections import deque
from contextlib import ExitStack, suppress
from typing import Self

import msgspec

from herdgate.config import Config
from herdgate.messages import Message
from herdgate.store import outbox, snapshots
from herdgate.store.database import Database, StoreError, lock
from herdgate.store.history import History, HistoryRow
from herdgate.store.migrations.state import MIGRATIONS
from herdgate_bridge.errors import InputError

RETRY_S = 2
MAX_UNSAVED = 50_000  # records of history, while the disk fails


class Store:
    def __init__(self, config: Config) -> None:
        with ExitStack() as stack:
            stack.enter_context(lock(config.state_dir))
            self.state = Database(config.state_dir / "state.db", MIGRATIONS)
            self.history = History(config.state_dir, create=True)
            self.databases = (self.state, self.history.database)
            for database in self.databases:
                stack.callback(database.close)
                database.check()
            self.outbox = outbox.Outbox(self.state, config.store.outbox_mb)
            self._stack = stack.pop_all()
        self.configure(config)
        self._snapshots = snapshots.Snapshots(self.state)
        self._totals: deque[HistoryRow] = deque(maxlen=MAX_UNSAVED)
        self._alerts: deque[HistoryRow] = deque(maxlen=MAX_UNSAVED)
        self._retry_at = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._stack.close()
        if isinstance(error, StoreError):
            raise InputError(str(error)) from error

    @property
    def failure(self) -> str | None:
        return self.state.failure or self.history.database.failure

    @property
    def history_due(self) -> bool:
        return len(self._totals) > MAX_UNSAVED // 2

    def configure(self, config: Config) -> None:
        self.outbox.budget_mb, self._history_days = config.store.outbox_mb, config.store.history_days

    def load(self) -> dict[str, bytes]:
        return self._snapshots.load()

    def save(self, snapshot: dict[str, bytes], *, everything: bool = False) -> None:
        """Commit a snapshot with the messages that it would not make again; routine ones only if asked."""
        with self.state.transaction() as connection:
            self.outbox.store(connection, range(outbox.ROUTINE + everything))
            self._snapshots.save(connection, snapshot)
        self.outbox.keep_to_budget()

    def add(self, messages: list[Message]) -> bool:
        """Take messages to publish and remember. Returns whether any must be committed at once."""
        self.outbox.add(messages)
        payloads = [
            (message.leaf, msgspec.to_builtins(message.payload))
            for message in messages
            if message.leaf in ("alert", "verdict", "activity")
        ]
        alerts = [payload for leaf, payload in payloads if outbox.LANES.get(leaf) == outbox.ALERTS]
        self._alerts += alerts
        self._totals += [payload for leaf, payload in payloads if leaf == "activity" and "animal" in payload]
        return bool(alerts)

    def checkpoint(self, snapshot: dict[str, bytes], now: float, *, everything: bool = False) -> bool:
        """Write the history, then the snapshot. Returns whether the snapshot is on disk."""
        if self._totals or self._alerts:
            with suppress(StoreError):
                self.history.roll(list(self._totals), list(self._alerts), now, self._history_days)
                self._totals.clear()
                self._alerts.clear()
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
                    self.outbox.store(connection, range(len(outbox.LANE_NAMES) * everything))
            except StoreError:
                self._retry_at = time.monotonic() + RETRY_S
            self.outbox.keep_to_budget()
