"""Messages from when they are made until the broker has them. Most never touch the disk.

How it works
------------
There are four lanes, by priority: alerts, the gateway's topics, totals, and routine messages. The publisher
is always given the next message of the first lane that has one. A message passes through three places:

    `waiting`, in memory  →  rows in state.db  →  the `page` that is being sent  →  settled, and forgotten

It skips the rows if the broker acknowledges it within `GRACE_S`, which spares the SD card. A row holds up to
`PAGE` messages, compressed together. A page is read whole, and its rows are deleted once all of it is
settled. After a lost connection or a refusal that may pass, `rewind` starts the page again with what is left.

Invariants
----------
1. A topic keeps to one lane, and a lane is first in, first out: its page, then its rows, then `waiting`.
2. A message leaves only when it is settled, or when it is dropped for lack of room and counted.
3. The last message that the broker gets on a topic is the newest. One that overtakes an older one of its
   topic is not settled, and so follows that one again.
4. An old message never replaces a newer retained one. A page's rows are deleted before the next page is
   sent, and a page that may be a repeat retains only each topic's last message.
5. An unanswered alert holds up no other. Alerts are never retained, so their page may grow while it is sent.
6. What is in memory changes only after the transaction that it mirrors has been committed.
"""

import logging
import math
import sqlite3
import time
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct, json, msgpack

from herdgate.messages import Message
from herdgate.store.database import Database, StoreError

# They are sent from first to last, and dropped from last to first.
LANE_NAMES = ("alerts", "gateway_messages", "totals", "routine_messages")
ALERTS, GATEWAY, TOTALS, ROUTINE = range(4)
LANES = {"alert": ALERTS, "verdict": ALERTS}
LANES["answer"] = GATEWAY
LANES |= dict.fromkeys(
    ("alerts", "attention", "list", "paddocks", "recent_alerts", "health", "model"), GATEWAY
)
LANES |= dict.fromkeys(("state", "position", "movement", "device"), ROUTINE)
GRACE_S = 2  # a message that is unacknowledged for this long is stored
PAGE = 1000
MAX_IN_MEMORY = 50_000  # for each lane, while the disk fails
MAX_SPARED = 100_000  # topics, of which invented collars could make any number
THINNED_BYTES = 200_000  # of rows at a time, which is a short pause

log = logging.getLogger(__name__)


class QueuedMessage(Struct, array_like=True, eq=False, gc=False):
    """A message as it goes on the wire. Two are the same only if they are one object."""

    topic: str
    payload: bytes
    retain: bool
    lane: int


class Lane:
    """The messages of one priority, and how far the sending has come in their rows."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.page: dict[QueuedMessage, None] = {}  # being sent, and not yet acknowledged
        self.unsent: deque[QueuedMessage] = deque()  # of the page
        self.waiting: deque[QueuedMessage] = deque()
        # When the oldest was made, on the monotonic clock, if it is only in memory.
        self.page_since = self.waiting_since = math.inf
        # The last row that has been read into a page, settled, and deleted.
        self.page_row = self.sent_row = self.deleted_row = 0
        self.stored = self.stored_bytes = 0  # in the rows after the page's

    def __len__(self) -> int:
        return len(self.page) + self.stored + len(self.waiting)

    @property
    def wants_page(self) -> bool:
        if self.number == ALERTS:
            return not self.unsent and len(self.page) < PAGE
        return not self.page

    @property
    def overdue(self) -> bool:
        return time.monotonic() - min(self.page_since, self.waiting_since) > GRACE_S

    def grow(self, count: int, size: int) -> None:
        self.stored += count
        self.stored_bytes += size


class Outbox:
    """The queue of all that the gateway publishes, which outlasts an outage and a restart."""

    def __init__(self, database: Database, budget_mb: float) -> None:
        self.budget_mb = budget_mb
        self.counts: Counter[str] = Counter()
        self._database = database
        self._lanes = [Lane(number) for number in range(len(LANE_NAMES))]
        database.on_loss.append(self._lose_rows)
        with suppress(StoreError), database.transaction() as connection:
            query = "SELECT lane, sum(count), sum(size) FROM outbox GROUP BY lane"
            for number, count, size in connection.execute(query):
                self._lanes[number].grow(count, size)

    def __len__(self) -> int:
        return sum(map(len, self._lanes))

    def backlog(self, lane: int) -> int:
        return len(self._lanes[lane])

    @property
    def stored_mb(self) -> float:
        return sum(lane.stored_bytes for lane in self._lanes) / 1e6

    def add(self, messages: Iterable[Message]) -> None:
        for message in messages:
            payload = b"" if message.payload is None else json.encode(message.payload)
            self.append(
                QueuedMessage(message.topic, payload, message.retain, LANES.get(message.leaf, TOTALS))
            )
        for lane in self._lanes:
            if self._database.failure and len(lane.waiting) > MAX_IN_MEMORY:
                oldest = [lane.waiting.popleft() for _ in range(len(lane.waiting) - MAX_IN_MEMORY * 3 // 4)]
                spared = _newest_retained(oldest)[-MAX_IN_MEMORY // 8 :]
                lane.waiting.extendleft(reversed(spared))
                self._dropped(lane, len(oldest) - len(spared))

    def append(self, message: QueuedMessage) -> None:
        lane = self._lanes[message.lane]
        if not lane.waiting:
            lane.waiting_since = time.monotonic()
        lane.waiting.append(message)

    def next(self) -> QueuedMessage | None:
        """The message to send now. It stays here until it is settled."""
        for lane in self._lanes:
            if lane.stored and lane.wants_page:
                self._page_from_disk(lane)
            if lane.waiting and not lane.stored and lane.wants_page:
                self._page_from_memory(lane)
            if lane.unsent:
                return lane.unsent.popleft()
        return None

    def settle(self, message: QueuedMessage) -> bool:
        """The broker has taken this message, or refused it for good.

        Returns False if it has overtaken an older one of its topic. It then stays until the next `rewind`.
        """
        lane = self._lanes[message.lane]
        for older in lane.page:
            if older is message:
                break
            if older.topic == message.topic:
                return False
        del lane.page[message]
        if not lane.page:
            lane.page_since, lane.sent_row = math.inf, lane.page_row
            if lane.sent_row > lane.deleted_row:
                with suppress(StoreError), self._database.transaction() as connection:
                    self._delete_sent(connection, lane)
        return True

    def rewind(self) -> None:
        """Have all that is not settled sent again. Nothing may be in flight."""
        for lane in self._lanes:
            _retain_only_newest(list(lane.page))
            lane.unsent = deque(lane.page)

    def overdue(self) -> bool:
        return any(lane.overdue for lane in self._lanes)

    def store(self, connection: sqlite3.Connection, at_once: Sequence[int] = ()) -> None:
        """Write the lanes that are overdue, and those named."""
        for lane in self._lanes:
            self._delete_sent(connection, lane)
            if lane.number in at_once or lane.overdue:
                self._store(connection, lane)

    def keep_to_budget(self) -> None:
        """Drop the oldest of the least needed, but for each retained topic's newest."""
        with suppress(StoreError):
            for lane in reversed(self._lanes):
                more = True
                while more and lane.stored and self.stored_mb > self.budget_mb:
                    with self._database.transaction() as connection:
                        more = self._thin(connection, lane)

    def _store(self, connection: sqlite3.Connection, lane: Lane) -> None:
        row = _insert(connection, list(lane.page))[0] if lane.page_since < math.inf else lane.page_row
        waiting = list(lane.waiting)
        size = sum(_insert(connection, waiting[at : at + PAGE])[1] for at in range(0, len(waiting), PAGE))

        def stored() -> None:
            lane.page_row, lane.page_since, lane.waiting_since = row, math.inf, math.inf
            lane.grow(len(waiting), size)
            lane.waiting.clear()

        self._database.then(stored)

    def _page_from_memory(self, lane: Lane) -> None:
        lane.unsent.extend(lane.waiting.popleft() for _ in range(min(PAGE, len(lane.waiting))))
        lane.page |= dict.fromkeys(lane.unsent)
        lane.page_since = min(lane.page_since, lane.waiting_since)
        if not lane.waiting:
            lane.waiting_since = math.inf

    def _page_from_disk(self, lane: Lane) -> None:
        with suppress(StoreError), self._database.transaction() as connection:
            messages: list[QueuedMessage] = []
            last, size = lane.page_row, 0
            for last, row_size, blob in _rows(connection, lane):  # noqa: B007
                messages += _unpack(blob)
                size += row_size
                if len(messages) >= PAGE:
                    break
            if not messages:
                raise sqlite3.DatabaseError("rows of the outbox are missing")
            lane.page_row = last
            lane.grow(-len(messages), -size)
            _retain_only_newest(messages)
            lane.page |= dict.fromkeys(messages)
            lane.unsent.extend(messages)

    def _thin(self, connection: sqlite3.Connection, lane: Lane) -> bool:
        """Make one row, of what is spared, from the lane's oldest. Returns whether there are more."""
        wanted = min(THINNED_BYTES, 1e6 * (self.stored_mb - 0.98 * self.budget_mb))
        messages: list[QueuedMessage] = []
        rows, sizes = [], []
        for row, size, blob in _rows(connection, lane):
            messages += _unpack(blob)
            rows.append(row)
            sizes.append(size)
            if sum(sizes) - sizes[0] >= wanted:  # the first may be what was spared before
                break
        spared = _newest_retained(messages)[-MAX_SPARED:]
        if len(rows) < 2 and len(spared) == len(messages):
            return False
        connection.execute(
            "DELETE FROM outbox WHERE lane = ? AND id BETWEEN ? AND ?", [lane.number, rows[0], rows[-1]]
        )
        size = _insert(connection, spared, rows[-1])[1] if spared else 0
        self._database.then(partial(lane.grow, len(spared) - len(messages), size - sum(sizes)))
        self._database.then(partial(self._dropped, lane, len(messages) - len(spared)))
        return True

    def _delete_sent(self, connection: sqlite3.Connection, lane: Lane) -> None:
        if lane.sent_row > lane.deleted_row:
            connection.execute("DELETE FROM outbox WHERE lane = ? AND id <= ?", [lane.number, lane.sent_row])
            self._database.then(partial(setattr, lane, "deleted_row", lane.sent_row))

    def _dropped(self, lane: Lane, count: int) -> None:
        if count:
            log.warning("Dropped %d unsent %s", count, LANE_NAMES[lane.number].replace("_", " "))
            self.counts[f"dropped_{LANE_NAMES[lane.number]}"] += count

    def _lose_rows(self) -> None:
        for lane in self._lanes:
            self._dropped(lane, lane.stored)
            lane.stored = lane.stored_bytes = lane.page_row = lane.sent_row = lane.deleted_row = 0
            if lane.page:
                lane.page_since = 0


def _rows(connection: sqlite3.Connection, lane: Lane) -> sqlite3.Cursor:
    query = "SELECT id, size, parcels FROM outbox WHERE lane = ? AND id > ? ORDER BY id"
    return connection.execute(query, [lane.number, lane.page_row])


def _insert(
    connection: sqlite3.Connection, messages: list[QueuedMessage], row: int | None = None
) -> tuple[int, int]:
    """The new row's id, and the room that it takes, with its share of a page's slack and of the index."""
    blob = zlib.compress(msgpack.encode(messages), 3)
    size = len(blob) + min(len(blob) // 2, 1000) + 40
    values = [row, messages[0].lane, len(messages), size, blob]
    return connection.execute("INSERT INTO outbox VALUES (?, ?, ?, ?, ?)", values).lastrowid or 0, size


def _unpack(blob: bytes) -> list[QueuedMessage]:
    return msgpack.decode(zlib.decompress(blob), type=list[QueuedMessage])


def _retain_only_newest(messages: list[QueuedMessage]) -> None:
    newest = set(_newest_retained(messages))
    for message in messages:
        message.retain = message in newest


def _newest_retained(messages: list[QueuedMessage]) -> list[QueuedMessage]:
    newest = {message.topic: message for message in messages if message.retain}
    return [message for message in messages if newest.get(message.topic) is message]
