"""Rolling windows, aligned to UTC, cut from the whole herd's samples at once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from herdgate.core import grouped
from herdgate.core.streams import Progress
from herdgate_bridge.readings import Array, Rows
from herdgate_bridge.wire.spans import spans

Features = dict[str, Array]  # a value for each window or step, by name; NaN where it cannot be had


@dataclass
class Signal:
    """Some channels of some windows, with the steps that most features begin with."""

    values: Array  # (channels, windows, samples)

    @cached_property
    def mean(self) -> Array:
        return self.values.mean(axis=2)

    @cached_property
    def dynamic(self) -> Array:
        return self.values - self.mean[..., None]


class Block:
    """Windows that have the same number of samples, so that they make dense arrays."""

    def __init__(self, samples: Rows, first: Array, count: int) -> None:
        self._samples, self._first, self.count = samples, first, count
        self._signals: dict[tuple[str, ...], Signal] = {}

    def signal(self, channels: tuple[str, ...]) -> Signal:
        if channels not in self._signals:
            values = np.stack([self._dense(self._samples.get(name)) for name in channels], dtype=np.float32)
            self._signals[channels] = Signal(values)
        return self._signals[channels]

    @cached_property
    def start(self) -> Array:
        """The time of each window's first sample."""
        return self._samples.time[self._first]

    @cached_property
    def rate_hz(self) -> Array:
        """Each window's sample rate, with gaps left out."""
        steps = np.diff(self._dense(self._samples.time))
        total = steps.sum(axis=1)
        gaps = steps > (2.5 / (self.count - 1)) * total[:, None]
        if not gaps.any():
            return (self.count - 1) / total
        return (self.count - 1 - gaps.sum(axis=1)) / (total - (steps * gaps).sum(axis=1))

    def _dense(self, column: Array) -> Array:
        return spans(np.ascontiguousarray(column), self._first, self.count)


class Windows:
    """The windows that `progress` closes. One whose last hop has no samples is not made."""

    def __init__(self, samples: Rows, progress: Progress, length_s: float, hop_s: float) -> None:
        hop = np.floor(samples.time / hop_s)
        first = grouped.starts(samples.who, hop)
        who, end = samples.who[first], (hop[first] + 1) * hop_s
        due = np.flatnonzero(progress.covers(who, end))
        stop = grouped.stops(first, len(samples))[due]
        self.who, self.end = who[due], end[due]
        # A window begins with the first of her hops that ends after the window's start.
        first_hop = np.searchsorted(
            grouped.key(who, end), grouped.key(self.who, self.end - length_s), "right"
        )
        first = first[first_hop]
        self.first, self.count = first, stop - first
        groups = [np.flatnonzero(self.count == count) for count in np.unique(self.count) if count > 1]
        self._blocks = [(index, Block(samples, first[index], int(self.count[index[0]]))) for index in groups]

    def measure(self, function: Callable[[Block], Features]) -> Rows:
        """A row for each window, timed at its end. One with a single sample has only NaN."""
        parts = [(index, function(block)) for index, block in self._blocks]
        return Rows(self.who, self.end, merge_features(parts, len(self.who)))


def stand_for_themselves(rows: Rows, hop_s: float) -> None:
    """Give rows the columns by which the totals count them: each once, over the hop that it ends."""
    rows.columns |= {"weight": np.ones(len(rows)), "leftover": np.zeros(len(rows), bool)}
    rows.columns |= {"stands_for_s": np.full(len(rows), float(hop_s)), "stands_until": rows.time.copy()}


def merge_features(parts: list[tuple[Array, Features]], size: int) -> Features:
    """The features of groups of windows, each with its windows' places, as float32 columns."""
    names = list(parts[0][1]) if parts else []
    if not names:
        return {}
    table = np.full((len(names), size), np.nan, np.float32)
    for index, features in parts:
        places = index if len(index) < size else slice(None)  # a slice is copied faster
        table[:, places] = list(features.values())
    return dict(zip(names, table, strict=True))
