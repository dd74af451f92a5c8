"""The form in which the state is saved: named parts of bytes, in which no meaning rests on a position.

| Part | Holds |
| --- | --- |
| `names` | The animals by slot, in JSON; "" for a free slot |
| `layouts` | A `ColumnLayout` for each column, in MessagePack |
| `column/<name>` | An array with a row for each slot, in .npy form |
| `buffer/<name>\\|<column>` | One column of a buffer's rows, in .npy form; `who` and `time` are among them |
| `record/<name>` | A struct, in MessagePack with its fields' names |
"""

import io
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct

from herdgate_bridge.readings import Array

Snapshot = dict[str, bytes]
# The same with nothing copied: a part may be the state's own array, which stands for its .npy form. It
# must be used before the state changes.
SnapshotView = Mapping[str, bytes | Array]
Axis = int | Sequence[str]  # a length, where the places mean the same for ever, or a label for each place


class ColumnLayout(Struct):
    """What must be known of a saved column to take it up, or to keep it for a later release."""

    axes: list[int | list[str]]  # after the slot
    blank: bytes  # what a new animal starts with, in .npy form
    durable: bool
    arrival: bool

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(axis if isinstance(axis, int) else len(axis) for axis in self.axes)


def copy_by_label(old: Array, old_layout: ColumnLayout, new: Array, new_layout: ColumnLayout) -> bool:
    """Fill in the places of `new` whose labels `old` has too. False if the two cannot be matched."""
    if len(old_layout.axes) != len(new_layout.axes) or not np.can_cast(old.dtype, new.dtype, "same_kind"):
        return False
    if old_layout.axes == new_layout.axes:
        new[:] = old
        return True
    old_places, new_places = [list(range(len(old)))], [list(range(len(new)))]
    for old_axis, new_axis in zip(old_layout.axes, new_layout.axes, strict=True):
        if isinstance(old_axis, list) and isinstance(new_axis, list):
            shared = [label for label in new_axis if label in old_axis]
            old_places.append([old_axis.index(label) for label in shared])
            new_places.append([new_axis.index(label) for label in shared])
        elif isinstance(old_axis, int) and old_axis == new_axis:
            old_places.append(list(range(old_axis)))
            new_places.append(list(range(old_axis)))
        else:
            return False
    new[np.ix_(*new_places)] = old[np.ix_(*old_places)]
    return True


def pieces(part: bytes | Array) -> list[Array]:
    """A part's bytes in order, with none copied. All pieces but the last are a multiple of 64 bytes long."""
    if isinstance(part, bytes):
        return [np.frombuffer(part, np.uint8)]
    array = np.asarray(part, order="C")
    return [_npy_header(array.dtype, array.shape), array.reshape(-1).view(np.uint8)]


def pack(part: bytes | Array) -> bytes:
    return b"".join(piece.data for piece in pieces(part))


@lru_cache(maxsize=256)
def _npy_header(dtype: np.dtype, shape: tuple[int, ...]) -> Array:
    file = io.BytesIO()
    fields = {"descr": np.lib.format.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, fields)
    return np.frombuffer(file.getvalue(), np.uint8)


def unpack(data: bytes) -> Array:
    return np.load(io.BytesIO(data), allow_pickle=False)
