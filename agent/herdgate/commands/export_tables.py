"""The tables of an export. Each writer returns its number of rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from msgspec import json

from herdgate.core.durations import DAY_S
from herdgate.core.herd.records import EVENTS, Record
from herdgate.core.totals.accumulator import LocalDays
from herdgate.files.places import Place, as_geojson
from herdgate.messages import iso_time
from herdgate.store.history import History
from herdgate.store.series import StoredRows
from herdgate_bridge.atomic_write import write_atomically
from herdgate_bridge.readings import TOTALS, Array
from herdgate_bridge.tables.writing import TableWriter, write_table

VERDICT_CELLS = {True: "true", False: "false", None: ""}
# How each header begins, by which an earlier export is known.
DAILY_START = "date,animal,sensor,coverage,alerts,"
POSITIONS_START = "time,animal,latitude,longitude\n"
RECORDS_START = "animal,time,event,value,note,group,made_by,made_at,record"
PLACES_START = '{"name":"herdgate export",'


class Selection(NamedTuple):
    """One animal's rows or everyone's, from `since` and before `until`."""

    animal: str | None
    since: float
    until: float


def write_totals(path: Path, history: History, chosen: Selection) -> int:
    """A total that is newer than the history's first columns comes after them, so that none moves."""
    values = list(dict.fromkeys([*history.total_values(), *TOTALS]))
    animal, since, until = chosen
    batches = [history.totals_of(animal, since, until)] if animal else history.totals(since, until)
    parts = (
        [rows.time, *_names(rows, "sensor", "model"), *(rows.get(name) for name in values)]
        for rows in batches
    )
    return _write(path, ["time", "animal", "sensor", "model", *values], parts)


def write_alerts(path: Path, history: History, chosen: Selection) -> int:
    episodes = history.episodes(*chosen)
    columns = {
        "time": [iso_time(each.raised) for each in episodes],
        "animal": [each.animal or "" for each in episodes],
        "kind": [each.kind for each in episodes],
        "fault": [each.fault or "" for each in episodes],
        "subject": [each.subject or "" for each in episodes],
        "severity": [each.severity for each in episodes],
        "reason": [each.reason for each in episodes],
        "onset": [iso_time(each.onset) if np.isfinite(each.onset) else "" for each in episodes],
        "cleared": ["" if each.cleared is None else iso_time(each.cleared) for each in episodes],
        "verdict": [VERDICT_CELLS[each.verdict] for each in episodes],
        "episode": [each.episode for each in episodes],
        "figures": [json.encode(each.figures).decode() for each in episodes],
    }
    write_table(path, columns, times=())
    return len(episodes)


def write_daily(path: Path, history: History, chosen: Selection, zone: ZoneInfo) -> int:
    """A row for each of the farm's days, animal and sensor."""
    animal, since, until = chosen
    episodes = history.episodes(animal, since, until + 2 * DAY_S)  # the last day may end after `until`
    raised = _dates(np.array([each.raised for each in episodes]), zone)
    alerts = Counter(zip(raised, (each.animal for each in episodes), strict=True))

    def parts() -> Iterator[list[Any]]:
        for rows in [history.days_of(animal, since, until)] if animal else history.days(since, until):
            dates = _dates(rows.time + DAY_S / 2, zone)  # noon keeps its date even if `timezone` was changed
            counts = [alerts[day, rows.names[who]] for day, who in zip(dates, rows.who.tolist(), strict=True)]
            totals = [rows.get(name) for name in TOTALS]
            yield [dates, *_names(rows, "sensor"), rows.get("coverage"), counts, *totals]

    return _write(path, ["date", "animal", "sensor", "coverage", "alerts", *TOTALS], parts())


def write_positions(path: Path, history: History, chosen: Selection) -> int:
    animal, since, until = chosen
    batches = [history.track_of(animal, since, until)] if animal else history.positions(since, until)
    parts = ([rows.time, *_names(rows), rows["lat"], rows["lon"]] for rows in batches)
    return _write(path, ["time", "animal", "latitude", "longitude"], parts)


def write_records(path: Path, records: Iterable[Record], chosen: Selection) -> int:
    """As `record --from` reads them, and so without what people have said about alerts."""
    wanted = [
        each
        for each in sorted(records, key=lambda each: each.time)
        if each.event in EVENTS
        and chosen.animal in (None, each.animal)
        and chosen.since <= each.time < chosen.until
    ]
    fields = ("animal", "time", "event", "value", "note", "group", "made_by", "made_at")
    columns = {name: [getattr(each, name) for each in wanted] for name in fields}
    write_table(path, columns | {"record": [each.number for each in wanted]}, times=("time", "made_at"))
    return len(wanted)


def write_places(path: Path, places: Sequence[Place]) -> int:
    """As `record --from` and `[alerts] fences` read them."""
    write_atomically(path, json.encode({"name": "herdgate export"} | as_geojson(places)))
    return len(places)


def _write(path: Path, header: Sequence[str], parts: Iterable[list[Any]]) -> int:
    count = 0
    with TableWriter(path) as table:
        for columns in parts:
            if len(columns[0]):
                table.write(dict(zip(header, columns, strict=True)))
                count += len(columns[0])
        if not count:
            table.write({name: np.empty(0) for name in header})
    return count


def _names(rows: StoredRows, *labels: str) -> list[tuple[Array, list[str]]]:
    """The animal's column, and those of these labels."""
    return [(numbers, rows.names) for numbers in (rows.who, *(rows[label] for label in labels))]


def _dates(times: Array, zone: ZoneInfo) -> list[str]:
    numbers = LocalDays(zone).number(times).tolist() if len(times) else []
    return [date.fromordinal(number).isoformat() for number in numbers]
