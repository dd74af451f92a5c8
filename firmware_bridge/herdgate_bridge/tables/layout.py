"""What a file's columns mean: by the user's mapping, by a preset that its header fits, or by their names."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

import polars as pl

from herdgate_bridge.columns.dates import Calendar
from herdgate_bridge.columns.mapping import Mapping, Term, find, load_mapping, presets
from herdgate_bridge.columns.names import bare_key, heading, key
from herdgate_bridge.columns.words import MISSING_LABELS, identifier, is_missing, tidy, unguarded
from herdgate_bridge.errors import InputError
from herdgate_bridge.readings import Array
from herdgate_bridge.tables.cells import BadCell, distinct
from herdgate_bridge.tables.delimited import open_delimited
from herdgate_bridge.tables.grid import Grid, SplitLines, opened
from herdgate_bridge.tables.header import Header
from herdgate_bridge.tables.parquet import Parquet, open_parquet
from herdgate_bridge.tables.stamps import StampReader
from herdgate_bridge.tables.timezones import Times, WallTimes

LABELS = ("behavior", "posture")


def open_grid(path: Path, expected: Collection[str], order: Sequence[str]) -> Grid:
    """Open a table, whatever its ending. `expected` helps find the header; `order` stands in for none."""
    with opened(path) as file:
        start = file.read(512)
        if start.startswith(b"PAR1"):
            return open_parquet(path, file)
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            from herdgate_bridge.tables.workbooks import best_sheet

            header, lines = best_sheet(path, file, expected, order)
            return SplitLines(path, header, lines=lines)
    if b"<gpx" in start or ".gpx" in path.suffixes:
        from herdgate_bridge.tables.gpx import COLUMNS, Points

        return SplitLines(path, Header(list(COLUMNS)), lines=Points(path))
    return open_delimited(path, expected, order)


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
    ) -> None:
        given = load_mapping(mapping) if mapping else None
        known = [name for each in ([given] if given else presets().values()) for name in each.headers()]
        self.path = path
        self.grid = open_grid(path, {*map(bare_key, (*known, *expected))}, given.order if given else ())
        self.header = self.grid.header.names
        self.mapping = given or next(filter(self._matches, presets().values()), Mapping())
        self.calendar = Calendar(date_order, self.mapping.date_order)
        self.stamps = StampReader(self.mapping, self.grid.decimals, self.calendar, start)
        self._clock = WallTimes(self.mapping, timezone)
        self._words: dict[tuple[str, str], str] = {}
        self._labels = {
            name: {theirs.casefold(): ours for theirs, ours in names.items()}
            for name, names in self.mapping.labels.items()
        }

    def terms(self) -> dict[str, list[Term]]:
        try:
            return self.mapping.resolve(self.header)
        except InputError as error:
            raise InputError(f"{self.path}: {error}") from None

    def lacks(self, what: str, cure: str) -> InputError:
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
            if wanted and key(label) == wanted and not is_missing(value):
                return value.strip()
        return ""

    def from_file_name(self) -> dict[str, str]:
        match = re.search(self.mapping.file_name, self.path.name)
        return {name: text for name, text in match.groupdict().items() if text} if match else {}

    def word(self, name: str, cell: str) -> str:
        """A cell of the text column `name`, after the mapping's label names."""
        text = tidy(cell) if isinstance(self.grid, Parquet) else unguarded(tidy(cell))
        text = identifier(text) if name in ("animal", *LABELS) else text
        text = self._labels.get(name, {}).get(text.casefold(), text)
        if name in LABELS:
            return "" if text.lower() in MISSING_LABELS else text.lower().removesuffix(".")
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

    def times(self, frame: pl.DataFrame, time: Sequence[Term], date: Sequence[Term]) -> Times:
        """Either may be absent, or be in parts: hour, minute and second; year, month and day."""
        used = [*time, *date]
        stated = [heading(self.header[term.index]).zone for term in used] + [self.title("timezone")]
        with self.locating_errors(frame, used[0].index):
            if time:
                dates = _joined(frame, date, "-") if date else None
                stamps = self.stamps.times(_joined(frame, time, ":"), dates, time[0].scale)
            else:
                stamps = self.stamps.dates(_joined(frame, date, "-"))
            return self._clock.times(stamps, next(filter(None, stated), ""))

    def settle_dates(self) -> None:
        """Call when every date has been read."""
        if ambiguity := self.calendar.ambiguity():
            raise InputError(f"{self.path}: {ambiguity}")

    @contextmanager
    def locating_errors(self, frame: pl.DataFrame, index: int) -> Iterator[None]:
        try:
            yield
        except BadCell as bad:
            raise self.grid.error(frame["line"][bad.row], f"column {self.header[index]!r}: {bad}") from None

    def _matches(self, preset: Mapping) -> bool:
        found = bool(preset.detect) and all(find(self.header, name) is not None for name in preset.detect)
        return found and fnmatch(self.path.name.lower(), preset.detect_file)


def _joined(frame: pl.DataFrame, terms: Sequence[Term], between: str) -> pl.Series:
    names = [str(term.index) for term in terms]
    if len(names) == 1:
        return frame[names[0]]
    return frame.select(pl.concat_str(pl.col(names).str.strip_chars(), separator=between)).to_series()
