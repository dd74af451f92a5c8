"""Time budgets as animal × time × behavior."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from herdgate.core import grouped
from herdgate_bridge.readings import Array


@dataclass(frozen=True)
class TimeBudgets:
    """The minutes that each animal spent on each behavior, hour by hour."""

    animals: list[str]
    behaviors: list[str]
    minutes: Array  # (animals, hours, behaviors); all zero where she was not observed
    day: Array  # (hours,) a number for each hour's day, never falling
    notes: list[str] = field(default_factory=list)  # what the reader made of the files

    @cached_property
    def day_starts(self) -> Array:
        return grouped.starts(self.day)

    @cached_property
    def daily_minutes(self) -> Array:
        """(animals, days, behaviors)"""
        return np.add.reduceat(self.minutes, self.day_starts, axis=1, dtype=float)

    @cached_property
    def days_observed(self) -> Array:
        return self.daily_minutes.any(axis=2).sum(axis=1)

    @cached_property
    def overall(self) -> Array:
        """(animals, behaviors): each behavior's share of her observed time."""
        return shares(self.daily_minutes.sum(axis=1))

    @cached_property
    def daily_variance(self) -> Array:
        """(animals, behaviors): the variance of her daily shares, in which a part of a day weighs less."""
        observed = self.daily_minutes.sum(axis=2, keepdims=True)
        days = np.where(self.days_observed > 1, self.days_observed, np.nan)[:, None]
        squares = ((self.daily_minutes - observed * self.overall[:, None]) ** 2).sum(axis=1)
        return squares / (days - 1) / (observed.sum(axis=1) / days) ** 2


def shares(minutes: Array) -> Array:
    return minutes / minutes.sum(axis=-1, keepdims=True)
