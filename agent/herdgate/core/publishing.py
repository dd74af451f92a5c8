"""Rows to the routine messages about animals: which are due, which are retained, and what each last was."""

import math
import zlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import structs

from herdgate.core import grouped
from herdgate.core.state import HerdState, Vocabulary
from herdgate.messages import (
    Activity,
    Daily,
    Device,
    Message,
    Movement,
    Payload,
    Position,
    State,
    Topics,
    topic_level,
)
from herdgate_bridge.readings import OWN_SENSOR, TOTALS, Array, Provenance, Readings, Rows

PERIODS_S = {"state": 60, "position": 60, "device": 900}
DECIMALS = {"latitude": 7, "longitude": 7, "confidence": 3, "coverage": 3, "activity_index": 4}
DECIMALS |= {name: total.decimals for name, total in TOTALS.items()}
COUNTS = {"satellites", "battery_mv", "lying_bouts", "interval_s", "alerts"}
FIX_DETAILS = ("hdop", "satellites", "speed_m_s", "altitude_m")
OF_INTERVAL = (*TOTALS, "interval_s", "temperature", "gravity_g", "coverage", "activity_index")
OF_DAY = (*TOTALS, "coverage", "alerts")


class LatestRows:
    """Each animal's last retained row of one topic, so that it can be published again."""

    def __init__(self, herd: HerdState, leaf: str, numbers: Sequence[str], texts: Sequence[str] = ()) -> None:
        self._herd, self._number_names, self._text_names = herd, numbers, texts
        self._time = herd.column(f"latest.{leaf}.time", -np.inf, durable=True)
        self._numbers = herd.column(f"latest.{leaf}.numbers", np.nan, [numbers], durable=True)
        self._texts = herd.column(f"latest.{leaf}.texts", np.int32(0), [texts], durable=True)
        self._words = herd.record("latest.words", Vocabulary)

    def may_replace(self, rows: Rows, sensor: str) -> Array:
        """Whether each is at least as new as her last. One sensor's own order is known from `late`."""
        same_sensor = self._texts[rows.who, self._text_names.index("sensor")] == self._words.number(sensor)
        return (rows.time >= self._time[rows.who]) | (same_sensor & ~rows["late"])

    def note(self, rows: Rows) -> None:
        """Take rows sorted by animal and time."""
        if not len(rows):
            return
        last = rows.take(grouped.starts(rows.who) - 1)
        self._time[last.who] = last.time
        self._numbers[last.who] = np.column_stack([last[name] for name in self._number_names])
        for place, name in enumerate(self._text_names):
            self._texts[last.who, place] = [self._words.number(word) for word in last[name].tolist()]

    def rows(self) -> Rows:
        slots = np.flatnonzero(self._time[: len(self._herd)] > -np.inf)
        columns = dict(zip(self._number_names, self._numbers[slots].T, strict=True))
        for name, numbers in zip(self._text_names, self._texts[slots].T.tolist(), strict=True):
            columns[name] = np.array([self._words[number] for number in numbers], object)
        return Rows(slots, self._time[slots], columns)


class Publishing:
    """The stage that makes every message about an animal but her alerts."""

    def __init__(self, herd: HerdState, topics: Topics, zone: ZoneInfo, *, everything: bool) -> None:
        """With `everything`, each window and fix makes a message, not only those that are due."""
        self._herd, self._topics, self._zone, self._everything = herd, topics, zone, everything
        self._period = {leaf: herd.column(f"published.{leaf}", -1.0) for leaf in PERIODS_S}
        self._stagger = herd.column("published.stagger", -1.0)
        self._doing = herd.column("published.doing", np.int32(0))
        self._doings = herd.record("published.doings", Vocabulary)
        self._battery_mv = herd.column("published.battery_mv", np.nan)
        self._port, self._ports = herd.column("published.port", np.int32(0)), herd.record("ports", Vocabulary)
        # A `revision` is in the id of a total that corrects an earlier one, or the two would look like
        # repeats.
        self._latest: dict[type[Payload], LatestRows] = {
            Activity: LatestRows(herd, "activity", (*OF_INTERVAL, "revision"), ("level", "sensor", "model")),
            Daily: LatestRows(herd, "daily", (*OF_DAY, "revision"), ("sensor",)),
            Position: LatestRows(herd, "position", ("latitude", "longitude", *FIX_DETAILS), ("paddock",)),
            Device: LatestRows(herd, "device", ("battery_mv", "temperature"), ("link",)),
        }

    def heard(self, readings: Readings) -> None:
        if readings.kind == "status":
            self._port[readings.who] = self._ports.number(readings.port)

    def states(self, rows: Rows, **same: Any) -> list[Message]:
        """Each field of a state is a column of `rows`, or the `same` for all."""
        pairs = list(zip(rows["behavior"].tolist(), rows["posture"].tolist(), strict=True))
        numbers = {pair: self._doings.number(f"{pair[0]}, {pair[1]}") for pair in set(pairs)}
        doing = np.array([numbers[pair] for pair in pairs], np.int32)
        changed = doing != grouped.carry(rows.who, doing, self._doing)
        due = self._due("state", rows) | changed | self._everything
        return self._messages(State, rows.take(due), **same)

    def due_fixes(self, fixes: Rows) -> Array:
        """Which of the fixes are the first of their minute."""
        due = np.zeros(len(fixes), bool)
        due[fixes["needed"]] = self._due("position", fixes.take(fixes["needed"]))
        return due

    def positions(self, fixes: Rows, due: Array) -> list[Message]:
        fixes = fixes.take(due | self._everything)
        columns = {"latitude": fixes["lat"], "longitude": fixes["lon"], "paddock": fixes["paddock"]}
        rows = Rows(fixes.who, fixes.time, columns | {name: fixes[name] for name in FIX_DETAILS})
        self._latest[Position].note(rows)
        return self._messages(Position, rows)

    def movements(self, steps: Rows, model: str) -> list[Message]:
        return self._messages(Movement, steps, model=model)

    def devices(self, status: Rows) -> list[Message]:
        # The battery may be told less often than the temperature, or by another reading.
        told = status.take(np.isfinite(status["battery_mv"]))
        due = status.take(self._due("device", status))
        battery_mv = np.where(np.isnan(due["battery_mv"]), self._battery_mv[due.who], due["battery_mv"])
        self._battery_mv[told.who] = told["battery_mv"]
        links = np.array([self._ports[port] for port in self._port[due.who].tolist()], object)
        columns = {"battery_mv": battery_mv, "temperature": due["temperature"], "link": links}
        rows = Rows(due.who, due.time, columns)
        self._latest[Device].note(rows)
        return self._messages(Device, rows)

    def activity(self, totals: Rows, provenance: Provenance) -> list[Message]:
        rows = _activity_rows(totals, provenance)
        rows.columns["revision"] = np.where(totals["better"], np.rint(1000 * totals["coverage"]), np.nan)
        return self._totals(Activity, rows, self._latest[Activity].may_replace(totals, provenance.sensor))

    def open_activity(self, totals: Rows, provenance: Provenance) -> list[Message]:
        """For intervals that are not over, and so have no index yet."""
        totals.columns |= {
            "activity_index": np.full(len(totals), np.nan),
            "level": np.full(len(totals), None),
        }
        return self._messages(Activity, _activity_rows(totals, provenance), open=True)

    def daily(self, days: Rows, sensor: str) -> list[Message]:
        columns = {name: days[name] for name in OF_DAY} | {"sensor": np.full(len(days), sensor, object)}
        columns["revision"] = np.where(days["late"], np.rint(days["observed_s"]), np.nan)
        rows = Rows(days.who, days.time, columns)
        return self._totals(Daily, rows, self._latest[Daily].may_replace(days, sensor))

    def latest(self) -> list[Message]:
        """Each animal's last retained totals, day, position and device, as they were published."""
        messages = []
        for kind, latest in self._latest.items():
            rows = latest.rows()
            messages += (
                self._revised(kind, rows) if "revision" in rows.columns else self._messages(kind, rows)
            )
        return messages

    def _totals(self, kind: type[Payload], rows: Rows, retained: Array) -> list[Message]:
        """An old total is published, but does not replace a newer one that the broker has retained."""
        messages = self._revised(kind, rows)
        for row in np.flatnonzero(~retained).tolist():
            messages[row].retain = False
        self._latest[kind].note(rows.kept(retained))
        return messages

    def _revised(self, kind: type[Payload], rows: Rows) -> list[Message]:
        columns = dict(rows.columns)
        revision = columns.pop("revision")
        if kind is Daily:
            dates = [
                datetime.fromtimestamp(start, self._zone).date().isoformat() for start in rows.time.tolist()
            ]
            columns |= {"date": np.array(dates, object), "activity": columns["activity"].round(2)}
        messages = self._messages(kind, Rows(rows.who, rows.time, columns))
        payloads: list[Any] = [message.payload for message in messages]
        for payload in payloads if kind is Daily else ():
            if payload.sensor != OWN_SENSOR:  # she may wear two
                payload.id += f"/{topic_level(payload.sensor)}"
        for row in np.flatnonzero(np.isfinite(revision)).tolist():
            payloads[row].id += f"/{revision[row]:.0f}"
        return messages

    def _due(self, leaf: str, rows: Rows) -> Array:
        """Whether each row is the first of a period. Periods are offset by animal, to spread the load."""
        for slot in set(rows.who[self._stagger[rows.who] < 0].tolist()):
            self._stagger[slot] = zlib.crc32(self._herd.names[slot].encode()) / 2**32
        period = np.floor(rows.time / PERIODS_S[leaf] - self._stagger[rows.who])
        return period != grouped.carry(rows.who, period, self._period[leaf])

    def _messages(self, kind: type[Payload], rows: Rows, **same: Any) -> list[Message]:
        """A message for each row, whose columns are the payload's fields but for those in `same`."""
        if not len(rows):
            return []
        # Copying one payload and setting the fields that differ is quicker than naming all of them each time.
        columns = {name: _plain(name, column) for name, column in rows.columns.items()}
        first = kind(**{name: values[0] for name, values in columns.items()}, **same)
        payloads = [structs.replace(first) for _ in range(len(rows))]
        for name, values in columns.items():
            if values.count(values[0]) < len(values):
                for payload, value in zip(payloads, values, strict=True):
                    setattr(payload, name, value)
        animals = [self._herd.names[slot] for slot in rows.who.tolist()]
        return list(map(self._topics.animal, animals, rows.time.tolist(), payloads))


def _activity_rows(totals: Rows, provenance: Provenance) -> Rows:
    columns = {name: totals[name] for name in (*OF_INTERVAL, "level")}
    columns["sensor"] = np.full(len(totals), provenance.sensor, object)
    columns["model"] = np.full(len(totals), provenance.counted_by, object)
    return Rows(totals.who, totals.time, columns)


def _plain(name: str, column: Array) -> list[Any]:
    """A column as JSON's values: rounded, with None for what is unknown."""
    if column.dtype == object:
        return column.tolist()
    known = np.isfinite(column)
    if not known.any():
        return [None] * len(column)
    rounded = column.astype(np.float64).round(DECIMALS.get(name, 2))
    values = (rounded + 0.0).tolist()  # the sum makes 0 of -0
    if name in COUNTS:
        values = [int(value) if value.is_integer() else value for value in values]
    if known.all():
        return values
    return [value if math.isfinite(value) else None for value in values]
