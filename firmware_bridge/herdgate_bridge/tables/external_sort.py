"""Sorting more rows than fit in memory.

Each piece is sorted as it comes. Once they outgrow `MEMORY_BYTES` the pieces go to a temporary file, and
each batch is then gathered from the part of every piece that falls between two cuts.
"""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, ClassVar
from weakref import WeakSet

import numpy as np

from herdgate_bridge.readings import Array

MEMORY_BYTES = 96 << 20  # for all the files that are being read at once
BATCH_ROWS = 1 << 17
CROWDED_BATCH_ROWS = 1 << 14
SAMPLE_EVERY = 64
Columns = dict[str, Array]


@dataclass
class _Stored:
    """A column in the file. It is read rather than mapped, so that it never counts as our memory."""

    file: IO[bytes]
    offset: int
    dtype: np.dtype
    length: int

    def __getitem__(self, part: slice) -> Array:
        start, stop, _ = part.indices(self.length)
        size = self.dtype.itemsize
        data = os.pread(self.file.fileno(), (stop - start) * size, self.offset + start * size)
        return np.frombuffer(data, self.dtype)


class Sorter:
    """Takes pieces of a table in any order, and gives them back in batches sorted by one column."""

    _open: ClassVar[WeakSet["Sorter"]] = WeakSet()

    def __init__(self, by: str) -> None:
        self._by = by
        self._pieces: list[dict[str, Array | _Stored]] = []
        self._samples: list[Array] = []
        self._bytes = 0
        self._file: IO[bytes] | None = None
        self._open.add(self)

    def __bool__(self) -> bool:
        return bool(self._pieces)

    def add(self, columns: Columns) -> None:
        if not len(columns[self._by]):
            return
        columns = _sorted(columns, self._by)
        self._samples.append(columns[self._by][::SAMPLE_EVERY].copy())
        size = sum(column.nbytes for column in columns.values())
        keep = size + sum(sorter._bytes for sorter in self._open) <= MEMORY_BYTES
        if keep:
            self._bytes += size
        self._pieces.append({name: part if keep else self._store(part) for name, part in columns.items()})

    def batches(self) -> Iterator[Columns]:
        """Rows with equal keys share a batch, in the order they were added."""
        step = (BATCH_ROWS if len(self._open) < 5 else CROWDED_BATCH_ROWS) // SAMPLE_EVERY
        cuts = np.unique(np.sort(np.concatenate(self._samples))[step::step])
        keys = (piece[self._by][:] for piece in self._pieces)
        places = np.array([[0, *np.searchsorted(key, cuts), len(key)] for key in keys])
        for starts, stops in pairwise(places.T):
            parts = [
                (self._pieces[at], slice(starts[at], stops[at])) for at in np.flatnonzero(starts < stops)
            ]
            if len(parts) == 1:
                yield {name: column[parts[0][1]] for name, column in parts[0][0].items()}
            elif parts:
                batch = {
                    name: np.concatenate([piece[name][cut] for piece, cut in parts]) for name in parts[0][0]
                }
                yield _sorted(batch, self._by)

    def close(self) -> None:
        self._open.discard(self)
        if self._file:
            self._file.close()

    def _store(self, column: Array) -> _Stored:
        # /tmp is often memory itself.
        folder = None if "TMPDIR" in os.environ or not os.access("/var/tmp", os.W_OK) else "/var/tmp"
        self._file = self._file or tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        stored = _Stored(self._file, self._file.tell(), column.dtype, len(column))
        self._file.write(np.ascontiguousarray(column).data)
        self._file.flush()
        return stored


def take(columns: Columns, rows: Array | slice) -> Columns:
    return {name: column[rows] for name, column in columns.items()}


def _sorted(columns: Columns, by: str) -> Columns:
    keys = columns[by]
    return columns if (keys[1:] >= keys[:-1]).all() else take(columns, np.argsort(keys, kind="stable"))
