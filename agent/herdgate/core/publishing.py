"""Rows to the routine messages about animals, and which of them are due."""

import math
import zlib
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from herdgate.core import grouped
from herdgate.core.state import HerdState
from herdgate.messages import Message, Topics
from herdgate_bridge.readings import TOTALS, Array, Readings, Rows

PERIODS_S = {"state": 60, "position": 60, "device": 900}
DECIMALS = {"latitude": 7, "longitude": 7, "confidence": 3, "coverage": 3, "activity": 3, "activity_index": 4}
COUNTS = {"satellites", "battery_mv", "lying_bouts", "interval_s"}


class RoutineMessages:
    def __init__(self, herd: HerdState, topics: Topics, *, everything: bool) -> None:
        self._herd, self._topics, self._everything = herd, topics, everything
        self._period = {leaf: herd.column(f"announced.{leaf}", -1.0) for leaf in PERIODS_S}
        self._stagger = herd.column("announced.stagger", -1.0)
        self._state = herd.column("announced.state_code", 0)
        self._battery_mv = herd.column("announced.battery_mv", np.nan)
        self._port = herd.column("announced.port", 0)
        self._ports: dict[str, int] = {}

    def heard(self, readings: Readings) -> None:
        if readings.kind == "status":
            self._port[readings.who] = self._ports.setdefault(readings.port, len(self._ports))

    def states(self, rows: Rows, **same: Any) -> list[Message]:
        """`rows` has `behavior`, `confidence`, `posture` and `reason`."""
        pairs = zip(rows["behavior"].tolist(), rows["posture"].tolist(), strict=True)
        code = np.array([_code(behavior, posture) for behavior, posture in pairs], np.int64)
        changed = code != grouped.shift(rows.who, code, self._state)
        return self._messages("state", rows.take(self._due("state", rows) | changed), same)

    def positions(self, fixes: Rows) -> list[Message]:
        due = np.full(len(fixes), self._everything)
        due[fixes["needed"]] = self._due("position", fixes.take(fixes["needed"]))
        columns = {"latitude": fixes["lat"], "longitude": fixes["lon"]}
        columns |= {name: fixes[name] for name in ("hdop", "satellites", "speed_m_s", "altitude_m")}
        return self._messages("position", Rows(fixes.who, fixes.time, columns).take(due), {})

    def movements(self, steps: Rows, **same: Any) -> list[Message]:
        return self._messages("movement", steps, same)

    def activity(self, totals: Rows, **same: Any) -> list[Message]:
        names = ("interval_s", *TOTALS, "temperature", "gravity_g", "coverage", "activity_index", "level")
        return self._messages(
            "activity", Rows(totals.who, totals.time, {name: totals[name] for name in names}), same
        )

    def devices(self, status: Rows) -> list[Message]:
        # The battery may be told less often than the temperature, or by another reading.
        told = status.take(np.isfinite(status["battery_mv"]))
        due = status.take(self._due("device", status, everything=False))
        battery_mv = np.where(np.isnan(due["battery_mv"]), self._battery_mv[due.who], due["battery_mv"])
        self._battery_mv[told.who] = told["battery_mv"]
        links = np.array(list(self._ports), object)[self._port[due.who]]
        columns = {"battery_mv": battery_mv, "temperature": due["temperature"], "link": links}
        return self._messages("device", Rows(due.who, due.time, columns), {})

    def _due(self, leaf: str, rows: Rows, everything: bool = True) -> Array:
        """Whether each row is the first of a period. Periods are offset by animal, to spread the load."""
        for slot in set(rows.who[self._stagger[rows.who] < 0].tolist()):
            self._stagger[slot] = zlib.crc32(self._herd.names[slot].encode()) / 2**32
        period = np.floor(rows.time / PERIODS_S[leaf] - self._stagger[rows.who])
        return (period != grouped.shift(rows.who, period, self._period[leaf])) | (
            everything and self._everything
        )

    def _messages(self, leaf: str, rows: Rows, same: dict[str, Any]) -> list[Message]:
        if not len(rows):
            return []
        names, make = self._herd.names, self._topics.animal
        return [
            make(names[slot], leaf, time, fields | same)
            for slot, time, fields in zip(rows.who.tolist(), rows.time.tolist(), _records(rows), strict=True)
        ]


@lru_cache(maxsize=1024)
def _code(behavior: str | None, posture: str | None) -> int:
    return zlib.crc32(repr((behavior, posture)).encode())


def _records(rows: Rows) -> Iterator[dict[str, Any]]:
    columns = [_plain(name, column) for name, column in rows.columns.items()]
    return (dict(zip(rows.columns, values, strict=True)) for values in zip(*columns, strict=True))


def _plain(name: str, column: Array) -> list[Any]:
    """A column as JSON's values: rounded, with None for what is unknown."""
    if column.dtype == object:
        return column.tolist()
    values = column.astype(np.float64).round(DECIMALS.get(name, 2)).tolist()
    if name in COUNTS:
        values = [int(value) if value.is_integer() else value for value in values]
    return [value if math.isfinite(value) else None for value in values]
