"""Readings that come one at a time, gathered into batches."""

import math
from collections import defaultdict

import numpy as np

from herdgate_bridge.readings import COLUMNS, Kind, Provenance, Readings, is_position

LARGEST = 1e9
Values = dict[str, float]
Group = tuple[float, Kind, str, str, str | None, bool]


class Batcher:
    def __init__(self) -> None:
        self._groups: defaultdict[Group, list[tuple[str, float, Values]]] = defaultdict(list)

    def add(
        self,
        kind: Kind,
        collar: str,
        time: float,
        values: Values,
        port: str,
        *,
        sensor: str = "imu",
        model: str | None = None,
        beside_totals: bool = False,
        in_order: bool = False,
    ) -> bool:
        """Take those of the values that belong to this kind of reading, and say whether they made one.

        With `in_order` it keeps its place in time among those of other ports, in more batches.
        """
        own, extra = COLUMNS[kind]
        least = 0 if kind == "totals" else -LARGEST
        kept = {name: values[name] for name in own if least <= values.get(name, math.nan) < LARGEST}
        if kind == "fix" and not is_position(kept.get("lat", math.nan), kept.get("lon", math.nan)):
            return False
        # Totals in which nothing is known still tell their coverage and gravity.
        if not (kept or (kind == "totals" and "coverage" in values)):
            return False
        kept |= {name: values[name] for name in extra if abs(values.get(name, math.nan)) < LARGEST}
        turn = time if in_order else 0
        self._groups[turn, kind, port, sensor, model, beside_totals].append((collar, time, kept))
        return True

    def take(self) -> list[Readings]:
        batch = []
        for group in sorted(self._groups, key=lambda group: group[0]):
            _, kind, port, sensor, model, beside_totals = group
            collars, times, values = zip(*self._groups[group], strict=True)
            names = {name for each in values for name in each}
            columns = {name: np.array([each.get(name, math.nan) for each in values], float) for name in names}
            readings = Readings(np.arange(len(times)), np.array(times), columns, kind=kind, collars=collars)
            readings.port, readings.provenance, readings.beside_totals = (
                port,
                Provenance(sensor, model),
                beside_totals,
            )
            batch.append(readings)
        self._groups.clear()
        return batch
