"""How a file was read, and what it held. `inspect` prints all of it, and other commands a line."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from herdgate_bridge.columns.mapping import Mapping, Term
from herdgate_bridge.columns.names import heading
from herdgate_bridge.columns.spacing import steps
from herdgate_bridge.columns.units import GROUPS, STANDARD
from herdgate_bridge.readings import Kind, Readings

STEP_SAMPLE_ROWS = 5000
NO_FIX, MARKED = "rows without a fix", "fixes marked as bad"


class UsedColumn(NamedTuple):
    """A standard column, and where in the file it comes from."""

    name: str
    headers: tuple[str, ...]
    unit: str = ""


@dataclass
class Extent:
    """How many readings of one kind there were, and when."""

    count: int = 0
    first: float = math.inf
    last: float = -math.inf
    step_s: float = math.nan  # the median between an animal's first readings
    names: set[str] = field(default_factory=set)  # of the columns


@dataclass
class Summary:
    """One file's. It is filled in as the file is read."""

    format: str = ""
    encoding: str = ""
    preset: str = ""
    zone: str = ""  # of the times that were written without one
    remarks: list[str] = field(default_factory=list)  # such as an option that had no effect
    used: list[UsedColumn] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    animals: set[str] = field(default_factory=set)
    extents: dict[Kind, Extent] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # by what they were, in the plural

    @property
    def has_bad_fixes(self) -> bool:
        """Whether some rows were understood, though they gave no position."""
        return bool(self.left_out[NO_FIX] or self.left_out[MARKED])

    def note_columns(
        self, header: Sequence[str], terms: dict[str, list[Term]], mapping: Mapping, marks: Iterable[int] = ()
    ) -> None:
        """`marks` are the indexes of the columns that say which positions are bad."""
        terms = terms | {"fix status": [Term(index) for index in marks]}
        self.preset = mapping.preset
        self.used = [
            UsedColumn(
                name, tuple(header[term.index] for term in own), _unit(name, header[own[0].index], mapping)
            )
            for name, own in sorted(terms.items(), key=lambda pair: pair[1][:1])
            if own
        ]
        read = {term.index for own in terms.values() for term in own}
        self.ignored = [name for index, name in enumerate(header) if index not in read and name.strip("- ")]

    def note_readings(self, batch: list[Readings]) -> list[Readings]:
        """Gives the batch back, so that it can be noted in passing."""
        for readings in batch:
            if not len(readings) or "no_fix" in readings.columns:
                continue
            extent = self.extents.setdefault(readings.kind, Extent())
            extent.count += len(readings)
            extent.first = min(extent.first, float(readings.time.min()))
            extent.last = max(extent.last, float(readings.time.max()))
            for name in readings.columns.keys() - extent.names:
                if np.isfinite(readings[name][:STEP_SAMPLE_ROWS]).any():
                    extent.names.add(name)
            if math.isnan(extent.step_s):
                extent.step_s = _step_s(readings.take(slice(STEP_SAMPLE_ROWS)))
            if not self.animals.issuperset(readings.collars):
                present = np.flatnonzero(np.bincount(readings.who))
                self.animals.update(readings.collars[who] for who in present.tolist())
        return batch


def _step_s(readings: Readings) -> float:
    _, number = np.unique(readings.collars, return_inverse=True)  # a decoder may list a name for each row
    _, steps_s = steps(number[readings.who], readings.time)
    if readings.kind == "totals":
        steps_s = readings["interval_s"]
    return float(np.median(steps_s)) if len(steps_s) else math.nan


def _unit(name: str, header: str, mapping: Mapping) -> str:
    group = GROUPS.get(name, "")
    standard = STANDARD.get(group, "")
    unit = mapping.unit(name) or (heading(header).unit if group else "")
    if not isinstance(unit, str):
        unit = f"{unit:.10g} per {standard}" if standard else f"divided by {unit:.10g}"
    elif not unit and group != "time":
        unit = standard
    zero = mapping.zero_of(name)
    return ", ".join(filter(None, [unit, f"counted from {zero:g}" if zero else ""]))
