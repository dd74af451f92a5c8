"""All that the gateway remembers. Each animal has a slot, and every stage keeps its state here, by name.

A stage claims what it needs when it is made, and gets back what was saved under that name:

- a *column* is a value, or an array, for each slot;
- a *buffer* is rows that wait for more data;
- a *record* is a struct, for what has no slot.

Because the state is in one place, bounding it, forgetting an animal and surviving a restart are each
written once.

Invariants:
- An axis of a column is taken up by its labels, so adding or reordering them loses nothing.
- What no stage has claimed is kept, and saved again.
- What cannot be taken up starts blank and is listed in `misfits`. It never stops the gateway.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from msgspec import Struct, msgpack

from herdgate.core import grouped
from herdgate.core.snapshot import Axis, ColumnLayout, Snapshot, SnapshotView, copy_by_label, pack, unpack
from herdgate_bridge.readings import Array, Rows

MAX_WORDS = 10_000
R = TypeVar("R", bound=Struct)


class Buffer:
    """Rows that a stage must keep until more data comes."""

    def __init__(self, durable: bool = False) -> None:
        self.durable = durable
        self._parts: list[Rows] = []

    def __len__(self) -> int:
        return sum(map(len, self._parts))

    def add(self, rows: Rows) -> None:
        if len(rows):
            self._parts.append(rows)

    def peek(self) -> Rows:
        self._parts = [Rows.concat(self._parts)]
        return self._parts[0]

    def pull(self, wanted: Array) -> Rows:
        """Take out the rows of the slots marked in `wanted`, sorted by animal and time."""
        if not (self._parts and wanted.any()):
            return Rows()
        rows = self.peek()
        chosen = wanted[rows.who]
        if chosen.all():
            self._parts = []
            return rows.take(grouped.key(rows.who, rows.time).argsort(kind="stable"))
        self._parts, index = [rows.take(~chosen)], chosen.nonzero()[0]
        return rows.take(index[grouped.key(rows.who[index], rows.time[index]).argsort(kind="stable")])


class Vocabulary(Struct, dict=True):
    """Texts, such as ports or models, by the numbers that columns hold for them. 0 is no text."""

    words: list[str] = []

    def __post_init__(self) -> None:
        self._numbers = {word: number for number, word in enumerate(self.words, start=1)}

    def __getitem__(self, number: int) -> str | None:
        return self.words[number - 1] if 0 < number <= len(self.words) else None

    def number(self, word: str | None) -> int:
        if word is None:
            return 0
        if word not in self._numbers and len(self.words) < MAX_WORDS:
            self.words.append(word)
            self._numbers[word] = len(self.words)
        return self._numbers.get(word, 0)


class _Column(NamedTuple):
    values: Array
    blank: Array
    layout: ColumnLayout


class HerdState:
    """The slots, and every stage's columns, buffers and records."""

    def __init__(self, capacity: int = 20_000, snapshot: Snapshot | None = None) -> None:
        self.capacity = capacity
        self.counts: Counter[str] = Counter()  # everything dropped, for `health`
        self.names: list[str] = []  # by slot; empty for a free one
        self.slots: dict[str, int] = {}
        self.misfits: list[str] = []  # the names of the lasting parts that could not be taken up
        # Each of these is told the name of an animal who is forgotten.
        self.on_release: list[Callable[[str], None]] = []
        self.slots_given = 0  # it changes whenever an animal is new
        self._free: list[int] = []
        self._columns: dict[str, _Column] = {}
        self._buffers: dict[str, Buffer] = {}
        self._records: dict[str, Struct] = {}
        self._unclaimed_records: dict[str, bytes] = {}
        if snapshot:
            self._load(snapshot)

    def __len__(self) -> int:
        return len(self.names)

    def column(
        self,
        name: str,
        blank: Any,
        axes: Sequence[Axis] = (),
        *,
        durable: bool = False,
        arrival: bool = False,
    ) -> Array:
        """For each slot, a value of `blank`'s type, or an array with these axes.

        A `durable` one outlasts a crash, and any outlasts a clean stop. One that holds `arrival` times moves
        when the gateway's clock steps.
        """
        listed = [axis if isinstance(axis, int) else list(axis) for axis in axes]
        layout = ColumnLayout(listed, pack(np.asarray(blank)), durable, arrival)
        if (old := self._columns.get(name)) and old.layout == layout:
            return old.values
        new = self._allocate(name, layout)
        if (
            old
            and not copy_by_label(old.values[: len(self)], old.layout, new[: len(self)], layout)
            and durable
        ):
            self.misfits.append(name)
        return new

    def buffer(self, name: str, *, durable: bool = False) -> Buffer:
        buffer = self._buffers.setdefault(name, Buffer())
        buffer.durable = durable
        return buffer

    def record(self, name: str, kind: type[R]) -> R:
        """A struct that is saved as it then stands. Each of its fields needs a default."""
        if name not in self._records:
            saved = self._unclaimed_records.pop(name, None)
            try:
                self._records[name] = msgpack.decode(saved, type=kind) if saved else kind()
            except msgspec.DecodeError:
                self._records[name] = kind()
                self.misfits.append(name)
        record = self._records[name]
        assert isinstance(record, kind)
        return record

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
            self.slots_given += 1
            for values, blank, _ in self._columns.values():
                values[slot] = blank
        return self.slots[animal]

    def release(self, slots: Array) -> None:
        """Forget these animals, and free their slots."""
        self.reset([*self._columns, *self._buffers], slots)
        for slot in slots.tolist():
            name, self.names[slot] = self.names[slot], ""
            del self.slots[name]
            heapq.heappush(self._free, slot)
            for callback in self.on_release:
                callback(name)

    def reset(self, parts: Sequence[str], slots: Array) -> None:
        """Put these animals' share of some columns and buffers back to how a new animal starts."""
        marked = self.marked(slots)
        for name in parts:
            if name in self._columns:
                self._columns[name].values[slots] = self._columns[name].blank
            if name in self._buffers:
                self._buffers[name].pull(marked)

    def marked(self, slots: Array) -> Array:
        """By slot: whether it is among these."""
        marks = np.zeros(len(self), bool)
        marks[slots] = True
        return marks

    def clock_stepped(self, by_s: float) -> None:
        """Move all that is on arrival time along with the gateway's clock, so that a step is no silence."""
        for values, _, layout in self._columns.values():
            if layout.arrival:
                values[: len(self)] += by_s

    def snapshot(self, *, everything: bool) -> Snapshot:
        """The durable state or, for a clean stop, all of it."""
        return {name: pack(part) for name, part in self.snapshot_view(everything=everything).items()}

    def snapshot_view(self, *, everything: bool) -> SnapshotView:
        columns = {name: each for name, each in self._columns.items() if everything or each.layout.durable}
        parts: dict[str, bytes | Array] = {
            "names": msgspec.json.encode(self.names),
            "layouts": msgpack.encode({name: each.layout for name, each in columns.items()}),
        }
        parts |= {f"column/{name}": each.values[: len(self)] for name, each in columns.items()}
        for name, buffer in self._buffers.items():
            if len(buffer) and (everything or buffer.durable):
                rows = buffer.peek()
                arrays = {"who": rows.who, "time": rows.time} | rows.columns
                parts |= {f"buffer/{name}|{column}": array for column, array in arrays.items()}
        records = {name: msgpack.encode(record) for name, record in self._records.items()}
        return parts | {f"record/{name}": data for name, data in (self._unclaimed_records | records).items()}

    def _allocate(self, name: str, layout: ColumnLayout) -> Array:
        blank = unpack(layout.blank)
        values = np.empty((self.capacity, *layout.shape), blank.dtype)  # it takes memory only as slots fill
        values[: len(self)] = blank
        self._columns[name] = _Column(values, blank, layout)
        return values

    def _load(self, snapshot: Snapshot) -> None:
        self.names = msgspec.json.decode(snapshot["names"], type=list[str])[: self.capacity]
        self.slots = {name: slot for slot, name in enumerate(self.names) if name}
        self._free = [slot for slot, name in enumerate(self.names) if not name]
        for name, layout in msgpack.decode(snapshot["layouts"], type=dict[str, ColumnLayout]).items():
            self._allocate(name, layout)[: len(self)] = unpack(snapshot[f"column/{name}"])[: len(self)]
        buffers: dict[str, dict[str, Array]] = {}
        for part, data in snapshot.items():
            form, _, name = part.partition("/")
            if form == "record":
                self._unclaimed_records[name] = data
            elif form == "buffer":
                name, _, column = name.rpartition("|")
                buffers.setdefault(name, {})[column] = unpack(data)
        for name, arrays in buffers.items():
            rows = Rows(arrays.pop("who"), arrays.pop("time"), arrays)
            self.buffer(name, durable=True).add(rows.take(rows.who < len(self)))


class Copy(NamedTuple):
    """Some animals' share of some columns, as it once was."""

    slots: Array
    columns: list[tuple[Array, Array]]  # each column, and its copy

    def put_back(self, rows: Array | slice = slice(None)) -> None:
        for column, copy in self.columns:
            column[self.slots[rows]] = copy[rows]


class StatePart:
    """Durable columns and buffers under one name, which can be reset together."""

    def __init__(self, herd: HerdState, name: str) -> None:
        self.herd, self.name = herd, name
        self._claimed: list[str] = []
        self._columns: list[Array] = []
        self._parts: list[StatePart] = []

    def column(self, name: str, blank: Any, *axes: Axis, arrival: bool = False) -> Array:
        self._claimed.append(f"{self.name}.{name}")
        self._columns.append(self.herd.column(self._claimed[-1], blank, axes, durable=True, arrival=arrival))
        return self._columns[-1]

    def buffer(self, name: str) -> Buffer:
        self._claimed.append(f"{self.name}.{name}")
        return self.herd.buffer(self._claimed[-1], durable=True)

    def part(self) -> "StatePart":
        """A part of this one, under the same name. It is reset with this, but has a `copy` of its own."""
        self._parts.append(StatePart(self.herd, self.name))
        return self._parts[-1]

    def copy(self, slots: Array) -> Copy:
        return Copy(slots, [(column, column.take(slots, axis=0)) for column in self._columns])

    def reset(self, slots: Array) -> None:
        self.herd.reset(self._claimed, slots)
        for part in self._parts:
            part.reset(slots)
