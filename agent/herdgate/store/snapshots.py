"""The agent's state on disk, as a chain of changes: an SD card is spared all that stayed the same.

The first link is the change from nothing. When the chain has grown long, it starts again.
"""

import sqlite3
import zlib

import numpy as np
from msgspec import DecodeError, Struct, msgpack

from herdgate.core.snapshot import Snapshot
from herdgate.store.database import Database, StoreError
from herdgate_bridge.readings import Array

MIN_CHAIN_BYTES = 1 << 20
WORD = np.dtype("<u4")


class Change(Struct, array_like=True):
    """How one part of a snapshot differs from what it was."""

    size: int  # of the part, in bytes
    changed: bytes  # a bit for each word
    flips: bytes  # for those words, old XOR new; like bytes together, which compresses better


Changes = dict[str, Change | None]  # by part; None for one that is no more


class Snapshots:
    """Saves and loads the state. A snapshot that cannot be read costs nothing else in its database."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._is_unread = False  # then the next save keeps the chain, in a table of its own
        self.start_chain_again()
        database.on_loss.append(self.start_chain_again)

    def load(self) -> Snapshot:
        """The last snapshot. It is empty if there is none, or if it cannot be read."""
        try:
            with self._database.transaction() as connection:
                links = [link for (link,) in connection.execute("SELECT changes FROM snapshot ORDER BY id")]
        except StoreError:
            self._is_unread = True
            return {}
        try:
            parts = read_chain(links)
        except (zlib.error, DecodeError, TypeError, ValueError) as error:
            self.set_aside(str(error))
            return {}
        self._remember(parts, [len(link) for link in links])
        return parts

    def exists(self) -> bool:
        with self._database.transaction() as connection:
            return connection.execute("SELECT 1 FROM snapshot").fetchone() is not None

    def save(self, connection: sqlite3.Connection, parts: Snapshot) -> None:
        before, sizes = self._parts, self._sizes
        if self._is_unread:
            connection.execute("DELETE FROM unread_snapshot")
            connection.execute("INSERT INTO unread_snapshot SELECT * FROM snapshot")
        if not sizes or sum(sizes) > max(3 * sizes[0], MIN_CHAIN_BYTES):
            connection.execute("DELETE FROM snapshot")
            before, sizes = {}, []
        size = append_link(connection, before, parts)
        self._database.then(lambda: self._remember(parts, [*sizes, size]))

    def set_aside(self, reason: str) -> None:
        """The snapshot is of no use. It will be kept for whoever wants to know why."""
        self.start_chain_again()
        self._is_unread = True
        self._database.troubles.append(
            f"the saved state in {self._database.path.name} could not be read ({reason}) and has been set"
            " aside; messages that were waiting are kept"
        )

    def start_chain_again(self) -> None:
        """Have the next save write the whole state."""
        self._parts: Snapshot = {}
        self._sizes: list[int] = []

    def _remember(self, parts: Snapshot, sizes: list[int]) -> None:
        self._parts, self._sizes, self._is_unread = dict(parts), sizes, False


def read_chain(links: list[bytes]) -> Snapshot:
    parts: Snapshot = {}
    for link in links:
        for name, change in msgpack.decode(zlib.decompress(link), type=Changes).items():
            old = parts.pop(name, b"")
            if change:
                parts[name] = _apply(old, change)
    return parts


def append_link(connection: sqlite3.Connection, before: Snapshot, parts: Snapshot) -> int:
    """Write what differs between two snapshots. Returns the bytes that it takes."""
    changes: Changes = dict.fromkeys(before.keys() - parts.keys())
    changes |= {
        name: _change(before.get(name, b""), part) for name, part in parts.items() if part != before.get(name)
    }
    link = zlib.compress(msgpack.encode(changes), 1)
    connection.execute("INSERT INTO snapshot (changes) VALUES (?)", [link])
    return len(link)


def _words(part: bytes, size: int) -> Array:
    """A part cut or padded to `size` bytes, and then to whole words."""
    return np.frombuffer(part[:size].ljust(size + -size % WORD.itemsize, b"\0"), WORD)


def _change(old: bytes, new: bytes) -> Change:
    before, after = _words(old, len(new)), _words(new, len(new))
    changed = before != after
    flips = (before[changed] ^ after[changed]).view(np.uint8).reshape(-1, WORD.itemsize)
    return Change(len(new), zlib.compress(np.packbits(changed).tobytes(), 1), flips.T.tobytes())


def _apply(old: bytes, change: Change) -> bytes:
    words = _words(old, change.size).copy()
    bits = np.unpackbits(np.frombuffer(zlib.decompress(change.changed), np.uint8), count=len(words))
    flips = np.frombuffer(change.flips, np.uint8).reshape(WORD.itemsize, -1).T.tobytes()
    words[bits.view(bool)] ^= np.frombuffer(flips, WORD)
    return words.tobytes()[: change.size]
