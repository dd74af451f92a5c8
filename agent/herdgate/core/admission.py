"""Giving readings their slots, and telling animals from numbers that noise has invented.

A number is a *stranger* until the farm has vouched for it, or two of its readings of one kind are stamped
apart. A stranger's readings are published like any others, but she raises no alert, teaches nothing that
other animals are judged by, and gives up her slot when room is short.
"""

from collections.abc import Container
from dataclasses import replace

import numpy as np

from herdgate.core import grouped
from herdgate.core.durations import DAY_S
from herdgate.core.state import HerdState
from herdgate_bridge.readings import COLUMNS, Array, Provenance, Readings, Rows

APART_S = 10
ANIMAL_KEPT_S = 60 * DAY_S  # when room is short, one who has not been heard for this long gives way too
READING_KINDS = tuple(COLUMNS)


class Admission:
    """Who has been heard, and when. These times are on the gateway's clock."""

    def __init__(self, herd: HerdState) -> None:
        self._herd = herd
        self.last_heard = herd.column("admission.last_heard", np.nan, durable=True, arrival=True)
        # A stop moves `last_heard` on, since it is no collar's silence. Until she is heard again, this stays.
        self._heard_before_stop = herd.column("admission.heard_before_stop", np.nan, durable=True)
        self.came = herd.column("admission.came", np.nan)  # when her first row of the latest readings did
        self.established = herd.column("admission.established", False, durable=True)  # she is no stranger
        self._first_stamp = herd.column("admission.first_stamp", np.nan, [READING_KINDS], durable=True)

    def admit(self, readings: Readings, now: float, listed: Container[str] = ()) -> Readings:
        """The readings with `who` as slots, less those that there is no room for.

        `listed` has the names of the animals that the farm knows.
        """
        herd = self._herd
        present = grouped.present(readings.who)
        names = [readings.collars[each] for each in present.tolist()]
        if len(herd.slots) + len(names) > herd.capacity:
            self._make_room(names, np.bincount(readings.who)[present], now, listed)
        slots = np.full(len(readings.collars), -1)
        slots[present] = [herd.slot(name) for name in names]
        readings = replace(readings, who=slots[readings.who], collars=herd.names)
        heard = slots[present]
        if (heard < 0).any():
            herd.counts["readings_without_room"] += int((readings.who < 0).sum())
            readings, heard = readings.take(readings.who >= 0), heard[heard >= 0]
        if "arrival" in readings.columns:
            self.came[heard] = np.inf
            np.minimum.at(self.came, readings.who, readings["arrival"])
            np.fmax.at(self.last_heard, readings.who, readings["arrival"])
        else:
            self.came[heard] = self.last_heard[heard] = now
        self._heard_before_stop[heard] = np.nan
        if len(strangers := heard[~self.established[heard]]):
            self._establish(strangers, readings, listed)
        return readings

    def admit_past(self, totals: Readings) -> Readings:
        """Give slots to totals from the history. They say nothing of who is heard now."""
        herd = self._herd
        slots = np.full(len(totals.collars), -1)
        for number in np.flatnonzero(np.bincount(totals.who)).tolist():
            slots[number] = herd.slot(totals.collars[number])
        totals = replace(totals, who=slots[totals.who], collars=herd.names, provenance=Provenance())
        totals = totals.take(totals.who >= 0)
        self._establish(np.unique(totals.who[~self.established[totals.who]]), totals, ())
        return totals

    def truly_heard(self) -> Array:
        """By slot: when she was last heard, even if the gateway has been down since."""
        count = len(self._herd)
        return np.fmin(self.last_heard[:count], self._heard_before_stop[:count])

    def note_stop(self) -> None:
        """The gateway has been down, and its times are about to be moved on."""
        self._heard_before_stop[: len(self._herd)] = self.truly_heard()

    def heard_as(self, slot: int, other: int) -> None:
        """What was heard under the other's name was hers."""
        if self.last_heard[other] > np.nan_to_num(self.last_heard[slot]):
            self.last_heard[slot] = self.last_heard[other]
            self._heard_before_stop[slot] = self._heard_before_stop[other]

    def trusted(self, totals: Rows) -> Array:
        """Whether each total may be learned from. The one that a stranger first came with may not."""
        first = self._first_stamp[totals.who, READING_KINDS.index("totals")]
        return self.established[totals.who] & (totals.time != first)

    def _establish(self, strangers: Array, readings: Readings, listed: Container[str]) -> None:
        if readings.kind == "totals" and readings.provenance.names != "collars":
            self.established[strangers] = True  # they come from the farm's own tables
            return
        self.established[strangers] = [self._herd.names[slot] in listed for slot in strangers.tolist()]
        stamped = ~self.established[readings.who] & (readings["follows"] != 1)  # a frame has one stamp
        who, time = readings.who[stamped], readings.time[stamped]
        first = self._first_stamp[:, READING_KINDS.index(readings.kind)]
        slots, rows = np.unique(who, return_index=True)
        first[slots] = np.where(np.isnan(first[slots]), time[rows], first[slots])
        self.established[who[np.abs(time - first[who]) >= APART_S]] = True

    def _make_room(self, names: list[str], counts: Array, now: float, listed: Container[str]) -> None:
        """Free slots for those of `names` that are new, and give them to the likeliest animals first."""
        herd = self._herd
        new = {
            name: count for name, count in zip(names, counts.tolist(), strict=True) if name not in herd.slots
        }
        lacking = len(herd.slots) + len(new) - herd.capacity
        if lacking <= 0:
            return
        # Of those who are known only from the history, the strangers give way.
        unheard_s = np.nan_to_num(now - self.last_heard[: len(herd)], nan=1)
        unheard_s[[herd.slots[name] for name in names if name in herd.slots]] = 0
        unheard_s[[not name for name in herd.names]] = 0  # these slots are free already
        spare = np.flatnonzero(unheard_s > np.where(self.established[: len(herd)], ANIMAL_KEPT_S, 0))
        # A quarter go at once, so that a stream of invented numbers does not search the herd for each.
        gone = spare[np.argsort(-unheard_s[spare], kind="stable")][: max(lacking, len(spare) // 4)]
        if len(gone):
            herd.release(gone)
            herd.counts["strangers_forgotten"] += len(gone)
        for name in sorted(new, key=lambda name: (name not in listed, -new[name])):
            herd.slot(name)
