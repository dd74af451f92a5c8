"""Lines of a known layout to readings, a block of text at a time."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC
from functools import lru_cache

import numpy as np

from herdgate_bridge.columns.fix_marks import mark
from herdgate_bridge.columns.hemispheres import SIDES, is_negative
from herdgate_bridge.columns.mapping import Mapping
from herdgate_bridge.columns.spacing import MAX_INTERVAL_S
from herdgate_bridge.columns.times import DAY_S, RECENT_UNIX_S, UNIX_S, UNIX_TICKS_PER_S
from herdgate_bridge.columns.words import identifier, tidy, unguarded
from herdgate_bridge.columns.zones import ZoneChoice
from herdgate_bridge.failed_fixes import FailedFixes
from herdgate_bridge.readings import (
    AXES,
    GYROSCOPE,
    MAGNETOMETER,
    SENSORS,
    TOTALS,
    Array,
    Provenance,
    Readings,
    Rows,
    by_kind,
)
from herdgate_bridge.wire.clocks.link import LinkClocks
from herdgate_bridge.wire.clocks.wall import WallClock
from herdgate_bridge.wire.source import Source
from herdgate_bridge.wire.text.cells import Lines, midnight
from herdgate_bridge.wire.text.hidden_herd import HerdWatch
from herdgate_bridge.wire.text.layout import LineLayout
from herdgate_bridge.wire.thinning import StatusThinner

MAX_VALUE = 1e10  # no sensor reads more, in any unit
TORN_UNIX_S = (7e8, RECENT_UNIX_S[0])  # what is left of the present when a line has lost its first digit
# Where a good line begins, in a cell that has something else stuck to its front.
DATED_START = re.compile(rb"(?:\d{4}-\d\d-\d\d[T ]\d\d:[^T]*|\d\d/\d\d/\d{4})$")
UNIX_STARTS = {
    per_s: re.compile(rb"[1-3]\d{%d}(?:\.\d+)?$" % digits)
    for per_s, digits in zip(UNIX_TICKS_PER_S, (9, 12, 15, 18), strict=True)
}
AFTER_NOISE = re.compile(rb"(?<=[^ -~])[ -~]+$")
ZERO_WIDTH_JOINER = "\u200d"  # it is part of many emoji
GARBLED_CELL = re.compile(rb"[\w.-]+[^ -~]{1,2}[ -~]+")


@dataclass
class Block:
    """Some lines, and what could be read of them."""

    layout: LineLayout
    lines: Lines
    rows: Rows  # of the good lines, with the number of each as `line`
    collars: list[str]
    bad: Array  # the numbers of the other lines


class BlockReader:
    """Reads blocks of lines, and gives their rows a time in UTC."""

    def __init__(self, source: Source, mapping: Mapping, counts: Counter[str]) -> None:
        self._mapping, self._counts = mapping, counts
        self._unnamed, self._thinned = source.unnamed, StatusThinner()
        self._zones = ZoneChoice(mapping.timezone, source.timezone or mapping.default_timezone)
        self._paced = LinkClocks(source, counts, counting=False)
        self._counted = LinkClocks(source, counts, counting=True)
        self._dated = LinkClocks(source, counts, counting=True)
        self._failed = FailedFixes()
        self._source = source
        self._watch: HerdWatch | None = None
        self._wall = lru_cache(1)(WallClock)
        self._animals = {theirs.casefold(): ours for theirs, ours in mapping.labels.get("animal", {}).items()}

    def read(self, layout: LineLayout, text: bytes) -> Block:
        lines = Lines(text, layout.separator, layout.count)
        rows, collars = self._rows(layout, lines)
        if layout.animal is None and self._source.animal is None:
            if self._watch is None or self._watch.layout is not layout:
                self._watch = HerdWatch(layout, self._source.port)
            self._watch.take(lines, rows)
        bad = np.delete(np.arange(len(lines)), rows["line"]) if len(rows) < len(lines) else rows.who[:0]
        # Noise, or a line that lost its end, may have a good line stuck to it.
        rests = {line: rest for line in bad.tolist() if (rest := _good_end(layout, lines[line]))}
        if rests:
            again = Lines(b"\n".join(rests.values()) + b"\n", layout.separator, layout.count)
            saved, names = self._rows(layout, again)
            saved.who, saved.columns["line"] = saved.who + len(collars), np.array([*rests])[saved["line"]]
            rows, collars = Rows.concat([rows, saved]) or rows, collars + names
            rows = rows.take(np.argsort(rows["line"]))
        return Block(layout, lines, rows, collars, bad)

    def readings(self, blocks: list[Block], arrival: float) -> list[Readings]:
        """The readings of blocks that have one layout."""
        layout = blocks[0].layout
        places: dict[str, int] = {}
        for block in blocks:
            where = [places.setdefault(collar, len(places)) for collar in block.collars]
            block.rows.who = np.array(where, np.intp)[block.rows.who]
        rows, collars = Rows.concat(block.rows for block in blocks), [*places]
        if not len(rows):
            return []
        self._counts["lines"] += len(rows)
        rows = self._in_utc(layout, rows, collars, arrival)
        if layout.interval_s:
            rows.columns["interval_s"] = np.full(len(rows), float(layout.interval_s))
        if self._mapping.stamped == "end":
            rows.time = rows.time - np.nan_to_num(rows["interval_s"])
        provenance = Provenance(self._mapping.sensor, names=layout.names)
        batch = by_kind(rows, collars, provenance)
        if "lat" in layout.values:
            # Between samples, a line that leaves the position empty has not tried for a fix.
            tried = int(np.isfinite(rows["lat"]).sum()) if "ax" in layout.values else len(rows)
            if failed := tried - sum(len(each) for each in batch if each.kind == "fix"):
                self._counts["no_fix"] += failed
        batch = self._thinned(batch) if layout.animal is None else batch
        return batch + self._failed.among(rows, collars, provenance)

    def clock_stepped(self, by_s: float) -> None:
        for clocks in (self._counted, self._dated, self._paced):
            clocks.stepped_s += by_s

    def finish(self) -> None:
        if self._watch:
            self._watch.judge()
        for clocks in (self._counted, self._dated, self._paced):
            clocks.finish()

    def _rows(self, layout: LineLayout, lines: Lines) -> tuple[Rows, list[str]]:
        columns, good = _values(layout, lines)
        time = _times(layout, lines)
        who, collars = np.zeros(len(time), np.intp), [self._unnamed]
        if layout.animal is not None:
            cells, who = lines.column(layout.animal).distinct()
            collars = [self._animals.get(name.casefold(), name) for name in map(_name, cells)]
            good &= np.array([*map(bool, collars)], bool)[who]
        good &= np.isfinite(time)
        rows = Rows(who, time, columns | {"line": lines.fitting})
        return rows.kept(good), collars

    def _in_utc(self, layout: LineLayout, rows: Rows, collars: list[str], arrival: float) -> Rows:
        if layout.spelling == "unix" or (layout.spelling == "iso" and layout.has_offset):
            return rows
        if layout.spelling is None:
            return self._paced.stamp(rows, collars, arrival)
        if layout.spelling == "counter":
            return self._counted.stamp(rows, collars, arrival)
        zone = UTC if layout.has_offset else self._zones.zone(layout.zone)
        wall = self._wall(zone, layout.interval_s or 0) if zone else None
        return self._dated.stamp(rows, collars, arrival, wall)


def _times(layout: LineLayout, lines: Lines) -> Array:
    """Seconds as the device counts them, or NaN. A wrong date is passed on, for the gateway to tell of."""
    if layout.time is None or layout.spelling is None:
        return np.zeros(len(lines.fitting))
    cells = lines.column(layout.time)
    if layout.spelling in ("clock", "other"):
        times = cells.clock_times() if layout.spelling == "clock" else cells.written_times(layout.date_order)
        if layout.date is None:
            return times
        dates, which = lines.column(layout.date).distinct()
        midnights = np.array([midnight(date, layout.date_order) for date in dates])[which]
        return np.where(times <= DAY_S, times + midnights, times)
    times = cells.iso_times() if layout.spelling == "iso" else cells.numbers() / layout.ticks_per_s
    valid = (times >= (UNIX_S[0] if layout.spelling == "unix" else 0)) & (times < UNIX_S[1])
    if layout.spelling == "unix" and layout.time == 0:
        valid &= (times < TORN_UNIX_S[0]) | (times >= TORN_UNIX_S[1])
    return np.where(valid, times, np.nan)


def _values(layout: LineLayout, lines: Lines) -> tuple[dict[str, Array], Array]:
    """The readings' columns, and which lines are valid: no junk, no part of a sensor, and not empty."""
    indexes = sorted({term.index for terms in layout.values.values() for term in terms})
    table = lines.column(*indexes).numbers().reshape(len(indexes), -1)
    junk = abs(table) > MAX_VALUE
    good = np.asarray(~junk.any(axis=0))
    table[junk] = np.nan
    columns: dict[str, Array] = {}
    for name, terms in layout.values.items():
        column = sum(table[indexes.index(term.index)] * term.scale + term.offset for term in terms)
        columns[name] = np.asarray(column, np.float32 if name in AXES else np.float64)
    for name, (side, _) in SIDES.items():
        if side in layout.sides:
            cells, which = lines.column(layout.sides[side][0].index).distinct()
            flipped = np.array([is_negative(name, cell.decode(errors="replace")) for cell in cells], bool)
            columns[name] = np.where(flipped[which], -abs(columns[name]), columns[name])
    for index, words in layout.marks.items():
        cells, which = lines.column(index).distinct()
        marked = np.array([mark(cell.decode(errors="replace")) in words for cell in cells], bool)[which]
        columns["lat"][marked] = 0  # which is how a receiver says that it has no fix
    if "activity" in columns and "coverage" in columns:
        columns["activity"] = layout.mapping.whole_activity(columns["activity"], columns["coverage"])
    if "interval_s" in columns:
        in_range = (columns["interval_s"] >= 1) & (columns["interval_s"] <= MAX_INTERVAL_S)
        good &= in_range | np.isnan([columns[name] for name in TOTALS if name in columns]).all(axis=0)
    if np.isnan(table).any():
        known = {name: ~np.isnan(column) for name, column in columns.items()}
        for sensor in SENSORS:
            axes = [known[name] for name in sensor if name in known]
            if axes:
                good &= np.all(axes, axis=0) == np.any(axes, axis=0)
        if "ax" in known:
            good &= np.any([known[name] for name in ("ax", "lat", *TOTALS) if name in known], axis=0)
            for name in {*GYROSCOPE, *MAGNETOMETER} & {*known}:
                columns[name][~known["ax"]] = np.nan
    return columns, good


def _good_end(layout: LineLayout, line: bytes) -> bytes | None:
    """The good line that a bad one may end in. Its first cell must show where it begins."""
    separator = None if layout.separator == b" " else layout.separator
    whole = line.rstrip()
    whole = whole if whole.endswith(layout.separator * 2) else whole.removesuffix(layout.separator)
    front, *cells = whole.rsplit(separator, layout.count - 1) or [b""]
    if len(cells) < layout.count - 1:
        return None
    front = front[-100:]
    if layout.time == 0 and layout.spelling == "unix":
        found = UNIX_STARTS[layout.ticks_per_s].search(front)
    elif 0 in (layout.time, layout.date) and layout.spelling in ("iso", "clock"):
        found = DATED_START.search(front)
    else:
        found = None if GARBLED_CELL.fullmatch(front) else AFTER_NOISE.search(front)
    return layout.separator.join([found[0], *cells]) if found and found.start() else None


@lru_cache(maxsize=1 << 16)
def _name(cell: bytes) -> str:
    """An animal's name as a table would give it, or "" if it is garbled."""
    try:
        name = identifier(unguarded(tidy(cell.decode())))
    except ValueError:
        return ""
    return name if name.replace(ZERO_WIDTH_JOINER, "").isprintable() else ""
