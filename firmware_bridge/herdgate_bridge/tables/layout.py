"""What a file's columns mean: by the user's mapping, by a preset that its header fits, or by their names."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from unicodedata import normalize

import numpy as np
import polars as pl

from herdgate_bridge.columns.dates import Calendar
from herdgate_bridge.columns.mapping import Mapping, Term, load_mapping, presets
from herdgate_bridge.columns.names import bare_key, heading, key
from herdgate_bridge.columns.times import DAY_S
from herdgate_bridge.columns.words import MISSING_LABELS, identifier, is_missing, tidy, unguarded
from herdgate_bridge.columns.zones import local_time, zone_named
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.cells import BadCell, distinct
from herdgate_bridge.tables.delimited import open_delimited
from herdgate_bridge.tables.grid import Grid, SplitLines, opened
from herdgate_bridge.tables.header import Header
from herdgate_bridge.tables.parquet import Parquet, open_parquet
from herdgate_bridge.tables.stamps import StampReader, Stamps
from herdgate_bridge.tables.timezones import Times, WallTimes

LABELS = ("behavior", "posture")
MAX_KINDS_OF_BAD_TIME = 8  # beyond these, the rows that need no time all lose theirs


def open_grid(path: Path, expected: Collection[str], order: Sequence[str], encoding: str | None) -> Grid:
    """Open a table, whatever its ending. `expected` helps find the header; `order` stands in for none."""
    with opened(path) as file:
        start = file.read(512)
        if start.startswith(b"PAR1"):
            return open_parquet(path, file)
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from herdgate_bridge.tables.workbooks import best_sheet

            header, lines = best_sheet(path, file, expected, order)
            return SplitLines(path, header, "workbook", lines=lines)
    if b"<gpx" in start or ".gpx" in path.suffixes:
        from herdgate_bridge.tables.gpx import COLUMNS, Points

        return SplitLines(path, Header(list(COLUMNS)), "GPX", lines=Points(path))
    return open_delimited(path, expected, order, encoding)


class TableLayout:
    """An open table with its mapping, through which its cells are read as words and times."""

    def __init__(
        self,
        path: Path,
        mapping: str | Path | None,
        timezone: str | None,
        date_order: str | None,
        start: float = math.nan,
        expected: Iterable[str] = (),
        encoding: str | None = None,
    ) -> None:
        given = load_mapping(mapping)
        known = _preset_headers() | {*map(bare_key, (*given.headers(), *expected))}
        self.path = path
        self.grid = open_grid(path, known, given.order, encoding or given.encoding)
        self.header = self.grid.header.names
        self._keys = {*map(key, self.header), *map(bare_key, self.header)}
        found = max(filter(self._matches, presets().values()), key=_particularity, default=Mapping())
        self.mapping = load_mapping(mapping, found.preset) if mapping else found
        self.calendar = Calendar(date_order, self.mapping.date_order)
        self.stamps = StampReader(self.mapping, self.grid.decimals, self.calendar, self.start)
        self.clock = WallTimes(self.mapping, timezone)
        self._start, self._timezone = start, timezone
        self._words: dict[tuple[str, str], str] = {}
        self._labels = {
            name: {theirs.casefold(): ours for theirs, ours in names.items()}
            for name, names in self.mapping.labels.items()
        }

    def terms(self) -> dict[str, list[Term]]:
        return self.resolve(self.header)

    def resolve(self, header: Sequence[str]) -> dict[str, list[Term]]:
        try:
            return self.mapping.resolve(header)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def sample(self, index: int) -> list[str]:
        """A column's cells in the first rows."""
        return [row[index] for row in self.grid.header.sample if index < len(row)]

    def lacks(self, what: str, cure: str) -> InputError:
        if self.grid.header.is_absent:
            return InputError(f"{self.path} has no header; put the columns' names in a line above the rows")
        found = ", ".join(name[:40] for name in self.header[:60] if name) or "none"
        return InputError(f"{self.path} has no {what}; the columns found are {found}. {cure}")

    def refuse_repeated_names(self, indexes: Iterable[int]) -> None:
        for name in (self.header[index] for index in indexes):
            if name and sum(other.casefold() == name.casefold() for other in self.header) > 1:
                raise InputError(f"{self.path}: two columns are called {name!r}; rename or remove one")

    def title(self, name: str) -> str:
        """What a line above the header, such as "Product ID: 80348", says for `name`."""
        wanted = key(self.mapping.titles.get(name, ""))
        for cells in self.grid.header.titles:
            label, _, value = " ".join(cells).partition(":")
            if key(cells[0]) == wanted:
                label, value = cells[0], " ".join(cells[1:]).lstrip(" :")
            if wanted and key(label) == wanted and not is_missing(value):
                return value.strip()
        return ""

    def start(self) -> float:
        """The Unix time that counted times begin at: the user's, or else a title's, or else NaN."""
        if math.isnan(self._start) and (written := self.title("start")):
            try:
                self._start = float(self._in_utc(self.stamps.dates(pl.Series([written])), ()).time[0])
            except BadCell as bad:
                raise InputError(f"{self.path}, {self.mapping.titles['start']}: {bad}") from None
        return self._start

    def from_file_name(self) -> dict[str, str]:
        match = re.search(self.mapping.file_name, self.path.name)
        return {name: text for name, text in match.groupdict().items() if text} if match else {}

    def word(self, name: str, cell: str) -> str:
        """A cell of the text column `name`, after the mapping's label names."""
        text = tidy(cell) if isinstance(self.grid, Parquet) else unguarded(tidy(cell))
        text = identifier(text) if name in ("animal", *LABELS) else text
        text = self._labels.get(name, {}).get(text.casefold(), text)
        if name == "animal" and text.lower() == "n/a":
            return ""
        if name in LABELS:
            return "" if text.lower() in MISSING_LABELS else normalize("NFKC", text).lower().removesuffix(".")
        return text

    def words(self, name: str, cells: pl.Series) -> tuple[Array, list[str]]:
        """The `word` of each different cell, and which of them each row has."""
        which, spellings = distinct(cells)
        words: list[str] = []
        try:
            for cell in spellings.to_list():
                if (name, cell) not in self._words:
                    self._words[name, cell] = self.word(name, cell)
                words.append(self._words[name, cell])
        except ValueError as error:
            raise BadCell(which == len(words), str(error)) from None
        return which, words

    def times(
        self,
        frame: pl.DataFrame,
        time: Sequence[Term],
        date: Sequence[Term],
        day_zero: Array | None = None,
        needless: Array | None = None,
    ) -> Times:
        """Either may be absent, or be in parts: hour, minute and second; year, month and day.

        In the rows that are marked as `needless`, a time that cannot be read is NaN and no error, and
        a date does not settle the order of the others.
        """
        with self.locating_errors(frame, *(term.index for term in [*date[:1], *time[:1]])):
            if needless is None or not needless.any():
                return self._times(frame, time, date, day_zero)
            with self.calendar.not_learning():
                times = self._forgiving_times(frame, time, date, day_zero, needless)
            if self.calendar.has_assumed:  # let the other rows teach it
                self._times(_emptied(frame, [*time, *date], needless), time, date, day_zero)
            return times

    def day_zero(self, frame: pl.DataFrame, column: Sequence[Term]) -> Array:
        """Each row's wall time of day 0, from a column of dates or else from the start. NaN if unknown."""
        if column:
            with self.locating_errors(frame, column[0].index):
                day, clock, _ = self.stamps.dates(frame[str(column[0].index)])
            return day + np.nan_to_num(clock)
        start = np.full(len(frame), self._start)
        is_bare_date = self._start % DAY_S == 0  # which is that day in any zone
        return start if is_bare_date else local_time(start, zone_named(self._timezone or "UTC"))

    def settle_dates(self) -> None:
        """Call when every date has been read."""
        if ambiguity := self.calendar.ambiguity():
            raise InputError(f"{self.path}: {ambiguity}")

    @contextmanager
    def locating_errors(self, frame: pl.DataFrame, *indexes: int) -> Iterator[None]:
        try:
            yield
        except BadCell as bad:
            column = " or ".join(repr(self.header[index]) for index in indexes)
            raise self.grid.error(frame["line"][bad.row], f"column {column}: {bad}") from None

    def _forgiving_times(
        self,
        frame: pl.DataFrame,
        time: Sequence[Term],
        date: Sequence[Term],
        day_zero: Array | None,
        needless: Array,
    ) -> Times:
        for _ in range(MAX_KINDS_OF_BAD_TIME):
            try:
                return self._times(frame, time, date, day_zero)
            except BadCell as bad:
                if not needless[bad.row]:
                    raise
                frame = _emptied(frame, [*time, *date], needless & bad.rows)
        return self._times(_emptied(frame, [*time, *date], needless), time, date, day_zero)

    def _times(
        self, frame: pl.DataFrame, time: Sequence[Term], date: Sequence[Term], day_zero: Array | None
    ) -> Times:
        if time:
            dates = _joined(frame, date, "-") if date else None
            stamps = self.stamps.times(_joined(frame, time, ":"), dates, time[0].scale, day_zero)
        else:
            stamps = self.stamps.dates(_joined(frame, date, "-"), day_zero)
        return self._in_utc(stamps, [*time, *date])

    def _in_utc(self, stamps: Stamps, terms: Sequence[Term]) -> Times:
        stated = [heading(self.header[term.index]).zone for term in terms] + [self.title("timezone")]
        return self.clock.times(stamps, next(filter(None, stated), ""))

    def _has(self, name: str) -> bool:
        return key(name) in self._keys or bare_key(name) in self._keys

    def _matches(self, preset: Mapping) -> bool:
        found = bool(preset.detect) and all(self._has(name) for name in preset.detect)
        if not found:
            return False
        titles = "\n".join(",".join(cells) for cells in self.grid.header.titles)
        is_titled = re.search(preset.detect_title, titles, re.IGNORECASE | re.MULTILINE) is not None
        return is_titled and fnmatch(self.path.name.lower(), preset.detect_file)


@cache
def _preset_headers() -> frozenset[str]:
    return frozenset(bare_key(name) for preset in presets().values() for name in preset.headers())


def _particularity(preset: Mapping) -> tuple[int, int]:
    """Of the presets that fit, the one that asks most of a file is taken."""
    return len(preset.detect), len(preset.detect_title)


def _emptied(frame: pl.DataFrame, terms: Sequence[Term], rows: Array) -> pl.DataFrame:
    kept = pl.lit(pl.Series(~rows))
    return frame.with_columns(
        pl.when(kept).then(pl.col(name)).alias(name) for name in {str(term.index) for term in terms}
    )


def _joined(frame: pl.DataFrame, terms: Sequence[Term], between: str) -> pl.Series:
    names = [str(term.index) for term in terms]
    if len(names) == 1:
        return frame[names[0]]
    return frame.select(pl.concat_str(pl.col(names).str.strip_chars(), separator=between)).to_series()
