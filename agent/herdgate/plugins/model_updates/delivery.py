"""Gathering a bundle from the chunks on one push topic. They may come before their order, or after."""

import hashlib

from herdgate.plugins.model_updates.orders import MAX_CHUNKS, Chunk, Order, decode

CHUNK_TIMEOUT_S = 20  # with no chunk for this long, the rest is not coming
ORDER_TIMEOUT_S = 120  # how long chunks wait for their order
CHUNK_LEAVES = {f"chunk/{number}": number for number in range(MAX_CHUNKS)}


class Refusal(Exception):
    """An order cannot be carried out. The message says why."""


class Delivery:
    """The order that is awaited on one push topic, and the chunks that have come on it."""

    def __init__(self) -> None:
        self.order: Order | None = None  # authentic, new, and not yet settled
        self._chunks: dict[int, Chunk] = {}
        self._last_arrival = 0.0
        self._unchecked = False  # whether anything has come since the last refusal

    def expect(self, order: Order, now: float) -> None:
        self.order = order
        self._last_arrival, self._unchecked = now, True

    def add(self, leaf: str, payload: bytes, now: float) -> None:
        if leaf not in CHUNK_LEAVES:
            return
        try:
            chunk = decode(payload, Chunk)
        except ValueError:
            chunk = Chunk(self.order.serial if self.order else 0, b"")  # it will fail the digest
        self._chunks[CHUNK_LEAVES[leaf]] = chunk
        self._last_arrival, self._unchecked = now, True

    def settle(self) -> None:
        self.order = None

    def tidy(self, now: float) -> None:
        if self.order is None and now - self._last_arrival > ORDER_TIMEOUT_S:
            self._chunks.clear()

    @property
    def under_way(self) -> bool:
        return self.order is not None and self._unchecked

    def parts(self, order: Order) -> list[bytes]:
        chunks = filter(None, map(self._chunks.get, range(order.chunks)))
        return [chunk.data for chunk in chunks if chunk.serial == order.serial]

    def bundle(self, order: Order, now: float) -> bytes | None:
        """The bytes that the order names, or None while more chunks may come.

        A refusal is not final: a chunk that comes later is cause for another look.
        """
        parts = self.parts(order)
        if len(parts) < order.chunks and now - self._last_arrival < CHUNK_TIMEOUT_S:
            return None
        self._unchecked = False
        data = b"".join(parts)
        if len(parts) < order.chunks:
            raise Refusal(f"truncated: only {len(parts)} of its {order.chunks} chunks came")
        if hashlib.sha256(data).hexdigest() != order.sha256:
            raise Refusal("altered: the bundle is not the one that was signed")
        return data
