"""Many short stretches of a buffer, picked out at once."""

import numpy as np

from herdgate_bridge.readings import Array


def spans(chars: Array, start: Array, width: int) -> Array:
    """(len(start), width) bytes. Each is copied as one item, which is several times faster than as a row."""
    items = np.ndarray(len(chars) - width + 1, f"V{width}", chars, strides=1)
    return items[start].view(np.uint8).reshape(-1, width)
