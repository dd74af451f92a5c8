"""The median of what is known. `np.nanmedian` takes ten times as long, and warns where nothing is."""

import numpy as np

from herdgate_bridge.readings import Array


def known_median(values: Array, fewest: int = 1) -> Array:
    """Over the last axis, which must not be empty. NaN where fewer than `fewest` values are known."""
    ordered = np.sort(values).reshape(-1, values.shape[-1])  # NaN sorts last
    rows, count = np.arange(len(ordered)), np.isfinite(ordered).sum(axis=1)
    middle = (ordered[rows, (count - 1) // 2] + ordered[rows, count // 2]) / 2
    return np.where(count >= fewest, middle, np.nan).reshape(values.shape[:-1])
