"""How much each paddock has been used: animal-hours, grazing and rest.

A fix stands for the time until her next one, unless that is overdue. Her minutes of grazing come apart from
her fixes, before or after them. So both are noted by the quarter hour, and the minutes are credited to the
paddock by whichever of the two comes second.
"""

import math

import numpy as np
from msgspec import Struct

from herdgate.core import grouped
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.herd.whereabouts import Whereabouts
from herdgate.core.state import HerdState, Vocabulary
from herdgate.messages import MAX_LISTED, ListedPaddock, iso_time
from herdgate_bridge.readings import Array, Rows

DAYS_COUNTED = 30
# A fix stands for at most two of her steps, kept within these.
MIN_STANDS_S, MAX_STANDS_S = 1800, 6 * HOUR_S
QUARTER_S = 900
QUARTERS_KEPT = 2 * DAY_S // QUARTER_S
LONGEST_TOTAL_S = 2 * HOUR_S  # a longer one does not say where she grazed


class DayOfUse(Struct, array_like=True):
    """One paddock's day."""

    animal_s: float = 0
    grazing_min: float | None = None


class SavedUse(Struct):
    """By paddock, then by the UTC day."""

    paddocks: dict[str, dict[int, DayOfUse]] = {}


class PaddockUse:
    """The stage that counts the use of paddocks."""

    def __init__(self, herd: HerdState, facts: HerdFacts, whereabouts: Whereabouts) -> None:
        self._herd, self._facts, self._whereabouts = herd, facts, whereabouts
        self._use = herd.record("paddocks.use", SavedUse).paddocks
        self._names = herd.record("paddocks.names", Vocabulary)
        self._fixed_at = herd.column("paddocks.fixed_at", -np.inf, durable=True)
        self._step_s = herd.column("paddocks.step_s", np.inf, durable=True)
        self._paddock = herd.column("paddocks.paddock", np.int16(0), durable=True)
        self._sensors = herd.record("paddocks.sensors", Vocabulary)
        self._sensor = herd.column("paddocks.sensor", np.int16(0), durable=True)  # that counts her grazing
        self._counted_at = herd.column("paddocks.counted_at", -np.inf, durable=True)
        # Rings: which quarter hour each cell is of, where she was in it, and how long she grazed.
        self._quarter = herd.column("paddocks.quarter", np.int32(-1), [QUARTERS_KEPT])
        self._was_in = herd.column("paddocks.was_in", np.int16(0), [QUARTERS_KEPT])
        self._grazing_min = herd.column("paddocks.grazing_min", np.float32("nan"), [QUARTERS_KEPT])

    def add_fixes(self, fixes: Rows) -> None:
        """Take fixes with `paddock`, sorted by animal and time."""
        if self._facts.fences is None or not len(fixes):
            return
        numbers = np.array([self._names.number(name) for name in fixes["paddock"].tolist()], np.int16)
        paddock = grouped.carry(fixes.who, numbers, self._paddock)
        start = grouped.carry(fixes.who, fixes.time, self._fixed_at)
        step_s = fixes.time - start
        stands_s = np.clip(2 * grouped.carry(fixes.who, step_s, self._step_s), MIN_STANDS_S, MAX_STANDS_S)
        stays = Rows(fixes.who, start, {"paddock": paddock, "seconds": np.minimum(step_s, stands_s)})
        stays = stays.take((paddock > 0) & (step_s > 0))
        for day, seconds in self._sum_by_day(stays["paddock"], stays.time, stays["seconds"]):
            day.animal_s += seconds

        # A quarter hour belongs to the stay that has its middle.
        first = np.ceil(stays.time / QUARTER_S - 0.5).astype(int)
        stop = np.ceil((stays.time + stays["seconds"]) / QUARTER_S - 0.5).astype(int)
        row, nth = grouped.expand(stop - first)
        kept, cells = self._cells(stays.who[row], first[row] + nth)
        self._was_in[cells] = stays["paddock"][row[kept]]
        self._credit_grazing(cells, self._grazing_min[cells])

    def add_totals(self, totals: Rows, replaced: Rows, sensor: str) -> None:
        """`replaced` are the totals that better copies among these take the place of."""
        if self._facts.fences is None:
            return
        # If she wears two sensors, one counts until it has said nothing for a day.
        counting, number = totals.take(np.isfinite(totals["grazing_min"])), self._sensors.number(sensor)
        self._sensor[counting.who[counting.time > self._counted_at[counting.who] + DAY_S]] = number
        counting = counting.take(self._sensor[counting.who] == number)
        np.maximum.at(self._counted_at, counting.who, counting.time)
        for rows, sign in ((counting, 1), (replaced.take(self._sensor[replaced.who] == number), -1)):
            rows = rows.take(np.isfinite(rows["grazing_min"]) & (rows["interval_s"] <= LONGEST_TOTAL_S))
            if len(rows):
                self._add_grazing(rows, sign * rows["grazing_min"])

    def paddocks(self, now: float) -> list[ListedPaddock]:
        """Every paddock that is drawn, the longest rested first."""
        facts, whereabouts = self._facts.at(now), self._whereabouts
        present: dict[str | None, list[int]] = {}
        for slot in whereabouts.located(now).tolist():
            if now < facts.watched_until[slot]:
                present.setdefault(whereabouts.paddock_of(slot), []).append(slot)
        listed = (
            [self._listed(name, present.get(name, []), now) for name in facts.fences.paddocks]
            if facts.fences
            else []
        )
        return sorted(listed, key=lambda each: -math.inf if each.rest_days is None else -each.rest_days)

    def _listed(self, paddock: str, slots: list[int], now: float) -> ListedPaddock:
        days = [use for day, use in self._use.get(paddock, {}).items() if now // DAY_S - day < DAYS_COUNTED]
        grazing_min = [day.grazing_min for day in days if day.grazing_min is not None]
        stocked_at = self._whereabouts.stocked_at.get(paddock)
        drank_at = {self._herd.names[slot]: float(self._whereabouts.drank_at[slot]) for slot in slots}
        animals = sorted(drank_at)[:MAX_LISTED]
        return ListedPaddock(
            paddock=paddock,
            animal_hours=round(sum(day.animal_s for day in days) / HOUR_S, 1),
            grazing_hours=round(sum(grazing_min) / 60, 1) if grazing_min else None,
            rest_days=None if stocked_at is None else max(0, int((now - stocked_at) // DAY_S)),
            groups=sorted({self._facts.groups[self._facts.group[slot]] for slot in slots} - {""}),
            animals=animals,
            last_at_water={
                name: iso_time(drank_at[name]) for name in animals if not math.isnan(drank_at[name])
            },
        )

    def _add_grazing(self, totals: Rows, minutes: Array) -> None:
        count = np.maximum(np.rint(totals["interval_s"] / QUARTER_S), 1).astype(int)
        row, nth = grouped.expand(count)
        kept, cells = self._cells(totals.who[row], (totals.time // QUARTER_S).astype(int)[row] + nth)
        minutes = (minutes / count)[row[kept]]
        self._grazing_min[cells] = np.nan_to_num(self._grazing_min[cells])
        np.add.at(self._grazing_min, cells, minutes)
        self._credit_grazing(cells, minutes)

    def _cells(self, who: Array, quarter: Array) -> tuple[Array, tuple[Array, Array]]:
        """Which of these quarter hours are recent enough for the rings, and their cells."""
        cells = who, quarter % QUARTERS_KEPT
        # One from far in the future was a wrong clock's, and must not hold its cell for good.
        ahead = self._quarter[cells] - quarter
        is_new = (ahead < 0) | (ahead > DAYS_COUNTED * DAY_S // QUARTER_S)
        new = who[is_new], cells[1][is_new]
        self._quarter[new], self._was_in[new], self._grazing_min[new] = quarter[is_new], 0, np.nan
        kept = self._quarter[cells] == quarter
        return kept, (who[kept], cells[1][kept])

    def _credit_grazing(self, cells: tuple[Array, Array], minutes: Array) -> None:
        paddock, time = self._was_in[cells], self._quarter[cells] * float(QUARTER_S)
        known = (paddock > 0) & np.isfinite(minutes)
        for day, total in self._sum_by_day(paddock[known], time[known], minutes[known]):
            day.grazing_min = (day.grazing_min or 0) + total

    def _sum_by_day(self, paddock: Array, time: Array, values: Array) -> list[tuple[DayOfUse, float]]:
        keys, row = np.unique((time // DAY_S).astype(int) << 16 | paddock, return_inverse=True)
        return [
            (self._day_of(self._names[key & 0xFFFF] or "", key >> 16), total)
            for key, total in zip(keys.tolist(), np.bincount(row, values).tolist(), strict=True)
        ]

    def _day_of(self, paddock: str, day: int) -> DayOfUse:
        days = self._use.setdefault(paddock, {})
        if day not in days:
            if len(days) >= 2 * DAYS_COUNTED:  # twice, so that a wrong clock pushes no true day out
                del days[min(days)]
            days[day] = DayOfUse()
        return days[day]
