"""The herd as arrays: each animal has a slot, and every stage keeps its state here, by slot.

Because the state is in one place, bounding it, forgetting an animal and surviving a restart are each
written once.
"""

import heapq
import io
from collections import Counter
from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from herdgate.core import grouped
from herdgate_bridge.readings import Array, Readings, Rows

STRANGER_HEARD_S = 60  # heard for less than this, and in under three readings, a collar may be noise
STRANGER_KEPT_S = 600
ANIMAL_KEPT_S = 60 * 86400
PREFIX = "herd/"


class Buffer:
    """Rows that a stage must keep until more data comes."""

    def __init__(self) -> None:
        self._parts: list[Rows] = []

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._parts.append(rows)

    def peek(self) -> Rows:
        self._parts = [Rows.concat(self._parts)]
        return self._parts[0]

    def pull(self, wanted: Array) -> Rows:
        """Take out the rows of the slots marked in `wanted`, sorted by animal and time."""
        if not wanted.any():
            return Rows()
        rows = self.peek()
        chosen = wanted[rows.who]
        if chosen.all():
            self._parts = []
        else:
            self._parts, rows = [rows.take(np.flatnonzero(~chosen))], rows.take(np.flatnonzero(chosen))
        return rows.take(np.argsort(grouped.key(rows.who, rows.time), kind="stable"))


class HerdState:
    def __init__(self, capacity: int = 20_000) -> None:
        self.capacity = capacity
        self.counts: Counter[str] = Counter()  # everything dropped, for `health`
        self.names: list[str] = []  # by slot; empty for a free one
        self.slots: dict[str, int] = {}
        self._free: list[int] = []
        self._columns: dict[str, tuple[Array, Any]] = {}
        self._buffers: dict[str, Buffer] = {}
        self._on_arrival: list[Array] = []
        self._durable: set[str] = set()
        self._saved: dict[str, Array] = {}  # restored, and waiting for the stage that it belongs to
        self.first_heard = self.column("first_heard", np.nan, durable=True, arrival=True)
        self.last_heard = self.column("last_heard", np.nan, durable=True, arrival=True)
        self.came = self.column("came", np.nan)  # the arrival of her first row in the latest readings
        self.established = self.column("established", False, durable=True)  # no longer a stranger
        self._readings = self.column("readings", 0)

    def __len__(self) -> int:
        return len(self.names)

    def column(
        self,
        name: str,
        blank: Any,
        shape: tuple[int, ...] = (),
        *,
        durable: bool = False,
        arrival: bool = False,
    ) -> Array:
        """A value (or an array of `shape`) for each slot, of `blank`'s type.

        A `durable` one outlasts a crash. One that holds `arrival` times moves when the clock steps.
        """
        column = np.empty((self.capacity, *shape), np.asarray(blank).dtype)  # takes memory only as slots fill
        column[: len(self)] = blank
        self._columns[name] = column, blank
        if arrival:
            self._on_arrival.append(column)
        self._adopt(name, durable)
        return column

    def buffer(self, name: str, *, durable: bool = False) -> Buffer:
        buffer = self._buffers[name] = Buffer()
        self._adopt(name, durable)
        return buffer

    def slot(self, animal: str) -> int:
        """The animal's slot, a new one if she is new, or -1 if the herd is full."""
        if animal not in self.slots:
            if not self._free:
                if len(self) == self.capacity:
                    return -1
                self._free.append(len(self))
                self.names.append("")
            slot = self.slots[animal] = heapq.heappop(self._free)
            self.names[slot] = animal
            for column, blank in self._columns.values():
                column[slot] = blank
        return self.slots[animal]

    def admit(self, readings: Readings, now: float) -> Readings:
        """The readings with `who` as slots, less those that there is no room for."""
        count = np.bincount(readings.who, minlength=len(readings.collars))
        present = np.flatnonzero(count)
        slots = np.full(len(count), -1)
        slots[present] = [self.slot(readings.collars[each]) for each in present.tolist()]
        readings = replace(readings, who=slots[readings.who], collars=self.names)
        if (slots[present] < 0).any():
            self.counts["readings_without_room"] += int((readings.who < 0).sum())
            readings, present = readings.take(readings.who >= 0), present[slots[present] >= 0]
        heard = slots[present]
        if "arrival" in readings.columns:
            self.came[heard] = np.inf
            np.minimum.at(self.came, readings.who, readings["arrival"])
            np.fmax.at(self.last_heard, readings.who, readings["arrival"])
        else:
            self.came[heard] = self.last_heard[heard] = now
        if not self.established[heard].all():
            self.first_heard[heard] = np.fmin(self.first_heard[heard], now)
            np.add.at(self._readings, readings.who[readings["follows"] != 1], 1)
            lasting = now - self.first_heard[heard] >= STRANGER_HEARD_S
            self.established[heard] |= lasting | (self._readings[heard] >= 3) | (readings.kind == "totals")
        return readings

    def forget_strangers(self, now: float) -> None:
        """When the herd is full, free the slots of numbers that came once, and of collars long gone."""
        if len(self.slots) < self.capacity:
            return
        gone = now - self.last_heard > np.where(self.established, ANIMAL_KEPT_S, STRANGER_KEPT_S)
        for buffer in self._buffers.values():
            buffer.pull(gone)
        for slot in np.flatnonzero(gone).tolist():
            del self.slots[self.names[slot]]
            self.names[slot] = ""
            heapq.heappush(self._free, slot)
            self.counts["strangers_forgotten"] += 1

    def clock_stepped(self, by_s: float) -> None:
        """Move all that is on arrival time along with the gateway's clock, so that a step is no silence."""
        for column in self._on_arrival:
            column[: len(self)] += by_s

    def snapshot(self, *, everything: bool) -> dict[str, bytes]:
        """The durable state or, for a clean stop, all of it: arrays in .npy form, by name."""
        wanted = {*self._columns, *self._buffers} if everything else self._durable
        arrays = {name: column[: len(self)] for name, (column, _) in self._columns.items() if name in wanted}
        for name in wanted & self._buffers.keys():
            rows = self._buffers[name].peek()
            parts = {"who": rows.who, "time": rows.time} | rows.columns
            arrays |= {f"{name}|{part}": column for part, column in parts.items()}
        packed = {PREFIX + name: _npy(array) for name, array in arrays.items()}
        return packed | {"herd": msgspec.json.encode(self.names)}

    def restore(self, snapshot: dict[str, bytes]) -> None:
        """Take up a snapshot, before any animal is heard. What no longer fits its stage starts afresh."""
        own = (name for name in snapshot if name.startswith(PREFIX))
        self._saved = {name.removeprefix(PREFIX): np.load(io.BytesIO(snapshot[name])) for name in own}
        self.names[:] = msgspec.json.decode(snapshot.get("herd", b"[]"))[: self.capacity]
        self.slots = {name: slot for slot, name in enumerate(self.names) if name}
        self._free = [slot for slot, name in enumerate(self.names) if not name]
        for column, blank in self._columns.values():
            column[: len(self)] = blank
        for name in [*self._columns, *self._buffers]:
            self._adopt(name, durable=False)

    def _adopt(self, name: str, durable: bool) -> None:
        if durable:
            self._durable.add(name)
        if name in self._saved:
            column, saved = self._columns[name][0], self._saved.pop(name)[: len(self)]
            if saved.shape[1:] == column.shape[1:]:
                column[: len(saved)] = saved
        elif f"{name}|who" in self._saved:
            own = [each for each in self._saved if each.startswith(f"{name}|")]
            parts = {each.removeprefix(f"{name}|"): self._saved.pop(each) for each in own}
            rows = Rows(parts.pop("who"), parts.pop("time"), parts)
            self._buffers[name].add(rows.take(rows.who < len(self)))


def _npy(array: Array) -> bytes:
    file = io.BytesIO()
    np.save(file, array, allow_pickle=False)
    return file.getvalue()
