"""Batches of readings: a few NumPy columns, and no Python object per sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Kind = Literal["imu", "fix", "status", "totals"]

ACCELEROMETER = ("ax", "ay", "az")  # g, with gravity
GYROSCOPE = ("gx", "gy", "gz")  # °/s
MAGNETOMETER = ("mx", "my", "mz")  # µT
SENSORS = (ACCELEROMETER, GYROSCOPE, MAGNETOMETER)  # a frame has a bit for each, in this order
AXES = ACCELEROMETER + GYROSCOPE + MAGNETOMETER
BEHAVIORS = ("grazing", "ruminating", "resting", "walking")
DECODED = ("frames", "fixes", "lines", "packets")  # the counts of a decoder that are not of something skipped
OWN_SENSOR = "imu"  # activity as herdgate measures it, on the gateway or on a collar


class Total(NamedTuple):
    """Something that is told of each interval."""

    meaning: str
    adds_up: bool = True  # over a day; otherwise it is averaged
    decimals: int = 2  # as it is published and stored


# A row here is read from tables and uplinks, published, added up by the day, stored and exported.
TOTALS = {
    "activity": Total(
        "Mean dynamic acceleration in milli-g, or a vendor's number", adds_up=False, decimals=3
    ),
    "grazing_min": Total("Observed minutes of grazing"),
    "ruminating_min": Total("Observed minutes of ruminating"),
    "resting_min": Total("Observed minutes of resting"),
    "walking_min": Total("Observed minutes of walking"),
    "lying_min": Total("Observed minutes of lying"),
    "lying_bouts": Total("Times she lay down"),
    "distance_m": Total("Distance walked"),
}

# For each kind of reading: the columns that make a row one of that kind, and those that may come along.
COLUMNS: dict[Kind, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "imu": (AXES, ("temperature",)),
    "fix": (("lat", "lon"), ("hdop", "satellites", "speed_m_s", "altitude_m")),
    "status": (("temperature", "battery_mv"), ()),
    "totals": (tuple(TOTALS), ("interval_s", "coverage", "temperature", "gravity_g")),
}
VALUE_COLUMNS = tuple(dict.fromkeys(name for own, extra in COLUMNS.values() for name in own + extra))
# A source may lack any of these, which is the same as not knowing it.
OPTIONAL_COLUMNS = {"follows", "arrival", "no_fix", *VALUE_COLUMNS}


@dataclass
class Rows:
    """Equal-length columns about many animals. An unknown value is NaN."""

    who: Array = field(default_factory=lambda: np.empty(0, np.intp))
    time: Array = field(default_factory=lambda: np.empty(0))  # Unix seconds
    columns: dict[str, Array] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, name: str) -> Array:
        """A column. One that a source may lack is NaN where it is absent; any other name is an error."""
        if name not in self.columns and name not in OPTIONAL_COLUMNS and len(self):
            raise KeyError(f"no column {name!r}; there are {', '.join(self.columns)}")
        return self.get(name)

    def get(self, name: str) -> Array:
        """A column that is named by data, such as a model's feature, and is NaN if it is absent."""
        column = self.columns.get(name)
        return np.full(len(self), np.nan, np.float32) if column is None else column

    def take(self, index: Array | list[int] | slice) -> Self:
        # This is the commonest call of all, and `dataclasses.replace` would be half of its cost.
        taken = object.__new__(type(self))
        taken.__dict__.update(self.__dict__)
        if isinstance(index, slice):
            taken.who, taken.time = self.who[index], self.time[index]
            taken.columns = {name: column[index] for name, column in self.columns.items()}
            return taken
        if isinstance(index, np.ndarray) and index.dtype == bool:
            index = index.nonzero()[0]  # or NumPy would search the mask again for each column
        # An array's `take` is a third quicker than an index.
        taken.who, taken.time = self.who.take(index), self.time.take(index)
        taken.columns = {name: column.take(index, 0) for name, column in self.columns.items()}
        return taken

    def kept(self, marked: Array) -> Self:
        """Like `take`, but if all are marked, these very rows are given and nothing is copied."""
        return self if marked.all() else self.take(marked)

    def only(self, names: Iterable[str]) -> Self:
        return replace(self, columns={name: self.columns[name] for name in names if name in self.columns})

    @staticmethod
    def concat(parts: Iterable["Rows"]) -> "Rows":
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return filled[0] if filled else Rows()
        names = dict.fromkeys(name for part in filled for name in part.columns)
        unknown = np.full(max(map(len, filled)), np.nan, np.float32)
        sources = [(part.columns, unknown[: len(part)]) for part in filled]
        return Rows(
            np.concatenate([part.who for part in filled]),
            np.concatenate([part.time for part in filled]),
            {name: np.concatenate([each.get(name, absent) for each, absent in sources]) for name in names},
        )


@dataclass(frozen=True)
class Provenance:
    """Whose some readings are and, for totals, what measured and counted them."""

    sensor: str = OWN_SENSOR  # whose scale `activity` is on
    counted_by: str | None = None  # the bundle that counted the minutes, where that is known
    # What the names are of. With "either", as in a table's `id` column, an animal's name comes first.
    names: Literal["collars", "animals", "either"] = "collars"

    @property
    def in_milli_g(self) -> bool:
        """Whether `activity` is in our own unit. A vendor's is in a unit of the vendor's."""
        return self.sensor == OWN_SENSOR


@dataclass(kw_only=True)
class Readings(Rows):
    """Rows of one kind, in the order they came. `who` indexes `collars`.

    Totals are timed at their start and always have `interval_s`. Samples that share one time stamp
    (a frame) have `follows`, true for all but the first. Rows that did not all come at once have `arrival`.
    What a totals frame holds has `sent`, the frame's own time. The status of a collar that classifies has
    `model`, `behavior` and `posture`, as the codes of wire/compact_layout.py, `confidence` and `window_s`.
    """

    kind: Kind
    collars: Sequence[str]
    port: str = ""  # the link or file they came by
    provenance: Provenance = Provenance()
    beside_totals: bool = False  # for fixes and status that come with totals, and so in any order

    @property
    def nature(self) -> tuple[object, ...]:
        """Readings of the same nature can be worked on as one."""
        if self.kind == "totals":
            return self.kind, self.provenance
        return self.kind, self.provenance.names, self.beside_totals


def by_kind(rows: Rows, collars: Sequence[str], provenance: Provenance | None = None) -> list[Readings]:
    """Sort wide rows, as tables and text lines have them, into readings of each kind they hold."""
    batch = []
    for kind, (own, extra) in COLUMNS.items():
        known = [np.isfinite(rows.columns[name]) for name in own if name in rows.columns]
        if not known:
            continue
        part = rows.only(own + extra)
        wanted = np.any(known, axis=0)
        if kind == "fix":
            wanted = is_position(part["lat"], part["lon"])
        if wanted.any():
            readings = Readings(
                part.who,
                part.time,
                part.columns,
                kind=kind,
                collars=collars,
                provenance=provenance or Provenance(),
            )
            batch.append(readings.kept(wanted))
    return batch


def joined(batch: Iterable[Readings]) -> list[Readings]:
    """The same readings in as few parts as can be, since each part has a fixed cost."""
    groups: dict[tuple[object, ...], list[Readings]] = {}
    for part in batch:
        groups.setdefault((part.port, part.nature), []).append(part)
    return [_join(group) if len(group) > 1 else group[0] for group in groups.values()]


def _join(parts: list[Readings]) -> Readings:
    numbers: dict[str, int] = {}
    who = [
        np.array([numbers.setdefault(name, len(numbers)) for name in part.collars])[part.who]
        for part in parts
    ]
    rows = Rows.concat(parts)
    return replace(
        parts[0], who=np.concatenate(who), time=rows.time, columns=rows.columns, collars=list(numbers)
    )


def is_position(lat: Any, lon: Any) -> Any:
    """Whether these degrees are a place. For a failed fix, loggers write a pole, or 0 in one or both."""
    return (abs(lat) < 90) & (abs(lon) <= 180) & (lat != 0) & (lon != 0)
