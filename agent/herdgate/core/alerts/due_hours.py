"""An animal is compared with her group, so her hour *waits* until the group's is due.

Invariants:
- A group's hour is due when all its animals have reached its end, or most have moved beyond it. So for totals
  that come in time order, it does not matter how they were batched.
- Each animal's hours leave in order.
- Hours leave together only if they are of one UTC day, and the herd book says the same throughout them.
"""

from collections.abc import Iterator
from itertools import pairwise
from zoneinfo import ZoneInfo

import numpy as np

from herdgate.core import grouped
from herdgate.core.alerts.measures import NORMS_KEPT, Norm
from herdgate.core.alerts.rules.table import SIGNALS
from herdgate.core.alerts.stretch import Stretch
from herdgate.core.durations import DAY_S, HOUR_S
from herdgate.core.herd.columns import HerdFacts
from herdgate.core.state import StatePart
from herdgate.core.totals.hours import SLACK_S, Hours
from herdgate_bridge.readings import Array, Rows

RECENTLY_S = 6 * HOUR_S  # an animal whose totals are this near an hour has a say in when it is due
LATELY_S = 48 * HOUR_S  # and one this near is waited for, until most have moved on
PATIENCE_S = 2 * HOUR_S  # if most of a group has fallen silent, the rest wait this long
MAX_CELLS = 50_000  # hours times animals that leave together, since scoring takes about 1 kB for each
COLUMNS = [*SIGNALS, "low", "peak", "interval_s", "model"]


class DueHours:
    """Keeps one sensor's hours until they can be scored."""

    def __init__(
        self,
        state: StatePart,
        facts: HerdFacts,
        zone: ZoneInfo,
        progress: Hours,
        norms: dict[str, dict[int, Norm]],
    ) -> None:
        """`progress` tells how far each animal's totals have come, and `norms` which hours were scored."""
        self._herd, self._facts, self._progress, self._norms = state.herd, facts, progress, norms
        self._zone = zone
        self._waiting = state.buffer("waiting")

    def add(self, hours: Rows) -> None:
        self._waiting.add(hours)

    def take(self, *, everything: bool = False) -> list[list[Stretch]]:
        """The hours that need wait no longer. The lists are in time order, with a stretch for each group."""
        if not len(self._waiting):
            return []
        hours = self._waiting.pull(np.ones(len(self._herd), bool))
        if hours["late"].any():  # a correction replaces the hour that was waiting
            hours = hours.take(np.roll(grouped.starts(hours.who, hours.time) - 1, -1))
        held, due = np.zeros(len(self._herd), bool), []
        for together in self._together(hours):
            stretches = []
            for group, own in self._by_group(together):
                ready = own if everything else self._hold_back(own, group, held)
                if len(ready):
                    stretches.append(Stretch.of(self._facts.groups[group], ready, COLUMNS, self._zone))
            due.append(stretches)
        return due

    def _together(self, hours: Rows) -> Iterator[Rows]:
        """The parts that may leave together, in time order. Each is still sorted by animal."""
        edges: list[float] = []
        until, longest_s = -np.inf, HOUR_S * (MAX_CELLS // len(self._herd))
        for start in np.unique(hours.time).tolist():
            if start >= until or start + HOUR_S >= self._facts.next_change():
                edges.append(start)
                until = min((start // DAY_S + 1) * DAY_S, start + longest_s)
                self._facts.at(start)
        if len(edges) == 1:
            yield hours
            return
        part = np.searchsorted(edges, hours.time, "right")
        order = grouped.stable_order(part)
        for start, stop in pairwise([*grouped.starts(part[order]).tolist(), len(hours)]):
            yield hours.take(order[start:stop])

    def _by_group(self, hours: Rows) -> Iterator[tuple[int, Rows]]:
        group = self._facts.at(float(hours.time.min())).group[hours.who]
        groups = np.flatnonzero(np.bincount(group)).tolist()
        for number in groups:
            yield number, hours if len(groups) == 1 else hours.take(group == number)

    def _hold_back(self, hours: Rows, group: int, held: Array) -> Rows:
        """Returns those that need not wait. `held` marks the slots whose later hours must wait too."""
        starts = np.arange(hours.time.min(), hours.time.max() + 1, HOUR_S)
        is_due = self._are_due(group, starts)
        if is_due.all() and not held.any():
            return hours
        early = ~is_due[starts.searchsorted(hours.time)]
        held_from = np.where(held, -np.inf, np.inf)
        np.minimum.at(held_from, hours.who[early], hours.time[early])
        waits = hours.time >= held_from[hours.who]
        held[hours.who[waits]] = True
        self._waiting.add(hours.take(waits))
        return hours.take(~waits)

    def _are_due(self, group: int, starts: Array) -> Array:
        count, progress = len(self._herd), self._progress
        members = np.flatnonzero(self._facts.group[:count] == group)
        ends = starts[:, None] + HOUR_S - SLACK_S
        beyond_s = progress.reached[members] - ends
        nobody_awaited = ~((beyond_s < 0) & (beyond_s > -LATELY_S)).any(axis=1)
        if nobody_awaited.all():
            return nobody_awaited
        norms = self._norms.get(self._facts.groups[group], ())
        scored_before = np.array([start // HOUR_S in norms for start in starts.tolist()])
        # A small group may fall silent for good, and its last hours must not be looked at for ever.
        began = progress.began[:count]
        long_past = 2 * (began > ends + NORMS_KEPT * HOUR_S).sum(axis=1) > np.isfinite(began).sum()
        near = (beyond_s > -RECENTLY_S) & (beyond_s < LATELY_S)
        moved_on_s = progress.began[members] - ends

        def near_ones(marked: Array) -> Array:
            return (marked & near).sum(axis=1)

        most_moved_on = 2 * near_ones(moved_on_s >= 0) > near_ones(near)
        waited_enough = 2 * near_ones(moved_on_s >= PATIENCE_S) > near_ones(beyond_s >= 0)
        return nobody_awaited | scored_before | long_past | most_moved_on | waited_enough
