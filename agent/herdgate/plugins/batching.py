"""Readings that come one at a time, gathered into batches."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from herdgate_bridge.readings import COLUMNS, Kind, Provenance, Readings, is_position

LARGEST = 1e9
Values = dict[str, float]


class Origin(NamedTuple):
    """What the readings of one batch share."""

    port: str
    provenance: Provenance = Provenance()
    beside_totals: bool = False


class Batcher:
    """Takes single readings, and gives them out as arrays."""

    def __init__(self) -> None:
        self._batches: defaultdict[tuple[Kind, Origin], list[tuple[str, float, Values]]] = defaultdict(list)

    def add(self, kind: Kind, collar: str, time: float, values: Values, origin: Origin) -> bool:
        """Take those of the values that belong to this kind of reading, and say whether they made one."""
        own, extra = COLUMNS[kind]
        kept = {name: values[name] for name in own if abs(values.get(name, math.nan)) < LARGEST}
        if kind == "fix" and not is_position(kept.get("lat", math.nan), kept.get("lon", math.nan)):
            return False
        # Totals in which nothing is known still tell their coverage and gravity.
        if not (kept or (kind == "totals" and "coverage" in values)):
            return False
        kept |= {name: values[name] for name in extra if abs(values.get(name, math.nan)) < LARGEST}
        self._batches[kind, origin].append((collar, time, kept))
        return True

    def take(self) -> list[Readings]:
        """The batch with the newest reading comes last, so that its port is the one she was last heard on."""
        batch = []
        for (kind, origin), rows in self._batches.items():
            collars, times, values = zip(*rows, strict=True)
            names = {name for each in values for name in each}
            columns = {name: np.array([each.get(name, math.nan) for each in values], float) for name in names}
            who = np.arange(len(times))
            batch.append(
                Readings(who, np.array(times), columns, kind=kind, collars=collars, **origin._asdict())
            )
        self._batches.clear()
        return sorted(batch, key=lambda readings: readings.time.max())
