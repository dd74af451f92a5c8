"""The agent's state on disk, as a chain of changes: an SD card is spared all that stayed the same.

The first link is the change from nothing. When the chain has grown long, it starts again.

A large herd's state is many megabytes. So only one copy of it is kept, that of the last save, which is
compared with the state's own arrays a block at a time and brought up to date in place.
"""

import sqlite3
import struct
import zlib
from collections.abc import Iterator, Mapping

import numpy as np
from msgspec import DecodeError, Struct, msgpack

from herdgate.core.snapshot import Snapshot, SnapshotView, pieces
from herdgate.store.database import Database, StoreError
from herdgate_bridge.readings import Array

MIN_CHAIN_BYTES = 1 << 20
WORD = np.dtype("<u4")
BLOCK_BYTES = 1 << 18  # compared at a time
MSGPACK_MAP_32 = 0xDF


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
        self._parts: dict[str, bytes | bytearray] = {}  # as last saved
        self._sizes: list[int] = []  # of the chain's links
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
        self._parts, self._sizes, self._is_unread = dict(parts), [len(link) for link in links], False
        return parts

    def exists(self) -> bool:
        with self._database.transaction() as connection:
            return connection.execute("SELECT 1 FROM snapshot").fetchone() is not None

    def save(self, connection: sqlite3.Connection, parts: SnapshotView) -> None:
        if self._is_unread:
            connection.execute("DELETE FROM unread_snapshot")
            connection.execute("INSERT INTO unread_snapshot SELECT * FROM snapshot")
        if not self._sizes or sum(self._sizes) > max(3 * self._sizes[0], MIN_CHAIN_BYTES):
            connection.execute("DELETE FROM snapshot")
            self.start_chain_again()  # this holds even if the transaction fails
        size = append_link(connection, self._parts, parts)
        self._database.then(lambda: self._remember(parts, size))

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
        self._parts, self._sizes = {}, []

    def _remember(self, parts: SnapshotView, link_size: int) -> None:
        self._parts = {name: _copy(part, self._parts.pop(name, b"")) for name, part in parts.items()}
        self._sizes.append(link_size)
        self._is_unread = False


def read_chain(links: list[bytes]) -> Snapshot:
    parts: dict[str, bytearray] = {}
    for link in links:
        for name, change in msgpack.decode(zlib.decompress(link), type=Changes).items():
            if change:
                _apply(change, parts.setdefault(name, bytearray()))
            else:
                parts.pop(name, None)
    return {name: bytes(parts.pop(name)) for name in list(parts)}


def append_link(
    connection: sqlite3.Connection, before: Mapping[str, bytes | bytearray], parts: SnapshotView
) -> int:
    """Write what differs between two snapshots. Returns the bytes that it takes."""
    gone = [name for name in before if name not in parts]
    changed = [name for name, part in parts.items() if name not in before or _differ(before[name], part)]
    # This is `Changes` in MessagePack, an entry at a time, since together they can be as large as the state.
    compressor = zlib.compressobj(1)
    link = bytearray(compressor.compress(struct.pack(">BI", MSGPACK_MAP_32, len(gone) + len(changed))))
    for name in gone + changed:
        link += compressor.compress(msgpack.encode(name))
        change = _change(before.get(name, b""), parts[name]) if name in parts else None
        link += compressor.compress(msgpack.encode(change))
    link += compressor.flush()
    connection.execute("INSERT INTO snapshot (changes) VALUES (?)", [link])
    return len(link)


def _size(part: bytes | Array) -> int:
    return sum(map(len, pieces(part)))


def _blocks(part: bytes | Array) -> Iterator[tuple[int, Array]]:
    """Where each starts, and its bytes."""
    start = 0
    for piece in pieces(part):
        for at in range(0, len(piece), BLOCK_BYTES):
            yield start + at, piece[at : at + BLOCK_BYTES]
        start += len(piece)


def _differ(old: bytes | bytearray, new: bytes | Array) -> bool:
    return len(old) != _size(new) or not all(old.startswith(block.data, at) for at, block in _blocks(new))


def _words(data: Array, size: int) -> Array:
    """Bytes padded to `size`, and then to whole words."""
    missing = size + -size % WORD.itemsize - len(data)
    return (np.concatenate([data, np.zeros(missing, np.uint8)]) if missing else data).view(WORD)


def _change(old: bytes | bytearray, new: bytes | Array) -> Change:
    old_bytes, bits, flips = np.frombuffer(old, np.uint8), list[bytes](), list[Array]()
    for at, block in _blocks(new):
        before, after = _words(old_bytes[at : at + len(block)], len(block)), _words(block, len(block))
        changed = before != after
        bits.append(np.packbits(changed).tobytes())
        places = np.flatnonzero(changed)
        flips.append(before[places] ^ after[places])
    by_byte = (each.view(np.uint8)[byte :: WORD.itemsize] for byte in range(WORD.itemsize) for each in flips)
    return Change(_size(new), zlib.compress(b"".join(bits), 1), b"".join(each.tobytes() for each in by_byte))


def _copy(part: bytes | Array, old: bytes | bytearray) -> bytes | bytearray:
    """In the old copy's memory if it fits, since getting memory from the kernel costs more than copying."""
    if isinstance(part, bytes):
        return part
    size = _size(part)
    copy = old if isinstance(old, bytearray) and len(old) == size else bytearray(size)
    np.concatenate(pieces(part), out=np.frombuffer(copy, np.uint8))
    return copy


def _apply(change: Change, part: bytearray) -> None:
    del part[change.size :]
    part += bytes(change.size + -change.size % WORD.itemsize - len(part))
    count = len(part) // WORD.itemsize
    bits = np.unpackbits(np.frombuffer(zlib.decompress(change.changed), np.uint8), count=count)
    flips = np.stack(list(np.frombuffer(change.flips, np.uint8).reshape(WORD.itemsize, -1)), axis=1)
    np.frombuffer(part, WORD)[bits.view(bool)] ^= flips.view(WORD)[:, 0]
    del part[change.size :]
