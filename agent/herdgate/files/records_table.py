"""Tables of records, as people keep them and herd programs export them.

A table has either a row for each event, or a row for each animal with a column for each of her last dates.
A row that cannot be used is left out and named, and spoils no other.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

from herdgate.config import GESTATION_DAYS
from herdgate.core.durations import DAY_S
from herdgate.core.herd.records import Record
from herdgate.core.herd.wording import (
    REMARK,
    UnknownEvent,
    event_of,
    make_record,
    read_time,
    result_of,
    write_date,
)
from herdgate.files.bad_cells import SERIAL_DAY, read_apart
from herdgate.files.contents import RecordsTable, say_lines
from herdgate_bridge.columns.words import identifier, is_missing
from herdgate_bridge.errors import InputError
from herdgate_bridge.tables.sheet import Sheet, read_sheet

MAX_ROWS = 200_000
HEADERS = {
    "animal": [
        *("animal name", "animal id", "animal number", "animal no", "cow", "cow id", "cow number", "cow no"),
        *("name", "cow name", "id", "number", "no", "tag", "ear tag", "tag number"),
    ],
    "date": ["event date", "day", "when"],
    "event": ["event type", "event name", "type", "kind", "action", "what"],
    "value": ["detail", "details"],
    "note": ["notes", "comment", "comments", "remark", "remarks"],
    "group": ["to group", "new group", "pen", "mob"],
    "sire": ["bull", "service sire", "last sire"],
    "due": ["due date", "due to calve", "expected calving", "expected calving date"],
    "result": ["pd result", "preg check result", "pregnancy check result", "outcome"],
    "drug": ["medicine", "product"],
    "collar": ["collar id", "collar number", "collar no"],
}
# Where an event's value may stand, if it is not under `value`.
VALUE_COLUMNS = {
    "inseminated": "sire",
    "checked": "result",
    "treated": "drug",
    "collar": "collar",
    "fitted": "collar",
}
CHECKS = ("checked", "pregnant")  # the events whose result may say otherwise
ABBREVIATIONS = {"fdat": "fresh", "ddat": "dry"}  # DairyComp's
DATED_EVENTS = {"calved", "heat", "inseminated", "pregnant", "open", "checked", "aborted", "dried_off"}
DATED_EVENTS |= {"treated", "left"}


class Said(NamedTuple):
    """One event as a row words it."""

    time: float
    word: str
    value: str = ""
    note: str = ""


def read_records(
    path: Path, zone: ZoneInfo, date_order: str | None = None, encoding: str | None = None
) -> RecordsTable:
    """Raises InputError if the table cannot be read at all."""
    table = RecordsTable(str(path))
    sheet = read_sheet(
        path,
        ["time", "date"],
        HEADERS,
        timezone=zone.key,
        date_order=date_order,
        encoding=encoding,
        overlong_rows=table.left_out,
    )
    if len(sheet) > MAX_ROWS:
        raise InputError(f"{path} has over {MAX_ROWS:,} rows; split it")
    _TableReader(sheet, zone, table).read()
    return table


class _TableReader:
    """Fills a `RecordsTable` from a sheet of either layout."""

    def __init__(self, sheet: Sheet, zone: ZoneInfo, table: RecordsTable) -> None:
        self._sheet, self._zone, self._table = sheet, zone, table
        self._lines: list[int] = sheet.lines.tolist()
        self._cells = {
            name: sheet.text(name) if name in sheet else [""] * len(sheet)
            for name in HEADERS.keys() - {"date"}
        }

    def read(self) -> None:
        sheet, table = self._sheet, self._table
        dated = {header: word for header in sheet.header if (word := _event_in(header))}
        is_by_animal = (dated or "due" in sheet) and not ("event" in sheet and self._time_column())
        unknown = defaultdict(list)
        for row, said in self._events_by_animal(dated) if is_by_animal else self._events_by_row():
            line = self._lines[row]
            try:
                try:
                    record = self._record(row, said)
                except UnknownEvent:
                    text = ": ".join(filter(None, (said.word, self._value(row, said))))
                    record = self._record(row, said._replace(word="note", value=text))
                    unknown[text if event_of(said.word) else said.word].append(line)
                table.records.append((line, record))
            except ValueError as error:
                table.left_out.setdefault(line, str(error))
        table.records = [(line, record) for line, record in table.records if line not in table.left_out]
        table.remarks += [
            f"{sheet.path}, {say_lines(lines)}: {word[:60]!r} is no known event, and is kept as a note"
            for word, lines in unknown.items()
        ]

    def _record(self, row: int, said: Said) -> Record:
        if math.isnan(said.time) or not said.word:
            raise ValueError("it has no date" if said.word else "it names no event")
        animal, group = self._cells["animal"][row], identifier(self._cells["group"][row])
        value = self._value(row, said)
        return make_record(said.time, said.word, animal=animal, value=value, note=said.note, group=group)

    def _value(self, row: int, said: Said) -> str:
        event, value = event_of(said.word), said.value
        if not value and event in VALUE_COLUMNS:
            value = self._cells[VALUE_COLUMNS[event]][row]
        return identifier(value) if event in ("collar", "fitted", "moved") else value

    def _time_column(self) -> str | None:
        return next((name for name in ("time", "date") if name in self._sheet), None)

    def _events_by_row(self) -> Iterator[tuple[int, Said]]:
        sheet, cells, when = self._sheet, self._cells, self._time_column() or "date"
        sheet.require("group" if "group" in sheet and "animal" not in sheet else "animal", when, "event")
        everyone = list(range(len(sheet)))
        times = self._times(when, everyone)
        if when == "time" and "date" in sheet:  # the time of day is often left empty
            times |= self._times("date", [row for row in everyone if math.isnan(times[row])])
        events = [
            _with_result(
                Said(times[row], cells["event"][row], cells["value"][row], cells["note"][row]),
                cells["result"][row],
            )
            for row in everyone
        ]
        in_calf = [row for row in everyone if event_of(events[row].word) == "pregnant"]
        due = self._times("due", in_calf) if "due" in sheet else {}
        if "value" in sheet:
            due |= self._times("value", [row for row in in_calf if _looks_like_date(cells["value"][row])])
        for row, (time, word, value, note) in enumerate(events):
            if event_of(word) == "pregnant":
                if not _looks_like_date(value):
                    note = "; ".join(filter(None, (value, note)))
                value = write_date(due.get(row, math.nan), self._zone)
            yield row, Said(time, word, value, note)

    def _events_by_animal(self, dated: dict[str, str]) -> Iterator[tuple[int, Said]]:
        sheet, everyone = self._sheet, list(range(len(self._sheet)))
        sheet.require("animal")
        used = ("animal", "due", "sire", "result", "drug")
        if unread := [
            each for each in sheet.header if each and each not in dated and sheet.name(each) not in used
        ]:
            self._table.remarks.append(f"{sheet.path}: these columns are not read: {', '.join(unread)}")
        times = {header: self._times(header, everyone) for header in dated}
        due = self._times("due", everyone) if "due" in sheet else {}
        lists_checks = "result" in sheet or any(event_of(word) in CHECKS for word in dated.values())
        undated = []
        for row, result in enumerate(self._cells["result"]):
            events = [Said(times[header][row], word) for header, word in dated.items()]
            events = sorted(said for said in events if not math.isnan(said.time))
            if result and not any(event_of(said.word) in CHECKS for said in events):
                undated.append(self._lines[row])
                if (last := _last_of_breeding(events)) and event_of(last.word) == "inseminated":
                    events.append(Said(last.time, "PD"))
            events = [_with_result(said, result) for said in events]
            may_be_in_calf = not result or result_of(result) == "pregnant"
            if may_be_in_calf and not math.isnan(due.get(row, math.nan)):
                events = self._with_due_date(events, due[row], lists_checks=lists_checks)
            for said in events:
                yield row, said
        if undated:
            self._table.remarks.append(
                f"{sheet.path}, {say_lines(undated)}: the result has no date, "
                "so it is taken for that of her last service, if she has had one since she calved"
            )

    def _with_due_date(self, events: list[Said], due: float, *, lists_checks: bool) -> list[Said]:
        """Herd programs work out a due date from every service, so it proves a pregnancy only in part.

        Where the table has checks, her last check decides. Otherwise she is in calf from her service on.
        """
        last = _last_of_breeding(events)
        event, conceived = last and event_of(last.word), due - GESTATION_DAYS * DAY_S
        due_date = write_date(due, self._zone)
        if last and event in CHECKS:
            confirmed = last._replace(word="pregnant", value=due_date)
            return [confirmed if said is last else said for said in events]
        if last and event == "inseminated":
            return events if lists_checks else [*events, Said(last.time, "pregnant", due_date)]
        if last and last.time >= conceived:  # that pregnancy is over
            return events
        return [*events, Said(conceived, "pregnant", due_date)]

    def _times(self, column: str, rows: list[int]) -> dict[int, float]:
        """By row. It is NaN for an empty cell, and for a bad one, whose row is left out."""
        sheet = self._sheet
        cells = sheet.spellings(column)
        days = sheet.spellings("date") if "date" in sheet else cells  # a time of day is read with its date
        spellings = {row: (cells[row].strip(), days[row]) for row in rows}
        filled = {row: spelling for row, spelling in spellings.items() if not is_missing(spelling[0])}
        serial = {row: filled.pop(row) for row in list(filled) if SERIAL_DAY.fullmatch(cells[row].strip())}
        times, mistakes = read_apart(sheet, column, filled, lambda part: part.times(column).tolist())
        times |= {row: read_time(spelling[0], self._zone) for row, spelling in serial.items()}
        for row, mistake in mistakes.items():
            if "give --date-order" in mistake:  # the dates that happen to be clear must not go in alone
                raise InputError(f"{sheet.path}: {mistake}")
            self._table.left_out.setdefault(self._lines[row], mistake)
        return {row: times.get(row, math.nan) for row in rows}


def _event_in(header: str) -> str | None:
    """The word for an event in a heading such as `Last calving date`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", header).casefold()
    word = re.sub(r"\b(last|latest|date|of|on)\b|\(.*\)", "", spaced).strip()
    word = ABBREVIATIONS.get(word, word)
    return word if event_of(word) in DATED_EVENTS else None


def _last_of_breeding(events: list[Said]) -> Said | None:
    breeding = ("calved", "inseminated", "open", "aborted", *CHECKS)
    return next((said for said in reversed(events) if event_of(said.word) in breeding), None)


def _with_result(said: Said, result: str) -> Said:
    """A check becomes what its result says. What more the result has to say is kept in the note."""
    if event_of(said.word) not in CHECKS:
        return said
    found = "aborted" if event_of(result) == "aborted" else result_of(result or said.value)
    is_unexplained = not found and event_of(said.word) == "pregnant"
    more = result if is_unexplained or (found and REMARK.search(result)) else ""
    return said._replace(word=found or said.word, note="; ".join(filter(None, (more, said.note))))


def _looks_like_date(text: str) -> bool:
    """Beside `pregnant`, people also write `twins` or `45 days`."""
    return bool(re.search(r"\d{4}|\d[-/.]\w+[-/.]\d", text))
