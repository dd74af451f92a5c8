"""Many short stretches of a buffer, picked out at once."""

import numpy as np

from herdgate_bridge.readings import Array


def spans(values: Array, start: Array, width: int) -> Array:
    """(len(start), width) values. Each stretch is copied as one item, several times faster than as a row."""
    size = values.itemsize
    items = np.ndarray(len(values) - width + 1, f"V{width * size}", values, strides=size)
    return items[start].view(values.dtype).reshape(-1, width)


def records_at(buffer: bytes, at: Array, layout: np.dtype) -> Array:
    """One record of `layout` from each offset."""
    return spans(np.frombuffer(buffer, np.uint8), at, layout.itemsize).view(layout)[:, 0]


def joined_spans(buffer: bytes, start: Array, length: Array) -> Array:
    """The bytes of one or more stretches, end to end."""
    if (length == length[0]).all():
        return spans(np.frombuffer(buffer, np.uint8), start, int(length[0])).reshape(-1)
    edges = zip(start.tolist(), (start + length).tolist(), strict=True)
    return np.frombuffer(b"".join([buffer[begin:end] for begin, end in edges]), np.uint8)
