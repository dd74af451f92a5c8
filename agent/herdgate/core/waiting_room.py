"""Keeps a flood of invented collar numbers from taking memory.

Each slot costs some kilobytes in every stage. So once there are many strangers, a new number gets none at
first: its readings wait here, and go on with its next ones. A real collar is only delayed by one reading.
What waits is not saved, and is dropped and counted after two days.
"""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from herdgate.core.durations import DAY_S
from herdgate.core.state import HerdState
from herdgate_bridge.readings import Array, Readings

MAX_STRANGERS = 1000
MAX_WAITING_ROWS = 500_000
WAIT_S = 2 * DAY_S


class Waiting(NamedTuple):
    """Readings of numbers that have no slot, and when they came."""

    readings: Readings
    arrival: float


class WaitingRoom:
    """The stage before admission. With few strangers about, everything passes straight through."""

    def __init__(self, herd: HerdState, established: Array) -> None:
        self._herd, self._established = herd, established
        self._waiting: list[Waiting] = []
        self._first_stamps: dict[str, dict[str, float]] = {}  # of the numbers that wait, by kind of reading

    def screen(self, readings: Readings, now: float, listed: Container[str]) -> list[Readings]:
        """The readings that may go on: first those that have waited for these, and then these."""
        herd = self._herd
        room = MAX_STRANGERS - len(herd.slots) + int(self._established[: len(herd)].sum())
        if "arrival" in readings.columns or (len(readings.collars) <= room and not self._waiting):
            return [readings]  # the first is a table, which noise does not make
        self._drop_oldest(now)
        waits, heard_again = np.zeros(len(readings.collars), bool), set()
        stamped = readings["follows"] != 1
        for number, time in zip(readings.who[stamped].tolist(), readings.time[stamped].tolist(), strict=True):
            name = readings.collars[number]
            if name in self._first_stamps or not (name in herd.slots or name in listed):
                waits[number] = True
                if (
                    self._first_stamps.setdefault(name, {}).setdefault(readings.kind, time) != time
                    or name in listed
                ):
                    heard_again.add(name)
        newcomers = dict.fromkeys(readings.collars[number] for number in np.flatnonzero(waits).tolist())
        let_in = heard_again.union(list(newcomers)[: max(room, 0)])
        waits &= ~_among(readings, let_in)
        earlier = self._take_out(let_in) if let_in else []
        if waits.any():
            self._waiting.append(Waiting(readings.take(waits[readings.who]), now))
        return [*earlier, readings.take(~waits[readings.who])]

    def _take_out(self, names: set[str]) -> list[Readings]:
        for name in names:
            del self._first_stamps[name]
        taken, left = [], []
        for readings, arrival in self._waiting:
            theirs = _among(readings, names)[readings.who]
            if theirs.any():
                taken.append(readings.take(theirs))
            if not theirs.all():
                left.append(Waiting(readings.take(~theirs), arrival))
        self._waiting = left
        return taken

    def _drop_oldest(self, now: float) -> None:
        rows = sum(len(each.readings) for each in self._waiting)
        while self._waiting and (
            abs(now - self._waiting[0].arrival) > WAIT_S
            or rows > MAX_WAITING_ROWS
            or len(self._waiting) > MAX_STRANGERS
            or len(self._first_stamps) > 2 * self._herd.capacity
        ):
            readings = self._waiting.pop(0).readings
            rows -= len(readings)
            self._herd.counts["readings_without_room"] += len(readings)
            for number in np.unique(readings.who).tolist():
                self._first_stamps.pop(readings.collars[number], None)


def _among(readings: Readings, names: set[str]) -> Array:
    """For each of the readings' collars."""
    return np.array([name in names for name in readings.collars], bool)
