"""Each animal's totals over the farm's day."""

from datetime import datetime, time, timedelta
from functools import lru_cache
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core import grouped
from herdgate.core.state import HerdState
from herdgate.core.totals.hours import SLACK_S
from herdgate_bridge.readings import TOTALS, Array, Rows

QUARTER_S = 900  # every zone's midnight falls on one
_SUMMED = tuple(TOTALS)[1:]


class Day(NamedTuple):
    slot: int
    start: float
    end: float
    fields: dict[str, Any]


class Days:
    """One sensor's open day for each animal. An interval counts toward the day in which it starts."""

    def __init__(self, herd: HerdState, sensor: str, zone: ZoneInfo) -> None:
        self._herd, self._zone = herd, zone
        self._start = herd.column(f"daily.{sensor}.start", np.nan, durable=True)
        self._sums = herd.column(f"daily.{sensor}.sums", np.nan, (len(_SUMMED) + 3,), durable=True)

    def add(self, totals: Rows) -> list[Day]:
        """The days that these totals complete."""
        quarters, nth = np.unique(totals.time // QUARTER_S, return_inverse=True)
        start, end = np.array([_day(each * QUARTER_S, self._zone) for each in quarters.tolist()])[nth].T
        observed_s = totals["interval_s"] * totals["coverage"]
        activity_s = np.where(np.isnan(totals["activity"]), np.nan, observed_s)
        parts = np.column_stack(
            [observed_s, activity_s, totals["activity"] * observed_s, *(totals[name] for name in _SUMMED)]
        )
        first = grouped.starts(totals.who, start)
        known = np.logical_or.reduceat(np.isfinite(parts), first)
        sums = np.where(known, np.add.reduceat(np.nan_to_num(parts), first), np.nan)
        complete = (totals.time + totals["interval_s"] >= end - SLACK_S)[np.roll(first, -1) - 1]
        who, start, days = totals.who[first], start[first], []
        for turn in grouped.turns(who):
            slots = who[turn]
            days += self._close(slots[self._start[slots] != start[turn]])
            before = self._sums[slots]
            self._sums[slots] = np.where(np.isnan(before), sums[turn], before + np.nan_to_num(sums[turn]))
            self._start[slots] = start[turn]
            days += self._close(slots[complete[turn]])
        return days

    def finish(self) -> list[Day]:
        return self._close(np.arange(len(self._herd)))

    def _close(self, slots: Array) -> list[Day]:
        days = []
        for slot in slots[self._sums[slots, 0] > 0].tolist():
            start, end = _day(float(self._start[slot]), self._zone)
            observed_s, activity_s, activity, *sums = self._sums[slot].tolist()
            figures = {
                "coverage": min(observed_s / (end - start), 1),
                "activity": activity / (activity_s or np.nan),
            }
            figures |= dict(zip(_SUMMED, sums, strict=True))
            fields = {
                name: None if np.isnan(value) else round(value, 3 if name == "coverage" else 2)
                for name, value in figures.items()
            }
            date = datetime.fromtimestamp(start, self._zone).date().isoformat()
            days.append(Day(slot, start, end, {"date": date} | fields))
        self._sums[slots] = np.nan
        return days


@lru_cache(maxsize=256)
def _day(moment: float, zone: ZoneInfo) -> tuple[float, float]:
    """When the local day begins and ends. Across a clock change it has 23 or 25 hours."""
    date = datetime.fromtimestamp(moment, zone).date()
    start, end = (datetime.combine(day, time(), zone).timestamp() for day in (date, date + timedelta(days=1)))
    return start, end
