"""The agent's state on disk, as a chain of changes: an SD card is spared all that stayed the same.

The first link is the change from nothing. When the chain has grown long, it starts again.
"""

import sqlite3
import zlib
from contextlib import suppress

import numpy as np
from msgspec import Struct, msgpack

from herdgate.store.database import Database, StoreError
from herdgate_bridge.readings import Array

SCHEMA = "CREATE TABLE snapshot (id INTEGER PRIMARY KEY, changes BLOB NOT NULL)"
MIN_CHAIN_BYTES = 1 << 20
WORD = np.dtype("<u4")


class Change(Struct, array_like=True):
    size: int  # of the part, in bytes
    changed: bytes  # a bit for each word
    flips: bytes  # for those words, old XOR new; like bytes together, which compresses better


Changes = dict[str, Change | None]  # by part; None for one that is no more


class Snapshots:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._forget()
        database.on_loss.append(self._forget)

    def load(self) -> dict[str, bytes]:
        """The last snapshot or, if the file is damaged, the last that can be read."""
        parts: dict[str, bytes] = {}
        sizes = []
        with suppress(StoreError), self._database.transaction() as connection:
            for (blob,) in connection.execute("SELECT changes FROM snapshot ORDER BY id"):
                for name, change in msgpack.decode(zlib.decompress(blob), type=Changes).items():
                    old = parts.pop(name, b"")
                    if change:
                        parts[name] = _apply(old, change)
                sizes.append(len(blob))
            self._remember(parts, sizes)
        return parts

    def save(self, connection: sqlite3.Connection, parts: dict[str, bytes]) -> None:
        before, sizes = self._parts, self._sizes
        if not sizes or sum(sizes) > max(3 * sizes[0], MIN_CHAIN_BYTES):
            connection.execute("DELETE FROM snapshot")
            before, sizes = {}, []
        changes: Changes = dict.fromkeys(before.keys() - parts.keys())
        changes |= {
            name: _change(before.get(name, b""), part)
            for name, part in parts.items()
            if part != before.get(name)
        }
        blob = zlib.compress(msgpack.encode(changes), 1)
        connection.execute("INSERT INTO snapshot (changes) VALUES (?)", [blob])
        self._database.then(lambda: self._remember(parts, [*sizes, len(blob)]))

    def _remember(self, parts: dict[str, bytes], sizes: list[int]) -> None:
        self._parts, self._sizes = dict(parts), sizes

    def _forget(self) -> None:
        self._remember({}, [])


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
