"""A stretch of hours, which is scored in one pass. On a gateway it is mostly one hour, and at most a day."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_H, HOUR_S
from herdgate_bridge.readings import Array, Rows


@dataclass
class Stretch:
    """Consecutive hours of one UTC day, of some animals of one group. Arrays are (hours, animals)."""

    group: str
    slots: Array
    first: int  # in hours since 1970
    local: Array  # (hours, 1): the hour that the farm's clock shows
    present: Array  # whether she has this hour. If not, her columns are NaN, and nothing of hers moves on.
    columns: dict[str, Array]

    @classmethod
    def of(cls, group: str, hours: Rows, names: Sequence[str], zone: ZoneInfo) -> Self:
        """From rows that are sorted by animal. A column that they lack is unknown."""
        starts = grouped.starts(hours.who)
        animal = np.repeat(np.arange(len(starts)), grouped.stops(starts, len(hours)) - starts)
        number = (hours.time / HOUR_S).astype(np.int64)
        first = int(number.min())
        shape, cell = (number.max() - first + 1, len(starts)), (number - first) * len(starts) + animal

        def laid_out(values: Array, blank: float) -> Array:
            table = np.full(shape, blank, values.dtype)
            table.ravel()[cell] = values
            return table

        columns = {name: laid_out(hours.get(name).astype(np.float32), np.nan) for name in names}
        present = laid_out(np.ones(len(hours), bool), False)
        local = [[datetime.fromtimestamp((first + hour) * HOUR_S, zone).hour] for hour in range(len(present))]
        return cls(group, hours.who[starts], first, np.array(local), present, columns)

    def __len__(self) -> int:
        return len(self.present)

    def __getitem__(self, name: str) -> Array:
        return self.columns[name]

    @cached_property
    def numbers(self) -> Array:
        """(hours, 1), in hours since 1970."""
        return np.arange(self.first, self.first + len(self))[:, None]

    @cached_property
    def ends(self) -> Array:
        """(hours, 1), in Unix seconds."""
        return (self.numbers + 1.0) * HOUR_S

    @property
    def places(self) -> slice:
        """Of these hours in their UTC day."""
        return slice(self.first % DAY_H, self.first % DAY_H + len(self))

    def between(self, start: int, stop: int) -> Self:
        """Some of its hours."""
        columns = {name: column[start:stop] for name, column in self.columns.items()}
        local, present = self.local[start:stop], self.present[start:stop]
        return replace(self, first=self.first + start, local=local, present=present, columns=columns)

    def of_animals(self, rows: Array) -> Self:
        columns = {name: column[:, rows] for name, column in self.columns.items()}
        return replace(self, slots=self.slots[rows], present=self.present[:, rows], columns=columns)

    def without(self, cells: Array, names: Sequence[str]) -> Self:
        """With these columns unknown in the marked cells."""
        if not cells.any():
            return self
        blanked = {name: np.where(cells, np.nan, self[name]) for name in names}
        return replace(self, columns=self.columns | blanked)

    def any_of(self, names: Sequence[str]) -> Array:
        """Whether any of these columns is known."""
        return np.logical_or.reduce([np.isfinite(self[name]) for name in names])


def carried(before: Array, values: Array | float, changes: Array) -> Array:
    """What each animal holds at the end of each hour, if she takes the value of each hour that `changes`."""
    held = np.where(changes, values, before)
    if changes.any() and not changes.all():
        for hour in range(1, len(held)):
            np.copyto(held[hour], held[hour - 1], where=~changes[hour])
    return held


def delayed(before: Array, values: Array) -> Array:
    """The values of the hour before each."""
    return np.concatenate([before[None], values[:-1]])
