"""What `inspect` says of the small tables that are no recordings: labels, records and the register."""

from collections.abc import Collection, Iterable
from pathlib import Path
from zoneinfo import ZoneInfo

from herdgate.files import records_table, register_cells, register_file
from herdgate.playback import Playback
from herdgate.replay.wording import report
from herdgate_bridge.columns.mapping import find
from herdgate_bridge.columns.names import standard_name
from herdgate_bridge.summary import Summary, UsedColumn
from herdgate_bridge.tables.layout import LABELS, TableLayout
from herdgate_bridge.tables.pick_columns import MAIN
from herdgate_bridge.tables.sheet import Sheet, read_sheet

Lines = list[tuple[str, str]]


def sheet_report(path: Path, playback: Playback) -> Lines | None:
    """None if the file is none of them."""
    encoding, zone = playback.encoding, ZoneInfo(playback.timezone or "UTC")
    layout = TableLayout(path, None, None, None, encoding=encoding)
    names = {standard_name(header) for header in layout.header}
    if layout.mapping.preset or not names.isdisjoint(MAIN):
        return None
    summary = Summary(layout.grid.format, layout.grid.encoding)

    if not names.isdisjoint(LABELS):
        if not {"start", "end"} <= names:  # a label for each row may stand beside readings with other names
            return None
        sheet = read_sheet(path, encoding=encoding)
        summary.animals = set(sheet.text("animal") if "animal" in sheet else ())
        feeds = "train and evaluate, as --labels; they check its times against the recordings"
        return _lines(summary, sheet, ["animal", "start", "end", *LABELS], [], feeds)

    headers = records_table.HEADERS
    if names & {"time", "date"} and _has(layout, headers["event"], "event"):
        sheet = read_sheet(path, ["time", "date"], headers, encoding=encoding, overlong_rows={})
        table = records_table.read_records(path, zone, playback.date_order, encoding)
        summary.animals = {record.animal for _, record in table.records}
        feeds = f"the herd book, with {len(table.records):,} records"
        return _lines(summary, sheet, [*headers, "time", "date"], table.problems(), feeds)

    headers = register_cells.HEADERS
    found = [name for name in headers if _has(layout, headers[name], name)]
    if "time" not in names and "animal" in found and len(found) >= min(2, len(layout.header)):
        sheet = read_sheet(path, list(headers), headers, encoding=encoding, overlong_rows={})
        contents = register_file.read_rows(path, zone, encoding=encoding)
        summary.animals = {row.animal for row in contents.rows}
        return _lines(summary, sheet, headers, filter(None, [contents.problem]), "the register")
    return None


def _has(layout: TableLayout, spellings: Iterable[str], name: str) -> bool:
    return any(find(layout.header, each) is not None for each in (name, *spellings))


def _lines(
    summary: Summary, sheet: Sheet, read: Collection[str], mistakes: Iterable[str], feeds: str
) -> Lines:
    for header in filter(None, sheet.header):
        if (name := sheet.name(header)) in read:
            summary.used.append(UsedColumn(name, (header,)))
        else:
            summary.ignored.append(header)
    summary.animals.discard("")
    lines = [line for line in report(summary) if line[0] != "Can feed"]
    return [*lines, *(("Mistake", mistake) for mistake in mistakes), ("Can feed", feeds)]
